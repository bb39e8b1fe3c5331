//! The collector's end of the channel.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use wavescope_trace::Time;

use crate::message::{self, Receiver};
use crate::platform::CHUNK_WORDS;
use crate::pool::{FULL, Pool};
use crate::record::{FRAGMENT, Head, PIECE_WORDS};
use crate::writer::Lane;

/// How many pieces of large records are held: 64 MiB of them.
const MAX_HELD_PIECES: usize = 4096;

/// Published words that have not been read.
struct Piece {
    sequence: u64,
    index: usize,
    lane: Lane,
    end: usize,
    is_full: bool,
}

/// Reads a pool in passes. Each pass is [`Drain::survey`], then [`Drain::read`].
pub struct Drain<'a> {
    pool: &'a Pool,
    /// How many words of each chunk have been read.
    positions: Vec<usize>,
    pieces: Vec<Piece>,
    /// A private copy of the words in hand, which the writer cannot change under the parser.
    copy: Vec<[u8; 8]>,
    /// For each lane, the first pieces of a large record.
    partial: HashMap<Lane, Vec<[u8; 8]>>,
    garbled: u64,
}

impl<'a> Drain<'a> {
    /// Starts at the beginning of a new pool.
    pub fn new(pool: &'a Pool) -> Self {
        Self {
            pool,
            positions: vec![0; pool.chunks().len()],
            pieces: Vec::new(),
            copy: Vec::with_capacity(CHUNK_WORDS),
            partial: HashMap::new(),
            garbled: 0,
        }
    }

    /// Notes what has been published. Every time in it is earlier than this call's return.
    pub fn survey(&mut self) {
        // Definitions are surveyed last and read first: whatever the activity refers to was
        // published before it, and so is seen too.
        self.pieces.clear();
        self.survey_lanes(|lane| lane != Lane::Definitions);
        self.survey_lanes(|lane| lane == Lane::Definitions);
        self.pieces
            .sort_unstable_by_key(|piece| (piece.lane != Lane::Definitions, piece.sequence));
    }

    fn survey_lanes(&mut self, wanted: impl Fn(Lane) -> bool) {
        // A chunk taken after this load waits for the next pass. Otherwise it could be read
        // before the end of its predecessor, which this scan may have passed already.
        let newest = self.pool.header().taken.load(Acquire);
        for (index, chunk) in self.pool.in_use() {
            let sequence = chunk.sequence.load(Acquire);
            let lane = Lane::from_code(chunk.lane.load(Relaxed));
            if (1..=newest).contains(&sequence) && wanted(lane) {
                let published = chunk.published.load(Acquire);
                let (end, is_full) = ((published & !FULL) as usize, published & FULL != 0);
                self.pieces.push(Piece {
                    sequence,
                    index,
                    lane,
                    end,
                    is_full,
                });
            }
        }
    }

    /// Gives the surveyed messages to `receiver`, and frees the chunks that are done with.
    ///
    /// `clock` turns the times in messages into nanoseconds.
    pub fn read(&mut self, clock: &mut impl FnMut(Time) -> Time, receiver: &mut impl Receiver) {
        let mut freed = 0u32;
        for piece in std::mem::take(&mut self.pieces) {
            let start = std::mem::replace(&mut self.positions[piece.index], piece.end);
            self.copy.clear();
            match self.pool.chunks()[piece.index].words.get(start..piece.end) {
                Some(words) => self
                    .copy
                    .extend(words.iter().map(|word| word.load(Relaxed).to_le_bytes())),
                None => self.garbled += u64::from(start != piece.end),
            }
            if piece.is_full {
                self.positions[piece.index] = 0;
                self.pool.recycle(piece.index, piece.end);
                freed += 1;
                if freed.is_multiple_of(64) {
                    self.pool.wake_writers();
                }
            }
            if self.parse(piece.lane, clock, receiver).is_none() {
                self.garbled += 1;
            }
        }
        if freed > 0 {
            self.pool.wake_writers();
        }
    }

    /// `None` at the first thing that is no record, since nothing after it can be trusted.
    fn parse(
        &mut self,
        lane: Lane,
        clock: &mut impl FnMut(Time) -> Time,
        receiver: &mut impl Receiver,
    ) -> Option<()> {
        receiver.lane(lane);
        let mut words = &self.copy[..];
        loop {
            words = message::deliver_common(words, clock, receiver);
            if words.is_empty() {
                return Some(());
            }
            let (head, body) = split_record(&mut words)?;
            if head.tag != FRAGMENT {
                message::deliver(head, body, clock, receiver)?;
                continue;
            }
            let mut whole = self.partial.remove(&lane).unwrap_or_default();
            if head.small == 0 {
                // Any earlier pieces belong to a record whose end was dropped, and counted.
                whole.clear();
            }
            (whole.len() == head.small as usize).then_some(())?;
            whole.extend_from_slice(body.as_chunks().0);
            match split_record(&mut &whole[..]) {
                Some((head, body)) => message::deliver(head, body, clock, receiver)?,
                None if body.len() == 8 * PIECE_WORDS => drop(self.partial.insert(lane, whole)),
                None => return None,
            }
            if self.partial.values().map(Vec::len).sum::<usize>() > MAX_HELD_PIECES * PIECE_WORDS {
                self.partial.clear();
                return None;
            }
        }
    }

    /// How many stretches of the pool held something other than records.
    pub fn garbled(&self) -> u64 {
        self.garbled
    }
}

#[inline]
fn split_record<'a>(words: &mut &'a [[u8; 8]]) -> Option<(Head, &'a [u8])> {
    let head = Head::unpack(u64::from_le_bytes(*words.first()?));
    let record = words.split_off(..head.words())?;
    Some((head, &record[1..].as_flattened()[..head.bytes as usize]))
}
