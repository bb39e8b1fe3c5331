//! Makes rows of one process's entries, by following what is open on each thread.

use foldhash::HashMap;
use wavescope_analysis::Error;
use wavescope_trace::fields::to_option;
use wavescope_trace::{
    CorrelationId, CounterId, Direction, Event, Kernel, Memory, Place, QueueId, Role, Space,
    Transfer, Work,
};

use super::activity::{Entry, NEVER, level};
use super::correlations::Correlations;
use super::row::{Copy, Detail, Dispatch, Launch, Marker, Row, allocation_operation};
use super::scope::Function;
use super::{NameId, Scope};
use crate::amd::Domain;
use crate::amd::agents::Agent;
use crate::packed;

/// A call or a pushed range.
#[derive(Clone, Copy)]
struct Open {
    level: u32,
    start: u64,
    end: u64,
    /// 0 if it has no row.
    correlation: u64,
    /// A call's id in the trace.
    original: u64,
    name: NameId,
    allocates: bool,
}

pub struct Replay<'a> {
    scope: &'a Scope<'a>,
    wanted: [bool; Domain::COUNT],
    /// For each thread, the innermost last.
    open: HashMap<u32, Vec<Open>>,
    /// The latest mark of each thread that no pushed range was around.
    marks: HashMap<u32, NameId>,
    queues: HashMap<QueueId, u32>,
    counters: HashMap<CounterId, String>,
    correlations: Correlations,
    dispatches: u64,
}

type Visit<'v> = dyn FnMut(&Row<'_>) -> Result<(), Error> + 'v;

impl<'a> Replay<'a> {
    pub fn new(scope: &'a Scope<'a>) -> Self {
        let mut wanted = [scope.options.domains.is_none(); Domain::COUNT];
        for &domain in scope.options.domains.iter().flatten() {
            wanted[domain as usize] = true;
        }
        let counters = scope.process().counters.values();
        Self {
            scope,
            wanted,
            open: HashMap::default(),
            marks: HashMap::default(),
            queues: HashMap::default(),
            counters: counters
                .map(|counter| (counter.id, counter.name.to_string()))
                .collect(),
            correlations: Correlations::default(),
            dispatches: 0,
        }
    }

    pub fn process(&self) -> usize {
        self.scope.number
    }

