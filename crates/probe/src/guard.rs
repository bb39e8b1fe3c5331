//! A fault of ours ends the tracing, never the program.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{emit, registry};

/// Runs our side of a hook or an export. After a panic it ends all tracing, says so in the trace,
/// and returns `None`. The runtime's own function must be called outside it.
#[inline(always)]
pub fn guard<T>(hook: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(hook)).map_err(give_up).ok()
}

#[cold]
fn give_up(panic: Box<dyn Any + Send>) {
    if registry::stop() {
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        let cause = cause
            .or(panic.downcast_ref::<&str>().copied())
            .unwrap_or("unknown");
        let message = format!(
            "tracing stopped early because of a fault in Wavescope or a tool ({cause}); please report it"
        );
        let _ = catch_unwind(|| emit::warning("fault", message));
    }
}

/// Locks a mutex, also one that a panic has poisoned: hooks must still pass the program's work on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
