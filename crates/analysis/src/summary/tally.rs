//! What a summary keeps of one process's activity. This is the code that runs for each event: it
//! allocates nothing and hashes only integers, except the first time that it meets a name.

use std::sync::Arc;

use foldhash::HashMap;
use wavescope_trace::{
    Call, DeviceId, Direction, Event, FunctionId, GraphId, Kernel, Memory, Space, SymbolId, Timing,
    Transfer, Work,
};

use super::busy::{Class, Stretches};
use super::counted::{Counted, Launches};
use super::durations::Durations;
use super::launches::Origins;
use super::peak::Changes;
use super::ranges::Ranges;
use super::slots::Slots;
use super::tree::Tree;
use super::{Split, credit};
use crate::sort::Spool;
use crate::{Error, TracedProcess, names};

/// The most range names, rows of the tree, and graph nodes that a summary keeps apart. Programs can
/// make new ones without end ("step 1", "step 2"), and memory must not grow with them.
pub const MOST_ROWS: usize = 1 << 16;

/// Sums up the events of one process as they come, for a caller that has them in hand.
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

    /// An empty tally for one frame of the same process's activity. It keeps no calls for joining.
    pub(super) fn for_frame(&self) -> Self {
        let mut tally = Self::new(&self.totals.spool);
        tally.totals.classes = self.totals.classes.clone();
        tally
    }

    /// Adds an event of any kind. Give each once: when it has ended, or when it is known that it
    /// never will.
    #[inline]
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Call(call) => self.totals.origins.add_call(call),
            Event::Symbol(symbol) if symbol.internal => self.classify(symbol.id, Class::Copy),
            Event::Symbol(symbol) if names::is_communication(symbol.name.as_bytes()) => {
                self.classify(symbol.id, Class::Communication);
            }
            _ => {}
        }
        if self.process.note(event) {
            self.totals.add(event);
        }
    }

    fn classify(&mut self, symbol: SymbolId, class: Class) {
        Arc::make_mut(&mut self.totals.classes).insert(symbol, class);
    }

    /// Takes over the activity of another tally of the same process.
    pub(super) fn merge(&mut self, other: Self) -> Result<(), Error> {
        self.process.add_activity_of(&other.process);
        self.totals.merge(other.totals)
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

/// What one process did with one GPU.
pub struct Use {
    /// Whether it gave it any work, with times or without.
    pub has_work: bool,
    pub stretches: Stretches,
    pub memory: Changes,
    /// Set by [`Totals::settle`], like the next.
    pub split: Option<Split>,
    pub peak_memory_bytes: Option<u64>,
}

type NodeKey = (GraphId, u32, Operation);

/// The activity of one process, by its own ids.
pub struct Totals {
    spool: Spool,
    /// Of the kernels that do not compute.
    classes: Arc<HashMap<SymbolId, Class>>,
    pub kernels: Slots<Option<SymbolId>, (Launches, Class)>,
    pub counted: Counted,
    pub transfers: HashMap<Operation, Transfers>,
    pub calls: Slots<FunctionId, Durations>,
    pub ranges: Ranges,
    pub origins: Origins,
    /// Set by [`Totals::settle`].
    pub tree: Tree,
    pub nodes: HashMap<NodeKey, Durations>,
    /// Operations of graph nodes beyond [`MOST_ROWS`].
    pub unlisted_node_runs: u64,
    pub marks: u64,
    pub uses: Slots<Option<DeviceId>, Use>,
}

impl Totals {
    fn new(spool: &Spool) -> Self {
        Self {
            spool: spool.clone(),
            classes: Arc::default(),
            kernels: Slots::default(),
            counted: Counted::default(),
            transfers: HashMap::default(),
            calls: Slots::default(),
            ranges: Ranges::new(spool),
            origins: Origins::new(spool),
            tree: Tree::default(),
            nodes: HashMap::default(),
            unlisted_node_runs: 0,
            marks: 0,
            uses: Slots::default(),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Call(call) => self.add_call(call),
            Event::Kernel(kernel) => self.add_kernel(kernel),
            Event::Transfer(transfer) => self.add_transfer(transfer),
            Event::Range(range) => self.ranges.add(range, [&range.name, &range.domain]),
            Event::Mark(_) => self.marks += 1,
            Event::Memory(memory) => self.add_memory(memory),
            Event::Reading(reading) => self.counted.add_reading(reading),
            Event::Samples(samples) => self.counted.add_samples(samples),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn add_call(&mut self, call: &Call) {
        let durations = self.calls.entry(call.function, Durations::default);
        durations.add(call.span);
    }

    #[inline(always)]
    pub fn add_kernel(&mut self, kernel: &Kernel) {
        let (launches, class) = self.launches_of(kernel.symbol);
        launches.add(kernel);
        let class = *class;
        self.add_work(&kernel.work, Operation::Kernel(kernel.symbol), class);
    }

    #[inline(always)]
    pub fn launches_of(&mut self, symbol: Option<SymbolId>) -> &mut (Launches, Class) {
        let classes = &self.classes;
        self.kernels.entry(symbol, move || {
            let class = symbol.and_then(|id| classes.get(&id).copied());
            (Launches::default(), class.unwrap_or_default())
        })
    }

    fn add_transfer(&mut self, transfer: &Transfer) {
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
        self.add_work(&transfer.work, operation, Class::Copy);
    }

    fn add_memory(&mut self, memory: &Memory) {
        if memory.place.space == Space::Device && !memory.internal {
            self.use_of(memory.place.device).memory.add(memory);
        }
    }

    #[inline(always)]
    fn add_work(&mut self, work: &Work, operation: Operation, class: Class) {
        if work.timing != Timing::Host {
            let used = self.use_of(work.device);
            used.has_work = true;
            if let (Some(start), Some(length)) = (work.span.start, work.span.duration()) {
                used.stretches.add(start.0, length, class);
            }
            match operation {
                // The copy or fill that it does has the credit.
                Operation::Kernel(_) if class == Class::Copy => {}
                Operation::Kernel(_) => self.origins.add_work(work, 0),
                Operation::Copy(_) => self.origins.add_work(work, 1),
                Operation::Fill => self.origins.add_work(work, 2),
            }
        }
        self.add_node(work, operation);
    }

    #[inline(always)]
    pub fn add_node(&mut self, work: &Work, operation: Operation) {
        if let (Some(graph), Some(node)) = (work.graph, work.node) {
            match self.node((graph, node, operation)) {
                Some(durations) => durations.add(work.span),
                None => self.unlisted_node_runs += 1,
            }
        }
    }

    #[inline(always)]
    pub fn use_of(&mut self, device: Option<DeviceId>) -> &mut Use {
        self.uses.entry(device, || Use {
            has_work: false,
            stretches: Stretches::new(&self.spool),
            memory: Changes::new(&self.spool),
            split: None,
            peak_memory_bytes: None,
        })
    }

    fn node(&mut self, key: NodeKey) -> Option<&mut Durations> {
        let has_room = self.nodes.len() < MOST_ROWS || self.nodes.contains_key(&key);
        has_room.then(|| self.nodes.entry(key).or_default())
    }

    /// Does the sorting that a merge would otherwise have to wait for.
    pub fn rest(&mut self) {
        for used in self.uses.values_mut() {
            used.stretches.0.rest();
            used.memory.0.rest();
        }
        self.origins.rest();
        self.ranges.openings.rest();
    }

    fn merge(&mut self, other: Self) -> Result<(), Error> {
        for (symbol, (launches, class)) in other.kernels.rows {
            let empty = (Launches::default(), class);
            (self.kernels.entry(symbol, || empty).0).merge(&launches);
        }
        self.counted.merge(other.counted);
        for (operation, transfers) in other.transfers {
            let sum = self.transfers.entry(operation).or_default();
            sum.merge(&transfers);
        }
        for (function, durations) in other.calls.rows {
            (self.calls.entry(function, Durations::default)).merge(&durations);
        }
        // Which nodes find room must not depend on the order of a hash table.
        let mut nodes: Vec<_> = other.nodes.into_iter().collect();
        nodes.sort_unstable_by_key(|&(key, _)| key);
        for (key, more) in nodes {
            match self.node(key) {
                Some(durations) => durations.merge(&more),
                None => self.unlisted_node_runs += more.count(),
            }
        }
        self.unlisted_node_runs += other.unlisted_node_runs;
        self.marks += other.marks;
        for (device, more) in other.uses.rows {
            let used = self.use_of(device);
            used.has_work |= more.has_work;
            used.stretches.0.absorb(more.stretches.0);
            used.memory.0.absorb(more.memory.0);
        }
        self.origins.merge(other.origins);
        self.ranges.merge(other.ranges)
    }

    /// After the last event, works out what needs events in order, and gives up the memory that
    /// only adding needs. The tree is made on a second thread if `on_two_threads`.
    pub fn settle(&mut self, on_two_threads: bool) -> Result<(), Error> {
        self.rest();
        self.origins.join_calls()?;
        let (openings, launches) = (self.ranges.finish(), self.origins.launches.take());
        let (names, origins, uses) = (&self.ranges.names, &self.origins, &mut self.uses);
        let make_tree = || match openings.is_empty() {
            true => Ok(Tree::of_no_ranges(origins.all.less(origins.unknown))),
            false => credit::tree(names, openings, launches),
        };
        let measure = || {
            uses.values_mut().try_for_each(|used| {
                used.split = used.stretches.clone().split()?;
                used.peak_memory_bytes = used.memory.clone().peak()?;
                Ok(())
            })
        };
        let (tree, measured) = super::cores::both(on_two_threads, make_tree, measure);
        self.tree = tree?;
        measured
    }
}
