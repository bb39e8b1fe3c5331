//! Our own writer of the PM4 commands that drive the counters of gfx90a and gfx942.

use wavescope_counters::{Accumulation, Dimension, Event, Hardware, Values};

use super::memory::Buffer;
use super::program::Program;
use super::{Error, Readings};
use crate::hsa::packet::Packet;
use crate::hsa::runtime::Agent;

// Commands.
const PREDICATE: u32 = 0x23;
const INDIRECT_BUFFER: u32 = 0x3f;
const COPY_DATA: u32 = 0x40;
const EVENT_WRITE: u32 = 0x46;
const ACQUIRE_MEM: u32 = 0x58;
pub const SET_SH_REG: u32 = 0x76;
const SET_UCONFIG_REG: u32 = 0x79;

// Registers.
const GRBM_GFX_INDEX: u32 = 0xc200;
const CP_PERFMON_CNTL: u32 = 0xd808;
const SQ_PERFCOUNTER_CTRL: u32 = 0xd9e0;
const SQ_PERFCOUNTER_MASK: u32 = 0xd9e1;
const RLC_PERFMON_CLK_CNTL: u32 = 0xdcbf;
const COMPUTE_PERFCOUNT_ENABLE: u32 = 0x2e0b;

// The states of `CP_PERFMON_CNTL`.
const RESET: u32 = 0;
const RUN: u32 = 1;
const STOP: u32 = 2;
const SAMPLE: u32 = 0x400;

/// Where a block's copies are.
#[derive(Clone, Copy, PartialEq)]
enum Spread {
    Die,
    Engine,
    Unit,
    Channel,
}

/// A block: for each counter, the registers that select its event and hold its low and high word.
type Block = (&'static str, Spread, &'static [[u32; 3]]);

#[rustfmt::skip]
const BLOCKS: [Block; 7] = [
    ("GRBM", Spread::Die, &[[0xd840, 0xd040, 0xd041], [0xd841, 0xd043, 0xd044]]),
    ("SQ", Spread::Engine, &[
        [0xd9c0, 0xd1c0, 0xd1c1], [0xd9c1, 0xd1c2, 0xd1c3], [0xd9c2, 0xd1c4, 0xd1c5], [0xd9c3, 0xd1c6, 0xd1c7],
        [0xd9c4, 0xd1c8, 0xd1c9], [0xd9c5, 0xd1ca, 0xd1cb], [0xd9c6, 0xd1cc, 0xd1cd], [0xd9c7, 0xd1ce, 0xd1cf],
    ]),
    ("SPI", Spread::Engine, &[
        [0xd980, 0xd181, 0xd180], [0xd981, 0xd183, 0xd182], [0xd982, 0xd185, 0xd184],
        [0xd983, 0xd187, 0xd186], [0xd988, 0xd189, 0xd188], [0xd989, 0xd18b, 0xd18a],
    ]),
    ("TA", Spread::Unit, &[[0xdac0, 0xd2c0, 0xd2c1], [0xdac2, 0xd2c2, 0xd2c3]]),
    ("TD", Spread::Unit, &[[0xdb00, 0xd300, 0xd301], [0xdb02, 0xd302, 0xd303]]),
    ("TCP", Spread::Unit, &[
        [0xdb40, 0xd340, 0xd341], [0xdb42, 0xd342, 0xd343], [0xdb44, 0xd344, 0xd345], [0xdb45, 0xd346, 0xd347],
    ]),
    ("TCC", Spread::Channel, &[
        [0xdb80, 0xd380, 0xd381], [0xdb82, 0xd382, 0xd383], [0xdb84, 0xd384, 0xd385], [0xdb85, 0xd386, 0xd387],
    ]),
];

/// One event on the counter that it has been given.
struct Counter {
    number: u32,
    registers: [u32; 3],
    spread: Spread,
    is_sq: bool,
    dies: u32,
    instances: u32,
    /// `None` unless each engine has its own.
    engines: Option<u32>,
}

impl Counter {
    /// `slot` is how many counters of its block are taken.
    fn new(hardware: &Hardware, event: &Event, slot: usize) -> Result<Self, Error> {
        let get = |name| u32::try_from(hardware.get(name)).unwrap_or(0).max(1);
        let channels = match &*hardware.architecture() {
            "gfx90a" => Some(32),
            "gfx942" => Some(16),
            _ => None,
        };
        let block = BLOCKS.iter().find(|(name, ..)| *name == event.block);
        let block = block.and_then(|(_, spread, slots)| Some((*spread, *slots.get(slot)?)));
        let (Some(channels), Some((spread, registers)), Accumulation::None) =
            (channels, block, event.accumulation)
        else {
            return Err(Error::Refused(format!(
                "the built-in builder cannot count {} on {}; install AMD's aqlprofile",
                event.name,
                hardware.architecture()
            )));
        };
        let (dies, arrays) = (get("num_xcc"), get("array_count"));
        let units = get("simd_count") / get("simd_per_cu");
        Ok(Self {
            number: event.number,
            registers,
            spread,
            is_sq: event.block == "SQ",
            dies,
            instances: match spread {
                Spread::Die | Spread::Engine => 1,
                // Disabled units leave gaps, so an array's last unit may lie beyond the average.
                Spread::Unit => (units.div_ceil(arrays) + 1).min(16),
                Spread::Channel => channels,
            },
            engines: matches!(spread, Spread::Engine | Spread::Unit)
                .then(|| arrays / get("simd_arrays_per_engine") / dies),
        })
    }

