//! ROCTx ranges as single operations, from the call that opens one to the call that closes it.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};

use wavescope_probe::fork::ForkMutex;
use wavescope_probe::guard;

use super::calls::{Invocation, OpenCall};
use crate::abi::MarkerCoreRangeApiId as Id;
use crate::context::Contexts;
use crate::kinds::RANGE;
use crate::per_thread::{Cleaner, Stack};

/// A range that someone heard open.
struct Range {
    open: OpenCall,
    /// The program may free its message as soon as the range is open.
    message: CString,
    /// What the opening call returned: a depth, or an id.
    key: u64,
}

thread_local! {
    static PUSHED: Stack<Range> = const { Stack::new() };
}
static CLEANER: Cleaner = Cleaner::new();
static STARTED: ForkMutex<BTreeMap<u64, Range>> =
    ForkMutex::new(BTreeMap::new(), |_| BTreeMap::new());

/// Stopped contexts count, since they have to hear of the end of what they heard begin.
pub fn follows() -> bool {
    !Contexts::using(&RANGE).is_empty()
}

pub fn around(call: Invocation, real: &mut dyn FnMut() -> u64) {
    let number = match call.function.name {
        _ if !follows() => None,
        "roctxMarkA" => Some(Id::roctxMarkA),
        "roctxRangePushA" => Some(Id::roctxThreadRangeA),
        "roctxRangeStartA" => Some(Id::roctxProcessRangeA),
        "roctxGetThreadId" => Some(Id::roctxGetThreadId),
        _ => None,
    };
    let open = number.and_then(|number| guard(|| OpenCall::enter(&RANGE, number.0, call))?);
    let result = real();
    guard(|| match (open, call.function.name) {
        (Some(open), "roctxRangePushA") => {
            PUSHED.with(|pushed| pushed.push(&CLEANER, Range::new(open, call, result)))
        }
        (Some(open), "roctxRangeStartA") => {
            // Any thread may stop it, so this one's calls are not within it.
            open.detach();
            let displaced = STARTED
                .lock()
                .insert(result, Range::new(open, call, result));
            drop(displaced);
        }
        (Some(mut open), _) => open.leave(call, result),
        // A pop returns the depth that its push did.
        (None, "roctxRangePop") => Range::close(
            PUSHED.with(|pushed| pushed.remove(|range| range.key == result)),
            Id::roctxThreadRangeA,
        ),
        (None, "roctxRangeStop") if follows() => {
            let range = STARTED.lock().remove(&call.get(0));
            Range::close(range, Id::roctxProcessRangeA);
        }
        (None, _) => {}
    });
}

impl Range {
    fn new(open: OpenCall, call: Invocation, key: u64) -> Self {
        let text = call.get(0) as *const c_char;
        let message = if text.is_null() {
            c""
        } else {
            // SAFETY: the call's one argument is null or a text, and the call has not returned.
            unsafe { CStr::from_ptr(text) }
        }
        .into();
        Self { open, message, key }
    }

    fn close(range: Option<Self>, number: Id) {
        if let Some((mut range, opener)) = range.zip(RANGE.function(number.0).ok()) {
            let message = range.message.as_ptr();
            // SAFETY: the opening function's argument block is this one pointer.
            range.open.leave(
                unsafe { Invocation::new(opener, (&raw const message).cast()) },
                range.key,
            );
        }
    }
}
