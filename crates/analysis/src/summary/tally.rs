//! What a summary keeps of one process's activity. This is the code that runs for each event: it
//! allocates nothing and hashes only integers, except the first time that it meets a name.

use foldhash::HashMap;
use wavescope_trace::{
    DeviceId, Direction, Event, FunctionId, GraphId, Kernel, Range, SymbolId, Text, Timing,
    Transfer, Work,
};

use super::busy::Union;
use super::counted::{Counted, Launches};
use super::durations::Durations;
use crate::TracedProcess;
use crate::sort::Spool;

/// The most range names, and graph nodes, that a summary keeps apart. Programs can make new ones
/// without end ("step 1", "step 2"), and memory must not grow with them.
pub const MOST_ROWS: usize = 1 << 16;

/// Sums up the events of one process as they come, for a summary without a second pass.
///
/// See [`Summary::of_tallies`](super::Summary::of_tallies).
pub struct Tally {
    pub(super) process: TracedProcess,
    pub(super) totals: Totals,
}

impl Tally {
    /// An empty tally. The tallies of one run should share a spool.
    pub fn new(spool: &Spool) -> Self {
        Self {
            process: TracedProcess::default(),
            totals: Totals::new(spool),
        }
    }

    /// Adds an event of any kind. Give each once: when it has ended, or when it is known that it
    /// never will.
    #[inline]
    pub fn add(&mut self, event: &Event) {
        if self.process.note(event) {
            self.totals.add(&self.process, event);
        }
    }
}

/// A sort of GPU work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operation {
    Kernel(Option<SymbolId>),
    Copy(Direction),
    Fill,
}

/// Copies in one direction, or fills.
#[derive(Clone, Copy, Default)]
pub struct Transfers {
    pub durations: Durations,
    pub bytes: u64,
    pub unknown_sizes: u64,
    /// The bytes and the time of those that have both.
    pub measured: [u64; 2],
}

impl Transfers {
    pub fn merge(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.unknown_sizes += other.unknown_sizes;
        self.measure(other.measured);
    }

    #[inline]
    fn measure(&mut self, more: [u64; 2]) {
        self.measured = [0, 1].map(|index| self.measured[index].saturating_add(more[index]));
    }
}

/// The activity of one process, by its own ids.
pub struct Totals {
    spool: Spool,
    pub kernels: HashMap<Option<SymbolId>, Launches>,
    pub counted: Counted,
    pub transfers: HashMap<Operation, Transfers>,
    pub calls: HashMap<FunctionId, Durations>,
    pub ranges: Ranges,
    pub nodes: HashMap<(GraphId, u32, Operation), Durations>,
    /// Operations of graph nodes beyond [`MOST_ROWS`].
    pub unlisted_node_runs: u64,
    pub marks: u64,
    pub busy: HashMap<Option<DeviceId>, Union>,
}

impl Totals {
    pub fn new(spool: &Spool) -> Self {
        Self {
            spool: spool.clone(),
            kernels: HashMap::default(),
            counted: Counted::default(),
            transfers: HashMap::default(),
            calls: HashMap::default(),
            ranges: Ranges::default(),
            nodes: HashMap::default(),
            unlisted_node_runs: 0,
            marks: 0,
            busy: HashMap::default(),
        }
    }

    #[inline]
    pub fn add(&mut self, process: &TracedProcess, event: &Event) {
        match event {
            Event::Call(call) => self.calls.entry(call.function).or_default().add(call.span),
            Event::Kernel(kernel) => self.add_kernel(process, kernel),
            Event::Transfer(transfer) => self.add_transfer(process, transfer),
            Event::Range(range) => self.ranges.add(range),
            Event::Mark(_) => self.marks += 1,
            Event::Reading(reading) => self.counted.add_reading(reading),
            Event::Samples(samples) => self.counted.add_samples(samples),
            _ => {}
        }
    }

