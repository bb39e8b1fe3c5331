//! The packet processor of a compute queue. It works on one packet at a time, in order.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use wavescope_vgpu_isa::Launch;
use zerocopy::FromBytes;

use super::kernel::Kernel;
use super::pm4::Pm4;
use super::signal::Signal;
use super::{Activity, Failure, FailureKind, QueueId, Ring, Worker};
use crate::device::{BadAddress, Bus, LDS_APERTURE, PRIVATE_APERTURE};
use crate::events::EventId;

const PACKET_BYTES: u64 = 64;
/// The offset of the completion signal in every kind of packet.
const COMPLETION: u64 = 56;

// Packet types, and the formats of AMD's vendor packets.
const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
const FORMAT_PM4: u8 = 1;
const FORMAT_BARRIER_VALUE: u8 = 2;

// Offsets in `amd_queue_t`, and bits of its properties.
const READ_INDEX: u64 = 128;
const SCRATCH_SIZE: u64 = 140;
const PROPERTIES: u64 = 180;
const INACTIVE_SIGNAL: u64 = 192;
const PROFILING: u32 = 8;
const SCRATCH_ONCE: u32 = 16;

// Requests to the runtime, made through the queue's inactive signal.
const NEED_SCRATCH: u64 = 1;
const RECLAIM_SCRATCH: u64 = 512;

#[derive(FromBytes)]
#[repr(C)]
struct DispatchPacket {
    _header: u32,
    workgroup: [u16; 3],
    _reserved: u16,
    grid: [u32; 3],
    private_segment_size: u32,
    group_segment_size: u32,
    kernel_object: u64,
    kernarg: u64,
}

#[derive(FromBytes)]
#[repr(C)]
struct BarrierValuePacket {
    _header: u64,
    signal: Signal,
    value: i64,
    mask: i64,
    condition: u32,
}

/// The start of a queue's context save area, which says how to report an exception.
#[derive(FromBytes)]
#[repr(C)]
struct SaveAreaHeader {
    _sizes: [u32; 6],
    error_address: u64,
    error_event: u32,
}

/// How far the packet at the head of the queue has come.
#[derive(Default)]
enum Stage {
    #[default]
    Fresh,
    /// The runtime has been asked for scratch memory.
    AwaitingScratch,
    Running(Arc<Kernel>),
    /// The kernel ended at this time, and the runtime has been asked to take its scratch back.
    Reclaiming(u64),
}

#[derive(Default)]
struct Head {
    stage: Stage,
    pm4: Pm4,
    /// When the packet began.
    start: Option<u64>,
    /// The start and end of the last kernel, unless the queue has paused since.
    last_kernel: Option<(u64, u64)>,
}

enum Step {
    Blocked,
    Retired,
    Run(Arc<Kernel>),
}

pub(crate) struct Aql {
    id: QueueId,
    ring: Ring,
    /// The context save area, if the runtime expects exceptions there.
    save_area: Option<u64>,
    /// Taken before a kernel's own lock, and never held while a workgroup runs.
    head: Mutex<Head>,
}

impl Aql {
    pub fn new(id: QueueId, ring: Ring, save_area: Option<u64>) -> Self {
        Self {
            id,
            ring,
            save_area,
            head: Mutex::default(),
        }
    }

    /// The address of a field of the queue's `amd_queue_t`.
    fn field(&self, offset: u64) -> u64 {
        self.ring.read.wrapping_sub(READ_INDEX).wrapping_add(offset)
    }

    fn has(&self, bus: &Bus, property: u32) -> Result<bool, BadAddress> {
        Ok(bus.read::<u32>(self.field(PROPERTIES))? & property != 0)
    }

    fn inactive_signal(&self, bus: &Bus) -> Result<Signal, BadAddress> {
        bus.read(self.field(INACTIVE_SIGNAL))
    }

    fn packet(&self, index: u64) -> u64 {
        self.ring.base + index.wrapping_mul(PACKET_BYTES) % self.ring.bytes
    }

