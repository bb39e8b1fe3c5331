//! HIP calls that are known from HIP's own callbacks, where there is no table to wrap.

use std::cell::{RefCell, UnsafeCell};
use std::mem::ManuallyDrop;

use wavescope_rocm::observer::Args;
use wavescope_rocm_api::ApiFunction;

use super::calls::{self, Invocation, OpenCall};
use super::streams::{self, OpenStream};
use crate::abi::HipApiArgs;

type Entered = (Invocation, Option<OpenStream>, Option<OpenCall>);

const SMALL: usize = 48;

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

/// An argument that HIP does not give reads as zero.
#[inline]
pub fn enter(function: &'static ApiFunction, args: Option<Args>) {
    THREAD.with(|thread| {
        let block = thread.block.get();
        // SAFETY: nothing else uses the block between calls, and it has room for any HIP function.
        let call = unsafe {
            match function.args_size() {
                // Most are this small, and a fixed size needs no call.
                ..=SMALL => block.cast::<[u8; SMALL]>().write([0; _]),
                size => block.cast::<u8>().write_bytes(0, size),
            }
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

#[inline]
pub fn leave(status: i32) {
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
