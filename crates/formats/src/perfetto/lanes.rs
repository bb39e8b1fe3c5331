//! Spreads slices over tracks so that none becomes the child of one that it merely overlaps.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::io::{self, Write};

use super::order::CALL_LEVEL;
use super::wire::{Encoder, Slice, Track};

/// Where a slice is.
#[derive(Clone, Copy)]
pub struct Extent {
    pub start: u64,
    /// `None` if it never ended, which Perfetto shows as such.
    pub end: Option<u64>,
    /// A range's depth or [`CALL_LEVEL`]; `None` for what neither encloses nor is enclosed.
    pub level: Option<u64>,
}

impl Extent {
    fn reach(self) -> u64 {
        self.end.unwrap_or(u64::MAX)
    }

    fn encloses(self, inner: Self) -> bool {
        let (Some(level), Some(inner_level)) = (self.level, inner.level) else {
            return false;
        };
        // An empty slice at a call's end came after the call; at a range's end, its depth tells.
        let is_in_call = level == CALL_LEVEL && inner.start < self.reach();
        inner.reach() <= self.reach() && (level < inner_level || is_in_call)
    }
}

/// A track, and as many more as the slices that do not fit on it need. Slices must come in the
/// order of [`Order`](super::order::Order).
pub struct Lanes {
    parent: Track,
    name: String,
    first: Track,
    /// The slices that are open on the first track, the innermost last.
    open: Vec<Extent>,
    extra: Vec<Track>,
    /// Each extra track is either taken until some time, or free.
    taken: BinaryHeap<Reverse<(u64, usize)>>,
    free: BTreeSet<usize>,
}

impl Lanes {
    /// Tracks beyond `first` go under `parent`, and are named after `name`.
    pub fn new(first: Track, parent: Track, name: String) -> Self {
        Self {
            parent,
            name,
            first,
            open: Vec::new(),
            extra: Vec::new(),
            taken: BinaryHeap::new(),
            free: BTreeSet::new(),
        }
    }

    pub fn add(
        &mut self,
        encoder: &mut Encoder<impl Write>,
        extent: Extent,
        slice: &Slice<'_>,
    ) -> io::Result<()> {
        let is_over = |open: &mut Extent| open.reach() <= extent.start && !open.encloses(extent);
        while let Some(over) = self.open.pop_if(is_over) {
            encoder.end(self.first, over.reach())?;
        }
        if self.open.last().is_none_or(|open| open.encloses(extent)) {
            self.open.push(extent);
            return encoder.begin(self.first, extent.start, slice);
        }
        let track = self.take_extra(encoder, extent)?;
        encoder.begin(track, extent.start, slice)?;
        extent.end.map_or(Ok(()), |end| encoder.end(track, end))
    }

    /// Ends the slices that are still open and have an end.
    pub fn finish(self, encoder: &mut Encoder<impl Write>) -> io::Result<()> {
        let mut ends = self.open.iter().rev().filter_map(|open| open.end);
        ends.try_for_each(|end| encoder.end(self.first, end))
    }

    fn take_extra(
        &mut self,
        encoder: &mut Encoder<impl Write>,
        extent: Extent,
    ) -> io::Result<Track> {
        while let Some(&Reverse((until, lane))) = self.taken.peek()
            && until <= extent.start
        {
            self.taken.pop();
            self.free.insert(lane);
        }
        let lane = self.free.pop_first().unwrap_or(self.extra.len());
        if lane == self.extra.len() {
            let name = format!("{} (overlap {})", self.name, lane + 1);
            self.extra
                .push(encoder.named_track(Some(self.parent), &name)?);
        }
        self.taken.push(Reverse((extent.reach(), lane)));
        Ok(self.extra[lane])
    }
}
