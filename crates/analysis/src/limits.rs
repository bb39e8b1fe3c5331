//! What a GPU's architecture allows: how many waves fit, and how fast arithmetic can go.

use serde::Serialize;
use wavescope_trace::{Device, Kernel, Symbol};

/// What one compute unit (multiprocessor) has.
struct Unit {
    /// Schedulers, each with a register file of its own.
    simds: u32,
    /// In each file, counted in registers of one thread of a wave of the native width.
    registers: u32,
    register_step: u32,
    shared_kib: u32,
    shared_step: u32,
    /// What the system takes from shared memory for each block.
    shared_reserved: u32,
    blocks: u32,
    /// Vector operations a clock, a multiply-add counting as two: half, single, double precision.
    operations: [u32; 3],
}

fn unit(architecture: &str) -> Option<Unit> {
    let amd = |simds, registers, register_step, shared_kib, operations| Unit {
        simds,
        registers,
        register_step,
        shared_kib,
        shared_step: 512,
        shared_reserved: 0,
        blocks: 16,
        operations,
    };
    let nvidia = |shared_kib, shared_reserved, blocks, operations| Unit {
        simds: 4,
        registers: 512,
        register_step: 8,
        shared_kib,
        shared_step: if shared_reserved == 0 { 256 } else { 128 },
        shared_reserved,
        blocks,
        operations,
    };
    Some(match architecture {
        "gfx900" => amd(4, 256, 4, 64, [256, 128, 8]),
        "gfx906" | "gfx908" => amd(4, 256, 4, 64, [256, 128, 64]),
        "gfx90a" | "gfx940" | "gfx941" | "gfx942" => amd(4, 512, 8, 64, [256, 256, 128]),
        "gfx950" => amd(4, 512, 8, 160, [256, 256, 128]),
        "gfx1030" | "gfx1031" | "gfx1032" => amd(2, 1024, 16, 64, [256, 128, 8]),
        "gfx1100" | "gfx1101" | "gfx1200" | "gfx1201" => amd(2, 1536, 24, 64, [512, 256, 4]),
        "gfx1102" => amd(2, 1024, 16, 64, [512, 256, 4]),
        "sm_70" => nvidia(96, 0, 32, [256, 128, 64]),
        "sm_75" => nvidia(64, 0, 16, [256, 128, 4]),
        "sm_80" => nvidia(164, 1024, 32, [512, 128, 64]),
        "sm_86" => nvidia(100, 1024, 16, [256, 256, 4]),
        "sm_89" => nvidia(100, 1024, 24, [256, 256, 4]),
        "sm_90" => nvidia(228, 1024, 32, [512, 256, 128]),
        "sm_100" => nvidia(228, 1024, 32, [256, 256, 128]),
        "sm_120" => nvidia(100, 1024, 24, [256, 256, 4]),
        _ => return None,
    })
}

/// Vector operations a second in half, single and double precision, at the highest clock rate.
pub fn peak_operations(device: &Device) -> Option<[f64; 3]> {
    let clocks = f64::from(device.compute_units) * f64::from(device.clock_mhz) * 1e6;
    let unit = unit(&device.architecture.to_string_lossy()).filter(|_| clocks > 0.0)?;
    Some(unit.operations.map(|each| f64::from(each) * clocks))
}

/// What keeps more waves from running at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// Nothing: every slot can be filled.
    None,
    /// Each thread's registers.
    Registers,
    /// Each block's shared memory (LDS).
    SharedMemory,
    /// Blocks are too small, or do not divide the slots evenly.
    BlockSize,
}

/// How full a launch can make a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Occupancy {
    /// The waves that a compute unit can hold of this launch, over the most that it can hold.
    pub theoretical: f64,
    /// What keeps that below 1.
    pub limited_by: Limit,
    /// The launch's blocks, over those that the whole GPU can hold at once.
    pub fill: f64,
}

/// What occupancy depends on, of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// In the grid.
    pub blocks: u64,
    /// In a block.
    pub threads: u64,
    /// For each block.
    pub shared_bytes: u32,
}

impl From<&Kernel> for Shape {
    fn from(kernel: &Kernel) -> Self {
        let product = |sizes: [u32; 3]| {
            sizes
                .into_iter()
                .map(u64::from)
                .fold(1, u64::saturating_mul)
        };
        Self {
            blocks: product(kernel.blocks),
            threads: product(kernel.threads),
            shared_bytes: kernel.shared_bytes,
        }
    }
}

