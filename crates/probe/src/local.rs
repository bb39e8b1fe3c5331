//! Thread-local variables that cost no call.
//!
//! A shared library finds its thread-local variables through a function of the loader's. If it was
//! loaded with the program, as under `wavescope record`, each lies at the same distance from the
//! thread pointer in all threads. The compiler may not assume that, so we find it out as we run.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

/// Declares [`Local`]s, as `thread_local!` would. Their values must need no dropping.
#[macro_export]
macro_rules! locals {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;)*) => {$(
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum $name {}

        // SAFETY: that is what `find` does.
        unsafe impl $crate::Variable for $name {
            type Value = $type;

            #[inline(always)]
            fn find() -> *const $type {
                const { assert!(!::std::mem::needs_drop::<$type>()) };
                ::std::thread_local!(static KEY: $type = const { $value });
                KEY.with(::std::ptr::from_ref)
            }
        }

        $(#[$attribute])*
        static $name: $crate::Local<$name> = $crate::Local::new();
    )*};
}

/// What [`locals`] implements for each variable.
///
/// # Safety
/// `find` gives the calling thread's copy of a `thread_local!` that is `const` and never dropped.
#[doc(hidden)]
pub unsafe trait Variable {
    type Value;

    fn find() -> *const Self::Value;
}

/// A variable of which each thread has its own. See [`locals`].
pub struct Local<V> {
    /// From the thread pointer if negative. Otherwise [`UNKNOWN`] or [`VARYING`].
    offset: AtomicIsize,
    variable: PhantomData<V>,
}

const UNKNOWN: isize = 0;
const VARYING: isize = 1;

#[inline(always)]
fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the x86-64 ABI keeps the thread pointer's own address in the word that it points at.
    unsafe {
        std::arch::asm!(
            "mov {}, qword ptr fs:0",
            out(reg) pointer,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    pointer
}

impl<V: Variable> Local<V> {
    #[doc(hidden)]
    #[allow(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self {
            offset: AtomicIsize::new(UNKNOWN),
            variable: PhantomData,
        }
    }

    /// Lends this thread's value.
    #[inline(always)]
    pub fn with<R>(&self, lend: impl FnOnce(&V::Value) -> R) -> R {
        let value = match self.offset.load(Relaxed) {
            offset if offset < 0 => Self::at(offset),
            VARYING => {
                std::hint::cold_path();
                V::find()
            }
            _ => self.find_offset(),
        };
        // SAFETY: the value is never dropped, and stays for as long as the thread does.
        lend(unsafe { &*value })
    }

    /// The same, but `None` where that would cost a call.
    #[inline(always)]
    pub fn with_if_near<R>(&self, lend: impl FnOnce(&V::Value) -> R) -> Option<R> {
        let offset = self.offset.load(Relaxed);
        // SAFETY: as above.
        (offset < 0).then(|| lend(unsafe { &*Self::at(offset) }))
    }

    #[inline(always)]
    fn at(offset: isize) -> *const V::Value {
        std::ptr::with_exposed_provenance(thread_pointer().wrapping_add_signed(offset))
    }

    #[cold]
    #[inline(never)]
    fn find_offset(&self) -> *const V::Value {
        // The variables of all that was loaded at the start lie in one block, which ends at the
        // thread pointer. The C library's are in it, so all between them and its end is too.
        // SAFETY: the function takes no arguments, and cannot fail.
        let block = unsafe { libc::__errno_location() }.addr()..thread_pointer();
        let address = V::find().expose_provenance();
        let offset = match block.contains(&address) {
            true => address.wrapping_sub(block.end).cast_signed(),
            false => VARYING,
        };
        self.offset.store(offset, Relaxed);
        V::find()
    }
}

impl<T, V: Variable<Value = Cell<T>>> Local<V> {
    /// See [`Cell::get`].
    #[inline(always)]
    pub fn get(&self) -> T
    where
        T: Copy,
    {
        self.with(Cell::get)
    }

    /// See [`Cell::set`].
    #[inline(always)]
    pub fn set(&self, value: T) {
        self.with(|cell| cell.set(value));
    }

    /// See [`Cell::replace`].
    #[inline(always)]
    pub fn replace(&self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    locals! {
        static NUMBER: Cell<u32> = Cell::new(7);
    }

    #[test]
    fn each_thread_finds_its_own_value_at_the_offset() {
        NUMBER.set(1);
        let in_thread = |number| {
            let near = NUMBER.with_if_near(|cell| std::ptr::from_ref(cell).addr());
            assert_eq!(near, Some(<NUMBER as Variable>::find().addr()));
            (NUMBER.replace(number), NUMBER.get())
        };
        let found = [2, 3].map(|number| std::thread::spawn(move || in_thread(number)));
        assert_eq!(found.map(|it| it.join().unwrap()), [(7, 2), (7, 3)]);
        assert_eq!(NUMBER.get(), 1);
    }
}
