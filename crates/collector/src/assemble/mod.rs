//! Joins the messages of one process into whole events.

mod meeting;
mod names;
mod open;
mod stacks;
#[cfg(test)]
mod tests;

use foldhash::HashMap;
use wavescope_channel::Lane;
use wavescope_channel::message::{MarkerAction, Message, Receiver, WorkId};
use wavescope_trace::{
    Batch, Call, CorrelationId, Event, Mark, Notice, Range, Severity, Span, ThreadId, Time, Timing,
};

use crate::sites::Sites;
use meeting::Meeting;
use names::{NameId, Names};
use open::{MAX_OPEN_BYTES, OPEN_BYTES, Open};
use stacks::{Pushed, Stacks};

/// Turns the messages of one process into a batch of events.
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
    names: Names,
    sites: Sites,
    /// Whether anything was left unfinished for want of room.
    has_given_up: bool,
}

impl Receiver for Assembler {
    fn lane(&mut self, lane: Lane) {
        if (self.stacks).trim(self.thread, &self.names, &mut self.batch) {
            self.give_up();
        }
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
            Message::Domain { domain, name } => self.names.name_domain(domain, name),
            Message::Queued { event, .. } if event.work().is_none() => self.whole(event),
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
            names: Names::default(),
            sites: Sites::default(),
            has_given_up: false,
        }
    }

    /// Call after each pass over the pool.
    pub fn end_pass(&mut self) {
        self.started.end_pass();
        self.work.end_pass();
    }

    /// Puts all that is under way into the batch, so that the file names it if nothing follows.
    pub fn store_open(&mut self) {
        let (batch, names) = (&mut self.batch, &self.names);
        let own = (&self.thread, &mut self.stacks);
        let all = self.other_stacks.iter_mut().chain([own]);
        let sizes = all.map(|(&thread, stacks)| stacks.store(thread, names, batch));
        let mut gave_up = sizes.sum::<usize>() > MAX_OPEN_BYTES;
        if gave_up {
            (self.stacks, self.other_stacks) = Default::default();
        }
        gave_up |= (self.started).store(batch, |range| OPEN_BYTES + range.name.as_bytes().len());
        gave_up |= self.work.store(batch, |_| OPEN_BYTES);
        if gave_up {
            self.give_up();
        }
    }

    #[cold]
    fn give_up(&mut self) {
        if !std::mem::replace(&mut self.has_given_up, true) {
            let message = "too many ranges, calls or launches were open at once, so some are listed \
                           as unfinished even if they ended; check that each push has its pop, and \
                           each start its stop";
            self.batch.push_record(&Notice {
                severity: Severity::Warning,
                topic: "too-many-open".into(),
                message: message.into(),
            });
        }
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

    #[inline(always)]
    fn leave(&mut self, correlation: CorrelationId, end: Time, status: Option<i32>) {
        let is_usual =
            |open: &mut Open<Call>| open.record.correlation == correlation && !open.is_stored();
        match self.stacks.calls.pop_if(is_usual) {
            Some(Open { record: call, .. }) => self.batch.push_record(&Call {
                span: Span::new(call.span.start.unwrap_or_default(), end),
                status,
                ..call
            }),
            None => self.unwind(correlation, end, status),
        }
    }

    #[inline(never)]
    fn unwind(&mut self, correlation: CorrelationId, end: Time, status: Option<i32>) {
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

    #[inline(always)]
    fn marker(&mut self, action: MarkerAction, domain: u16, key: u64, time: Time, name: &[u8]) {
        match action {
            MarkerAction::Push => {
                let is_next = |last: &Pushed| last.domain == domain && last.depth < key as u32;
                if !self.stacks.ranges.last().is_none_or(is_next) {
                    self.pop_to(domain, key as u32, None);
                }
                let name = self.name(domain, name);
                self.stacks.ranges.push(Pushed {
                    start: time,
                    key: None,
                    name,
                    depth: key as u32,
                    domain,
                });
            }
            MarkerAction::Pop => {
                // Each range of a domain is deeper than the one before, so this ends no other.
                let is_usual = |last: &mut Pushed| {
                    (last.domain, last.depth, last.key) == (domain, key as u32, None)
                };
                match self.stacks.ranges.pop_if(is_usual) {
                    Some(range) => {
                        range.write(self.thread, Some(time), &self.names, &mut self.batch)
                    }
                    None => self.pop_to(domain, key as u32, Some(time)),
                }
            }
            _ => self.unnested_marker(action, domain, key, time, name),
        }
    }

    #[inline(never)]
    fn unnested_marker(
        &mut self,
        action: MarkerAction,
        domain: u16,
        key: u64,
        time: Time,
        name: &[u8],
    ) {
        let met = if action == MarkerAction::Stop {
            self.started.end(key, time)
        } else {
            let id = self.name(domain, name);
            let [name, domain] = self.names.texts(id).clone();
            let thread = self.thread;
            if action == MarkerAction::Mark {
                return self.batch.push_record(&Mark {
                    thread,
                    name,
                    time,
                    domain,
                });
            }
            let range = Range {
                thread,
                name,
                span: Span::open(time),
                depth: None,
                domain,
            };
            self.started.begin(key, range)
        };
        if let Some((open, end)) = met {
            let mut range = open.withdraw(&mut self.batch);
            range.span.end = Some(end);
            self.batch.push_record(&range);
        }
    }

    #[inline(always)]
    fn name(&mut self, domain: u16, name: &[u8]) -> NameId {
        (self.names.recent(domain, name)).unwrap_or_else(|| self.look_up(domain, name))
    }

    #[inline(never)]
    fn look_up(&mut self, domain: u16, name: &[u8]) -> NameId {
        if self.names.is_full() {
            let stacks = self.other_stacks.values_mut().chain([&mut self.stacks]);
            let open = stacks.flat_map(|stacks| &mut stacks.ranges);
            self.names.keep_only(open.map(|range| &mut range.name));
        }
        self.names.id(domain, name)
    }

    /// Ends the domain's range at `depth`. Deeper ones have lost their pops, and get no end.
    #[inline(never)]
    fn pop_to(&mut self, domain: u16, depth: u32, end: Option<Time>) {
        let ranges = &mut self.stacks.ranges;
        while let Some(index) = ranges.iter().rposition(|range| range.domain == domain)
            && ranges[index].depth >= depth
        {
            let range = ranges.remove(index);
            let end = end.filter(|_| range.depth == depth);
            range.write(self.thread, end, &self.names, &mut self.batch);
        }
    }

    fn finish_work(&mut self, open: Open<Event>, (span, timing): (Span, Timing)) {
        let mut event = open.withdraw(&mut self.batch);
        if let Some(work) = event.work_mut() {
            work.finish(span, timing);
        }
        self.batch.push(&event);
    }
}
