//! Scratch memory, which HSA gives a queue when a kernel needs it, and takes back.
//!
//! HSA tells of it through its tools table, which has a pair of entries for each operation.

use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use wavescope_probe::guard;
use wavescope_rocm::observer;

use crate::abi::{ScratchMemoryOperation as Op, *};
use crate::context::Contexts;
use crate::kinds::SCRATCH;
use crate::operation::Operation;
use crate::per_thread::{Cleaner, Stack};
use crate::{agents, clock, correlation, warn};

type Payload = CallbackTracingScratchMemoryData;
type Record = BufferTracingScratchMemoryRecord;
type Handler = unsafe extern "C" fn(*const Event) -> u32;

/// What every event begins with. Its kind is one more than its entry's position in the table.
#[repr(C)]
struct Event {
    kind: i32,
    queue: u64,
    flags: i32,
}

/// The words that follow an [`Event`] of each kind: a packet's index, a size, a number of slots.
const DETAILS: [usize; 6] = [1, 3, 0, 0, 0, 0];

/// What another tool had put in the table.
static NEXT: [AtomicUsize; DETAILS.len()] = [const { AtomicUsize::new(0) }; _];

thread_local! {
    static OPEN: Stack<(Op, Operation, Timestamp)> = const { Stack::new() };
}
static CLEANER: Cleaner = Cleaner::new();

/// # Safety
/// `root` is HSA's root table.
pub unsafe fn attach(root: *mut c_void) {
    const TOOLS_TABLE: usize = 6;
    const HEADER_WORDS: usize = 2;
    // SAFETY: an HSA table's second 32-bit word is its size, and no access goes past that.
    let words = |table: *mut usize| unsafe {
        std::slice::from_raw_parts_mut(
            table,
            table.cast::<u32>().add(1).read() as usize / size_of::<usize>(),
        )
    };
    let Some(&tools) = words(root.cast())
        .get(TOOLS_TABLE)
        .filter(|&&table| table != 0)
    else {
        if !Contexts::using(&SCRATCH).is_empty() {
            warn(
                "a tool asked about scratch memory, which this HSA runtime does not report; use ROCm 6.1 or later",
            );
        }
        return;
    };
    let ours = handle as Handler as usize;
    for (entry, next) in words(tools as *mut usize)
        .iter_mut()
        .skip(HEADER_WORDS)
        .zip(&NEXT)
    {
        if *entry != ours {
            next.store(std::mem::replace(entry, ours), Release);
        }
    }
}

unsafe extern "C" fn handle(event: *const Event) -> u32 {
    // SAFETY: HSA passes an event of its stated kind, and `NEXT` holds zeros and handlers.
    unsafe {
        let position = ((*event).kind as usize).wrapping_sub(1);
        let Some(&count) = DETAILS.get(position) else {
            return 0;
        };
        guard(|| {
            report(
                &*event,
                position,
                std::slice::from_raw_parts(event.add(1).cast(), count),
            )
        });
        std::mem::transmute::<usize, Option<Handler>>(NEXT[position].load(Acquire))
            .map_or(0, |next| next(event))
    }
}

fn report(event: &Event, position: usize, details: &[u64]) -> Option<()> {
    let (op, is_start) = (Op(1 + position as i32 / 2), position.is_multiple_of(2));
    let (mut operation, start_timestamp) = match is_start {
        true => (
            Operation::begin(&SCRATCH, &[op.0], || {
                correlation::innermost().unwrap_or_default()
            })?,
            0,
        ),
        false => OPEN
            .with(|open| open.remove(|(other, ..)| *other == op))
            .map(|(_, operation, start)| (operation, start))?,
    };
    let end_timestamp = clock::now();
    let mut payload = Payload {
        size: Payload::SIZE,
        flags: ScratchAllocFlag(event.flags),
        args_kind: event.kind,
        ..Payload::ZERO
    };
    payload.args.words[..details.len()].copy_from_slice(details);
    if let Some((queue, node)) = observer::queue(event.queue) {
        payload.queue_id.handle = queue.0.into();
        payload.agent_id = agents::of_node(node);
    }

    if is_start {
        operation.call_back(op.0, CallbackPhase::ENTER, &mut payload);
        OPEN.with(|open| open.push(&CLEANER, (op, operation, clock::now())));
        return Some(());
    }
    operation.call_back(op.0, CallbackPhase::EXIT, &mut payload.clone());
    operation.record(op.0, |correlation_id| Record {
        size: Record::SIZE,
        kind: SCRATCH.buffer,
        operation: op,
        correlation_id,
        agent_id: payload.agent_id,
        queue_id: payload.queue_id,
        thread_id: operation.thread,
        start_timestamp,
        end_timestamp,
        flags: payload.flags,
        allocation_size: details.get(1).copied().unwrap_or(0),
    });
    Some(())
}
