//! HIP streams: their creation and destruction, and the calls that name one.

use std::collections::BTreeMap;
use std::sync::Mutex;

use wavescope_probe::lock;
use wavescope_rocm::observer::Cause;
use wavescope_rocm_api::ApiFunction;

use super::calls::Invocation;
use crate::abi::{HipStreamOperation as Op, *};
use crate::context::Contexts;
use crate::kinds::STREAM;
use crate::operation::Operation;

/// The id of each stream that exists, and the last id given. The default stream's is 0.
static IDS: Mutex<(BTreeMap<u64, u64>, u64)> = Mutex::new((BTreeMap::new(), 0));

/// What a function does to a stream, and the position of that argument.
fn role(function: &ApiFunction) -> Option<(Op, usize)> {
    function
        .params
        .iter()
        .enumerate()
        .find_map(|(position, param)| match param.c_type {
            "hipStream_t *" if function.name.contains("StreamCreate") => {
                Some((Op::CREATE, position))
            }
            "hipStream_t" if function.name == "hipStreamDestroy" => Some((Op::DESTROY, position)),
            "hipStream_t" => Some((Op::SET, position)),
            _ => None,
        })
}

/// Streams come and go while contexts are stopped too, and HIP reuses their handles.
pub fn follows(function: &ApiFunction) -> bool {
    !Contexts::using(&STREAM).is_empty()
        && role(function)
            .is_some_and(|(op, _)| op != Op::SET || !Contexts::listening(&STREAM).is_empty())
}

/// A call that concerns a stream.
pub struct OpenStream(Box<(Op, usize, Option<Operation>, CallbackTracingHipStreamData)>);

#[inline]
pub fn enter(call: Invocation) -> Option<OpenStream> {
    if Contexts::using(&STREAM).is_empty() {
        None
    } else {
        begin(call)
    }
}

fn begin(call: Invocation) -> Option<OpenStream> {
    let (op, position) = role(call.function)?;
    let mut operation = Operation::begin(&STREAM, &[op.0], Cause::default);
    let mut payload = describe(if op == Op::CREATE {
        0
    } else {
        call.get(position)
    });
    if op == Op::DESTROY {
        // Before the call, after which another thread may be given the same handle.
        lock(&IDS).0.remove(&payload.stream_value.handle);
    } else if let (Op::SET, Some(operation)) = (op, &mut operation) {
        operation.call_back(op.0, CallbackPhase::ENTER, &mut payload);
    }
    Some(OpenStream(Box::new((op, position, operation, payload))))
}

impl OpenStream {
    pub fn leave(self, call: Invocation, status: i32) {
        let (op, position, operation, mut payload) = *self.0;
        if op != Op::SET && status != 0 {
            return;
        }
        if op == Op::CREATE {
            // SAFETY: the argument is null, or where HIP has just stored the stream.
            payload = describe(
                unsafe { (call.get(position) as *const u64).as_ref() }
                    .copied()
                    .unwrap_or(0),
            );
        }
        if let Some(mut operation) = operation {
            operation.call_back(
                op.0,
                if op == Op::SET {
                    CallbackPhase::EXIT
                } else {
                    CallbackPhase::NONE
                },
                &mut payload,
            );
        }
    }
}

fn describe(handle: u64) -> CallbackTracingHipStreamData {
    /// The handles up to this one all name the default stream.
    const LEGACY: u64 = 1;
    let (ids, last) = &mut *lock(&IDS);
    let id = match handle {
        ..=LEGACY => 0,
        _ => *ids.entry(handle).or_insert_with(|| {
            *last += 1;
            *last
        }),
    };
    CallbackTracingHipStreamData {
        size: CallbackTracingHipStreamData::SIZE,
        stream_id: StreamId { handle: id },
        stream_value: Address { handle },
    }
}
