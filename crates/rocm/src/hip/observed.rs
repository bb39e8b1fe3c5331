//! Shows the observer the calls that HIP reports through callbacks, around our own hook.

use std::cell::Cell;

use wavescope_rocm_api::ApiFunction;

use super::{call, library};
use crate::args::Args;
use crate::observer::{self, Interest};
use crate::{hook, routes};

/// How to learn a call's status, which the callbacks are not told.
#[derive(Clone, Copy)]
enum Status {
    Known(i32),
    /// It is the thread's last error afterwards, unless that is still this earlier one.
    LastError {
        earlier: i32,
    },
}

thread_local! {
    static OPEN: Cell<Option<Status>> = const { Cell::new(None) };
}

/// [`leave`] has to be called afterwards. `args` is needed if either of the two wants them.
#[inline(always)]
pub fn enter(function: &'static ApiFunction, args: Option<Args>) {
    let interest = routes::interest(function);
    if let Some(observer) = observer::engaged().filter(|_| interest != Interest::None) {
        call::set_inside(true);
        OPEN.set(hook(|| {
            observer.hip_entered(function, args);
            match interest {
                Interest::Arguments => status_of(function),
                _ => Status::Known(0),
            }
        }));
    }
    if routes::is_own(function) {
        call::enter(function, args);
    }
}

#[inline(never)]
fn status_of(function: &ApiFunction) -> Status {
    match function.name {
        "hipGetLastError" | "hipExtGetLastError" | "hipPeekAtLastError" => {
            Status::Known(library::last_error())
        }
        _ if function.returns != "hipError_t" => Status::Known(0),
        _ if library::errors_are_sticky() => Status::LastError {
            earlier: library::last_error(),
        },
        _ => Status::LastError { earlier: 0 },
    }
}

#[inline(always)]
pub fn leave() {
    let status = OPEN.take().and_then(|status| match status {
        Status::Known(status) => Some(status),
        Status::LastError { earlier } => {
            hook(library::last_error).map(|last| if last == earlier { 0 } else { last })
        }
    });
    call::finish(None);
    if let Some((observer, status)) = observer::engaged().zip(status) {
        hook(|| observer.hip_left(status));
    }
    call::set_inside(false);
}
