//! Which thread launched each piece of GPU work and when, and how long it then waited to start.

use wavescope_trace::fields::{from_option, to_option};
use wavescope_trace::{Call, Span, ThreadId, Time, Timing, Work};

use super::Launched;
use super::durations::Durations;
use super::entries::{Entries, Entry, Interleaved, entries, interleave};
use crate::Error;
use crate::sort::Spool;

/// The sorts of work whose delays are kept apart.
pub const SORTS: [&str; 3] = ["kernel", "copy", "fill"];

/// Running sums of work. They wrap, so that the difference of two is always right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Credit {
    pub operations: u64,
    timed: u64,
    pub gpu_ns: u64,
}

impl Credit {
    /// One operation, from the coding of its length in a launch's entry.
    #[inline]
    pub fn of(length: u64) -> Self {
        Self {
            operations: 1,
            timed: u64::from(length != 0),
            gpu_ns: to_option(length).unwrap_or(0),
        }
    }

    /// Takes launches from the front for as long as they `belong`, and sums them.
    #[inline(always)]
    pub fn take(launches: &mut &[Entry<2>], belongs: impl Fn(&Entry<2>) -> bool) -> Self {
        let (count, mut coded, mut timed) = (launches.len(), 0_u64, 0);
        while let [launch @ Entry(_, [_, length]), rest @ ..] = launches
            && belongs(launch)
        {
            coded = coded.wrapping_add(*length);
            timed += u64::from(*length != 0);
            *launches = rest;
        }
        Self {
            operations: (count - launches.len()) as u64,
            timed,
            // A length is coded as one more.
            gpu_ns: coded.wrapping_sub(timed),
        }
    }

    /// Several operations whose lengths are known.
    #[inline]
    pub fn of_timed(operations: u64, gpu_ns: u64) -> Self {
        Self {
            operations,
            timed: operations,
            gpu_ns,
        }
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        *self = self.combine(other, u64::wrapping_add);
    }

    #[inline]
    pub fn less(self, other: Self) -> Self {
        self.combine(other, u64::wrapping_sub)
    }

    #[inline]
    fn combine(self, other: Self, how: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            operations: how(self.operations, other.operations),
            timed: how(self.timed, other.timed),
            gpu_ns: how(self.gpu_ns, other.gpu_ns),
        }
    }

    pub fn launched(self) -> Launched {
        Launched {
            operations: self.operations,
            gpu_ns: (self.timed > 0 || self.operations == 0).then_some(self.gpu_ns),
        }
    }
}

/// The launches of one process.
pub struct Origins {
    /// By the time of the launch: the thread, and the work's length.
    pub launches: Entries<2>,
    /// Work that leaves its launch to its call, by correlation: its sort, its start if its delay is
    /// yet to be found, and its length.
    orphans: Entries<3>,
    /// By correlation: the start and the thread.
    calls: Entries<2>,
    /// In the order of [`SORTS`].
    pub delays: [Durations; 3],
    /// All work.
    pub all: Credit,
    /// That whose launch is not known.
    pub unknown: Credit,
}

impl Origins {
    pub fn new(spool: &Spool) -> Self {
        Self {
            launches: entries(spool),
            orphans: entries(spool),
            calls: entries(spool),
            delays: Default::default(),
            all: Credit::default(),
            unknown: Credit::default(),
        }
    }

    /// `sort` is a place in [`SORTS`].
    #[inline(always)]
    pub fn add_work(&mut self, work: &Work, sort: usize) {
        let length = from_option(work.span.duration());
        self.all.add(Credit::of(length));
        // A shifted start was made from the launch, and so says nothing of the delay.
        let start = work.span.start.filter(|_| work.timing == Timing::Device);
        self.add_delay(sort, work.queued, start);
        match (work.queued, work.thread, work.correlation) {
            (Some(Time(time)), Some(ThreadId(thread)), _) => {
                self.launches.push(Entry(time, [thread.into(), length]));
            }
            (_, _, Some(correlation)) => {
                let start = start.filter(|_| work.queued.is_none());
                let values = [sort as u64, from_option(start.map(|time| time.0)), length];
                self.orphans.push(Entry(correlation.0, values));
            }
            _ => self.unknown.add(Credit::of(length)),
        }
    }

    #[inline(always)]
    fn add_delay(&mut self, sort: usize, launch: Option<Time>, start: Option<Time>) {
        if let (Some(launch), Some(start)) = (launch, start)
            && launch <= start
        {
            self.delays[sort].add(Span::new(launch, start));
        }
    }

    #[inline]
    pub fn add_call(&mut self, call: &Call) {
        if let Some(Time(start)) = call.span.start {
            let values = [start, call.thread.0.into()];
            self.calls.push(Entry(call.correlation.0, values));
        }
    }

    /// Whether any work needs its call to tell where it was launched.
    pub fn needs_calls(&self) -> bool {
        !self.orphans.is_empty()
    }

    pub fn rest(&mut self) {
        self.launches.rest();
        self.orphans.rest();
    }

    pub fn merge(&mut self, other: Self) {
        self.launches.absorb(other.launches);
        self.orphans.absorb(other.orphans);
        self.calls.absorb(other.calls);
        for (delays, more) in self.delays.iter_mut().zip(&other.delays) {
            delays.merge(more);
        }
        self.all.add(other.all);
        self.unknown.add(other.unknown);
    }

    /// Takes the start of its call, the outermost if several share a correlation, as the launch of
    /// work that names none.
    pub fn join_calls(&mut self) -> Result<(), Error> {
        let (calls, orphans) = (self.calls.take(), self.orphans.take());
        if orphans.is_empty() {
            return Ok(());
        }
        let mut join = Join {
            origins: self,
            call: None,
        };
        interleave(&mut join, calls.finish()?, orphans.finish()?)
    }
}

/// Takes calls and orphans in the order of their correlations.
struct Join<'a> {
    origins: &'a mut Origins,
    /// The first with the latest correlation.
    call: Option<Entry<2>>,
}

impl Interleaved<2, 3> for Join<'_> {
    fn first(&mut self, call: Entry<2>, _: u64, _: &mut &[Entry<3>]) {
        self.call = self.call.filter(|other| other.0 == call.0).or(Some(call));
    }

    fn second(&mut self, orphans: &mut &[Entry<3>], _: u64) {
        let Some(&Entry(key, [sort, start, length])) = orphans.split_off_first() else {
            return;
        };
        let Some(Entry(_, [time, thread])) = self.call.filter(|call| call.0 == key) else {
            return self.origins.unknown.add(Credit::of(length));
        };
        let start = to_option(start).map(Time);
        (self.origins).add_delay(sort as usize, Some(Time(time)), start);
        self.origins.launches.push(Entry(time, [thread, length]));
    }
}
