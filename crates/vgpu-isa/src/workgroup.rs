//! A workgroup in progress.

use crate::{Cause, Dispatch, Fault, Memory};

/// Why [`Workgroup::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Every wave has ended.
    Finished,
    /// The budget is spent.
    Yielded,
    /// Every wave that could run is waiting (`s_sleep`) for another workgroup or for the host.
    /// Start or resume other workgroups before this one.
    Waiting,
}

/// Exact counts of the work done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Waves started.
    pub waves: u64,
    /// Instructions executed, each counted once for its wave.
    pub instructions: u64,
}

/// The state of one workgroup. Reuse it: it keeps its allocations from one start to the next.
#[derive(Default)]
pub struct Workgroup {
    counts: Counts,
}

impl Workgroup {
    /// Becomes workgroup `index` (below [`Dispatch::workgroups`]; x varies fastest) of `dispatch`.
    pub fn start(&mut self, _dispatch: &Dispatch, _index: u64) {}

    /// Runs about `budget` more instructions. `dispatch` is the one given to [`Self::start`].
    pub fn run(
        &mut self,
        _dispatch: &Dispatch,
        _memory: &dyn Memory,
        _budget: u64,
    ) -> Result<Progress, Fault> {
        Err(Fault {
            cause: Cause::Unsupported("(any)".into()),
            pc: 0,
            offset: 0,
        })
    }

    /// The work done since the last call.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.counts)
    }
}
