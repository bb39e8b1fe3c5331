//! A device's performance counters, as the registers that PM4 commands read and write.
//!
//! Whatever is not modelled is an error that names it, so that no tool takes a zero for a count.

mod events;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use wavescope_vgpu_isa::{Counts, Location};

pub(crate) use self::events::BLOCKS;
use self::events::{GRBM, SQ, Source, TCC};
use crate::Config;
use crate::model::Spec;

/// Chooses the instances of a block that the other registers mean.
const GRBM_GFX_INDEX: u32 = 0xc200;
const ALL_INSTANCES: u32 = 1 << 30;
const ALL_ENGINES: u32 = 1 << 31;

/// Resets, starts or stops every counter of a die, and copies them to their registers.
const CP_PERFMON_CNTL: u32 = 0xd808;
const RESET: u32 = 0;
const START: u32 = 1;
const SAMPLE: u32 = 1 << 10;

/// `RLC_PERFMON_CLK_CNTL`, `SQ_PERFCOUNTER_CTRL` and `_MASK`, and `COMPUTE_PERFCOUNT_ENABLE`. The
/// clocks always run, and every unit and every queue is counted.
const WITHOUT_EFFECT: [u32; 4] = [0xdcbf, 0xd9e0, 0xd9e1, 0x2e0b];

#[derive(Clone, Copy, Default)]
struct Counter {
    source: Option<Source>,
    /// Cycles are kept as nanoseconds.
    running: u64,
    /// What its registers show.
    sampled: u64,
}

struct Die {
    index: u32,
    is_counting: bool,
    /// By block and instance.
    blocks: [Vec<Vec<Counter>>; 3],
}

impl Die {
    /// The instances of a block that the index register chooses. A read takes the first.
    fn chosen(&mut self, block: usize) -> Result<&mut [Vec<Counter>], String> {
        let (all, number) = match block {
            SQ => (ALL_ENGINES, self.index >> 16 & 0xff),
            TCC => (ALL_INSTANCES, self.index & 0xff),
            _ => return Ok(&mut self.blocks[block]),
        };
        let instances = &mut self.blocks[block][..];
        if self.index & all != 0 {
            return Ok(instances);
        }
        let (name, count) = (BLOCKS[block].name, instances.len());
        let instance = instances.get_mut(number as usize).map(std::slice::from_mut);
        instance.ok_or_else(|| format!("there is no {name} number {number}: a die has {count}"))
    }

    fn add(&mut self, block: usize, instance: usize, amount: impl Fn(Source) -> u64) {
        if self.is_counting {
            let instances = &mut self.blocks[block];
            let instance = instance % instances.len();
            for counter in &mut instances[instance] {
                counter.running += counter.source.map_or(0, &amount);
            }
        }
    }
}

struct Registers {
    dies: Vec<Die>,
    /// The time up to which cycles have been counted.
    settled: Instant,
}

pub(crate) struct Counters {
    spec: &'static Spec,
    read_zero: bool,
    /// Whether any die is counting.
    are_on: AtomicBool,
    /// The kernels under way.
    kernels: AtomicU32,
    /// Taken last of all locks.
    registers: Mutex<Registers>,
}

/// Keeps a device busy, as its counters see it.
pub(crate) struct Busy(Arc<Counters>);

impl Drop for Busy {
    fn drop(&mut self) {
        let _settled = self.0.are_on().then(|| self.0.settle());
        self.0.kernels.fetch_sub(1, SeqCst);
    }
}

impl Counters {
    pub fn new(config: &Config, dies: u32) -> Self {
        let spec = config.model.spec();
        let instances = [1, spec.engines_per_xcc, spec.l2_channels];
        let die = |_| Die {
            index: ALL_ENGINES | ALL_INSTANCES,
            is_counting: false,
            blocks: [GRBM, SQ, TCC].map(|block| {
                let counters = vec![Counter::default(); BLOCKS[block].counters.len()];
                vec![counters; instances[block] as usize]
            }),
        };
        Self {
            spec,
            read_zero: config.zero_counters,
            are_on: AtomicBool::new(false),
            kernels: AtomicU32::new(0),
            registers: Mutex::new(Registers {
                dies: (0..dies).map(die).collect(),
                settled: Instant::now(),
            }),
        }
    }

