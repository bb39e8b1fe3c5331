//! The lines that end a recording, worked out in one pass that keeps nothing for each event. So
//! it can follow a trace as that is written, and what is left for the end does not grow with it.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use foldhash::HashMap;
use wavescope_trace::{
    Call, DeviceId, Event, Kernel, Packed, ProcessKey, Range, ReadReport, Reader, Rows, Text,
    Timing, Visitor, Work,
};

use super::busy::{Class, Stretches, Union};
use super::slots::Slots;
use super::tally::Tally;
use crate::sort::Spool;
use crate::{Caveat, Error};

/// How many separate stretches of a GPU's work can still be overtaken by work that is stored late.
const RECENT_STRETCHES: usize = 1 << 17;

/// What a trace holds and what it lacks, in a few lines.
pub struct Brief {
    /// See [`Summary::brief`](super::Summary::brief).
    pub text: String,
    /// What is missing or doubtful.
    pub caveats: Vec<Caveat>,
}

fn unreadable(path: &Path, cause: impl ToString) -> Error {
    Error::Input {
        path: path.into(),
        cause: cause.to_string(),
        remedy: "check that you may read it, and that nothing else writes to it",
    }
}

impl Brief {
    /// Reads a trace that has been written.
    pub fn of_file(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
        Self::read(path, BufReader::new(file))
    }

    /// Reads the trace at `path` from `input`, which may wait for more to be written.
    pub fn read(path: &Path, input: impl Read) -> Result<Self, Error> {
        let run = RefCell::new(Run::default());
        let mut frames = ReadReport::default();
        let mut take = |frame: Packed| {
            let key = frame.block().process;
            frames.add(frame.unpack(&mut run.borrow_mut().visitor(key)));
        };
        let visit = |key, event| run.borrow_mut().visitor(key).visit(event);
        let report = Reader::new(input).and_then(|it| it.for_each_packed(&mut take, visit));
        let mut report = report.map_err(|cause| unreadable(path, cause))?;
        report.add(frames);
        run.into_inner().finish(path, report)
    }
}

/// A GPU's PCI address and UUID, and failing both its number. `None` if the trace does not name it.
type Identity = Option<(Text, Text, Option<u32>)>;

#[derive(Default)]
struct Run {
    /// In order of appearance.
    processes: Vec<Process>,
    places: HashMap<ProcessKey, usize>,
    gpus: Vec<Gpu>,
}

struct Process {
    tally: Tally,
    /// The places of its devices in [`Run::gpus`].
    gpus: Slots<Option<DeviceId>, usize>,
}

struct Gpu {
    identity: Identity,
    /// The first process that used it, and its name there.
    user: (usize, Option<DeviceId>),
    busy: Busy,
}

impl Run {
    fn visitor(&mut self, key: ProcessKey) -> Feed<'_> {
        let place = *self.places.entry(key).or_insert(self.processes.len());
        if place == self.processes.len() {
            self.processes.push(Process {
                tally: Tally::new(&Spool::discarding()),
                gpus: Slots::default(),
            });
        }
        Feed {
            place,
            process: &mut self.processes[place],
            gpus: &mut self.gpus,
        }
    }

    fn finish(mut self, path: &Path, report: ReadReport) -> Result<Brief, Error> {
        let (spool, mut is_exact) = (Spool::default(), true);
        for Gpu { user, mut busy, .. } in self.gpus {
            busy.fold(0);
            is_exact &= !busy.was_overtaken;
            // Only the sum is shown, so one stretch of that length stands for all.
            let used = self.processes[user.0].tally.totals.use_of(user.1);
            used.stretches = Stretches::new(&spool);
            used.stretches.add(0, busy.earlier.covered, Class::Compute);
        }
        let mut tallies = Vec::from_iter(self.processes.into_iter().map(|it| it.tally));
        (tallies.iter_mut()).try_for_each(|tally| tally.totals.settle(false))?;
        let summary = super::read::summarise([(path, (tallies, report))], &spool)?;
        let mut text = summary.brief();
        if !is_exact {
            text += "  The busy times may be too low; `wavescope summary` has them exactly.\n";
        }
        let caveats = summary.caveats;
        Ok(Brief { text, caveats })
    }
}

