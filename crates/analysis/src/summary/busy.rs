//! What a GPU did, from stretches of time that overlap and come in any order. All is exact.

use super::Split;
use super::entries::{Entries, Entry, entries, shared_key};
use crate::sort::Spool;
use crate::{Error, TracedProcess};

/// What a stretch of a GPU's time was spent on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    #[default]
    Compute,
    Communication,
    Copy,
}

/// Stretches of time, each with its [`Class`].
#[derive(Clone)]
pub struct Stretches(pub Entries<1>);

impl Stretches {
    pub fn new(spool: &Spool) -> Self {
        Self(entries(spool))
    }

    #[inline]
    pub fn add(&mut self, start: u64, length: u64, class: Class) {
        self.0.push(Self::entry(start, length, class));
    }

    #[inline(always)]
    pub fn entry(start: u64, length: u64, class: Class) -> Entry<1> {
        // That leaves room for 146 years.
        Entry(start, [length.min(u64::MAX >> 2) << 2 | class as u64])
    }

    /// Adds those of a process, moved to the clock that all files share.
    pub fn add_aligned(&mut self, other: Self, process: &TracedProcess) -> Result<(), Error> {
        other.0.drain(|Entry(start, values)| {
            let start = process.aligned(wavescope_trace::Time(start));
            self.0.push(Entry(shared_key(start), values));
        })
    }

    /// `None` if there are no stretches.
    pub fn split(self) -> Result<Option<Split>, Error> {
        let [
            mut compute,
            mut kernels,
            mut all,
            mut communication,
            mut copies,
        ] = [Union::default(); 5];
        let (mut first, mut sorted) = (None, self.0.finish()?);
        let decode = |&Entry(start, [coded]): &Entry<1>| {
            (start, start.saturating_add(coded >> 2), coded & 3)
        };
        while let mut entries @ &[Entry(start, _), ..] = sorted.take_some()? {
            first.get_or_insert(start);
            loop {
                if compute.reached == all.reached {
                    // With nothing else under way, all three grow alike.
                    let before = compute.covered;
                    while let Some((start, end, class)) = entries.first().map(decode)
                        && class == Class::Compute as u64
                    {
                        compute.add(start, end);
                        entries = &entries[1..];
                    }
                    for union in [&mut kernels, &mut all] {
                        union.covered += compute.covered - before;
                        union.reached = compute.reached;
                    }
                }
                let Some((start, end, class)) = entries.split_off_first().map(decode) else {
                    break;
                };
                all.add(start, end);
                if class == Class::Copy as u64 {
                    copies.add(start, end);
                } else if class == Class::Compute as u64 {
                    kernels.add(start, end);
                    compute.add(start, end);
                } else {
                    kernels.add(start, end);
                    communication.add(start, end);
                }
            }
        }
        let communication_ns = kernels.covered - compute.covered;
        let copy_ns = all.covered - kernels.covered;
        Ok(first.map(|first| Split {
            compute_ns: compute.covered,
            communication_ns,
            copy_ns,
            idle_ns: all.reached - first - all.covered,
            hidden_communication_ns: communication.covered - communication_ns,
            hidden_copy_ns: copies.covered - copy_ns,
        }))
    }
}

/// The time that is in at least one of some stretches, which come in the order of their starts.
#[derive(Clone, Copy, Default)]
pub struct Union {
    pub reached: u64,
    pub covered: u64,
}

impl Union {
    #[inline]
    pub fn add(&mut self, start: u64, end: u64) {
        let from = self.reached.max(start);
        self.reached = from.max(end);
        self.covered += self.reached - from;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Class::*;
    use super::*;
    use crate::sort::Sorter;

    proptest! {
        #[test]
        fn a_split_is_what_looking_at_each_nanosecond_finds(
            stretches in prop::collection::vec((0..600_u64, 1..40_u64, 0..3_usize), 1..60),
            most_pending in 1..20_usize,
        ) {
            let spool = Spool::default();
            let mut halves = [(); 2].map(|()| Stretches(Sorter::new(&spool, most_pending)));
            for (index, &(start, length, class)) in stretches.iter().enumerate() {
                halves[index % 2].add(start, length, [Compute, Communication, Copy][class]);
            }
            let [mut all, other] = halves;
            all.0.absorb(other.0);
            let mut moments = vec![[false; 3]; 640];
            for &(start, length, class) in &stretches {
                (start..start + length).for_each(|time| moments[time as usize][class] = true);
            }
            let is_busy = |moment: &[bool; 3]| moment.contains(&true);
            let first = moments.iter().position(is_busy).unwrap();
            let moments = &moments[first..=moments.iter().rposition(is_busy).unwrap()];
            let count = |is: fn([bool; 3]) -> bool| moments.iter().filter(|m| is(**m)).count() as u64;
            let expected = Split {
                compute_ns: count(|[a, _, _]| a),
                communication_ns: count(|[a, b, _]| b && !a),
                copy_ns: count(|[a, b, c]| c && !a && !b),
                idle_ns: count(|[a, b, c]| !a && !b && !c),
                hidden_communication_ns: count(|[a, b, _]| b && a),
                hidden_copy_ns: count(|[a, b, c]| c && (a || b)),
            };
            prop_assert_eq!(all.split().unwrap(), Some(expected));
        }
    }

    #[test]
    fn a_union_too_large_for_memory_is_exact() {
        let mut stretches = Stretches::new(&Spool::default());
        // Steps of 2^40 ns take so many bytes that the spool moves to its file.
        for index in (0..600_000).chain((0..600_000).rev()) {
            stretches.add(index << 40, 1 << 30, Compute);
        }
        assert_eq!(stretches.split().unwrap().unwrap().busy_ns(), 600_000 << 30);
    }
}