    #[inline]
    pub fn add(&mut self, entry: &Entry, visit: &mut Visit) -> Result<(), Error> {
        let wanted = self.wanted;
        let mut visit = |row: &Row<'_>| match wanted[row.domain as usize] && row.end != NEVER {
            true => visit(row),
            false => Ok(()),
        };
        if entry.level != level::PACKED {
            return visit(&self.on_host(entry));
        }
        let mut bytes = &entry.packed[..];
        match packed::take(&mut bytes)? {
            Event::Kernel(kernel) => self.dispatch(kernel, None, bytes, &mut visit),
            Event::Reading(reading) => {
                let mut kernel = Kernel::default();
                (kernel.symbol, kernel.work.device) = (reading.symbol, reading.device);
                self.dispatch(kernel, None, &entry.packed, &mut visit)
            }
            Event::Transfer(fill) if fill.is_fill => {
                let kernel = Kernel {
                    work: fill.work.clone(),
                    ..Kernel::default()
                };
                self.dispatch(kernel, Some(&fill), &[], &mut visit)
            }
            Event::Transfer(transfer) => self.copy(&transfer, &mut visit),
            Event::Memory(memory) => visit(&self.memory(&memory)),
            Event::Samples(samples) => {
                let time = samples.time.map_or(0, |time| time.0);
                visit(&Row {
                    domain: Domain::PcSampling,
                    name: self.scope.fixed_names.unknown_function,
                    thread: 0,
                    correlation: 0,
                    ancestor: 0,
                    start: time,
                    end: time,
                    detail: Detail::Samples(&samples),
                })
            }
            _ => Ok(()),
        }
    }

    /// The id of what a call caused: the call's own, if that has a row.
    fn correlation(&mut self, domain: Domain, thread: u32, original: Option<CorrelationId>) -> u64 {
        let is_counted = domain == Domain::Kernel && self.wanted[Domain::Counters as usize];
        if !self.wanted[domain as usize] && !is_counted {
            return 0;
        }
        let Some(CorrelationId(original)) = original else {
            return self.correlations.fresh();
        };
        let mut open = self.open.get(&thread).into_iter().flatten().rev();
        match open.find(|open| open.original == original && open.correlation != 0) {
            Some(call) => call.correlation,
            None => self.correlations.shared(original),
        }
    }

    #[inline]
    fn on_host(&mut self, entry: &Entry) -> Row<'static> {
        let marker = |marker| (Domain::Marker, NameId(entry.name), Detail::Marker(marker));
        let (domain, name, detail) = match entry.level {
            level::CALL => {
                let function = self.scope.functions.get(&entry.name).copied();
                let function = function.unwrap_or(Function {
                    domain: Domain::HipRuntime,
                    operation: None,
                    name: self.scope.fixed_names.unknown_function,
                    role: Role::Other,
                });
                let detail = Detail::Call {
                    operation: function.operation,
                    role: function.role,
                    status: to_option(entry.status).map(|status| status as i32),
                };
                (function.domain, function.name, detail)
            }
            level::MARK => marker(Marker::Mark),
            level::STARTED => marker(Marker::Started),
            _ => marker(Marker::Pushed),
        };
        let correlation = match detail {
            _ if !self.wanted[domain as usize] => 0,
            Detail::Call {
                role: Role::Launch | Role::Copy,
                ..
            } => self.correlations.shared(entry.correlation),
            _ => self.correlations.fresh(),
        };
        let open = self.open.entry(entry.thread).or_default();
        let is_over = |open: &mut Open| {
            let encloses = open.end == entry.end && open.level < entry.level;
            open.end < entry.time || open.end == entry.time && !encloses
        };
        while open.pop_if(is_over).is_some() {}
        let parent = open
            .iter()
            .rfind(|open| open.end >= entry.end && open.correlation != 0);
        let ancestor = parent.map_or(0, |parent| parent.correlation);
        if entry.level == level::MARK && open.iter().all(|open| open.level == level::CALL) {
            self.marks.insert(entry.thread, name);
        }
        // Another tool's file may give a call no times. It would stay open around all that follows.
        let is_untimed = entry.level == level::CALL && entry.time == 0 && entry.end == NEVER;
        if !matches!(entry.level, level::MARK | level::STARTED) && !is_untimed {
            open.push(Open {
                level: entry.level,
                start: entry.time,
                end: entry.end,
                correlation,
                original: entry.correlation,
                name,
                allocates: matches!(
                    detail,
                    Detail::Call {
                        role: Role::Allocate,
                        ..
                    }
                ),
            });
        }
        Row {
            domain,
            name,
            thread: entry.thread,
            correlation,
            ancestor,
            start: entry.time,
            end: entry.end,
            detail,
        }
    }

    /// What is open on a thread, the innermost first.
    fn open_at(&self, thread: u32, time: u64) -> impl Iterator<Item = &Open> {
        let open = self.open.get(&thread).into_iter().flatten();
        open.rev().filter(move |open| open.end >= time)
    }

    /// The row of some work, but for what it is.
    fn launch(&mut self, domain: Domain, work: &Work) -> (Launch<'a>, Row<'static>) {
        let thread = work.thread.map_or(self.scope.pid, |thread| thread.0);
        let start = work.span.start.map_or(0, |time| time.0);
        let time = work.queued.map_or(start, |time| time.0);
        let range = self
            .open_at(thread, time)
            .find(|open| open.level != level::CALL);
        let range = range.copied().filter(|_| work.queued.is_some());
        let mark = work.queued.and(self.marks.get(&thread)).copied();
        let next = self.queues.len() as u32 + 1;
        let stream = work.stream.and_then(|id| self.scope.streams.get(&id));
        let launch = Launch {
            agent: self.scope.agents.gpu(work.device),
            queue: (work.queue).map_or(0, |id| *self.queues.entry(id).or_insert(next)),
            stream: stream.copied().unwrap_or(0),
            time,
            region: range.map(|range| range.name).or(mark),
        };
        let row = Row {
            domain,
            name: self.scope.fixed_names.unknown_function,
            thread,
            correlation: self.correlation(domain, thread, work.correlation),
            ancestor: range.map_or(0, |range| range.correlation),
            start,
            end: (work.span.start.and(work.span.end)).map_or(NEVER, |time| time.0),
            detail: Detail::Marker(Marker::Mark),
        };
        (launch, row)
    }

    fn dispatch(
        &mut self,
        kernel: Kernel,
        fill: Option<&Transfer>,
        mut readings: &[u8],
        visit: &mut Visit,
    ) -> Result<(), Error> {
        let (scope, (launch, row)) = (self.scope, self.launch(Domain::Kernel, &kernel.work));
        let place = match kernel.symbol.and_then(|id| scope.kernel_ids.get(&id)) {
            Some(&place) => place,
            None if fill.is_some() => scope.kernel_ids.len(),
            None => scope.kernels.len() - 1,
        };
        let mut counters = Vec::new();
        while !readings.is_empty() {
            if let Event::Reading(reading) = packed::take(&mut readings)?
                && let Some(name) = self.counters.get(&reading.counter)
                && let Some(value) = reading.value.get()
            {
                counters.push((reading.counter, name.as_str(), value));
            }
        }
        counters.sort_by_key(|&(_, name, _)| name);
        self.dispatches += 1;
        let dispatch = Dispatch {
            id: self.dispatches,
            launch,
            symbol: &scope.kernels[place],
            kernel,
            fill,
            counters,
        };
        let region = launch.region.filter(|_| scope.options.kernel_rename);
        let row = Row {
            name: region.unwrap_or(dispatch.symbol.name),
            detail: Detail::Kernel(&dispatch),
            ..row
        };
        visit(&row)?;
        if dispatch.counters.is_empty() {
            return Ok(());
        }
        visit(&Row {
            domain: Domain::Counters,
            end: if row.end == NEVER { row.start } else { row.end },
            detail: Detail::Counters(&dispatch),
            ..row
        })
    }

    fn holder(&self, place: Place, gpu: &'a Agent) -> &'a Agent {
        match (place.space, place.device) {
            (Space::Device | Space::Managed, Some(_)) => self.scope.agents.gpu(place.device),
            (Space::Device | Space::Managed, None) => gpu,
            _ => self.scope.agents.host(),
        }
    }

    fn copy(&mut self, transfer: &Transfer, visit: &mut Visit) -> Result<(), Error> {
        let (launch, row) = self.launch(Domain::MemoryCopy, &transfer.work);
        let operation = match transfer.direction {
            Direction::Unknown => 0,
            Direction::HostToHost => 1,
            Direction::HostToDevice => 2,
            Direction::DeviceToHost => 3,
            Direction::DeviceToDevice => 4,
        };
        let copy = Copy {
            operation,
            launch,
            source: self.holder(transfer.source, launch.agent),
            destination: self.holder(transfer.destination, launch.agent),
            transfer,
        };
        visit(&Row {
            name: self.scope.fixed_names.copies[operation],
            detail: Detail::Copy(&copy),
            ..row
        })
    }

    /// The trace has the moment of an allocation. Its length is that of the call that made it.
    fn memory<'row>(&mut self, memory: &'row Memory) -> Row<'row>
    where
        'a: 'row,
    {
        let (thread, time) = (memory.thread.0, memory.time.0);
        let innermost = self.open_at(thread, time).next();
        // HIP's allocations are reported just after their call has ended.
        let mut recent = self.open.get(&thread).into_iter().flatten().rev();
        let last = recent.find(|open| Some(CorrelationId(open.original)) == memory.correlation);
        let call =
            (last.into_iter().chain(innermost)).find(|open| open.allocates && open.end != NEVER);
        let [start, end] = call.map_or([time; 2], |call| [call.start, call.end]);
        let ancestor = innermost.map_or(0, |open| open.correlation);
        let holder = self.holder(memory.place, self.scope.agents.gpu(None));
        Row {
            domain: Domain::MemoryAllocation,
            name: self.scope.fixed_names.allocations[allocation_operation(memory)],
            thread,
            correlation: self.correlation(Domain::MemoryAllocation, thread, memory.correlation),
            ancestor,
            start,
            end,
            detail: Detail::Memory(memory, holder),
        }
    }
}
