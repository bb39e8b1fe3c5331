//! Joins the messages of one process into whole events.

mod meeting;
mod open;
#[cfg(test)]
mod tests;

use foldhash::{HashMap, HashSet};
use wavescope_channel::Lane;
use wavescope_channel::message::{MarkerAction, Message, Receiver, WorkId};
use wavescope_trace::{
    Batch, Call, CorrelationId, Event, Mark, Range, Span, Text, ThreadId, Time, Timing,
};

use crate::sites::Sites;
use meeting::Meeting;
use open::Open;

/// A program may use ever new names, so the table of them is emptied at this size.
const MAX_NAMES: usize = 1 << 16;

/// What one thread has open, the innermost last.
#[derive(Default)]
struct Stacks {
    calls: Vec<Open<Call>>,
    /// With their domains, each of which nests by itself.
    ranges: Vec<(u16, Open<Range>)>,
}

pub struct Assembler {
    pub batch: Batch,
    /// When the process ran its exit handlers.
    pub exited: Option<Time>,
    /// Added to correlation ids, to keep them apart from an earlier process's with the same pid.
    correlation_base: u64,
    thread: ThreadId,
    stacks: Stacks,
    other_stacks: HashMap<ThreadId, Stacks>,
    started: Meeting<u64, Range, Time>,
    work: Meeting<WorkId, Event, (Span, Timing)>,
    names: HashSet<Text>,
    domains: HashMap<u16, Text>,
    sites: Sites,
}

impl Receiver for Assembler {
    fn lane(&mut self, lane: Lane) {
        let thread = match lane {
            Lane::Thread(thread) => thread,
            Lane::Definitions => ThreadId(0),
        };
        if thread != self.thread {
            let stacks = self.other_stacks.remove(&thread).unwrap_or_default();
            let left = std::mem::replace(&mut self.stacks, stacks);
            if !left.calls.is_empty() || !left.ranges.is_empty() {
                self.other_stacks.insert(self.thread, left);
            }
            self.thread = thread;
        }
    }

    #[inline(always)]
    fn receive(&mut self, message: Message<'_>) {
        match message {
            Message::Enter {
                function,
                correlation,
                time,
            } => self.stacks.calls.push(Open::new(Call {
                thread: self.thread,
                function,
                correlation: self.rebase(correlation),
                span: Span::open(time),
                status: None,
            })),
            Message::Exit {
                correlation,
                time,
                status,
            } => self.leave(self.rebase(correlation), time, status),
            Message::Marker {
                action,
                domain,
                key,
                time,
                name,
            } => self.marker(action, domain, key, time, name),
            Message::Domain { domain, name } => drop(self.domains.insert(domain, name.into())),
            Message::Queued { id, event } => {
                let event = self.rebase_event(event);
                if let Some((open, end)) = self.work.begin(id, event) {
                    self.finish_work(open, end);
                }
            }
            Message::Finished { id, span, timing } => {
                if let Some((open, end)) = self.work.end(id, (span, timing)) {
                    self.finish_work(open, end);
                }
            }
            Message::Whole(event) => self.whole(event),
            Message::Exiting { time } => self.exited = Some(time),
        }
    }
}

impl Assembler {
    pub fn new(batch: Batch, correlation_base: u64) -> Self {
        Self {
            batch,
            exited: None,
            correlation_base,
            thread: ThreadId(0),
            stacks: Stacks::default(),
            other_stacks: HashMap::default(),
            started: Meeting::default(),
            work: Meeting::default(),
            names: HashSet::default(),
            domains: HashMap::default(),
            sites: Sites::default(),
        }
    }

    /// Call after each pass over the pool.
    pub fn end_pass(&mut self) {
        self.started.end_pass();
        self.work.end_pass();
    }

    /// Puts all that is under way into the batch, so that the file names it if nothing follows.
    pub fn store_open(&mut self) {
        for stacks in self.other_stacks.values_mut().chain([&mut self.stacks]) {
            stacks
                .calls
                .iter_mut()
                .for_each(|call| call.store(&mut self.batch));
            stacks
                .ranges
                .iter_mut()
                .for_each(|(_, range)| range.store(&mut self.batch));
        }
        self.started.store(&mut self.batch);
        self.work.store(&mut self.batch);
    }

    #[inline]
    fn rebase(&self, correlation: CorrelationId) -> CorrelationId {
        CorrelationId(correlation.0.wrapping_add(self.correlation_base))
    }

