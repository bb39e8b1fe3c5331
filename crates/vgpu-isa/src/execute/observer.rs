//! Watching waves one instruction at a time, to count and to sample. Unwatched, they pay nothing.

use super::address::Space;
use super::{Machine, Stop};
use crate::code::RecentPages;
use crate::counts::{CHANNELS, Classes, Counts};
use crate::instruction::{Address, Operation};
use crate::lanes::{LANES, lanes_in};
use crate::ops::memory::Access;
use crate::wave::{Status, Wave};
use crate::{Cause, Launch};

/// The smaller of the two sizes of a request.
const SECTOR_BYTES: u64 = 32;
/// This many sectors in a row go to one channel.
const SECTORS_PER_CHANNEL: u64 = 8;

/// A wave that was about to execute an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The instruction's GPU address.
    pub pc: u64,
    /// The active lanes.
    pub exec: u64,
    /// The wave's number within its workgroup.
    pub wave: u32,
}

/// Gathers what [`crate::Workgroup::run`] does. One observer can watch many workgroups in turn.
#[derive(Default)]
pub struct Observer {
    /// The work so far.
    pub counts: Counts,
    /// The mean number of instructions from one sample to the next; zero for no samples.
    pub period: u64,
    /// The samples so far.
    pub samples: Vec<Sample>,
    /// Instructions until the next sample; zero if that has not been drawn.
    countdown: u64,
    draws: u64,
    /// What the current instruction has touched: sectors of global memory, and lanes by space.
    sectors: Vec<u64>,
    lds_lanes: u32,
    other_lanes: u32,
}

impl Observer {
    /// Whether to sample this instruction. The gaps vary, or a loop could keep step with them.
    fn is_due(&mut self) -> bool {
        if self.period == 0 {
            return false;
        }
        let longest = 2 * self.period - 1;
        if !(1..=longest).contains(&self.countdown) {
            // Multiples of the golden ratio spread evenly, and never repeat.
            self.draws = self.draws.wrapping_add(0x9e37_79b9_7f4a_7c15);
            self.countdown = 1 + ((u128::from(self.draws) * u128::from(longest)) >> 64) as u64;
        }
        self.countdown -= 1;
        self.countdown == 0
    }

    #[cold]
    pub(super) fn touch(
        &mut self,
        launch: &Launch,
        space: Option<Space>,
        addresses: &[u64; LANES],
        lanes: u64,
        bytes: u8,
    ) {
        for address in lanes_in(lanes).map(|lane| addresses[lane]) {
            let space = space.unwrap_or_else(|| Space::of(address, launch));
            self.lds_lanes += u32::from(space == Space::Lds);
            self.other_lanes += u32::from(space != Space::Lds);
            if space == Space::Global {
                let ends = [address, address.wrapping_add(u64::from(bytes) - 1)];
                self.sectors.extend(ends.map(|end| end / SECTOR_BYTES));
            }
        }
    }

    /// Counts what the instruction just executed has touched.
    fn settle(&mut self, access: Access, is_flat: bool) {
        if is_flat && self.lds_lanes != 0 && self.other_lanes == 0 {
            self.counts.add_instruction(Classes::FLAT_LDS_ONLY);
        }
        self.sectors.sort_unstable();
        self.sectors.dedup();
        for halves in self.sectors.chunk_by(|a, b| a / 2 == b / 2) {
            let channel = (halves[0] / SECTORS_PER_CHANNEL) as usize % CHANNELS;
            let requests = &mut self.counts.requests[channel];
            let by_size = match access {
                Access::Load { .. } => &mut requests.reads,
                Access::Store { .. } => &mut requests.writes,
                Access::Atomic { .. } => &mut requests.atomics,
            };
            by_size[halves.len() - 1] += 1;
        }
        self.sectors.clear();
        (self.lds_lanes, self.other_lanes) = (0, 0);
    }
}

impl Machine<'_> {
    /// Like [`Self::run`], but tells the observer, if there is one.
    pub fn run_observed(
        &mut self,
        wave: &mut Wave,
        pages: &mut RecentPages,
        turn: u64,
    ) -> Result<Stop, Cause> {
        let code = &*self.dispatch.code;
        for _ in 0..turn {
            let Some(observer) = &mut self.observer else {
                return self.run(wave, pages, turn);
            };
            let page = pages.page(code, wave.pc);
            let instruction = page.instruction(wave.pc, code.arch, &mut self.memory)?;
            observer.counts.add_instruction(instruction.classes);
            if observer.is_due() {
                observer.samples.push(Sample {
                    pc: wave.pc,
                    exec: wave.scalars.exec(),
                    wave: wave.number,
                });
            }
            let access = match &instruction.operation {
                Operation::Transfer(transfer) => Some((
                    *transfer.access,
                    matches!(transfer.address, Address::Flat(_)),
                )),
                Operation::FormatLoad(_) => Some((Access::load(4), false)),
                _ => None,
            };
            let stop = self.run(wave, pages, 1);
            if let (Some(observer), Some((access, is_flat))) = (&mut self.observer, access) {
                observer.settle(access, is_flat);
            }
            if stop != Ok(Stop::Turn) || wave.status != Status::Ready {
                return stop;
            }
        }
        Ok(Stop::Turn)
    }
}
