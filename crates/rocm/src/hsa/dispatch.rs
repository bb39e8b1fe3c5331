//! Sees each packet on its way to the device, and arranges for a kernel to be timed.

use wavescope_probe::{Topics, emit, wants};
use wavescope_trace::Kernel;

use super::code::{self, KernelAddress};
use super::packet::Packet;
use super::queues::Queue;
use super::runtime::Signal;
use crate::observer::{self, Dispatch};
use crate::work::flights::{self, Flight};
use crate::work::origin::{Origin, Site};
use crate::{counters, sampling};

/// How a packet has to be sent on.
#[derive(Default)]
struct Rewrite {
    /// A signal of ours, to carry in place of its own.
    signal: Option<Signal>,
    /// The packets that counting and sampling put before it and after it.
    escort: Option<[Vec<Packet>; 2]>,
}

impl Rewrite {
    /// The packet, and perhaps one more, with their count.
    fn apply(&self, packet: &Packet) -> ([Packet; 2], usize) {
        match self.signal {
            // Its own signal is never completed from the host: later packets would overtake that.
            Some(signal) => (
                [packet.completing(signal), packet.barrier()],
                1 + usize::from(packet.completion != Signal::NONE),
            ),
            None => ([*packet; 2], 1),
        }
    }

    fn append_to(self, all: &mut Vec<Packet>, packet: &Packet) {
        let (packets, count) = self.apply(packet);
        let [before, after] = self.escort.unwrap_or_default();
        all.extend([&before, &packets[..count], &after].into_iter().flatten());
    }
}

/// The handler that HSA's proxy calls. It calls `write` exactly once, as the proxy requires.
///
/// # Safety
/// `packets` are `count` packets, and `queue` is the data that was registered with the handler.
pub unsafe extern "C" fn intercept(
    packets: *const Packet,
    count: u64,
    first_slot: u64,
    queue: *const Queue,
    write: unsafe extern "C" fn(*const Packet, u64),
) {
    // SAFETY: as the caller promises.
    let (packets, queue) =
        unsafe { (std::slice::from_raw_parts(packets, count as usize), &*queue) };
    // SAFETY: `write` copies the packets that it is given.
    let write = |packets: &[Packet]| unsafe { write(packets.as_ptr(), packets.len() as u64) };
    let send = |packets: &[Packet]| {
        let pace = queue.pace.as_ref();
        match pace.and_then(|pace| pace.make_room(packets.len())) {
            Some(checkpoint) => write(&[packets, &[Packet::checkpoint(checkpoint)]].concat()),
            None => write(packets),
        }
    };
    // Behind another tool, the packets are all that it has made of the one in the first slot.
    let shared = queue
        .is_foreign
        .then(|| crate::hook(|| queue.take_origin(first_slot)).flatten());
    let origin = |slot| shared.clone().unwrap_or_else(|| queue.take_origin(slot));
    let mut all = Vec::new();
    for (packet, slot) in packets.iter().zip(first_slot..) {
        let rewrite =
            crate::hook(|| observe(queue, packet, slot, origin(slot))).unwrap_or_default();
        if packets.len() == 1 && rewrite.escort.is_none() {
            let (rewritten, count) = rewrite.apply(packet);
            return send(&rewritten[..count]);
        }
        rewrite.append_to(&mut all, packet);
    }
    send(&all);
}

fn observe(queue: &Queue, packet: &Packet, slot: u64, origin: Option<Origin>) -> Rewrite {
    if !packet.is_dispatch() {
        return Rewrite::default();
    }
    if !wants(Topics::KERNEL | Topics::COPY) {
        let escort = counters::is_in_use().then(|| counters::escort(queue, None));
        return Rewrite {
            signal: None,
            escort: escort.map(|escort| [escort.before, escort.after]),
        };
    }
    let origin = origin.unwrap_or_else(Origin::unknown);
    let info = code::kernel_at(KernelAddress(packet.kernel));
    let symbol = info.map(|info| info.id);
    let site = Site {
        device: Some(queue.device),
        queue: Some(queue.id),
    };
    let mut work = origin.work(site, info.is_some_and(|info| info.internal));

    let transfer = info.and_then(|info| info.blit).and_then(|blit| {
        // SAFETY: the runtime has written this kernel's arguments, and keeps them until it has run.
        origin.transfer(&mut work, || unsafe { blit.piece(packet.arguments) })
    });
    if transfer.is_none() {
        origin.assign_node(&mut work, symbol);
    }
    let threads = [0, 1, 2].map(|axis| u32::from(packet.workgroup[axis]));
    let dispatch = || Dispatch {
        thread: work.thread,
        cause: origin.cause.as_deref().cloned(),
        node: queue.agent.node(),
        queue: queue.id,
        symbol,
        is_internal: info.is_some_and(|info| info.internal),
        workgroup: threads,
        grid: packet.grid,
        private_bytes: packet.private_bytes,
        group_bytes: packet.group_bytes,
        packet: packet.words(),
        slot,
        hsa_agent: queue.agent.0,
        hsa_queue: queue.handle.0,
    };
    let mut watcher = observer::engaged().and_then(|observer| observer.dispatching(dispatch()));
    let (mut key, mut escort) = (None, None);
    if counters::is_in_use() {
        let mut counting = counters::escort(queue, Some(&dispatch()));
        counting.watchers.extend(watcher);
        let tell_all = |span| counting.watchers.into_iter().for_each(|tell| tell(span));
        watcher = Some(Box::new(tell_all));
        (key, escort) = (counting.key, Some([counting.before, counting.after]));
    }
    if let Some(marker) = watcher.as_ref().and_then(|_| sampling::marker()) {
        escort.get_or_insert_default()[0].push(marker);
    }
    let record = Kernel {
        work,
        symbol,
        blocks: [0, 1, 2].map(|axis| packet.grid[axis].div_ceil(threads[axis].max(1))),
        threads,
        shared_bytes: packet.group_bytes,
        scratch_bytes: packet.private_bytes,
        cooperative: queue.is_cooperative,
        key,
    };
    let flight = Flight {
        agent: Some(queue.agent),
        queued: origin.time,
        kernel: emit::queued(Topics::KERNEL, record),
        transfer,
        watcher,
    };
    // SAFETY: the packet's signal, if it has one, exists until the packet completes.
    let follow = |flight| unsafe { flights::follow_dispatch(queue.id, packet.completion, flight) };
    Rewrite {
        signal: Some(flight)
            .filter(|flight| !flight.is_empty())
            .and_then(follow),
        escort,
    }
}
