//! Puts a run's activity in the order that a timeline needs, and links calls to their work.
//!
//! Perfetto sorts by time itself, but it breaks ties by position in the file, and the end of a
//! slice does not say which slice it ends. So parents must be written before their children. And
//! each arrow needs an id that both of its ends know. Two sorts settle that in bounded memory: one
//! by correlation, and one by time.

use std::ops::Range;

use wavescope_analysis::sort::{Item, Sorter, Spool};
use wavescope_analysis::{Error, TracedProcess};
use wavescope_trace::{Event, Span, Time, varint};

use crate::packed;

/// About 30 MiB of entries.
const MOST_PENDING: usize = 1 << 18;

/// How deep calls and marks are, for nesting: below every range.
pub const CALL_LEVEL: u64 = 1 << 32;

/// Work follows calls, so that an arrow has begun before it ends.
const WORK_LEVEL: u64 = CALL_LEVEL + 1;

/// An activity record in its place.
pub struct Placed {
    /// The number of its process.
    pub process: usize,
    /// When it began; for work that never ran, when it was queued. `None` if even that is unknown.
    pub time: Option<Time>,
    pub event: Event,
    /// The ids of the arrows that start at this call, or of the one that ends at this work.
    pub arrows: Range<u64>,
}

/// Takes activity in any order, and gives it back by process and time.
pub struct Order {
    by_correlation: Sorter<Entry>,
    by_time: Sorter<Entry>,
}

impl Order {
    pub fn new() -> Self {
        let spool = Spool::default();
        Self {
            by_correlation: Sorter::new(&spool, MOST_PENDING),
            by_time: Sorter::new(&spool, MOST_PENDING),
        }
    }

    pub fn add(&mut self, process: &TracedProcess, event: &Event) {
        let mut fields = Vec::with_capacity(64);
        packed::put(&mut fields, event);
        let process = process.number as u64;
        let entry = |key| Entry {
            key,
            arrows: [0, 0],
            event: fields,
        };
        let link = match event {
            Event::Call(call) => Some((call.correlation, true)),
            _ => event
                .work()
                .and_then(|work| Some((work.correlation?, false))),
        };
        match link {
            Some((id, is_call)) => {
                self.by_correlation
                    .push(entry([process, id.0, is_call.into(), 0]))
            }
            None => self.by_time.push(entry(time_key(process, event))),
        }
    }

    pub fn for_each(
        mut self,
        mut visit: impl FnMut(Placed) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // Each piece of work takes the next id, and the call that follows takes all of them.
        let (mut group, mut unclaimed) = (None, 1..1);
        self.by_correlation.finish()?.for_each(|mut entry| {
            let [process, correlation, is_call, _] = entry.key;
            if group.replace((process, correlation)) != Some((process, correlation)) {
                unclaimed.start = unclaimed.end;
            }
            if is_call == 1 {
                entry.arrows = [unclaimed.start, unclaimed.end - unclaimed.start];
                unclaimed.start = unclaimed.end;
            } else {
                entry.arrows = [unclaimed.end, 1];
                unclaimed.end += 1;
            }
            entry.key = time_key(process, &entry.event()?);
            self.by_time.push(entry);
            Ok(())
        })?;
        self.by_time.finish()?.for_each(|entry| {
            let [first, count] = entry.arrows;
            visit(Placed {
                process: entry.key[0] as usize,
                time: Some(Time(entry.key[1])).filter(|time| time.0 != u64::MAX),
                event: entry.event()?,
                arrows: first..first + count,
            })
        })
    }
}

/// Process, start, level, and what breaks a tie within a level.
fn time_key(process: u64, event: &Event) -> [u64; 4] {
    let or_never = |time: Option<Time>| time.map_or(u64::MAX, |time| time.0);
    let shortest_first = |span: Span| or_never(span.end);
    let (start, level, tie) = match event {
        // Ranges of one depth cannot enclose each other, so all but the last are empty.
        Event::Range(range) => (
            range.span.start,
            range.depth.unwrap_or(0).into(),
            shortest_first(range.span),
        ),
        // A call may be inside a longer one, but an empty call more likely came before it.
        Event::Call(call) if call.span.duration() == Some(0) => (call.span.start, CALL_LEVEL, 0),
        Event::Call(call) => (
            call.span.start,
            CALL_LEVEL,
            (!or_never(call.span.end)).saturating_add(1),
        ),
        Event::Reading(reading) => (reading.span.start, WORK_LEVEL, 0),
        Event::Mark(mark) => (Some(mark.time), CALL_LEVEL, 0),
        Event::Memory(memory) => (Some(memory.time), CALL_LEVEL, memory.is_free.into()),
        _ => event.work().map_or((None, 0, 0), |work| {
            (
                work.span.start.or(work.queued),
                WORK_LEVEL,
                shortest_first(work.span),
            )
        }),
    };
    [process, or_never(start), level, tie]
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    key: [u64; 4],
    /// The first id, and how many.
    arrows: [u64; 2],
    /// Its kind, then its fields.
    event: Vec<u8>,
}

impl Entry {
    fn event(&self) -> Result<Event, Error> {
        packed::take(&mut &self.event[..])
    }
}

impl Item for Entry {
    fn put(&self, previous: &Self, bytes: &mut Vec<u8>) {
        for (part, before) in self.key.into_iter().zip(previous.key) {
            varint::put(bytes, part ^ before);
        }
        self.arrows
            .into_iter()
            .for_each(|number| varint::put(bytes, number));
        varint::put_bytes(bytes, &self.event);
    }

    fn take(previous: &Self, bytes: &mut &[u8]) -> Option<Self> {
        let mut key = previous.key;
        for part in &mut key {
            *part ^= varint::take(bytes)?;
        }
        let arrows = [varint::take(bytes)?, varint::take(bytes)?];
        Some(Self {
            key,
            arrows,
            event: varint::take_bytes(bytes)?.into(),
        })
    }
}
