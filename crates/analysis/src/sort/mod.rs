//! Sorting more than fits in memory: sorted runs go to a temporary file, and are merged from there.

mod runs;
mod spool;

use std::ops::Range;

use runs::Run;
pub use runs::{Item, Sorted, Stored};
pub use spool::Spool;

use crate::Error;

/// Takes items in any order, and gives them back from least to greatest.
///
/// A clone shares what has gone to the spool, so that of a [rested](Sorter::rest) one is cheap.
#[derive(Clone)]
pub struct Sorter<T> {
    spool: Spool,
    most_pending: usize,
    pending: Vec<T>,
    runs: Vec<Run<T>>,
    failure: Option<String>,
}

impl<T: Stored> Sorter<T> {
    /// A sorter that keeps at most `most_pending` items in memory.
    pub fn new(spool: &Spool, most_pending: usize) -> Self {
        Self {
            spool: spool.clone(),
            most_pending,
            pending: Vec::new(),
            runs: Vec::new(),
            failure: None,
        }
    }

    /// Adds an item. If the spool fails, [`Sorter::finish`] tells.
    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.pending.push(item);
        if self.pending.len() >= self.most_pending {
            self.spill();
        }
    }

    /// Adds an item for each of a few places, like [`Sorter::push`].
    #[inline(always)]
    pub fn extend(&mut self, places: Range<usize>, item: impl Fn(usize) -> T) {
        if self.spool.discards {
            return;
        }
        if self.pending.len() + places.len() > self.most_pending {
            self.spill();
        }
        self.pending.extend(places.map(item));
    }

    /// Gives up its memory, for a sorter that will be idle for long.
    pub fn rest(&mut self) {
        self.spill();
        self.pending = Vec::new();
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.runs.is_empty() && self.failure.is_none()
    }

    /// Moves its items to a new sorter.
    pub fn take(&mut self) -> Self {
        let empty = Self::new(&self.spool, self.most_pending);
        std::mem::replace(self, empty)
    }

    /// Visits all items, in an order that is cheap and need not be sorted.
    pub fn drain(mut self, mut visit: impl FnMut(T)) -> Result<(), Error> {
        let pending = std::mem::take(&mut self.pending);
        self.finish()?.for_each(|item| {
            visit(item);
            Ok(())
        })?;
        pending.into_iter().for_each(visit);
        Ok(())
    }

    /// Takes over the items of another sorter.
    pub fn absorb(&mut self, mut other: Self) {
        other.spill();
        self.runs.append(&mut other.runs);
        self.failure = self.failure.take().or(other.failure);
    }

    /// All items, in order.
    pub fn finish(mut self) -> Result<Sorted<T>, Error> {
        self.spill();
        match self.failure {
            Some(cause) => Err(Error::Temporary { cause }),
            None => Ok(Sorted::merging(self.runs)),
        }
    }

    #[cold]
    fn spill(&mut self) {
        if self.spool.discards {
            return self.pending.clear();
        }
        sort_roughly_sorted(&mut self.pending);
        if self.failure.is_none() {
            match Run::store(&self.pending, &self.spool) {
                Ok(run) => self.runs.extend(run),
                Err(failure) => self.failure = Some(failure.to_string()),
            }
        }
        self.pending.clear();
    }
}

/// A stable sort. Events come nearly in order, and then moving each back to its place is several
/// times faster than the general sort, which takes over if they turn out not to.
fn sort_roughly_sorted<T: Ord + Clone>(items: &mut [T]) {
    const MOVES_FOR_EACH: usize = 8;
    let mut moves = 0;
    for index in 1..items.len() {
        if items[index] >= items[index - 1] {
            continue;
        }
        let item = items[index].clone();
        let mut place = index;
        loop {
            items[place] = items[place - 1].clone();
            place -= 1;
            if place == 0 || item >= items[place - 1] {
                break;
            }
        }
        items[place] = item;
        moves += index - place;
        if moves > MOVES_FOR_EACH * index + 1024 {
            return items.sort();
        }
    }
}