    pub(super) fn turn(
        &self,
        bus: &Bus,
        worker: &mut Worker,
        deadline: Instant,
    ) -> Result<Activity, Failure> {
        let mut activity = Activity::Idle;
        loop {
            let step = self.step(bus, &mut self.head.lock().unwrap())?;
            match step {
                Step::Blocked => return Ok(activity),
                Step::Retired if Instant::now() >= deadline => return Ok(Activity::Busy),
                Step::Retired => activity = Activity::Progressed,
                Step::Run(kernel) => {
                    activity = activity.max(kernel.run(bus, worker, deadline)?);
                    if !kernel.finished() {
                        return Ok(activity);
                    }
                }
            }
        }
    }

    fn step(&self, bus: &Bus, head: &mut Head) -> Result<Step, Failure> {
        let read = bus.atomic64(self.ring.read)?;
        let index = read.load(Acquire);
        let Some(header) = self.header(bus, index)? else {
            return Ok(Step::Blocked);
        };
        let packet = self.packet(index);
        let clock = &bus.device.clock;
        head.start.get_or_insert_with(|| clock.now());

        let [kind, _, format, _] = header.to_le_bytes();
        let end = if kind == DISPATCH {
            match (self.dispatch(bus, head, index)?, &head.stage) {
                (Some(end), _) => end,
                (None, Stage::Running(kernel)) => return Ok(Step::Run(kernel.clone())),
                (None, _) => return Ok(Step::Blocked),
            }
        } else if command(bus, &mut head.pm4, packet, kind, format)? {
            clock.now()
        } else {
            head.last_kernel = None;
            return Ok(Step::Blocked);
        };

        let start = head.start.take().unwrap_or(end);
        if self.header(bus, index + 1)?.is_none() {
            head.last_kernel = None;
        } else if kind == DISPATCH {
            head.last_kernel = Some((start, end));
        }
        let completion: Signal = bus.read(packet + COMPLETION)?;
        if completion.exists() && self.has(bus, PROFILING)? {
            completion.set_times(bus, start, end)?;
        }
        bus.atomic32(packet)?
            .store(header & !0xff | u32::from(INVALID), Release);
        read.store(index + 1, Release);
        if completion.exists() {
            completion.decrement(bus)?;
        }
        Ok(Step::Retired)
    }

    /// The first word of a packet, once the runtime has published it.
    fn header(&self, bus: &Bus, index: u64) -> Result<Option<u32>, BadAddress> {
        if index >= bus.atomic64(self.ring.write)?.load(Acquire) {
            return Ok(None);
        }
        let header = bus.atomic32(self.packet(index))?.load(Acquire);
        Ok((header as u8 != INVALID).then_some(header))
    }

    /// Takes a kernel dispatch a stage further. Returns its end time once it can be retired.
    fn dispatch(&self, bus: &Bus, head: &mut Head, index: u64) -> Result<Option<u64>, Failure> {
        let runtime_busy = || self.inactive_signal(bus)?.load(bus).map(|value| value != 0);
        let mut end = None;
        head.stage = match &head.stage {
            Stage::AwaitingScratch if runtime_busy()? => return Ok(None),
            Stage::Fresh | Stage::AwaitingScratch => self.launch(bus, head, index)?,
            Stage::Running(kernel) if !kernel.finished() => return Ok(None),
            Stage::Running(_) if self.has(bus, SCRATCH_ONCE)? => {
                let now = bus.device.clock.now();
                self.inactive_signal(bus)?.store(bus, RECLAIM_SCRATCH)?;
                Stage::Reclaiming(now)
            }
            Stage::Running(_) => {
                end = Some(bus.device.clock.now());
                Stage::Fresh
            }
            Stage::Reclaiming(_) if runtime_busy()? || self.has(bus, SCRATCH_ONCE)? => {
                return Ok(None);
            }
            &Stage::Reclaiming(time) => {
                end = Some(time);
                Stage::Fresh
            }
        };
        Ok(end)
    }

