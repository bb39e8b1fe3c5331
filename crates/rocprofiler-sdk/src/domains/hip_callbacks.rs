//! HIP calls that are known from HIP's own callbacks, where there is no table to wrap.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::ManuallyDrop;

use wavescope_rocm::observer::Args;
use wavescope_rocm_api::ApiFunction;

use super::calls::{self, Invocation, OpenCall};
use super::streams::{self, OpenStream};
use super::timed::TimedCall;
use crate::abi::HipApiArgs;
use crate::context::Contexts;
use crate::kinds::STREAM;

type Entered = (Invocation, Option<OpenStream>, Option<OpenCall>);

/// A thread is in one such call at most, and in none when it ends.
struct Thread {
    /// The arguments, in the layout that a wrapper would have given them.
    block: UnsafeCell<HipApiArgs>,
    entered: RefCell<ManuallyDrop<Option<Entered>>>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread { block: UnsafeCell::new(HipApiArgs::ZERO), entered: RefCell::new(ManuallyDrop::new(None)) }
    };
}

thread_local! {
    static TIMED: Cell<Option<TimedCall>> = const { Cell::new(None) };
}

#[inline(always)]
pub fn enter(function: &'static ApiFunction, args: Option<Args>) {
    let is_plain = args.is_none() || Contexts::using(&STREAM).is_empty();
    match is_plain.then(|| TimedCall::enter(function)).flatten() {
        Some(call) => TIMED.with(|timed| timed.set(Some(call))),
        None => enter_in_full(function, args),
    }
}

#[inline(always)]
pub fn leave(status: i32) {
    match TIMED.with(Cell::take) {
        Some(call) => call.leave(),
        None => leave_in_full(status),
    }
}

/// An argument that HIP does not give reads as zero.
#[inline(never)]
fn enter_in_full(function: &'static ApiFunction, args: Option<Args>) {
    THREAD.with(|thread| {
        let block = thread.block.get();
        // SAFETY: nothing else uses the block between calls, and it has room for any HIP function.
        let call = unsafe {
            block.cast::<u8>().write_bytes(0, function.args_size());
            if let Some(args) = &args {
                for (param, bytes) in function
                    .params
                    .iter()
                    .filter_map(|param| Some((param, args.bytes(param)?)))
                {
                    block
                        .cast::<u8>()
                        .add(param.offset.into())
                        .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                }
            }
            Invocation::new(function, block.cast())
        };
        let stream = args.and_then(|_| streams::enter(call));
        **thread.entered.borrow_mut() = Some((call, stream, calls::enter(call)));
    });
}

#[inline(never)]
fn leave_in_full(status: i32) {
    THREAD.with(|thread| {
        let mut entered = thread.entered.borrow_mut();
        if let Some((call, stream, open)) = &mut **entered {
            if let Some(open) = open {
                open.leave(*call, (status as u32).into());
            }
            if let Some(stream) = stream.take() {
                stream.leave(*call, status);
            }
        }
        **entered = None;
    });
}
