//! The stretches of a run that a trace leaves out. They would look like a busy host.

use wavescope_trace::Time;

use super::gaps::HOST_WORK_NS;
use super::host::{Stretch, Thread};
use crate::Catalog;

/// Those of one file.
pub struct Holes {
    /// A trace does not say when it was paused, so only its ranges vouch for a time.
    was_paused: bool,
    /// What a cut has kept, in order.
    kept: Option<Vec<Stretch>>,
}

impl Holes {
    pub fn of_each_file(catalog: &Catalog) -> Vec<Self> {
        let mut all = Vec::from_iter(catalog.files.iter().map(|file| {
            let stretch =
                |&[start, end]: &[Time; 2]| Stretch::new(file.aligned(start), file.aligned(end));
            Self {
                was_paused: false,
                kept: (file.report.periods.as_ref()).map(|it| it.iter().map(stretch).collect()),
            }
        }));
        for process in &catalog.processes {
            all[process.file].was_paused |= process.was_paused();
        }
        all
    }

    /// Whether more of `gap` may be left out than a launch takes.
    pub fn may_explain(&self, gap: Stretch, thread: &Thread) -> bool {
        let is_cut_out = |kept: &Vec<Stretch>| {
            let first = kept.partition_point(|period| period.end <= gap.start);
            let near = kept[first..].iter().take_while(|it| it.start < gap.end);
            gap.length()
                .saturating_sub(near.map(|it| it.overlap(gap)).sum())
                > HOST_WORK_NS
        };
        gap.length() > HOST_WORK_NS
            && (self.kept.as_ref().is_some_and(is_cut_out)
                || self.was_paused && thread.uncovered(gap) > HOST_WORK_NS)
    }
}