    pub fn are_on(&self) -> bool {
        self.are_on.load(SeqCst)
    }

    pub fn begin_kernel(self: &Arc<Self>) -> Busy {
        let _settled = self.are_on().then(|| self.settle());
        self.kernels.fetch_add(1, SeqCst);
        Busy(self.clone())
    }

    /// Counts the cycles up to now.
    fn settle(&self) -> MutexGuard<'_, Registers> {
        let mut registers = self.registers.lock().unwrap();
        let elapsed = registers.settled.elapsed();
        registers.settled += elapsed;
        let is_busy = self.kernels.load(SeqCst) != 0;
        for die in &mut registers.dies {
            die.add(GRBM, 0, |source| match source {
                Source::BusyCycles if !is_busy => 0,
                _ => elapsed.as_nanos() as u64,
            });
        }
        registers
    }

    /// Counts what a workgroup has done.
    pub fn add(&self, location: Location, counts: &Counts) {
        let die = &mut self.registers.lock().unwrap().dies[location.die as usize];
        die.add(SQ, location.engine as usize, |source| match source {
            Source::Work(count) => counts[count],
            _ => 0,
        });
        for (channel, requests) in counts.requests.iter().enumerate() {
            die.add(TCC, channel, |source| match source {
                Source::Memory(count) => count(requests),
                _ => 0,
            });
        }
    }

    pub fn write(&self, die: usize, register: u32, value: u32) -> Result<(), String> {
        let dies = &mut self.settle().dies;
        match register {
            GRBM_GFX_INDEX => dies[die].index = value,
            CP_PERFMON_CNTL => {
                self.control(&mut dies[die], value);
                let any = dies.iter().any(|die| die.is_counting);
                self.are_on.store(any, SeqCst);
            }
            _ if WITHOUT_EFFECT.contains(&register) => {}
            _ => {
                let (block, counter) = find(register, |(select, _)| select == register)?;
                let (name, event) = (BLOCKS[block].name, value & BLOCKS[block].event_mask);
                let mut events = BLOCKS[block].events(self.spec.arch);
                let source =
                    events.find_map(|(number, source)| (number == event).then_some(source));
                source.ok_or_else(|| format!("event {event} of block {name} is not modelled"))?;
                for instance in dies[die].chosen(block)? {
                    instance[counter].source = source;
                }
            }
        }
        Ok(())
    }

    fn control(&self, die: &mut Die, value: u32) {
        let state = value & 0xf;
        die.is_counting = state == START;
        for counter in die.blocks.iter_mut().flatten().flatten() {
            if state == RESET {
                (counter.running, counter.sampled) = (0, 0);
            } else if value & SAMPLE != 0 && !self.read_zero {
                counter.sampled = match counter.source {
                    Some(Source::Cycles | Source::BusyCycles) => {
                        counter.running * u64::from(self.spec.clock_mhz) / 1000
                    }
                    _ => counter.running,
                };
            }
        }
    }

    pub fn read(&self, die: usize, register: u32) -> Result<u32, String> {
        let (block, number) = find(register, |(_, low)| (low..low + 2).contains(&register))?;
        let counter = self.registers.lock().unwrap().dies[die].chosen(block)?[0][number];
        let (name, (_, low)) = (BLOCKS[block].name, BLOCKS[block].counters[number]);
        match counter.source {
            Some(_) => Ok((counter.sampled >> (32 * (register - low))) as u32),
            None => Err(format!(
                "counter {number} of {name} was read, but has no event"
            )),
        }
    }
}

/// The block and the number of the counter that `register` belongs to.
fn find(register: u32, owns: impl Fn((u32, u32)) -> bool) -> Result<(usize, usize), String> {
    let found = BLOCKS.iter().enumerate().find_map(|(index, block)| {
        Some((index, block.counters.iter().position(|&pair| owns(pair))?))
    });
    found.ok_or_else(|| {
        format!("register {register:#x} is not modelled; only GRBM, SQ and TCC have counters")
    })
}
