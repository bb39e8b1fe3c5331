//! What is known of one process, apart from its activity.

use std::collections::BTreeMap;

use foldhash::HashMap;
use wavescope_trace::{
    Call, CodeObject, CodeObjectId, Counter, CounterId, CounterPlan, Device, DeviceId, Event,
    Function, FunctionId, Kernel, Node, Notice, Process, ProcessEnd, Run, RunEnd, Runtime, Site,
    SiteId, Span, Stream, StreamId, Subject, Symbol, SymbolId, Text, Time, Timing, Work,
};

use crate::unfinished::Unfinished;

/// The state records of one process, and counts of its activity.
///
/// The events that concern a whole file have a `TracedProcess` too, which has no
/// [`record`](Self::record).
#[derive(Debug, Default)]
pub struct TracedProcess {
    /// Its place in [`Catalog::processes`](crate::Catalog::processes).
    pub number: usize,
    /// Its file's place in [`Catalog::files`](crate::Catalog::files).
    pub file: usize,
    /// What to add to its times to put them on the first file's clock.
    pub shift_ns: i64,
    /// Who it is, unless damage took that record.
    pub record: Option<Process>,
    /// How it ended, unless the file stops first.
    pub end: Option<ProcessEnd>,
    /// The runtimes that were hooked.
    pub runtimes: Vec<Runtime>,
    /// The functions that calls refer to.
    pub functions: HashMap<FunctionId, Function>,
    /// Its GPUs, as last described.
    pub devices: BTreeMap<DeviceId, Device>,
    /// Its streams.
    pub streams: BTreeMap<StreamId, Stream>,
    /// Its code objects, each with the time of its unloading.
    pub code_objects: BTreeMap<CodeObjectId, (CodeObject, Option<Time>)>,
    /// Its kernels, unloaded ones too.
    pub symbols: BTreeMap<SymbolId, Symbol>,
    /// The counters that were asked for, if it stands for a whole file.
    pub plan: Option<CounterPlan>,
    /// The counters that readings refer to.
    pub counters: BTreeMap<CounterId, Counter>,
    /// The instructions that samples refer to.
    pub sites: HashMap<SiteId, Site>,
    /// The latest name of each named thing.
    pub labels: BTreeMap<(Subject, u32), Text>,
    /// What the recorder had to say.
    pub notices: Vec<Notice>,
    /// How many records were lost, by cause.
    pub losses: BTreeMap<Text, u64>,
    /// How much activity there was.
    pub counts: Counts,
    /// The times of its activity, on its own file's clock.
    pub extent: Extent,
    pub(crate) unfinished: Unfinished,
    pub(crate) nodes: Vec<Node>,
    pub(crate) run: Option<Run>,
    pub(crate) run_end: Option<RunEnd>,
}

/// Numbers of activity records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Kernels, copies and fills.
    pub work: u64,
    /// Kernels that never finished.
    pub unfinished_kernels: u64,
    /// Copies and fills that never finished.
    pub unfinished_transfers: u64,
    /// Calls that never returned.
    pub unfinished_calls: u64,
    /// Ranges that were never closed.
    pub unfinished_ranges: u64,
    /// Work with [`Timing::Shifted`].
    pub shifted: u64,
    /// Work with [`Timing::Doubtful`].
    pub doubtful: u64,
}

/// The earliest and the latest of some times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    first: u64,
    last: u64,
}

impl Default for Extent {
    fn default() -> Self {
        Self {
            first: u64::MAX,
            last: 0,
        }
    }
}

impl Extent {
    /// Grows to hold `time`.
    #[inline]
    pub fn cover(&mut self, Time(time): Time) {
        self.first = self.first.min(time);
        self.last = self.last.max(time);
    }

    /// Grows to hold a span that has both its times, the earlier first.
    #[inline(always)]
    pub(crate) fn cover_plain(&mut self, span: Span) {
        self.first = self.first.min(span.start.unwrap_or_default().0);
        self.last = self.last.max(span.end.unwrap_or_default().0);
    }

    /// Grows to hold all of `other`.
    pub fn merge(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
    }

    /// The earliest and the latest time, if there were any.
    pub fn bounds(self) -> Option<[Time; 2]> {
        (self.first <= self.last).then_some([Time(self.first), Time(self.last)])
    }
}

impl TracedProcess {
    /// The operating system's process id, if known.
    pub fn pid(&self) -> Option<u32> {
        self.record.as_ref().map(|record| record.pid)
    }

    /// The name that something was given.
    pub fn label(&self, subject: Subject, id: u32) -> Option<&Text> {
        self.labels.get(&(subject, id))
    }

    /// A time of this process on the clock that all files share.
    #[inline]
    pub fn aligned(&self, time: Time) -> i64 {
        time.0.cast_signed().saturating_add(self.shift_ns)
    }

