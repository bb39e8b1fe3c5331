//! The memory in use over time.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use wavescope_analysis::sort::{Item, Sorter, Spool};
use wavescope_analysis::{Error, TracedProcess};
use wavescope_trace::{Event, Space, varint};

use crate::timeline::Plan;

/// More lines than this cannot be told apart. Those with the highest peaks are kept.
const MOST_SERIES: usize = 8;

/// Changes within one such part of the run become two points: the highest, and the last.
const STEPS: u64 = 4096;

const MOST_PENDING: usize = 1 << 18;

/// Series are numbered as GPUs are, and these follow.
const OTHER_SERIES: [&str; 3] = ["Unknown GPU", "Pinned host", "Managed"];

/// At one moment frees come first, as when a block is reused.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Free,
    /// What a process still holds goes when it ends.
    End,
    Allocation,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Change {
    series: u64,
    time: u64,
    step: Step,
    process: u64,
    /// Zero if it has none.
    address: u64,
    bytes: u64,
}

impl Item for Change {
    fn put(&self, previous: &Self, bytes: &mut Vec<u8>) {
        varint::put(bytes, self.series * 3 + self.step as u64);
        varint::put(bytes, self.time.wrapping_sub(previous.time));
        varint::put(bytes, self.process);
        varint::put(bytes, self.address ^ previous.address);
        varint::put(bytes, self.bytes);
    }

    fn take(previous: &Self, bytes: &mut &[u8]) -> Option<Self> {
        let head = varint::take(bytes)?;
        Some(Self {
            series: head / 3,
            step: [Step::Free, Step::End, Step::Allocation][(head % 3) as usize],
            time: previous.time.wrapping_add(varint::take(bytes)?),
            process: varint::take(bytes)?,
            address: varint::take(bytes)? ^ previous.address,
            bytes: varint::take(bytes)?,
        })
    }
}

/// What one process holds of one series.
#[derive(Default)]
struct Holding {
    /// The size at each address.
    blocks: HashMap<u64, u64>,
    bytes: u64,
}

impl Holding {
    /// As in a summary, the free of a block whose allocation the trace lacks takes nothing away.
    fn apply(&mut self, change: Change) {
        let Change { address, bytes, .. } = change;
        let (gone, come) = match (change.step, address) {
            (Step::End, _) => return *self = Self::default(),
            (Step::Free, 0) => (Some(bytes), 0),
            (Step::Allocation, 0) => (None, bytes),
            (Step::Free, _) => (self.blocks.remove(&address), 0),
            (Step::Allocation, _) => (self.blocks.insert(address, bytes), bytes),
        };
        self.bytes = self
            .bytes
            .saturating_sub(gone.unwrap_or(0))
            .saturating_add(come);
    }
}

/// The program's allocations, in any order.
pub struct Allocations<'a> {
    plan: &'a Plan,
    changes: Sorter<Change>,
    /// Each process, with each series that it has used.
    users: HashSet<(usize, usize)>,
}

#[derive(Default, Serialize)]
pub struct Usage {
    /// The highest peak first.
    series: Vec<Series>,
    /// How many more there were.
    omitted: usize,
}

#[derive(Default, Serialize)]
struct Series {
    name: String,
    peak_bytes: u64,
    peak_ns: u64,
    /// From each time on, so many bytes.
    points: Vec<[u64; 2]>,
    /// By process.
    #[serde(skip)]
    holdings: HashMap<u64, Holding>,
}

