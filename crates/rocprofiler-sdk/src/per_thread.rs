//! A stack for each thread that still works while the process exits.
//!
//! Rust drops the main thread's thread-locals before it runs the exit handlers, in which runtimes
//! still make calls. A pthread key's destructor runs when a thread ends, and never at exit.

use std::cell::RefCell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

/// Goes in a `const` thread-local.
pub struct Stack<T>(RefCell<ManuallyDrop<Vec<T>>>);

/// Frees one thread-local's stack when its thread ends.
pub struct Cleaner(OnceLock<Option<libc::pthread_key_t>>);

impl Cleaner {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Stack<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(ManuallyDrop::new(Vec::new())))
    }

    /// Each thread-local has a `cleaner` of its own.
    #[inline(always)]
    pub fn push(&self, cleaner: &Cleaner, item: T) {
        let mut items = self.0.borrow_mut();
        if items.capacity() == 0 {
            self.free_at_thread_end(cleaner);
        }
        items.push(item);
    }

    /// Removes the newest item that matches.
    #[inline]
    pub fn remove(&self, matches: impl Fn(&T) -> bool) -> Option<T> {
        let mut items = self.0.borrow_mut();
        items.pop_if(|item| matches(item)).or_else(|| {
            let index = items.iter().rposition(matches)?;
            Some(items.remove(index))
        })
    }

    #[inline]
    pub fn top<R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.borrow().last().map(read)
    }

    #[cold]
    fn free_at_thread_end(&self, cleaner: &Cleaner) {
        unsafe extern "C" fn free<T>(stack: *mut c_void) {
            // SAFETY: a thread's thread-locals outlive its keys' destructors.
            let items = unsafe { &*stack.cast::<Stack<T>>() }.0.take();
            wavescope_probe::guard(|| drop(ManuallyDrop::into_inner(items)));
        }
        let key = cleaner.0.get_or_init(|| {
            let mut key = 0;
            // SAFETY: the destructor is in a library that is never unloaded.
            (unsafe { libc::pthread_key_create(&mut key, Some(free::<T>)) } == 0).then_some(key)
        });
        if let Some(key) = key {
            // SAFETY: the key exists, and its destructor expects this type.
            unsafe { libc::pthread_setspecific(*key, (&raw const *self).cast()) };
        }
    }
}
