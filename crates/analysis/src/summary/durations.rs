//! Running statistics of lengths of time.

use std::hint::cold_path;

use serde::Serialize;
use wavescope_trace::Span;

/// The lengths of many spans, in constant space and without rounding.
#[derive(Clone, Copy, Debug)]
pub struct Durations {
    finished: u64,
    unfinished: u64,
    total: u64,
    squares: u128,
    least: u64,
    most: u64,
}

impl Default for Durations {
    fn default() -> Self {
        Self {
            finished: 0,
            unfinished: 0,
            total: 0,
            squares: 0,
            least: u64::MAX,
            most: 0,
        }
    }
}

/// What a summary says of the lengths of one sort of activity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Statistics {
    /// How many there were, unfinished ones too.
    pub count: u64,
    /// How many never finished. They have no part in the times.
    pub unfinished: u64,
    /// The sum of their lengths. Like all that follows, `None` if none finished.
    pub total_ns: Option<u64>,
    /// The total as a fraction of a whole, which each list names.
    pub share: Option<f64>,
    /// The arithmetic mean.
    pub mean_ns: Option<f64>,
    /// The sample standard deviation; `None` unless two finished.
    pub stddev_ns: Option<f64>,
    /// The shortest.
    pub min_ns: Option<u64>,
    /// The longest.
    pub max_ns: Option<u64>,
}

/// The length of a span of [plain](wavescope_trace::Rows::plain) rows.
#[inline(always)]
pub fn plain_length(span: Span) -> u64 {
    let [start, end] = [span.start, span.end].map(|time| time.unwrap_or_default().0);
    end.wrapping_sub(start)
}

impl Durations {
    #[inline(always)]
    pub fn add(&mut self, span: Span) {
        match span.duration() {
            Some(length) => self.add_length(length),
            None => self.unfinished += 1,
        }
    }

    #[inline(always)]
    pub fn add_length(&mut self, length: u64) {
        self.finished += 1;
        // What seldom changes is seldom stored.
        self.total = self.total.checked_add(length).unwrap_or_else(|| {
            cold_path();
            u64::MAX
        });
        // At most the square of the total, so it is exact for as long as that is.
        self.squares = self.squares.wrapping_add(u128::from(length).pow(2));
        if length < self.least {
            cold_path();
            self.least = length;
        }
        if length > self.most {
            cold_path();
            self.most = length;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.finished += other.finished;
        self.unfinished += other.unfinished;
        self.total = self.total.saturating_add(other.total);
        self.squares = self.squares.saturating_add(other.squares);
        self.least = self.least.min(other.least);
        self.most = self.most.max(other.most);
    }

    /// The sum of the squares of their lengths.
    pub fn squares(&self) -> u128 {
        self.squares
    }

    pub fn count(&self) -> u64 {
        self.finished + self.unfinished
    }

    /// The sum of the totals of several.
    pub fn total_of<'a>(all: impl IntoIterator<Item = &'a Self>) -> u64 {
        all.into_iter()
            .fold(0, |total, durations| total.saturating_add(durations.total))
    }

    /// The statistics, with the share taken of `whole_ns`.
    pub fn statistics(&self, whole_ns: u64) -> Statistics {
        let known = |value| (self.finished > 0).then_some(value);
        let total = known(self.total).map(|total| total as f64);
        Statistics {
            count: self.count(),
            unfinished: self.unfinished,
            total_ns: known(self.total),
            share: total
                .filter(|_| whole_ns > 0)
                .map(|total| total / whole_ns as f64),
            mean_ns: total.map(|total| total / self.finished as f64),
            stddev_ns: (self.finished > 1).then(|| self.variance().sqrt()),
            min_ns: known(self.least),
            max_ns: known(self.most),
        }
    }

    /// The two large terms nearly cancel, so they are subtracted as integers.
    fn variance(&self) -> f64 {
        let (square, count) = (u128::from(self.total).pow(2), u128::from(self.finished));
        let deviations = self.squares.saturating_sub(square / count) as f64
            - (square % count) as f64 / count as f64;
        deviations.max(0.0) / (count - 1) as f64
    }
}

#[cfg(test)]
mod tests {
    use wavescope_trace::Time;

    use super::*;

    #[test]
    fn a_small_spread_of_long_spans_is_not_rounded_away() {
        let mut durations = Durations::default();
        for extra in [1, 2, 3] {
            durations.add(Span::new(Time(0), Time(1_000_000_000_000 + extra)));
        }
        assert_eq!(durations.statistics(0).stddev_ns, Some(1.0));
    }
}