    /// Takes note of activity that was counted apart.
    pub(crate) fn add_activity_of(&mut self, other: &Self) {
        let (ours, theirs) = (self.counts, other.counts);
        self.counts = Counts {
            work: ours.work + theirs.work,
            unfinished_kernels: ours.unfinished_kernels + theirs.unfinished_kernels,
            unfinished_transfers: ours.unfinished_transfers + theirs.unfinished_transfers,
            unfinished_calls: ours.unfinished_calls + theirs.unfinished_calls,
            unfinished_ranges: ours.unfinished_ranges + theirs.unfinished_ranges,
            shifted: ours.shifted + theirs.shifted,
            doubtful: ours.doubtful + theirs.doubtful,
        };
        self.extent.merge(other.extent);
        self.unfinished.merge(&other.unfinished);
    }

    /// Takes note of one of its events. Returns whether the event is activity.
    #[inline(always)]
    pub(crate) fn note(&mut self, event: &Event) -> bool {
        match event {
            Event::Call(call) => self.note_call(call),
            Event::Range(range) => self.note_range(range.span, &range.name),
            Event::Kernel(kernel) => self.note_kernel(kernel),
            Event::Transfer(copy) => {
                self.counts.unfinished_transfers += u64::from(self.note_work(&copy.work));
            }
            Event::Mark(mark) => self.extent.cover(mark.time),
            Event::Memory(memory) => self.extent.cover(memory.time),
            _ if event.kind() >= wavescope_trace::FIRST_ACTIVITY_KIND => {}
            _ => {
                self.note_state(event);
                return false;
            }
        }
        true
    }

    #[inline(always)]
    pub(crate) fn note_call(&mut self, call: &Call) {
        if self.note_span(call.span) {
            self.counts.unfinished_calls += 1;
            self.unfinished.calls.add(call.span.start, &call.function);
        }
    }

    #[inline(always)]
    pub(crate) fn note_range(&mut self, span: Span, name: &Text) {
        if self.note_span(span) {
            self.counts.unfinished_ranges += 1;
            self.unfinished.ranges.add(span.start, name);
        }
    }

    #[inline(always)]
    pub(crate) fn note_kernel(&mut self, kernel: &Kernel) {
        if self.note_work(&kernel.work) {
            self.counts.unfinished_kernels += 1;
            (self.unfinished.kernels).add(kernel.work.queued, &kernel.symbol);
        }
    }

    /// Returns whether the span is unfinished.
    #[inline]
    fn note_span(&mut self, span: Span) -> bool {
        if let Some(start) = span.start {
            self.extent.cover(start);
        }
        if let Some(end) = span.end {
            self.extent.cover(end);
        }
        span.end.is_none()
    }

    #[inline(always)]
    fn note_work(&mut self, work: &Work) -> bool {
        self.counts.work += 1;
        self.counts.shifted += u64::from(work.timing == Timing::Shifted);
        self.counts.doubtful += u64::from(work.timing == Timing::Doubtful);
        if let Some(queued) = work.queued {
            self.extent.cover(queued);
        }
        self.note_span(work.span)
    }

    #[cold]
    fn note_state(&mut self, event: &Event) {
        match event.clone() {
            Event::Run(run) => self.run = Some(run),
            Event::Node(node) => self.nodes.push(node),
            Event::RunEnd(end) => self.run_end = Some(end),
            Event::Process(record) => self.record = Some(record),
            Event::ProcessEnd(end) => self.end = Some(end),
            Event::Runtime(runtime) if !self.runtimes.contains(&runtime) => {
                self.runtimes.push(runtime);
            }
            Event::Function(function) => drop(self.functions.insert(function.id, function)),
            Event::Device(device) => drop(self.devices.insert(device.id, device)),
            Event::Stream(stream) => drop(self.streams.insert(stream.id, stream)),
            Event::Symbol(symbol) => drop(self.symbols.insert(symbol.id, symbol)),
            Event::CodeObject(object) => drop(self.code_objects.insert(object.id, (object, None))),
            Event::CodeObjectUnload(unload) => {
                if let Some((_, unloaded)) = self.code_objects.get_mut(&unload.id) {
                    *unloaded = Some(unload.time);
                }
            }
            Event::Label(label) => drop(self.labels.insert((label.subject, label.id), label.name)),
            Event::CounterPlan(plan) => self.plan = Some(plan),
            Event::Counter(counter) => drop(self.counters.insert(counter.id, counter)),
            Event::Site(site) => drop(self.sites.insert(site.id, site)),
            Event::Notice(notice) => self.notices.push(notice),
            Event::Loss(loss) => {
                let count = self.losses.entry(loss.cause).or_default();
                *count = count.saturating_add(loss.count);
            }
            _ => {}
        }
    }
}
