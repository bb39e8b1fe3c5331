//! The length of the union of many stretches of time, exactly, in whatever order they come.

use wavescope_trace::varint;

use crate::Error;
use crate::sort::{Item, Sorter, Spool};

/// 1 MiB of intervals.
const MOST_PENDING: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Interval {
    start: i64,
    length: u64,
}

impl Item for Interval {
    #[inline]
    fn put(&self, previous: &Self, bytes: &mut Vec<u8>) {
        varint::put(bytes, self.start.abs_diff(previous.start));
        varint::put(bytes, self.length);
    }

    #[inline]
    fn take(previous: &Self, bytes: &mut &[u8]) -> Option<Self> {
        Some(Self {
            start: previous.start.wrapping_add_unsigned(varint::take(bytes)?),
            length: varint::take(bytes)?,
        })
    }
}

/// Stretches of time, which may overlap.
pub struct Union(Sorter<Interval>);

/// What a [`Union`] covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The time that is in at least one stretch.
    pub covered_ns: u64,
    /// From the first start to the last end.
    pub extent_ns: u64,
}

impl Union {
    pub fn new(spool: &Spool) -> Self {
        Self(Sorter::new(spool, MOST_PENDING))
    }

    #[inline]
    pub fn add(&mut self, start: i64, length: u64) {
        self.0.push(Interval { start, length });
    }

    /// See [`Sorter::rest`].
    pub fn rest(&mut self) {
        self.0.rest();
    }

    pub fn absorb(&mut self, other: Self) {
        self.0.absorb(other.0);
    }

    pub fn coverage(self) -> Result<Coverage, Error> {
        let (mut first, mut reached, mut covered_ns) = (None, i64::MIN, 0);
        self.0.finish()?.for_each(|Interval { start, length }| {
            first.get_or_insert(start);
            let from = reached.max(start);
            reached = from.max(start.saturating_add_unsigned(length));
            covered_ns += reached.abs_diff(from);
            Ok(())
        })?;
        let extent_ns = first.map_or(0, |first| reached.abs_diff(first));
        Ok(Coverage {
            covered_ns,
            extent_ns,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_union_covers_what_counting_each_nanosecond_finds(
            intervals in prop::collection::vec((-300..300_i64, 0..40_u64), 0..60),
            most_pending in 1..20_usize,
        ) {
            let spool = Spool::default();
            let mut halves = [(); 2].map(|()| Union(Sorter::new(&spool, most_pending)));
            for (index, &(start, length)) in intervals.iter().enumerate() {
                halves[index % 2].add(start, length);
            }
            let [mut union, other] = halves;
            union.absorb(other);
            let covers = |time: &i64| {
                intervals.iter().any(|&(start, length)| (start..start + length as i64).contains(time))
            };
            let expected = (-300..340).filter(covers).count() as u64;
            prop_assert_eq!(union.coverage().unwrap().covered_ns, expected);
        }
    }

    #[test]
    fn a_union_too_large_for_memory_is_exact() {
        let mut union = Union::new(&Spool::default());
        // Steps of 2^40 ns take so many bytes that the spool moves to its file.
        for index in (0..500_000).chain((0..500_000).rev()) {
            union.add(index << 40, 1 << 30);
        }
        assert_eq!(union.coverage().unwrap().covered_ns, 500_000 << 30);
    }
}