    fn launch(&self, bus: &Bus, head: &mut Head, index: u64) -> Result<Stage, Failure> {
        let packet: DispatchPacket = bus.read(self.packet(index))?;
        // The interpreter has scratch memory of its own, but the runtime's limits should apply.
        let kib_per_wave = bus.read::<u32>(self.field(SCRATCH_SIZE))? >> 12 & 0x1fff;
        if u64::from(packet.private_segment_size) * 64 > u64::from(kib_per_wave) * 1024 {
            self.inactive_signal(bus)?.store(bus, NEED_SCRATCH)?;
            (head.start, head.last_kernel) = (None, None);
            return Ok(Stage::AwaitingScratch);
        }
        if let Some((start, end)) = head.last_kernel
            && bus.config.overlap_ns != 0
        {
            let overlap = bus.device.clock.ticks(bus.config.overlap_ns);
            head.start = Some(end.saturating_sub(overlap).max(start + 1));
        }
        let launch = Launch {
            kernel_object: packet.kernel_object,
            grid: packet.grid,
            workgroup: packet.workgroup,
            kernarg: packet.kernarg,
            packet: self.packet(index),
            queue: self.field(0),
            dispatch_id: index,
            group_segment_size: packet.group_segment_size,
            private_segment_size: packet.private_segment_size,
            lds_aperture: LDS_APERTURE,
            private_aperture: PRIVATE_APERTURE,
            compute_units: bus.device.node.units,
            dies: bus.device.node.xccs,
        };
        // A queue's id is also the number of its doorbell.
        let correlation =
            u64::from(self.id.0) << 32 | (index % (self.ring.bytes / PACKET_BYTES).max(1));
        let kernel = Kernel::new(bus, launch, correlation)?;
        Ok(Stage::Running(Arc::new(kernel)))
    }

    /// Has the runtime call the queue's error callback.
    pub(super) fn raise_exception(&self, bus: &Bus, kind: FailureKind) -> Result<(), BadAddress> {
        // The driver's exception code, and the bit that older runtimes expect in its place.
        let (code, legacy_bit) = match kind {
            FailureKind::Trap => (2, 31),
            FailureKind::IllegalInstruction => (4, 30),
            FailureKind::BadAddress(_) => (6, 29),
            FailureKind::BadPacket => (20, 5),
        };
        let Some(save_area) = self.save_area else {
            return self.inactive_signal(bus)?.store(bus, 1 << legacy_bit);
        };
        let header: SaveAreaHeader = bus.read(save_area)?;
        bus.atomic64(header.error_address)?
            .fetch_or(1 << (code - 1), SeqCst);
        bus.raise(EventId(header.error_event));
        Ok(())
    }
}

/// Carries out a packet that is no kernel dispatch. Returns false if it has to wait.
fn command(bus: &Bus, pm4: &mut Pm4, packet: u64, kind: u8, format: u8) -> Result<bool, Failure> {
    match (kind, format) {
        (BARRIER_AND | BARRIER_OR, _) => {
            let (mut any, mut all) = (false, true);
            let signals: [Signal; 5] = bus.read(packet + 8)?;
            for signal in signals.into_iter().filter(|signal| signal.exists()) {
                let done = signal.load(bus)? == 0;
                (any, all) = (any || done, all && done);
            }
            Ok(all || (kind == BARRIER_OR && any))
        }
        (VENDOR, FORMAT_BARRIER_VALUE) => {
            let barrier: BarrierValuePacket = bus.read(packet)?;
            if !barrier.signal.exists() {
                return Ok(true);
            }
            let value = barrier.signal.load(bus)? & barrier.mask;
            match barrier.condition {
                0 => Ok(value == barrier.value),
                1 => Ok(value != barrier.value),
                2 => Ok(value < barrier.value),
                3 => Ok(value >= barrier.value),
                other => Err(Failure::bad_packet(format!(
                    "unknown barrier condition {other}"
                ))),
            }
        }
        (VENDOR, FORMAT_PM4) => pm4.run(bus, bus.read(packet + 4)?),
        (VENDOR, _) => Err(Failure::bad_packet(format!(
            "unsupported vendor packet format {format}"
        ))),
        _ => Err(Failure::bad_packet(format!(
            "unsupported packet type {kind}"
        ))),
    }
}
