//! Kernels and asynchronous copies.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::{Duration, Instant};

use wavescope_probe::trace::Span;
use wavescope_rocm::observer::{self, AsyncCopy, Dispatch, Watcher};

use crate::abi::*;
use crate::kinds::{COPY, DISPATCH};
use crate::operation::Operation;
use crate::{agents, clock, correlation, counters, sampling};

/// How long finalisation waits for work that the program did not wait for.
const PATIENCE: Duration = Duration::from_secs(1);

/// How much work has been watched, and how much of that has been reported or abandoned.
static BEGUN: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

/// Counts work as ended when it is dropped.
struct Unreported;

impl Drop for Unreported {
    fn drop(&mut self) {
        ENDED.fetch_add(1, AcqRel);
    }
}

/// `report` is given the start and the end.
fn watch(report: impl FnOnce(Timestamp, Timestamp) + Send + 'static) -> Watcher {
    BEGUN.fetch_add(1, AcqRel);
    let counted = Unreported;
    let times = Times::from_now();
    Box::new(move |span: Span| {
        let [start, end] = times.of(span);
        report(start, end);
        drop(counted);
    })
}

/// When some work was queued.
pub struct Times(Timestamp);

impl Times {
    pub fn from_now() -> Self {
        Self(clock::now())
    }

    /// Its start and its end, for a report that is made now.
    pub fn of(&self, span: Span) -> [Timestamp; 2] {
        let times = [span.start, span.end].map(|time| time.map_or(0, |time| time.0));
        moved_within(times, self.0, clock::now())
    }
}

/// Tools count on work to begin after it was queued and to end before it is reported, which the
/// runtime's translation of the device's clock does not ensure. Its length stays as measured.
fn moved_within([start, end]: [Timestamp; 2], queued: Timestamp, now: Timestamp) -> [Timestamp; 2] {
    let length = end.saturating_sub(start);
    let start = start.min(now.saturating_sub(length)).max(queued);
    [start, start + length]
}

/// Reports the work that has finished. Another thread may be doing so through a slow callback, and
/// is waited for as long as it gets on.
pub fn report_finished() {
    loop {
        let before = ENDED.load(Acquire);
        if observer::collect() || ENDED.load(Acquire) == before {
            return;
        }
    }
}

pub fn wait_for_all() {
    let (since, begun) = (Instant::now(), BEGUN.load(Acquire));
    while ENDED.load(Acquire) < begun && since.elapsed() < PATIENCE {
        report_finished();
        std::thread::sleep(Duration::from_micros(200));
    }
}

pub fn dispatching(dispatch: Dispatch) -> Option<Watcher> {
    type Payload = CallbackTracingKernelDispatchData;
    type Record = BufferTracingKernelDispatchRecord;
    const ENQUEUE: i32 = KernelDispatchOperation::ENQUEUE.0;
    const COMPLETE: i32 = KernelDispatchOperation::COMPLETE.0;
    static NEXT: AtomicU64 = AtomicU64::new(1);

    let thread = dispatch.thread.unwrap_or_else(wavescope_probe::thread::id);
    let mut operation = Operation::begin_on(thread, &DISPATCH, &[ENQUEUE, COMPLETE], || {
        dispatch.cause.unwrap_or_else(correlation::fresh)
    })?;
    let dim3 = |[x, y, z]: [u32; 3]| Dim3 { x, y, z };
    let dispatch_info = KernelDispatchInfo {
        // As in AMD's library, the size leaves out the padding that is reserved at the end.
        size: std::mem::offset_of!(KernelDispatchInfo, reserved_padding) as u64,
        agent_id: agents::of_node(dispatch.node),
        queue_id: QueueId {
            handle: dispatch.queue.0.into(),
        },
        kernel_id: dispatch.symbol.map_or(0, |symbol| symbol.0.into()),
        dispatch_id: NEXT.fetch_add(1, Relaxed),
        private_segment_size: dispatch.private_bytes,
        group_segment_size: dispatch.group_bytes,
        workgroup_size: dim3(dispatch.workgroup),
        grid_size: dim3(dispatch.grid),
        ..KernelDispatchInfo::ZERO
    };
    let payload = move |start_timestamp, end_timestamp| Payload {
        size: Payload::SIZE,
        start_timestamp,
        end_timestamp,
        dispatch_info,
    };
    operation.call_back(ENQUEUE, CallbackPhase::ENTER, &mut payload(0, 0));
    operation.call_back(ENQUEUE, CallbackPhase::EXIT, &mut payload(0, 0));
    counters::dispatch::launching(&operation, dispatch_info);
    let id = dispatch_info.dispatch_id;
    let sampled = dispatch
        .node
        .and_then(|node| sampling::launches::launching(&operation, node, id));

    Some(watch(move |start_timestamp, end_timestamp| {
        if let Some(sampled) = sampled {
            sampled.finish(end_timestamp);
        }
        operation.call_back(
            COMPLETE,
            CallbackPhase::NONE,
            &mut payload(start_timestamp, end_timestamp),
        );
        operation.record(COMPLETE, |ids| Record {
            size: Record::SIZE,
            kind: DISPATCH.buffer,
            operation: KernelDispatchOperation::COMPLETE,
            correlation_id: ids.into(),
            thread_id: operation.thread,
            start_timestamp,
            end_timestamp,
            dispatch_info,
        });
    }))
}

pub fn copying(copy: AsyncCopy) -> Option<Watcher> {
    type Payload = CallbackTracingMemoryCopyData;
    type Record = BufferTracingMemoryCopyRecord;

    let [src_agent_id, dst_agent_id] =
        [copy.source_node, copy.destination_node].map(agents::of_node);
    let direction = match [src_agent_id, dst_agent_id].map(agents::is_gpu) {
        [false, false] => MemoryCopyOperation::HOST_TO_HOST,
        [false, true] => MemoryCopyOperation::HOST_TO_DEVICE,
        [true, false] => MemoryCopyOperation::DEVICE_TO_HOST,
        [true, true] => MemoryCopyOperation::DEVICE_TO_DEVICE,
    };
    let mut operation = Operation::begin(&COPY, &[direction.0], correlation::inherit)?;
    let [src_address, dst_address] =
        [copy.source, copy.destination].map(|handle| Address { handle });
    let bytes = copy.bytes;
    let payload = move |start_timestamp, end_timestamp| Payload {
        size: Payload::SIZE,
        start_timestamp,
        end_timestamp,
        dst_agent_id,
        src_agent_id,
        bytes,
        dst_address,
        src_address,
    };
    operation.call_back(direction.0, CallbackPhase::ENTER, &mut payload(0, 0));

    Some(watch(move |start_timestamp, end_timestamp| {
        operation.call_back(
            direction.0,
            CallbackPhase::EXIT,
            &mut payload(start_timestamp, end_timestamp),
        );
        operation.record(direction.0, |ids| Record {
            size: Record::SIZE,
            kind: COPY.buffer,
            operation: direction,
            correlation_id: ids.into(),
            thread_id: operation.thread,
            start_timestamp,
            end_timestamp,
            dst_agent_id,
            src_agent_id,
            bytes,
            dst_address,
            src_address,
        });
    }))
}

#[cfg(test)]
mod tests {
    use super::moved_within;

    #[test]
    fn times_are_moved_between_the_launch_and_the_report() {
        assert_eq!(moved_within([120, 150], 100, 200), [120, 150]);
        assert_eq!(moved_within([90, 120], 100, 200), [100, 130]);
        assert_eq!(moved_within([180, 210], 100, 200), [170, 200]);
        assert_eq!(moved_within([90, 210], 100, 200), [100, 220]);
    }
}