    /// Gives up the memory that only adding needs.
    pub fn rest(&mut self) {
        self.busy.values_mut().for_each(Union::rest);
        self.ranges.recent = HashMap::default();
    }

    #[inline]
    fn add_kernel(&mut self, process: &TracedProcess, kernel: &Kernel) {
        self.kernels.entry(kernel.symbol).or_default().add(kernel);
        self.add_work(process, &kernel.work, Operation::Kernel(kernel.symbol));
    }

    fn add_transfer(&mut self, process: &TracedProcess, transfer: &Transfer) {
        let operation = if transfer.is_fill {
            Operation::Fill
        } else {
            Operation::Copy(transfer.direction)
        };
        let transfers = self.transfers.entry(operation).or_default();
        transfers.durations.add(transfer.work.span);
        transfers.bytes = transfers.bytes.saturating_add(transfer.bytes.unwrap_or(0));
        transfers.unknown_sizes += u64::from(transfer.bytes.is_none());
        if let (Some(bytes), Some(time)) = (transfer.bytes, transfer.work.span.duration()) {
            transfers.measure([bytes, time]);
        }
        self.add_work(process, &transfer.work, operation);
    }

    #[inline]
    fn add_work(&mut self, process: &TracedProcess, work: &Work, operation: Operation) {
        if let (Some(start), Some(length)) = (work.span.start, work.span.duration())
            && work.timing != Timing::Host
        {
            let busy = self
                .busy
                .entry(work.device)
                .or_insert_with(|| Union::new(&self.spool));
            busy.add(process.aligned(start), length);
        }
        if let (Some(graph), Some(node)) = (work.graph, work.node) {
            let key = (graph, node, operation);
            if self.nodes.len() < MOST_ROWS || self.nodes.contains_key(&key) {
                self.nodes.entry(key).or_default().add(work.span);
            } else {
                self.unlisted_node_runs += 1;
            }
        }
    }
}

/// Ranges by name and domain.
#[derive(Default)]
pub struct Ranges {
    pub rows: Vec<([Text; 2], Durations)>,
    /// Those whose names came after the first [`MOST_ROWS`].
    pub others: Durations,
    by_name: HashMap<[Text; 2], usize>,
    /// A reader shares one allocation among equal texts of a frame, so most ranges find their row
    /// by address. Holding the texts keeps their addresses from being reused.
    recent: HashMap<[usize; 2], (Option<usize>, [Text; 2])>,
}

impl Ranges {
    const MOST_RECENT: usize = 4096;

    #[inline]
    fn add(&mut self, range: &Range) {
        let addresses = [&range.name, &range.domain].map(|text| text.as_bytes().as_ptr().addr());
        let row = match self.recent.get(&addresses) {
            Some(&(row, _)) => row,
            None => self.remember(addresses, [range.name.clone(), range.domain.clone()]),
        };
        self.durations(row).add(range.span);
    }

    pub fn merge(&mut self, other: Self) {
        for (key, durations) in other.rows {
            let row = self.row(&key);
            self.durations(row).merge(&durations);
        }
        self.others.merge(&other.others);
    }

    #[inline]
    fn durations(&mut self, row: Option<usize>) -> &mut Durations {
        row.map_or(&mut self.others, |row| &mut self.rows[row].1)
    }

    #[cold]
    fn remember(&mut self, addresses: [usize; 2], key: [Text; 2]) -> Option<usize> {
        if self.recent.len() >= Self::MOST_RECENT {
            self.recent.clear();
        }
        let row = self.row(&key);
        self.recent.insert(addresses, (row, key));
        row
    }

    fn row(&mut self, key: &[Text; 2]) -> Option<usize> {
        self.by_name.get(key).copied().or_else(|| {
            let row = Some(self.rows.len()).filter(|&row| row < MOST_ROWS)?;
            self.by_name.insert(key.clone(), row);
            self.rows.push((key.clone(), Durations::default()));
            Some(row)
        })
    }
}