    fn rebase_event(&self, event: &Event) -> Event {
        let mut event = event.clone();
        let correlation = match &mut event {
            Event::Call(call) => Some(&mut call.correlation),
            Event::Memory(memory) => memory.correlation.as_mut(),
            Event::Collective(collective) => collective.correlation.as_mut(),
            other => other.work_mut().and_then(|work| work.correlation.as_mut()),
        };
        if let Some(correlation) = correlation {
            *correlation = self.rebase(*correlation);
        }
        event
    }

    fn whole(&mut self, event: &Event) {
        match event {
            // How the run and its processes began and ended is for the collector alone to say.
            Event::Run(_) | Event::RunEnd(_) | Event::Process(_) | Event::ProcessEnd(_) => {}
            Event::CodeImage(piece) => self.sites.add(piece),
            Event::Site(site) => self.batch.push_record(&self.sites.complete(site.clone())),
            _ => self.batch.push(&self.rebase_event(event)),
        }
    }

    #[inline]
    fn leave(&mut self, correlation: CorrelationId, end: Time, status: Option<i32>) {
        let calls = &mut self.stacks.calls;
        if !calls
            .iter()
            .rev()
            .any(|call| call.record.correlation == correlation)
        {
            return;
        }
        // Calls inside this one lost their exits, to a full pool or to an exception.
        while let Some(open) = calls.pop() {
            let mut call = open.withdraw(&mut self.batch);
            if call.correlation == correlation {
                (call.span.end, call.status) = (Some(end), status);
                return self.batch.push_record(&call);
            }
            self.batch.push_record(&call);
        }
    }

    #[inline]
    fn marker(&mut self, action: MarkerAction, domain: u16, key: u64, time: Time, name: &[u8]) {
        match action {
            MarkerAction::Push => {
                self.pop_to(domain, key as u32, None);
                let range = self.range(domain, Some(key as u32), time, name);
                self.stacks.ranges.push((domain, Open::new(range)));
            }
            MarkerAction::Pop => self.pop_to(domain, key as u32, Some(time)),
            MarkerAction::Start => {
                let range = self.range(domain, None, time, name);
                if let Some((open, end)) = self.started.begin(key, range) {
                    self.finish_range(open, Some(end));
                }
            }
            MarkerAction::Stop => {
                if let Some((open, end)) = self.started.end(key, time) {
                    self.finish_range(open, Some(end));
                }
            }
            MarkerAction::Mark => {
                let Range {
                    thread,
                    name,
                    domain,
                    ..
                } = self.range(domain, None, time, name);
                self.batch.push_record(&Mark {
                    thread,
                    name,
                    time,
                    domain,
                });
            }
        }
    }

    #[inline]
    fn range(&mut self, domain: u16, depth: Option<u32>, start: Time, name: &[u8]) -> Range {
        let name = self
            .names
            .get(name)
            .cloned()
            .unwrap_or_else(|| self.new_name(name));
        let domain = if domain == 0 {
            None
        } else {
            self.domains.get(&domain).cloned()
        };
        Range {
            thread: self.thread,
            name,
            span: Span::open(start),
            depth,
            domain: domain.unwrap_or_default(),
        }
    }

    #[cold]
    fn new_name(&mut self, name: &[u8]) -> Text {
        if self.names.len() == MAX_NAMES {
            self.names.clear();
        }
        let name = Text::from(name);
        self.names.insert(name.clone());
        name
    }

    /// Ends the domain's range at `depth`. Deeper ones have lost their pops, and get no end.
    #[inline]
    fn pop_to(&mut self, domain: u16, depth: u32, end: Option<Time>) {
        while let Some(index) = self
            .stacks
            .ranges
            .iter()
            .rposition(|(other, _)| *other == domain)
            && self.stacks.ranges[index].1.record.depth >= Some(depth)
        {
            let (_, open) = self.stacks.ranges.remove(index);
            let end = end.filter(|_| open.record.depth == Some(depth));
            self.finish_range(open, end);
        }
    }

    #[inline]
    fn finish_range(&mut self, open: Open<Range>, end: Option<Time>) {
        let mut range = open.withdraw(&mut self.batch);
        range.span.end = end;
        self.batch.push_record(&range);
    }

    fn finish_work(&mut self, open: Open<Event>, (span, timing): (Span, Timing)) {
        let mut event = open.withdraw(&mut self.batch);
        if let Some(work) = event.work_mut() {
            work.finish(span, timing);
        }
        self.batch.push(&event);
    }
}
