//! A run's activity, put in order of process and time in bounded memory.

use std::cmp::Ordering;

use foldhash::HashMap;
use wavescope_analysis::sort::{Item, Sorted, Sorter, Spool};
use wavescope_analysis::{Error, TracedProcess};
use wavescope_trace::fields::from_option;
use wavescope_trace::{Event, Kernel, Reading, Span, Text, Time, varint};

use crate::packed;

/// About 4 MiB of entries, which stay in the processor's cache.
const MOST_PENDING: usize = 1 << 16;

/// The end of what never ended.
pub const NEVER: u64 = u64::MAX;

/// A place in [`Names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameId(pub u32);

/// Each distinct name, once.
#[derive(Default)]
pub struct Names {
    ids: HashMap<Text, NameId>,
    texts: Vec<Box<str>>,
}

impl Names {
    pub fn add(&mut self, name: &[u8]) -> NameId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let Ok(text) = str::from_utf8(name) else {
            return self.add(String::from_utf8_lossy(name).as_bytes());
        };
        let id = NameId(self.texts.len() as u32);
        self.texts.push(text.into());
        self.ids.insert(name.into(), id);
        id
    }

    #[inline]
    pub fn get(&self, id: NameId) -> &str {
        &self.texts[id.0 as usize]
    }
}

/// What an entry is. Among those of one moment, what may enclose comes first: a pushed range's
/// level is `PUSHED` plus its depth.
pub mod level {
    pub const STARTED: u32 = 0;
    pub const PUSHED: u32 = 1;
    pub const CALL: u32 = u32::MAX - 2;
    pub const MARK: u32 = u32::MAX - 1;
    pub const PACKED: u32 = u32::MAX;
}

/// One record. Calls and markers, which come by the million, need no allocation.
#[derive(Clone, Default)]
pub struct Entry {
    pub process: u32,
    pub level: u32,
    /// When it began, or was launched.
    pub time: u64,
    pub end: u64,
    pub correlation: u64,
    pub thread: u32,
    /// A marker's [`NameId`], or a call's function.
    pub name: u32,
    /// A call's status, as [`from_option`] codes it.
    pub status: u64,
    /// Any other event. A kernel's readings follow it.
    pub packed: Box<[u8]>,
}

impl Entry {
    #[inline]
    fn key(&self) -> (u32, u64, u32, u64) {
        // Ranges of one depth cannot enclose each other, but calls can.
        let is_call = self.level == level::CALL;
        let tie = if is_call { !self.end } else { self.end };
        (self.process, self.time, self.level, tie)
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Entry {}

impl Item for Entry {
    #[inline]
    fn put(&self, previous: &Self, bytes: &mut Vec<u8>) {
        for number in [
            (self.process ^ previous.process).into(),
            self.level.wrapping_sub(level::CALL).into(),
            self.time.wrapping_sub(previous.time),
            self.end.wrapping_sub(self.time),
            self.correlation ^ previous.correlation,
            (self.thread ^ previous.thread).into(),
            self.name.into(),
            self.status,
        ] {
            varint::put(bytes, number);
        }
        varint::put_bytes(bytes, &self.packed);
    }

    #[inline]
    fn take(previous: &Self, bytes: &mut &[u8]) -> Option<Self> {
        let process = varint::take(bytes)? as u32 ^ previous.process;
        let level = (varint::take(bytes)? as u32).wrapping_add(level::CALL);
        let time = varint::take(bytes)?.wrapping_add(previous.time);
        Some(Self {
            process,
            level,
            time,
            end: varint::take(bytes)?.wrapping_add(time),
            correlation: varint::take(bytes)? ^ previous.correlation,
            thread: varint::take(bytes)? as u32 ^ previous.thread,
            name: varint::take(bytes)? as u32,
            status: varint::take(bytes)?,
            packed: varint::take_bytes(bytes)?.into(),
        })
    }
}

/// Takes activity in any order.
pub struct Activity {
    by_time: Sorter<Entry>,
    /// Counted kernels and their readings, with the key in place of the time.
    by_key: Sorter<Entry>,
}

impl Activity {
    pub fn new() -> Self {
        let spool = Spool::default();
        Self {
            by_time: Sorter::new(&spool, MOST_PENDING),
            by_key: Sorter::new(&spool, MOST_PENDING),
        }
    }

    #[inline]
    pub fn add(&mut self, process: &TracedProcess, event: &Event, names: &mut Names) {
        let process = process.number as u32;
        let on_host = |level, span: Span, thread, name| Entry {
            process,
            level,
            time: span.start.or(span.end).map_or(0, |time| time.0),
            end: span.start.and(span.end).map_or(NEVER, |time| time.0),
            thread,
            name,
            ..Entry::default()
        };
        let entry = match event {
            Event::Call(call) => Entry {
                correlation: call.correlation.0,
                status: from_option(call.status.map(|status| status.cast_unsigned().into())),
                ..on_host(
                    level::CALL,
                    call.span,
                    call.thread.0,
                    call.function.0.into(),
                )
            },
            Event::Range(range) => {
                let pushed = |depth: u32| level::PUSHED + depth.min(u32::MAX / 2);
                let level = range.depth.map_or(level::STARTED, pushed);
                let name = names.add(range.name.as_bytes());
                on_host(level, range.span, range.thread.0, name.0)
            }
            Event::Mark(mark) => {
                let (span, name) = (
                    Span::new(mark.time, mark.time),
                    names.add(mark.name.as_bytes()),
                );
                on_host(level::MARK, span, mark.thread.0, name.0)
            }
            _ => return self.add_packed(process, event),
        };
        self.by_time.push(entry);
    }

    fn add_packed(&mut self, process: u32, event: &Event) {
        let mut bytes = Vec::with_capacity(64);
        packed::put(&mut bytes, event);
        let time = match event {
            Event::Memory(memory) => Some(memory.time),
            Event::Samples(samples) => samples.time,
            _ => (event.work()).and_then(|work| work.queued.or(work.span.start)),
        };
        let end = event.work().and_then(|work| work.span.end);
        let [time, end] = [time, end].map(|time| time.map_or(NEVER, |Time(time)| time));
        let entry = Entry {
            process,
            level: level::PACKED,
            time,
            end,
            packed: bytes.into(),
            ..Entry::default()
        };
        let (key, level) = match event {
            Event::Kernel(Kernel { key: Some(key), .. }) => (key, 0),
            Event::Reading(Reading {
                kernel: Some(key), ..
            }) => (key, 1),
            _ => return self.by_time.push(entry),
        };
        self.by_key.push(Entry {
            level,
            time: key.0,
            correlation: time,
            ..entry
        });
    }

    pub fn finish(mut self) -> Result<Sorted<Entry>, Error> {
        let mut place = |(first, bytes): (Entry, Vec<u8>)| {
            self.by_time.push(Entry {
                level: level::PACKED,
                time: first.correlation,
                packed: bytes.into(),
                ..first
            });
        };
        let mut group: Option<(Entry, Vec<u8>)> = None;
        self.by_key.finish()?.for_each(|entry| {
            let key = |entry: &Entry| (entry.process, entry.time);
            let is_over =
                |(first, _): &mut (Entry, _)| key(first) != key(&entry) || entry.level == 0;
            group.take_if(is_over).map(&mut place);
            let (_, bytes) = group.get_or_insert_with(|| (entry.clone(), Vec::new()));
            bytes.extend(entry.packed);
            Ok(())
        })?;
        group.map(place);
        self.by_time.finish()
    }
}
