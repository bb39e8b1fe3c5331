//! Decoding one column of a long table, a block at a time.
//!
//! Differences are summed here, and a column that stands still costs next to nothing.

use super::numbers::Numbers;
use crate::fields::{Sink, unzigzag};
use crate::{Record, Text, Time};

/// What a column's numbers are. See [`Sink`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Number,
    Serial,
    Time,
    End,
}

pub struct Column {
    sort: Sort,
    /// The sum of its differences so far.
    latest: u64,
    /// Set if its block is full of one value.
    standing: Option<u64>,
    /// Whether all its later blocks are the same as this one, or are not wanted.
    is_settled: bool,
}

/// The bits of a plain time: 146 years.
pub const PLAIN_TIME: u64 = u64::MAX >> 2;

impl Column {
    /// Those of a kind of record. One that is not zero in `unused` is never decoded.
    pub fn all_of<R: Record>(unused: &R) -> Vec<Self> {
        let mut survey = Survey(Vec::new());
        unused.write(&mut survey);
        survey.0
    }

    /// Whether all of its block is known to be the same.
    pub fn is_standing(&self) -> bool {
        self.standing.is_some()
    }

    /// Whether its block has no time that is unknown or beyond [`PLAIN_TIME`], and no length that
    /// is unknown, negative or beyond 32 bits.
    #[inline]
    pub fn is_plain(&self, values: &[u64]) -> bool {
        let allowed = match self.sort {
            Sort::Number | Sort::Serial => return true,
            Sort::Time => PLAIN_TIME,
            Sort::End => u64::from(u32::MAX) << 1,
        };
        (values.iter()).fold(0, |bits, value| bits | value.wrapping_sub(1)) & !allowed == 0
    }

    fn is_serial(&self) -> bool {
        matches!(self.sort, Sort::Serial | Sort::Time)
    }

    /// Fills `values`, which must be as the last call left them.
    #[inline(always)]
    pub fn decode(&mut self, numbers: &mut Numbers<'_>, values: &mut [u64]) {
        if !self.is_settled {
            self.decode_next(numbers, values);
        }
    }

    #[inline(never)]
    fn decode_next(&mut self, numbers: &mut Numbers<'_>, values: &mut [u64]) {
        let (before, is_last) = (self.standing.take(), numbers.repeating().is_some());
        match (numbers.take_run(), self.is_serial()) {
            (None, false) => numbers.take_many(values),
            (None, true) => numbers.take_steps(&mut self.latest, values),
            (Some(step @ 1..), true) => {
                let mut latest = self.latest;
                for value in values {
                    latest = latest.wrapping_add_signed(unzigzag(step));
                    *value = latest;
                }
                self.latest = latest;
            }
            (Some(number), _) => {
                let value = self.latest + number;
                (self.standing, self.is_settled) = (Some(value), is_last);
                if self.standing != before {
                    values.fill(value);
                }
            }
        }
    }
}

/// Finds the columns of a kind of record, by having one written to it.
struct Survey(Vec<Column>);

impl Survey {
    fn add(&mut self, sort: Sort, is_unused: bool) {
        self.0.push(Column {
            sort,
            latest: 0,
            standing: None,
            is_settled: is_unused,
        });
    }
}

impl Sink for Survey {
    fn number(&mut self, value: u64) {
        self.add(Sort::Number, value != 0);
    }

    fn serial(&mut self, value: u64) {
        self.add(Sort::Serial, value != 0);
    }

    fn time(&mut self, _: Option<Time>) {
        self.add(Sort::Time, false);
    }

    fn end(&mut self, _: Option<Time>, _: Option<Time>) {
        self.add(Sort::End, false);
    }

    fn text(&mut self, _: &Text) {
        self.add(Sort::Number, false);
    }
}