/// `None` if the architecture, the registers or the block's size are not known.
pub fn occupancy(device: &Device, symbol: &Symbol, shape: Shape) -> Option<Occupancy> {
    let architecture = device.architecture.to_string_lossy();
    let unit = unit(&architecture)?;
    let known = |number: u32| Some(u64::from(number)).filter(|&number| number > 0);
    let (slots, native_width) = (known(device.waves_per_unit)?, known(device.wave_size)?);
    let width = symbol.wave_size.and_then(known).unwrap_or(native_width);
    let waves = Some(shape.threads.div_ceil(width)).filter(|&waves| waves > 0)?;

    let vector = u64::from(symbol.vector_registers?);
    let accumulation = u64::from(symbol.accumulation_registers.unwrap_or(0));
    // gfx908 has a second file for accumulation, and its successors one file for both.
    let registers = match &*architecture {
        "gfx908" => vector.max(accumulation),
        _ => vector + accumulation,
    };
    let registers = registers.saturating_mul(width.div_ceil(native_width));
    let registers = registers.clamp(1, u32::MAX.into());
    let registers = registers.next_multiple_of(unit.register_step.into());
    let by_registers = u64::from(unit.registers) / registers * u64::from(unit.simds) / waves;

    let shared = u64::from(shape.shared_bytes) + u64::from(unit.shared_reserved);
    let shared = shared.next_multiple_of(unit.shared_step.into());
    let by_shared = (u64::from(unit.shared_kib) << 10).checked_div(shared);

    // On AMD the limit is that of barriers, which a block of one wave does not need.
    let is_unlimited = waves == 1 && architecture.starts_with("gfx");
    let by_size = (slots / waves).min(if is_unlimited {
        slots
    } else {
        unit.blocks.into()
    });

    let limits = [
        (by_size, Limit::BlockSize),
        (by_registers, Limit::Registers),
        (by_shared.unwrap_or(u64::MAX), Limit::SharedMemory),
    ];
    let (blocks, limit) = limits.into_iter().min_by_key(|&(blocks, _)| blocks)?;
    // It was launched, so one block fits, if only by spreading over a pair of units.
    let blocks = blocks.max(1);
    let held = (blocks * waves).min(slots);
    Some(Occupancy {
        theoretical: held as f64 / slots as f64,
        limited_by: if held == slots { Limit::None } else { limit },
        fill: shape.blocks as f64 / (blocks * known(device.compute_units)?) as f64,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(architecture: &str, wave_size: u32, waves_per_unit: u32) -> Device {
        Device {
            architecture: architecture.into(),
            compute_units: 100,
            wave_size,
            waves_per_unit,
            ..Device::default()
        }
    }

    #[test]
    fn each_resource_limits_in_turn() {
        let (mi200, h100) = (device("gfx90a", 64, 32), device("sm_90", 32, 64));
        for (device, registers, threads, shared_bytes, theoretical, limited_by, fill) in [
            (&mi200, 64, 256, 0, 1.0, Limit::None, 0.25),
            (&mi200, 64, 64, 0, 1.0, Limit::None, 0.0625),
            (&mi200, 128, 256, 0, 0.5, Limit::Registers, 0.5),
            (&mi200, 8, 256, 32768, 0.25, Limit::SharedMemory, 1.0),
            (&mi200, 8, 768, 0, 0.75, Limit::BlockSize, 1.0),
            (&h100, 32, 256, 0, 1.0, Limit::None, 0.25),
            (&h100, 16, 32, 0, 0.5, Limit::BlockSize, 0.0625),
            (&h100, 49, 256, 0, 0.5, Limit::Registers, 0.5),
            (&h100, 32, 128, 49152, 0.25, Limit::SharedMemory, 0.5),
        ] {
            let symbol = Symbol {
                vector_registers: Some(registers),
                ..Symbol::default()
            };
            let shape = Shape {
                blocks: 200,
                threads,
                shared_bytes,
            };
            let expected = Occupancy {
                theoretical,
                limited_by,
                fill,
            };
            assert_eq!(
                occupancy(device, &symbol, shape),
                Some(expected),
                "{shape:?}"
            );
        }
    }

    #[test]
    fn the_most_registers_that_a_trace_can_claim_leave_room_for_one_block() {
        let symbol = Symbol {
            vector_registers: Some(u32::MAX),
            accumulation_registers: Some(u32::MAX),
            wave_size: Some(u32::MAX),
            ..Symbol::default()
        };
        let shape = Shape {
            blocks: 200,
            threads: 1,
            shared_bytes: 0,
        };
        let expected = Occupancy {
            theoretical: 1.0 / 32.0,
            limited_by: Limit::Registers,
            fill: 2.0,
        };
        assert_eq!(
            occupancy(&device("gfx90a", 1, 32), &symbol, shape),
            Some(expected)
        );
    }

    #[test]
    fn peaks_are_the_vendors_figures() {
        let teraflops = |architecture, compute_units, clock_mhz| {
            let device = Device {
                compute_units,
                clock_mhz,
                ..device(architecture, 0, 0)
            };
            peak_operations(&device).map(|peaks| peaks.map(|peak| (peak / 1e11).round() / 10.0))
        };
        assert_eq!(teraflops("sm_90", 132, 1980), Some([133.8, 66.9, 33.5]));
        assert_eq!(teraflops("gfx942", 304, 2100), Some([163.4, 163.4, 81.7]));
        assert_eq!(teraflops("gfx9999", 1, 1), None);
    }
}
