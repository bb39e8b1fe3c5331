//! Runs one wave's instructions.

mod address;
mod control;
mod cross_lane;
mod format;
mod observer;
mod transfer;
mod vector;

pub use address::Lds;
pub use observer::{Observer, Sample};
pub use vector::Staging;

use crate::code::{PAGE_BYTES, RecentPages};
use crate::host::with_vectors;
use crate::instruction::{Condition, Operation, Scalar, ScalarLoad, Sgpr};
use crate::lanes::join;
use crate::memory::Translator;
use crate::wave::{Scalars, Wave};
use crate::{Cause, Dispatch};

/// Why a wave has stopped for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Its turn is over, or its status has changed.
    Turn,
    /// It is waiting for something that may lie outside its workgroup.
    Sleep,
}

/// All that a wave works with, apart from its own registers.
pub struct Machine<'a> {
    pub dispatch: &'a Dispatch,
    pub memory: Translator<'a>,
    pub lds: &'a mut Lds,
    pub staging: &'a mut Staging,
    pub observer: Option<&'a mut Observer>,
    /// How many instructions it has executed.
    pub executed: u64,
}

impl Machine<'_> {
    /// Runs at most `turn` instructions. After a fault, the wave is still at the one that caused it.
    fn run(&mut self, wave: &mut Wave, pages: &mut RecentPages, turn: u64) -> Result<Stop, Cause> {
        with_vectors(
            #[inline(always)]
            || self.run_anywhere(wave, pages, turn),
        )
    }

    #[inline(always)]
    fn run_anywhere(
        &mut self,
        wave: &mut Wave,
        pages: &mut RecentPages,
        turn: u64,
    ) -> Result<Stop, Cause> {
        let code = &*self.dispatch.code;
        let limit = self.executed + turn;
        loop {
            let (page, number) = (pages.page(code, wave.pc), wave.pc / PAGE_BYTES);
            while wave.pc / PAGE_BYTES == number {
                if self.executed == limit {
                    return Ok(Stop::Turn);
                }
                let instruction = page.instruction(wave.pc, code.arch, &mut self.memory)?;
                let mut next = wave.pc.wrapping_add(instruction.size.into());
                self.executed += 1;
                match &instruction.operation {
                    Operation::Vector(vector) => self.staging.execute(vector, wave)?,
                    Operation::Scalar(scalar) => execute_scalar(scalar, &mut wave.scalars),
                    Operation::Nothing => {}
                    Operation::Branch {
                        condition,
                        distance,
                    } => {
                        if holds(*condition, &wave.scalars) {
                            next = next.wrapping_add_signed((*distance).into());
                        }
                    }
                    Operation::Transfer(transfer) => self.transfer(transfer, wave)?,
                    Operation::ScalarLoad(load) => self.scalar_load(load, &mut wave.scalars)?,
                    Operation::CrossLane(operation) => cross_lane::execute(operation, wave),
                    Operation::FormatLoad(load) => self.format_load(load, wave)?,
                    Operation::Control(control) => match self.control(control, wave, next)? {
                        Some(stop) => return Ok(stop),
                        None => continue,
                    },
                }
                wave.pc = next;
            }
        }
    }

    fn scalar_load(&mut self, load: &ScalarLoad, scalars: &mut Scalars) -> Result<(), Cause> {
        let base = scalars
            .pair(load.base)
            .wrapping_add(scalars.word(load.register_offset).into());
        let address = base.wrapping_add_signed(load.offset.into()) & !3;
        for word in 0..load.words {
            let value = self
                .memory
                .word(address.wrapping_add(4 * u64::from(word)))?;
            scalars.set(load.destination.plus(word), value);
        }
        Ok(())
    }
}

#[inline(always)]
fn holds(condition: Condition, scalars: &Scalars) -> bool {
    match condition {
        Condition::Always => true,
        Condition::Scc(wanted) => (scalars.get(Sgpr::SCC) != 0) == wanted,
        Condition::Any(register, wanted) => (scalars.pair(register) != 0) == wanted,
    }
}

#[inline(always)]
fn execute_scalar(scalar: &Scalar, scalars: &mut Scalars) {
    let word = |k: usize| scalars.word(scalar.words[k]);
    let ([low, high], scc) =
        (scalar.function)(&[word(0), word(1), word(2), word(3), word(4), 0, 0]);
    if scalar.sets_scc {
        scalars.set(Sgpr::SCC, scc.into());
    }
    match scalar.width {
        0 => {}
        1 => scalars.set(scalar.destination, low),
        _ if scalar.saves_exec => {
            scalars.set_pair(scalar.destination, scalars.exec());
            scalars.set_pair(Sgpr::EXEC, join(low, high));
        }
        _ => scalars.set_pair(scalar.destination, join(low, high)),
    }
}