    fn shape(&self) -> Vec<(Dimension, usize)> {
        let sizes = [
            (Dimension::Xcc, (self.dies > 1).then_some(self.dies)),
            (Dimension::Instance, Some(self.instances)),
            (Dimension::ShaderEngine, self.engines),
        ];
        let present = sizes.map(|(dimension, size)| Some((dimension, size? as usize)));
        present.into_iter().flatten().collect()
    }

    /// How many values it has on one die.
    fn places(&self) -> usize {
        (self.instances * self.engines.unwrap_or(1)) as usize
    }

    fn instance(&self, index: u32) -> Option<u32> {
        (self.instances > 1).then_some(index)
    }
}

pub fn shape(hardware: &Hardware, event: &Event) -> Result<Vec<(Dimension, usize)>, Error> {
    Ok(Counter::new(hardware, event, 0)?.shape())
}

fn counters(hardware: &Hardware, events: &[Event]) -> Result<Vec<Counter>, Error> {
    let counter = |(index, event): (usize, &Event)| {
        let taken = events[..index].iter().filter(|e| e.block == event.block);
        Counter::new(hardware, event, taken.count())
    };
    events.iter().enumerate().map(counter).collect()
}

#[derive(Default)]
struct Commands(Vec<u32>);

impl Commands {
    fn add(&mut self, command: u32, body: &[u32]) {
        self.0
            .push(3 << 30 | (body.len() as u32 - 1) << 16 | command << 8);
        self.0.extend(body);
    }

    fn set(&mut self, register: u32, value: u32) {
        self.add(SET_UCONFIG_REG, &[register - 0xc000, value]);
    }

    /// Later commands address this instance of this engine; `None` is all.
    fn address(&mut self, instance: Option<u32>, engine: Option<u32>) {
        let engine = engine.map_or(1 << 31, |engine| engine << 16);
        self.set(
            GRBM_GFX_INDEX,
            1 << 29 | instance.unwrap_or(1 << 30) | engine,
        );
    }

    fn wait_until_idle(&mut self) {
        const COMPUTE_PARTIAL_FLUSH: u32 = 0x407;
        self.add(EVENT_WRITE, &[COMPUTE_PARTIAL_FLUSH]);
    }

    fn copy(&mut self, register: u32, to: u64) {
        const REGISTER_TO_MEMORY_STREAMING: u32 = 5 << 8 | 1 << 13 | 1 << 25;
        let to = [to as u32, (to >> 32) as u32];
        self.add(
            COPY_DATA,
            &[REGISTER_TO_MEMORY_STREAMING, register, 0, to[0], to[1]],
        );
    }

    /// Writes the caches back over these addresses, which the command takes in lines of 256 bytes.
    fn flush(&mut self, start: u64, end: u64) {
        const ALL_CACHES: u32 = 0x28c4_0000;
        let (first, lines) = (start >> 8, end.div_ceil(256) - (start >> 8));
        let first = [first as u32, (first >> 32) as u32 & 0xff];
        self.add(
            ACQUIRE_MEM,
            &[ALL_CACHES, lines as u32, 0, first[0], first[1], 0x10],
        );
    }
}

fn start(counters: &[Counter]) -> Commands {
    const EVERY_STAGE_AND_PROCESS: u32 = 0xffff_007f;
    const USUAL_STAGES: u32 = 0xffff_0057;
    const EVERY_SIMD_BANK_AND_CLIENT: u32 = 0x0f0f_f000;
    let mut commands = Commands::default();
    commands.wait_until_idle();
    commands.address(None, None);
    commands.set(RLC_PERFMON_CLK_CNTL, 1);
    commands.set(CP_PERFMON_CNTL, RESET);
    // The caches count only the requests that the SQ marks.
    if counters
        .iter()
        .any(|c| matches!(c.spread, Spread::Unit | Spread::Channel))
    {
        commands.set(SQ_PERFCOUNTER_CTRL, EVERY_STAGE_AND_PROCESS);
    }
    for counter in counters {
        for instance in 0..counter.instances {
            commands.address(counter.instance(instance), None);
            if counter.is_sq {
                commands.set(
                    counter.registers[0],
                    counter.number | EVERY_SIMD_BANK_AND_CLIENT,
                );
                commands.set(SQ_PERFCOUNTER_MASK, u32::MAX);
                commands.set(SQ_PERFCOUNTER_CTRL, USUAL_STAGES);
            } else {
                commands.set(counter.registers[0], counter.number);
            }
        }
    }
    commands.address(None, None);
    commands.add(SET_SH_REG, &[COMPUTE_PERFCOUNT_ENABLE - 0x2c00, 1]);
    commands.set(CP_PERFMON_CNTL, RESET);
    commands.set(CP_PERFMON_CNTL, RUN);
    commands.wait_until_idle();
    commands
}

