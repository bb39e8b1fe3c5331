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
    /// How far from the origin it holds, and one word is enough for the arithmetic.
    reach: u64,
    origin_ns: u64,
    /// With [`FRACTION_BITS`].
    ns_per_tick: u64,
}

const FRACTION_BITS: u32 = 32;

impl Line {
    fn through(from: Pair, to: Pair) -> Self {
        let length = to.ticks - from.ticks;
        let ns_per_tick =
            (u128::from(to.time.0 - from.time.0) << FRACTION_BITS).div_ceil(length.max(1).into());
        let ns_per_tick = u64::try_from(ns_per_tick).unwrap_or(u64::MAX);
        Self {
            origin: from.ticks,
            reach: length.min(u64::MAX / ns_per_tick.max(1)),
            origin_ns: from.time.0,
            ns_per_tick,
        }
    }

    fn at(&self, ticks: u64) -> Time {
        let offset = u128::from(ticks.abs_diff(self.origin)) * u128::from(self.ns_per_tick);
        let offset = u64::try_from(offset >> FRACTION_BITS).unwrap_or(u64::MAX);
        Time(match ticks < self.origin {
            true => self.origin_ns.saturating_sub(offset),
            false => self.origin_ns.saturating_add(offset),
        })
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
        let since = time.0.wrapping_sub(clock::of_ticks(self.line.origin).0);
        if since < self.line.reach {
            return Time(self.line.origin_ns + ((since * self.line.ns_per_tick) >> FRACTION_BITS));
        }
        clock::as_ticks(time).map_or(time, |ticks| self.convert_elsewhere(ticks))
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
        // A collector that was stopped for an hour.
        converter.add(pair(5000 + 7_200_000_000_000, 8000 + 3_600_000_000_000));
        let late = [5002, 5000 + 7_000_000_000_000].map(|n| converter.convert(Time(n | 1 << 63)).0);
        assert_eq!(late, [8001, 8000 + 3_500_000_000_000]);
    }
}
