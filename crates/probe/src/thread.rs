//! The program's threads, and ours.

use std::cell::Cell;
use std::io;
use std::mem::MaybeUninit;
use std::thread::JoinHandle;

use wavescope_trace::ThreadId;

use crate::fork::InChild;

/// What the names of our own threads begin with.
pub const NAME_PREFIX: &str = "wavescope-";

crate::locals! {
    static ID: Cell<u32> = Cell::new(0);
}

/// The calling thread's id.
#[inline]
pub fn id() -> ThreadId {
    match ID.get() {
        0 => ask_id(),
        id => ThreadId(id),
    }
}

#[cold]
fn ask_id() -> ThreadId {
    extern "C" fn forget() {
        ID.set(0);
    }
    static FORGET: InChild = InChild::new(forget);
    FORGET.install();
    // SAFETY: the call takes no arguments and cannot fail.
    ID.set(unsafe { libc::syscall(libc::SYS_gettid) } as u32);
    ThreadId(ID.get())
}

/// Starts a thread of ours. It blocks all signals, so that the program's handlers run on the
/// program's threads, and a panic in it is [guarded](crate::guard).
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `all`, and `pthread_sigmask` then initialises `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let builder = std::thread::Builder::new().name(format!("{NAME_PREFIX}{name}"));
    let thread = builder.spawn(|| _ = crate::guard(work));
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    thread
}
