//! The boundary with a tool: calling it, and telling it or its user what went wrong.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_void};
use std::fmt::Display;
use std::io::Write;
use std::sync::Mutex;

use wavescope_probe::{guard, lock};

/// A tool's pointer, which we only hand back.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Opaque(pub *mut c_void);

// SAFETY: it is never read through. Both interfaces call tools on any thread.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

thread_local! {
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a tool's code. The calls that it makes are not reported back to it.
pub fn call<T>(theirs: impl FnOnce() -> T) -> T {
    let was_running = IS_RUNNING.replace(true);
    let result = theirs();
    IS_RUNNING.set(was_running);
    result
}

/// Whether this thread is within [`call`].
pub fn is_running() -> bool {
    IS_RUNNING.get()
}

/// A copy that lasts as long as the process, since tools keep such pointers. Equal texts share one.
pub fn lasting(text: impl AsRef<[u8]>) -> &'static CStr {
    static TEXTS: Mutex<BTreeSet<&CStr>> = Mutex::new(BTreeSet::new());
    let text = c_string(text.as_ref());
    let mut texts = lock(&TEXTS);
    texts.get(&*text).copied().unwrap_or_else(|| {
        let text = &*Box::leak(text.into_boxed_c_str());
        texts.insert(text);
        text
    })
}

/// As much of it as comes before any NUL.
pub fn c_string(text: &[u8]) -> CString {
    CString::new(text.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
}

/// Tells the user of something that a tool asked for and will not get.
pub fn warn(message: impl Display) {
    _ = writeln!(std::io::stderr(), "wavescope: {message}");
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
