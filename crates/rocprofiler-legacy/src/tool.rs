//! The boundary with a tool: calling it, and telling it or its user what went wrong.

use std::cell::Cell;
use std::ffi::CStr;

use wavescope_probe::guard;
use wavescope_rocm::foreign;
pub use wavescope_rocm::foreign::text::{c_string, lasting};
pub use wavescope_rocm::foreign::{ToolData, warn};

thread_local! {
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a tool's code. The calls that it makes are not reported back to it.
pub fn call<T>(theirs: impl FnOnce() -> T) -> T {
    let was_running = IS_RUNNING.replace(true);
    let result = foreign::call(theirs);
    IS_RUNNING.set(was_running);
    result
}

/// Whether this thread is within [`call`].
pub fn is_running() -> bool {
    IS_RUNNING.get()
}

/// A status of either interface, with its cause and remedy.
#[derive(Clone, Debug)]
pub struct Failure(pub i32, pub String);

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// Runs an export. A failure's message is left for the interface's `error_string`.
pub fn answer(
    last_error: &'static std::thread::LocalKey<Cell<&'static CStr>>,
    on_fault: i32,
    work: impl FnOnce() -> Result,
) -> i32 {
    let fault = || Failure(on_fault, "a fault in Wavescope; please report it".into());
    match guard(work).unwrap_or_else(|| Err(fault())) {
        Ok(()) => 0,
        Err(Failure(status, message)) => {
            last_error.set(lasting(message));
            status
        }
    }
}
