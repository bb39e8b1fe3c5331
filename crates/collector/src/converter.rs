//! Turns readings of the time-stamp counter into nanoseconds.
//!
//! The counter's rate is never assumed. A reading is placed on the line between the pairs of
//! clock readings before and after it, so the trace follows the system's clock as that is slewed.

use std::collections::VecDeque;
use std::time::Duration;

use wavescope_channel::clock::{self, Pair};
use wavescope_trace::Time;

/// A pair is good to some tens of nanoseconds, so closer ones would distort what lies between.
const MIN_SPACING_NS: u64 = 250_000;

/// Readings older than all the pairs kept are placed by the average rate.
const MAX_PAIRS: usize = 1 << 14;

/// The line through two pairs.
#[derive(Clone, Copy, Default)]
struct Line {
    origin: u64,
    length: u64,
    origin_ns: u64,
    ns_per_tick: f64,
}

impl Line {
    fn through(from: Pair, to: Pair) -> Self {
        let length = to.ticks - from.ticks;
        let ns_per_tick = (to.time.0 - from.time.0) as f64 / length.max(1) as f64;
        Self {
            origin: from.ticks,
            length,
            origin_ns: from.time.0,
            ns_per_tick,
        }
    }

    #[inline]
    fn at(&self, ticks: u64) -> Time {
        let offset = ticks.wrapping_sub(self.origin) as i64 as f64 * self.ns_per_tick;
        Time(self.origin_ns.saturating_add_signed(offset as i64))
    }
}

pub struct Converter {
    /// Never empty, and rising in both clocks.
    pairs: VecDeque<Pair>,
    /// The line used last, which nearly always serves the next reading too.
    line: Line,
}

impl Converter {
    pub fn new(first: Pair) -> Self {
        Self {
            pairs: [first].into(),
            line: Line::default(),
        }
    }

    pub fn latest(&self) -> Pair {
        self.pairs[self.pairs.len() - 1]
    }

    /// Takes a pair now, after which all earlier readings can be converted.
    pub fn sample(&mut self) {
        let due = self.latest().time.0 + MIN_SPACING_NS;
        std::thread::sleep(Duration::from_nanos(
            due.saturating_sub(clock::boottime().0),
        ));
        self.add(Pair::now());
    }

    fn add(&mut self, pair: Pair) {
        if pair.ticks <= self.latest().ticks {
            // The counter starts again when a machine wakes from suspension.
            *self = Self::new(pair);
            return;
        }
        if self.pairs.len() == MAX_PAIRS {
            self.pairs.pop_front();
        }
        self.pairs.push_back(pair);
    }

    #[inline]
    pub fn convert(&mut self, time: Time) -> Time {
        let Some(ticks) = clock::as_ticks(time) else {
            return time;
        };
        if ticks.wrapping_sub(self.line.origin) < self.line.length {
            self.line.at(ticks)
        } else {
            self.convert_elsewhere(ticks)
        }
    }

    #[cold]
    fn convert_elsewhere(&mut self, ticks: u64) -> Time {
        let after = self.pairs.partition_point(|pair| pair.ticks <= ticks);
        if (1..self.pairs.len()).contains(&after) {
            self.line = Line::through(self.pairs[after - 1], self.pairs[after]);
            self.line.at(ticks)
        } else {
            Line::through(self.pairs[0], self.latest()).at(ticks)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_follow_a_clock_whose_rate_changes() {
        let pair = |ticks, ns| Pair {
            ticks,
            time: Time(ns),
        };
        let mut converter = Converter::new(pair(1000, 5000));
        converter.add(pair(3000, 6000));
        converter.add(pair(5000, 8000));
        let converted = [2000, 4000, 3000, 1002, 600, 5400]
            .map(|ticks| converter.convert(Time(ticks | 1 << 63)).0);
        assert_eq!(converted, [5500, 7000, 6000, 5001, 4700, 8300]);
        assert_eq!(converter.convert(Time(42)), Time(42));
    }
}
