//! The service that samples the program counter.

pub mod launches;

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use wavescope_probe::lock;
use wavescope_rocm::sampling::{self, Batch, Error, Method, Sample, Sampler, Settings, Unit};

use crate::abi::{PcSamplingRecordHostTrapV0 as Record, *};
use crate::buffer::{Buffer, Entry};
use crate::{callback_thread, warn};

/// As with AMD's library, the user has to agree to sampling, since it has hung some machines.
pub const SWITCH: &str = "ROCPROFILER_PC_SAMPLING_BETA_ENABLED";

const UNITS: [(PcSamplingUnit, Unit); 3] = [
    (PcSamplingUnit::TIME, Unit::Microseconds),
    (PcSamplingUnit::CYCLES, Unit::Cycles),
    (PcSamplingUnit::INSTRUCTIONS, Unit::Instructions),
];

/// One context's sampling, of any number of GPUs.
#[derive(Default)]
pub struct Service {
    pub gpus: Mutex<Vec<Arc<Gpu>>>,
}

pub struct Gpu {
    node: u32,
    configuration: PcSamplingConfiguration,
    sampler: Sampler,
}

thread_local! {
    static IS_DELIVERING: Cell<bool> = const { Cell::new(false) };
}

pub fn is_allowed() -> bool {
    let value = std::env::var(SWITCH).unwrap_or_default().to_lowercase();
    !["", "0", "off", "false", "no", "n", "f"].contains(&value.trim())
}

/// The ways in which the driver can sample a GPU, of those whose samples we can read.
pub fn configurations(node: u32) -> Vec<PcSamplingConfiguration> {
    let offers = sampling::offers(node).unwrap_or_default().into_iter();
    let readable = offers.filter(|offer| offer.method == Method::HostTrap);
    let described = readable.filter_map(|offer| {
        Some(PcSamplingConfiguration {
            size: PcSamplingConfiguration::SIZE,
            method: PcSamplingMethod::HOST_TRAP,
            unit: UNITS.iter().find(|(_, unit)| *unit == offer.unit)?.0,
            min_interval: *offer.intervals.start() as usize,
            max_interval: *offer.intervals.end() as usize,
            flags: offer.needs_power_of_two.into(),
        })
    });
    described.collect()
}

impl Gpu {
    pub fn new(
        node: u32,
        method: PcSamplingMethod,
        unit: PcSamplingUnit,
        interval: u64,
        buffer: &'static Buffer,
    ) -> Result<Self> {
        let known = UNITS.iter().find(|(known, _)| *known == unit);
        let settings = Settings {
            method: match method {
                PcSamplingMethod::HOST_TRAP => Method::HostTrap,
                PcSamplingMethod::STOCHASTIC => return Err(Status::ERROR_NOT_AVAILABLE),
                _ => return Err(Status::ERROR_INVALID_ARGUMENT),
            },
            unit: known.ok_or(Status::ERROR_INVALID_ARGUMENT)?.1,
            interval,
        };
        let sampler = Sampler::new(node, settings, move |batch| deliver(node, buffer, batch));
        let explain = |error: Error| {
            warn(format_args!("a tool cannot have PC samples: {error}"));
            Status::ERROR_NOT_AVAILABLE
        };
        Ok(Self {
            node,
            configuration: PcSamplingConfiguration {
                size: PcSamplingConfiguration::SIZE,
                method,
                unit,
                min_interval: interval as usize,
                max_interval: interval as usize,
                flags: 0,
            },
            sampler: sampler.map_err(explain)?,
        })
    }
}

impl Service {
    /// How it samples a GPU, if it does.
    pub fn configuration(&self, node: u32) -> Option<PcSamplingConfiguration> {
        let gpus = lock(&self.gpus);
        Some(gpus.iter().find(|gpu| gpu.node == node)?.configuration)
    }

    pub fn set_running(&self, run: bool) {
        let gpus = lock(&self.gpus).clone();
        gpus.iter().for_each(|gpu| gpu.sampler.set_running(run));
        if !run {
            flush();
        }
    }
}

/// Puts all that has been sampled into the buffers.
pub fn flush() {
    // A delivery may be waiting for this very thread.
    if !IS_DELIVERING.get() && callback_thread::current().is_none() {
        launches::forget_finished_after(sampling::flush);
    }
}

fn deliver(node: u32, buffer: &'static Buffer, batch: Batch) {
    IS_DELIVERING.set(true);
    buffer.count_as_dropped(batch.lost);
    for (sample, place) in batch.samples {
        let (code_object_id, code_object_offset) =
            place.map_or((0, sample.pc), |(id, offset)| (id.0.into(), offset));
        let (dispatch_id, correlation_id) =
            launches::of(node, &sample).unwrap_or((0, AsyncCorrelationId::ZERO));
        let [x, y, z] = sample.workgroup;
        let record = Record {
            size: Record::SIZE,
            hw_id: hardware_id(&sample),
            pc: Pc {
                code_object_id,
                code_object_offset,
            },
            exec_mask: sample.exec,
            timestamp: sample.time,
            dispatch_id,
            correlation_id,
            workgroup_id: Dim3 { x, y, z },
            bits: sample.wave_and_die & 0x3f,
        };
        let kind = PcSamplingRecordKind::HOST_TRAP_V0_SAMPLE;
        buffer.write_together(&[Entry::new(BufferCategory::PC_SAMPLING, kind.0, &record)]);
    }
    IS_DELIVERING.set(false);
}

/// From the register of gfx9, which MI200 and MI300 share.
fn hardware_id(sample: &Sample) -> PcSamplingHwIdV0 {
    /// Each field's first bit in the register, its width there, and its first bit in the record.
    const FIELDS: [(u32, u32, u32); 10] = [
        (0, 4, 6),   // wave
        (4, 2, 13),  // SIMD
        (6, 2, 15),  // pipe
        (8, 4, 19),  // compute unit
        (12, 1, 23), // shader array
        (13, 3, 24), // shader engine
        (16, 4, 29), // workgroup
        (20, 4, 36), // address space
        (24, 3, 42), // queue
        (30, 2, 46), // microengine
    ];
    let register = u64::from(sample.hardware_id);
    let fields = FIELDS.map(|(from, width, to)| ((register >> from) % (1 << width)) << to);
    PcSamplingHwIdV0 {
        bits: fields.iter().sum::<u64>() | u64::from(sample.wave_and_die >> 8 & 0x3f),
    }
}