impl<'a> Allocations<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            changes: Sorter::new(&Spool::default(), MOST_PENDING),
            users: HashSet::default(),
        }
    }

    #[inline]
    pub fn add(&mut self, process: &TracedProcess, event: &Event) {
        let Event::Memory(memory) = event else { return };
        let gpus = &self.plan.gpus;
        let series = match memory.place.space {
            _ if memory.internal => return,
            Space::Device => (memory.place.device)
                .and_then(|device| gpus.place(process, device))
                .unwrap_or(gpus.all.len()),
            Space::Pinned => gpus.all.len() + 1,
            Space::Managed => gpus.all.len() + 2,
            Space::Pageable | Space::Unknown => return,
        };
        self.users.insert((process.number, series));
        self.changes.push(Change {
            series: series as u64,
            time: self.plan.time(process, memory.time),
            step: if memory.is_free {
                Step::Free
            } else {
                Step::Allocation
            },
            process: process.number as u64,
            address: memory.place.address.unwrap_or_default().0,
            bytes: memory.bytes,
        });
    }

    fn add_ends(&mut self) {
        for (process, series) in self.users.drain() {
            if let Some(process) = self.plan.catalog.processes.get(process)
                && let Some(end) = &process.end
            {
                self.changes.push(Change {
                    series: series as u64,
                    time: self.plan.time(process, end.time),
                    step: Step::End,
                    process: process.number as u64,
                    address: 0,
                    bytes: 0,
                });
            }
        }
    }

    pub fn finish(mut self) -> Result<Usage, Error> {
        self.add_ends();
        let step_ns = self.plan.length_ns / STEPS + 1;
        let mut usage = Usage::default();
        let mut current: Option<(u64, Series)> = None;
        self.changes.finish()?.for_each(|change| {
            if let Some((_, done)) = current.take_if(|(number, _)| *number != change.series) {
                usage.add(done);
            }
            let (_, series) = current.get_or_insert_with(|| {
                let name = match (change.series as usize).checked_sub(self.plan.gpus.all.len()) {
                    Some(other) => OTHER_SERIES[other].into(),
                    None => self.plan.gpu_name(change.series as usize),
                };
                let series = Series {
                    name,
                    ..Series::default()
                };
                (change.series, series)
            });
            series.add(change, step_ns);
            Ok(())
        })?;
        current.into_iter().for_each(|(_, last)| usage.add(last));
        Ok(usage)
    }
}

impl Usage {
    fn add(&mut self, series: Series) {
        if series.points.is_empty() {
            return;
        }
        self.series.push(series);
        self.series.sort_by_key(|series| Reverse(series.peak_bytes));
        self.omitted += self.series.len().saturating_sub(MOST_SERIES);
        self.series.truncate(MOST_SERIES);
    }
}

impl Series {
    fn add(&mut self, change: Change, step_ns: u64) {
        let before = self.points.last().map_or(0, |&[_, bytes]| bytes);
        let holding = self.holdings.entry(change.process).or_default();
        let others = before.saturating_sub(holding.bytes);
        holding.apply(change);
        let bytes = others.saturating_add(holding.bytes);
        if bytes == before {
            return;
        }
        if bytes > self.peak_bytes {
            (self.peak_bytes, self.peak_ns) = (bytes, change.time);
        }
        if let [.., highest, last] = &mut self.points[..]
            && highest[0] / step_ns == change.time / step_ns
        {
            if last[1] > highest[1] {
                *highest = *last;
            }
            self.points.pop();
        }
        self.points.push([change.time, bytes]);
    }
}

#[cfg(test)]
mod tests {
    use super::Step::*;
    use super::*;

    #[test]
    fn a_process_gives_back_only_what_the_trace_saw_it_take() {
        let mut sorter = Sorter::new(&Spool::default(), 4);
        for (time, step, process, address, bytes) in [
            (1, Allocation, 0, 0x10, 70),
            (2, Allocation, 1, 0x10, 5),
            // Its allocation came before the recording.
            (3, Free, 0, 0x99, 1000),
            (4, Allocation, 0, 0, 50),
            (5, Free, 0, 0, 50),
            (6, End, 0, 0, 0),
            (7, Free, 1, 0x10, 5),
            (8, End, 1, 0, 0),
        ] {
            sorter.push(Change {
                series: 2,
                time,
                step,
                process,
                address,
                bytes,
            });
        }
        let (mut series, mut changes) = (Series::default(), sorter.finish().unwrap());
        while let some @ [_, ..] = changes.take_some().unwrap() {
            some.iter().for_each(|&change| series.add(change, 1));
        }
        let points = [[1, 70], [2, 75], [4, 125], [5, 75], [6, 5], [7, 0]];
        assert_eq!((series.peak_bytes, &series.points[..]), (125, &points[..]));
    }
}
