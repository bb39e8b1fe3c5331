//! Sees each packet on its way to the device, and arranges for a kernel to be timed.

use wavescope_probe::{Topics, emit, wants};
use wavescope_trace::Kernel;

use super::code::{self, KernelAddress};
use super::queues::Queue;
use super::runtime::Signal;
use crate::observer::{self, Dispatch};
use crate::work::flights::{self, Flight};
use crate::work::origin::{Origin, Site};

/// An AQL packet. The fields between `header` and `completion` are those of a kernel dispatch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Packet {
    header: u16,
    setup: u16,
    workgroup: [u16; 4],
    /// In threads, not in blocks.
    grid: [u32; 3],
    private_bytes: u32,
    group_bytes: u32,
    kernel: u64,
    arguments: u64,
    reserved: u64,
    completion: Signal,
}

const _: () = assert!(size_of::<Packet>() == 64);

const TYPE: u16 = 0xff;
const DISPATCH: u16 = 2;
const BARRIER_AND: u16 = 3;
const AFTER_EARLIER_PACKETS: u16 = 1 << 8;
const RELEASE_SCOPE: u16 = 3 << 11;

impl Packet {
    /// A packet that completes this one's signal as soon as this one is done.
    fn barrier(&self) -> Self {
        let flags = AFTER_EARLIER_PACKETS | self.header & RELEASE_SCOPE;
        Self::signalling(self.completion, flags)
    }

    /// A packet that does nothing but complete a signal.
    fn signalling(completion: Signal, flags: u16) -> Self {
        Self {
            header: BARRIER_AND | flags,
            setup: 0,
            workgroup: [0; 4],
            grid: [0; 3],
            private_bytes: 0,
            group_bytes: 0,
            kernel: 0,
            arguments: 0,
            reserved: 0,
            completion,
        }
    }
}

/// How a dispatch has to be sent on.
enum Rewrite {
    Unchanged,
    WithSignal(Signal),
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
            Some(checkpoint) => write(&[packets, &[Packet::signalling(checkpoint, 0)]].concat()),
            None => write(packets),
        }
    };
    // Behind another tool, the packets are all that it has made of the one in the first slot.
    let shared = queue
        .is_foreign
        .then(|| crate::hook(|| queue.take_origin(first_slot)).flatten());
    let origin = |slot| shared.clone().unwrap_or_else(|| queue.take_origin(slot));
    let rewrite = |packet: &Packet, slot| match crate::hook(|| observe(queue, packet, origin(slot)))
    {
        // Never from a handler on the host: later packets would overtake it.
        Some(Rewrite::WithSignal(completion)) => (
            [
                Packet {
                    completion,
                    ..*packet
                },
                packet.barrier(),
            ],
            1 + usize::from(packet.completion != Signal::NONE),
        ),
        Some(Rewrite::Unchanged) | None => ([*packet; 2], 1),
    };
    if let [packet] = packets {
        let (rewritten, count) = rewrite(packet, first_slot);
        return send(&rewritten[..count]);
    }
    let rewritten = packets
        .iter()
        .zip(first_slot..)
        .map(|(packet, slot)| rewrite(packet, slot));
    send(
        &rewritten
            .flat_map(|(packets, count)| packets.into_iter().take(count))
            .collect::<Vec<_>>(),
    );
}

fn observe(queue: &Queue, packet: &Packet, origin: Option<Origin>) -> Rewrite {
    if packet.header & TYPE != DISPATCH || !wants(Topics::KERNEL | Topics::COPY) {
        return Rewrite::Unchanged;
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
    let watcher = observer::engaged().and_then(|observer| {
        observer.dispatching(Dispatch {
            thread: work.thread,
            cause: origin.cause.as_deref().cloned(),
            node: queue.agent.node(),
            queue: queue.id,
            symbol,
            workgroup: threads,
            grid: packet.grid,
            private_bytes: packet.private_bytes,
            group_bytes: packet.group_bytes,
        })
    });
    let record = Kernel {
        work,
        symbol,
        blocks: [0, 1, 2].map(|axis| packet.grid[axis].div_ceil(threads[axis].max(1))),
        threads,
        shared_bytes: packet.group_bytes,
        scratch_bytes: packet.private_bytes,
        cooperative: queue.is_cooperative,
        key: None,
    };
    let flight = Flight {
        agent: Some(queue.agent),
        queued: origin.time,
        kernel: emit::queued(Topics::KERNEL, record),
        transfer,
        watcher,
    };
    if flight.is_empty() {
        return Rewrite::Unchanged;
    }
    // SAFETY: the packet's signal, if it has one, exists until the packet completes.
    unsafe { flights::follow_dispatch(queue.id, packet.completion, flight) }
        .map_or(Rewrite::Unchanged, Rewrite::WithSignal)
}
