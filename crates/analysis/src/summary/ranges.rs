//! Ranges by name, and what is kept of each for the [tree](super::tree).

use foldhash::HashMap;
use wavescope_trace::{Range, Rows, Text};

use super::durations::{Durations, plain_length};
use super::entries::{Entries, Entry, entries};
use super::slots::Slots;
use super::tally::MOST_ROWS;
use crate::Error;
use crate::names::OTHER_RANGES;
use crate::sort::Spool;

/// The ranges of each name and domain.
#[derive(Default)]
pub struct Names {
    pub rows: Vec<([Text; 2], Durations)>,
    by_name: HashMap<[Text; 2], usize>,
}

impl Names {
    /// Whether some names had to share the last row.
    pub fn has_others(&self) -> bool {
        self.rows.len() > MOST_ROWS
    }

    fn row(&mut self, key: &[Text; 2]) -> usize {
        self.by_name.get(key).copied().unwrap_or_else(|| {
            let row = self.rows.len().min(MOST_ROWS);
            if row < MOST_ROWS {
                self.by_name.insert(key.clone(), row);
                self.rows.push((key.clone(), Durations::default()));
            } else if row == self.rows.len() {
                let others = [OTHER_RANGES.into(), Text::default()];
                self.rows.push((others, Durations::default()));
            }
            row
        })
    }

    /// Adds the rows of `other`, and returns the place that each has here.
    pub fn merge(&mut self, other: &Self) -> Vec<usize> {
        let places = other.rows.iter().map(|(key, durations)| {
            let row = self.row(key);
            self.rows[row].1.merge(durations);
            row
        });
        places.collect()
    }
}

/// One range, as the tree needs it.
#[derive(Clone, Copy, Debug)]
pub struct Opening {
    pub start: u64,
    /// `None` if it was never closed.
    pub length: Option<u64>,
    /// Its place in [`Names::rows`].
    pub row: usize,
    /// `None` for a start/stop range.
    pub thread: Option<u32>,
}

/// Two years, which stands for a range that was never closed.
const ENDLESS: u64 = u64::MAX >> 8;

impl Opening {
    #[inline(always)]
    fn entry(range: &Range, length: u64, row: usize) -> Entry<3> {
        let rank = (ENDLESS - length) << 8 | u64::from(range.depth.unwrap_or(0).min(255));
        let thread = range.depth.map_or(0, |_| u64::from(range.thread.0) + 1);
        Entry(
            range.span.start.unwrap_or_default().0,
            [rank, row as u64, thread],
        )
    }
}

impl From<Entry<3>> for Opening {
    #[inline]
    fn from(Entry(start, [rank, row, thread]): Entry<3>) -> Self {
        let length = ENDLESS - (rank >> 8);
        Self {
            start,
            length: (length < ENDLESS).then_some(length),
            row: row as usize,
            thread: thread.checked_sub(1).map(|thread| thread as u32),
        }
    }
}

/// The ranges of one process.
pub struct Ranges {
    pub names: Names,
    /// By start, and outer ones first. See [`Opening`].
    pub openings: Entries<3>,
    /// A reader shares one allocation among equal texts of a frame, so most ranges find their row
    /// by address. Holding the texts keeps their addresses from being reused.
    recent: Slots<[usize; 2], (usize, [Text; 2])>,
}

impl Ranges {
    const MOST_RECENT: usize = 4096;

    pub fn new(spool: &Spool) -> Self {
        Self {
            names: Names::default(),
            openings: entries(spool),
            recent: Slots::default(),
        }
    }

    /// Gives rows to names ahead of their ranges. If the tally that this one is to be merged into has
    /// the same rows, the openings need no renumbering.
    pub fn expect(&mut self, names: &[[Text; 2]]) {
        for key in names {
            self.names.row(key);
        }
    }

    /// Its first names, for another's [`Ranges::expect`].
    pub fn first_names(&self) -> Vec<[Text; 2]> {
        let rows = self.names.rows.iter().take(Self::MOST_RECENT);
        rows.map(|(key, _)| key.clone()).collect()
    }

    /// `texts` are its name and domain.
    #[inline(always)]
    pub fn add(&mut self, range: &Range, texts: [&Text; 2]) {
        let row = self.row_of(texts);
        self.names.rows[row].1.add(range.span);
        if range.span.start.is_some() {
            let length = range.span.duration().unwrap_or(ENDLESS).min(ENDLESS);
            self.openings.push(Opening::entry(range, length, row));
        }
    }

    /// Adds ranges that have all their times.
    #[inline(always)]
    pub fn add_plain(&mut self, ranges: Rows<'_, Range, true>) {
        let (mut rows, mut first) = ([0; Rows::<Range>::MOST], None);
        let mut is_one_name = true;
        for place in ranges.places() {
            let (_, texts) = ranges.lend(place);
            let lent = texts.map(std::ptr::from_ref);
            is_one_name &= *first.get_or_insert(lent) == lent;
            rows[place] = match is_one_name && place > 0 {
                true => rows[0],
                false => self.row_of(texts),
            };
        }
        let length = move |place| plain_length(ranges.lend(place).0.span);
        if is_one_name {
            // Each sum would otherwise wait for the one before to come back from memory.
            let mut durations = Durations::default();
            ranges
                .places()
                .for_each(|place| durations.add_length(length(place)));
            self.names.rows[rows[0]].1.merge(&durations);
        } else {
            for place in ranges.places() {
                self.names.rows[rows[place]].1.add_length(length(place));
            }
        }
        let rows = &rows;
        let entry = move |place| Opening::entry(&ranges.lend(place).0, length(place), rows[place]);
        self.openings.extend(ranges.places(), entry);
    }

    #[inline(always)]
    fn row_of(&mut self, texts: [&Text; 2]) -> usize {
        let addresses = texts.map(|text| text.as_bytes().as_ptr().addr());
        match self.recent.find(addresses) {
            Some(place) => self.recent.rows[place].1.0,
            None => self.remember(addresses, texts.map(Text::clone)),
        }
    }

    #[cold]
    fn remember(&mut self, addresses: [usize; 2], key: [Text; 2]) -> usize {
        if self.recent.rows.len() >= Self::MOST_RECENT {
            self.recent = Slots::default();
        }
        let row = self.names.row(&key);
        self.recent.insert(addresses, || (row, key));
        row
    }

    /// Gives up the openings, and the memory that only adding needs.
    pub fn finish(&mut self) -> Entries<3> {
        self.recent = Slots::default();
        self.names.by_name = HashMap::default();
        self.openings.take()
    }

    pub fn merge(&mut self, other: Self) -> Result<(), Error> {
        let places = self.names.merge(&other.names);
        if (0..).zip(&places).all(|(row, &place)| row == place) {
            self.openings.absorb(other.openings);
            return Ok(());
        }
        other.openings.drain(|mut entry| {
            entry.1[1] = places[entry.1[1] as usize] as u64;
            self.openings.push(entry);
        })
    }
}