/// Takes the events of one process.
struct Feed<'a> {
    place: usize,
    process: &'a mut Process,
    gpus: &'a mut Vec<Gpu>,
}

impl Feed<'_> {
    #[inline(always)]
    fn add_work(&mut self, work: &Work) {
        if let (Some(start), Some(length)) = (work.span.start, work.span.duration())
            && work.timing != Timing::Host
        {
            let gpu = match self.process.gpus.find(work.device) {
                Some(row) => self.process.gpus.rows[row].1,
                None => self.meet(work.device),
            };
            (self.gpus[gpu].busy).add([start.0, start.0.saturating_add(length)]);
        }
    }

    #[cold]
    fn meet(&mut self, id: Option<DeviceId>) -> usize {
        let device = id.and_then(|id| self.process.tally.process.devices.get(&id));
        let identity = device.map(|device| {
            let index = crate::catalog::anonymous_index(device);
            (device.pci_address.clone(), device.uuid.clone(), index)
        });
        let known = self.gpus.iter().position(|gpu| gpu.identity == identity);
        let place = known.unwrap_or(self.gpus.len());
        self.gpus.extend(known.is_none().then(|| Gpu {
            identity,
            user: (self.place, id),
            busy: Busy::default(),
        }));
        *self.process.gpus.entry(id, || place)
    }
}

impl Visitor for Feed<'_> {
    fn visit(&mut self, event: Event) {
        match &event {
            Event::Transfer(transfer) => self.add_work(&transfer.work),
            Event::Kernel(kernel) => self.add_work(&kernel.work),
            // A job may have thousands of processes, one after another.
            Event::ProcessEnd(_) => self.process.tally.totals.rest(),
            _ => {}
        }
        self.process.tally.add(&event);
    }

    fn unused(&self) -> (Call, Kernel) {
        self.process.tally.unused()
    }

    fn visit_calls(&mut self, calls: Rows<'_, Call>) {
        self.process.tally.visit_calls(calls);
    }

    fn visit_kernels(&mut self, kernels: Rows<'_, Kernel>) {
        kernels.for_each(|kernel| self.add_work(&kernel.work));
        self.process.tally.visit_kernels(kernels);
    }

    fn visit_ranges(&mut self, ranges: Rows<'_, Range>) {
        self.process.tally.visit_ranges(ranges);
    }
}

/// The union of stretches of time that come roughly in order, in bounded memory.
#[derive(Default)]
struct Busy {
    earlier: Union,
    /// Starts and ends.
    recent: Vec<[u64; 2]>,
    /// Set if a stretch came too late to tell how much of it was new. None of that part counts.
    was_overtaken: bool,
}

impl Busy {
    #[inline(always)]
    fn add(&mut self, stretch: [u64; 2]) {
        self.recent.push(stretch);
        if self.recent.len() >= 2 * RECENT_STRETCHES {
            self.fold(RECENT_STRETCHES);
        }
    }

    /// Sums up all but the latest `kept` stretches.
    #[cold]
    fn fold(&mut self, kept: usize) {
        self.recent.sort();
        self.recent.dedup_by(|&mut [start, end], [_, reached]| {
            let touches = start <= *reached;
            *reached = if touches { end.max(*reached) } else { *reached };
            touches
        });
        let older = self.recent.len().saturating_sub(kept);
        for [start, end] in self.recent.drain(..older) {
            self.was_overtaken |= start < self.earlier.reached;
            self.earlier.add(start, end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_time_is_exact_unless_it_says_otherwise() {
        let count = 3 * RECENT_STRETCHES as u64;
        let mut busy = Busy::default();
        // Two processes, whose work overlaps and is stored a thousand stretches at a time.
        for first in (0..count).step_by(1024) {
            for offset in [4, 0] {
                let starts = (first..first + 1024).map(|index| 20 * index + offset);
                starts.for_each(|start| busy.add([start, start + 6]));
            }
        }
        assert!(busy.recent.len() < 2 * RECENT_STRETCHES);
        busy.fold(0);
        assert_eq!(
            (busy.earlier.covered, busy.was_overtaken),
            (10 * count, false)
        );
        busy.add([10, 20]);
        busy.fold(0);
        assert_eq!(
            (busy.earlier.covered, busy.was_overtaken),
            (10 * count, true)
        );
    }
}