/// The values go to `output` by die, counter, instance and engine.
fn read(counters: &[Counter], output: u64) -> Commands {
    let dies = counters.first().map_or(1, |counter| counter.dies);
    let mut commands = Commands::default();
    let mut next = output;
    commands.set(CP_PERFMON_CNTL, RUN | SAMPLE);
    for die in 0..dies {
        let mut part = Commands::default();
        part.address(None, None);
        part.wait_until_idle();
        for counter in counters {
            for instance in 0..counter.instances {
                part.address(None, None);
                for engine in 0..counter.engines.unwrap_or(1) {
                    part.address(
                        counter.instance(instance),
                        counter.engines.and(Some(engine)),
                    );
                    part.copy(counter.registers[1], next);
                    part.copy(counter.registers[2], next + 4);
                    next += 8;
                }
            }
        }
        part.address(None, None);
        if dies > 1 {
            commands.add(PREDICATE, &[1 << (24 + die) | part.0.len() as u32]);
        }
        commands.0.extend(part.0);
    }
    commands.flush(output, next);
    commands
}

fn stop() -> Commands {
    let mut commands = Commands::default();
    commands.address(None, None);
    commands.set(CP_PERFMON_CNTL, STOP);
    commands.set(RLC_PERFMON_CLK_CNTL, 0);
    commands.wait_until_idle();
    commands
}

/// Puts commands where the GPU can read them, and gives the packet that runs them.
fn upload(commands: &Commands, gpu: Agent) -> Result<(Packet, Buffer), Error> {
    const VALID_AND_STREAMING: u32 = 1 << 23 | 1 << 28;
    const FORMAT_PM4: u32 = 1 << 16;
    const WORDS_THAT_REMAIN: u32 = 10;
    let buffer = Buffer::holding(gpu, &commands.0)?;
    let (address, size) = (buffer.address(), commands.0.len() as u32);
    let mut jump = Commands(vec![FORMAT_PM4]);
    let body = [
        address as u32,
        (address >> 32) as u32,
        size | VALID_AND_STREAMING,
    ];
    jump.add(INDIRECT_BUFFER, &body);
    jump.0.push(WORDS_THAT_REMAIN);
    jump.0.resize(16, 0);
    Ok((Packet::vendor(std::array::from_fn(|i| jump.0[i])), buffer))
}

pub fn program(hardware: &Hardware, events: &[Event], gpu: Agent) -> Result<Program, Error> {
    let counters = counters(hardware, events)?;
    let per_die: usize = counters.iter().map(Counter::places).sum();
    let dies = counters.first().map_or(1, |counter| counter.dies as usize);
    let output = Buffer::new(gpu, 2 * per_die * dies)?;
    let (start, first) = upload(&start(&counters), gpu)?;
    let (read, second) = upload(&read(&counters, output.address()), gpu)?;
    let (stop, third) = upload(&stop(), gpu)?;
    let commands = [first, second, third];
    let results = move || {
        let _kept = &commands;
        let mut values = output.longs().map(|value| value as f64);
        let mut data = vec![Vec::new(); counters.len()];
        for _ in 0..dies {
            for (counter, data) in counters.iter().zip(&mut data) {
                data.extend(values.by_ref().take(counter.places()));
            }
        }
        let all = counters.iter().zip(data);
        Readings(all.map(|(c, data)| Values::new(c.shape(), data)).collect())
    };
    Ok(Program {
        start,
        read,
        stop,
        results: Box::new(results),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lengths and checksums are those of aqlprofile's commands for the same events, with its
    /// output at address 0.
    #[test]
    fn the_commands_are_those_of_aqlprofile() {
        let every_counter = BLOCKS.iter().flat_map(|(block, _, slots)| {
            (1..=slots.len() as u32).map(|number| Event {
                name: String::new(),
                block: block.to_string(),
                number,
                accumulation: Accumulation::None,
            })
        });
        let events: Vec<_> = every_counter.collect();
        for (properties, expected) in [
            (
                "gfx_target_version 90010\narray_count 8\nsimd_count 416",
                [(1612, 0x311e_4a6b), (17856, 0x68d2_3dbd), (11, 0x2ea9_e216)],
            ),
            (
                "gfx_target_version 90402\narray_count 32\nsimd_count 1216\nnum_xcc 8",
                [(1084, 0x597f_0155), (61002, 0x9966_0f97), (11, 0x2ea9_e216)],
            ),
        ] {
            let hardware = Hardware::parse(&format!("{properties}\nsimd_per_cu 4"));
            let counters = counters(&hardware, &events).unwrap();
            let digest = |Commands(words): Commands| {
                let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
                (words.len(), crc32fast::hash(&bytes))
            };
            let ours = [start(&counters), read(&counters, 0), stop()].map(digest);
            assert_eq!(ours, expected);
        }
    }
}
