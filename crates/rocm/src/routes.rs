//! Who gets the calls of each function: our own hook, the observer, or both.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use wavescope_probe::emit;
use wavescope_rocm_api::{self as api, ApiFunction, COUNT, Hook, RawTable, Table};

use crate::observer::{self, Interest};
use crate::{functions, hip};

static INTERESTS: [AtomicU8; COUNT] = [const { AtomicU8::new(Interest::None as u8) }; COUNT];
static ARE_OWN: [AtomicBool; COUNT] = [const { AtomicBool::new(false) }; COUNT];

/// Says whether our own hook needs the function, and asks the observer whether it does.
pub fn set(function: &'static ApiFunction, is_own: bool) {
    let interest =
        observer::engaged().map_or(Interest::None, |observer| observer.interest(function));
    ARE_OWN[usize::from(function.index)].store(is_own, Relaxed);
    INTERESTS[usize::from(function.index)].store(interest as u8, Relaxed);
    api::set_enabled(function, is_own || interest != Interest::None);
}

#[inline]
pub fn interest(function: &ApiFunction) -> Interest {
    match INTERESTS[usize::from(function.index)].load(Relaxed) {
        0 => Interest::None,
        1 => Interest::Times,
        _ => Interest::Arguments,
    }
}

#[inline]
pub fn is_own(function: &ApiFunction) -> bool {
    ARE_OWN[usize::from(function.index)].load(Relaxed)
}

/// Hooks a table with `H`, and with the observer around that.
///
/// # Safety
/// The table's entries are that library's functions, or replacements with the same signatures.
pub unsafe fn wrap<H: Hook>(table: &RawTable) {
    functions::follow_topics();
    // SAFETY: as the caller promises.
    if unsafe { api::wrap::<Routed<H>>(table) } > 0 && table.table() == Table::RoctxCore {
        let message = "this process has two ROCTx libraries, and the markers of one may be missing; link only one";
        emit::warning("second-roctx", message);
    }
}

struct Routed<H>(PhantomData<H>);

impl<H: Hook> Hook for Routed<H> {
    fn around(function: &'static ApiFunction, args: *const u8, call: &mut dyn FnMut() -> u64) {
        match interest(function) {
            Interest::None => H::around(function, args, call),
            _ => observed::<H>(function, args, call),
        }
    }
}

#[inline(never)]
fn observed<H: Hook>(
    function: &'static ApiFunction,
    args: *const u8,
    call: &mut dyn FnMut() -> u64,
) {
    let is_our_question = function.table == Table::HipRuntime && hip::is_inside();
    let Some(observer) = observer::engaged().filter(|_| !is_our_question) else {
        return H::around(function, args, call);
    };
    if !is_own(function) {
        // SAFETY: the wrapper passes this function's argument block.
        return unsafe { observer.around(function, args, call) };
    }
    let mut hooked = || {
        H::around(function, args, call);
        // The real function runs once, however often this is called.
        call()
    };
    // SAFETY: as above.
    unsafe { observer.around(function, args, &mut hooked) };
}

/// For a table that only the observer has a use for.
pub struct NoHook;

impl Hook for NoHook {
    fn around(_: &'static ApiFunction, _: *const u8, _: &mut dyn FnMut() -> u64) {}
}
