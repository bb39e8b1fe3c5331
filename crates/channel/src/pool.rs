//! The shared memory: a header, then chunks that pass from free to owned to full and back.
//!
//! Every field is an atomic, so whatever the other process does to the memory, this one's
//! accesses stay defined.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use crate::platform::{AtomicU32, AtomicU64, CHUNK_WORDS, MAX_CHUNKS, Memory, wait, wake};

/// Chunks that only definitions may take, so that busy threads cannot starve them.
const RESERVED_CHUNKS: u64 = 0b11;

/// The size of a cache line.
pub(crate) const LINE_WORDS: usize = 8;

/// Changes with the layout of the pool or of any message.
const MAGIC: u64 = u64::from_le_bytes(*b"WSPOOL02");

/// Set in [`Chunk::published`] when the writer has let go of the chunk.
pub(crate) const FULL: u32 = 1 << 31;

#[repr(C)]
pub(crate) struct Header {
    pub magic: AtomicU64,
    /// How many chunks have ever been taken.
    pub taken: AtomicU64,
    /// How many messages were dropped for want of a chunk.
    pub dropped: AtomicU64,
    /// A futex that writers raise to wake the collector.
    pub wanted: AtomicU32,
    /// A futex that the collector raises when it has freed chunks.
    pub freed: AtomicU32,
    /// Non-zero once the collector has stopped reading.
    pub closed: AtomicU32,
    /// A bit for each chunk.
    pub free: [AtomicU64; MAX_CHUNKS / 64],
}

#[repr(C)]
pub(crate) struct Chunk {
    /// The order in which chunks were taken, from 1. Zero until the chunk is ready to be read.
    pub sequence: AtomicU64,
    /// The writing thread's id, or zero for definitions.
    pub lane: AtomicU32,
    /// How many words hold whole records, and the [`FULL`] bit.
    pub published: AtomicU32,
    pub words: [AtomicU64; CHUNK_WORDS],
}

/// One process's mapping of a pool.
pub struct Pool(pub(crate) Memory);

impl Pool {
    /// Takes over memory that is all zeros.
    pub(crate) fn format(memory: Memory) -> Self {
        let pool = Self(memory);
        (0..pool.chunks().len()).for_each(|index| pool.mark_free(index));
        pool.header().magic.store(MAGIC, Release);
        pool
    }

    pub(crate) fn has_magic(&self) -> bool {
        self.header().magic.load(Acquire) == MAGIC
    }

    pub(crate) fn header(&self) -> &Header {
        self.0.header()
    }

    pub(crate) fn chunks(&self) -> &[Chunk] {
        self.0.chunks()
    }

    /// Takes the lowest free chunk, which keeps a quiet process within a few pages.
    pub(crate) fn take(&self, lane: u32) -> Option<&Chunk> {
        let header = self.header();
        let count = self.chunks().len();
        for (group, bits) in header.free[..count.div_ceil(64)].iter().enumerate() {
            let allowed = if group == 0 && lane != 0 {
                !RESERVED_CHUNKS
            } else {
                !0
            };
            while let free @ 1.. = bits.load(Relaxed) & allowed {
                let bit = free.trailing_zeros() as usize;
                if bits.fetch_and(!(1 << bit), Acquire) & 1 << bit == 0 {
                    continue;
                }
                let chunk = self.chunks().get(group * 64 + bit)?;
                let sequence = header.taken.fetch_add(1, AcqRel).wrapping_add(1);
                chunk.lane.store(lane, Relaxed);
                chunk.sequence.store(sequence, Release);
                if sequence.is_multiple_of((count as u64 / 16).max(1)) {
                    self.wake_collector();
                }
                return Some(chunk);
            }
        }
        None
    }

    /// The chunks that are not free, with their indices.
    pub(crate) fn in_use(&self) -> impl Iterator<Item = (usize, &Chunk)> {
        let mut free = 0;
        self.chunks().iter().enumerate().filter(move |(index, _)| {
            if index % 64 == 0 {
                free = self.header().free[index / 64].load(Relaxed);
            }
            free & 1 << (index % 64) == 0
        })
    }

    pub(crate) fn is_free(&self, index: usize) -> bool {
        self.header().free[index / 64].load(Relaxed) & 1 << (index % 64) != 0
    }

    /// Frees a chunk of which `words` were used.
    pub(crate) fn recycle(&self, index: usize, words: usize) {
        let chunk = &self.chunks()[index];
        // A cache line that we have only read is shared with its writer, and on an AMD processor
        // the next write to such a line stalls, whatever was prefetched. So we take each one.
        for word in chunk.words.iter().take(words).step_by(LINE_WORDS).skip(1) {
            word.store(0, Relaxed);
        }
        chunk.sequence.store(0, Relaxed);
        chunk.published.store(0, Relaxed);
        self.mark_free(index);
    }

    fn mark_free(&self, index: usize) {
        self.header().free[index / 64].fetch_or(1 << (index % 64), Release);
    }

    /// How many threads could write at once.
    pub fn chunk_count(&self) -> usize {
        self.chunks().len()
    }

    /// Asks the collector to read now.
    pub fn wake_collector(&self) {
        if self.header().wanted.swap(1, Release) == 0 {
            wake(&self.header().wanted);
        }
    }

    /// Sleeps until someone calls [`Pool::wake_collector`], or for `limit`.
    pub fn wait_for_work(&self, limit: Duration) {
        wait(&self.header().wanted, 0, limit);
        self.header().wanted.swap(0, Acquire);
    }

    pub(crate) fn wake_writers(&self) {
        self.header().freed.fetch_add(1, Release);
        wake(&self.header().freed);
    }

    /// Says that nobody will read any more. Writers then stop.
    pub fn close(&self) {
        self.header().closed.store(1, Release);
        self.wake_writers();
    }

    /// Whether [`Pool::close`] was called, on either side.
    pub fn is_closed(&self) -> bool {
        self.header().closed.load(Acquire) != 0
    }

    /// How many messages have been dropped for want of a chunk.
    pub fn dropped(&self) -> u64 {
        self.header().dropped.load(Relaxed)
    }
}
