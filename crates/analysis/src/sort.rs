//! Sorting more than fits in memory: sorted runs go to a temporary file, and are merged from there.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::SpooledTempFile;

use crate::Error;

/// A spool needs no file until it holds this much.
const SPOOL_MEMORY_BYTES: usize = 8 << 20;

/// Runs are read back in blocks of about this size.
const BLOCK_BYTES: usize = 16 << 10;

/// Temporary storage that any number of [`Sorter`]s share, on any threads, at the cost of one
/// file descriptor.
#[derive(Clone, Debug)]
pub struct Spool(Arc<Mutex<SpooledTempFile>>);

impl Default for Spool {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(SpooledTempFile::new(
            SPOOL_MEMORY_BYTES,
        ))))
    }
}

impl Spool {
    fn append(&self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        Ok(start..start + bytes.len() as u64)
    }

    /// Reads the block at the start of `run`, and leaves `run` as what follows it.
    fn read_block(&self, run: &mut Range<u64>, block: &mut Vec<u8>) -> io::Result<()> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut length = [0; size_of::<usize>()];
        file.seek(SeekFrom::Start(run.start))?;
        file.read_exact(&mut length)?;
        block.resize(usize::from_ne_bytes(length), 0);
        run.start += (length.len() + block.len()) as u64;
        file.read_exact(block)
    }
}

/// Something that a [`Sorter`] can store.
pub trait Item: Ord + Clone {
    /// Appends its bytes. It may be coded as a difference from the item before it.
    fn put(&self, previous: &Self, bytes: &mut Vec<u8>);

    /// The inverse of [`Item::put`].
    fn take(previous: &Self, bytes: &mut &[u8]) -> Option<Self>;
}

/// Takes items in any order, and gives them back from least to greatest.
pub struct Sorter<T> {
    spool: Spool,
    most_pending: usize,
    pending: Vec<T>,
    runs: Vec<Run<T>>,
    failure: Option<io::Error>,
}

impl<T: Item> Sorter<T> {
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
    #[inline]
    pub fn push(&mut self, item: T) {
        self.pending.push(item);
        if self.pending.len() >= self.most_pending {
            self.spill();
        }
    }

    /// Gives up its memory, for a sorter that will be idle for long.
    pub fn rest(&mut self) {
        self.spill();
        self.pending = Vec::new();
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
            Some(failure) => Err(Error::temporary(failure)),
            None => Ok(Sorted(self.runs.into())),
        }
    }

    #[cold]
    fn spill(&mut self) {
        // The stable sort is the one that gains from items that are already roughly in order.
        self.pending.sort();
        if let (Some(first), None) = (self.pending.first(), &self.failure) {
            match self.spool.append(&encode_after_first(&self.pending)) {
                Ok(rest) => self.runs.push(Run {
                    head: first.clone(),
                    spool: self.spool.clone(),
                    block: Vec::new(),
                    position: 0,
                    rest,
                }),
                Err(failure) => self.failure = Some(failure),
            }
        }
        self.pending.clear();
    }
}

/// Blocks, each with its length in front.
fn encode_after_first<T: Item>(items: &[T]) -> Vec<u8> {
    let (mut blocks, mut block) = (Vec::new(), Vec::new());
    for index in 1..items.len() {
        items[index].put(&items[index - 1], &mut block);
        if block.len() >= BLOCK_BYTES || index + 1 == items.len() {
            blocks.extend(block.len().to_ne_bytes());
            blocks.append(&mut block);
        }
    }
    blocks
}

/// What is left of a sorted run. It has no block in memory until its turn comes.
struct Run<T> {
    head: T,
    spool: Spool,
    block: Vec<u8>,
    position: usize,
    rest: Range<u64>,
}

impl<T: Item> Run<T> {
    /// The item after the head.
    #[inline]
    fn take_next(&mut self) -> io::Result<Option<T>> {
        if self.position == self.block.len() {
            if self.rest.is_empty() {
                return Ok(None);
            }
            self.spool.read_block(&mut self.rest, &mut self.block)?;
            self.position = 0;
        }
        let mut bytes = &self.block[self.position..];
        let item = T::take(&self.head, &mut bytes).ok_or(io::ErrorKind::InvalidData)?;
        self.position = self.block.len() - bytes.len();
        Ok(Some(item))
    }
}

/// Reversed, so that the top of a heap has the least head.
impl<T: Ord> Ord for Run<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.head.cmp(&self.head)
    }
}

impl<T: Ord> PartialOrd for Run<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> PartialEq for Run<T> {
    fn eq(&self, other: &Self) -> bool {
        self.head == other.head
    }
}

impl<T: Ord> Eq for Run<T> {}

/// The items of a [`Sorter`], in order.
pub struct Sorted<T>(BinaryHeap<Run<T>>);

impl<T: Item> Sorted<T> {
    /// Visits each item, until an error.
    pub fn for_each(mut self, mut visit: impl FnMut(T) -> Result<(), Error>) -> Result<(), Error> {
        while let Some(mut run) = self.0.pop() {
            // Runs seldom overlap, so stay with one for as long as it is the least.
            loop {
                let Some(next) = run.take_next().map_err(Error::temporary)? else {
                    visit(run.head)?;
                    break;
                };
                visit(std::mem::replace(&mut run.head, next))?;
                if self.0.peek().is_some_and(|other| other.head < run.head)
                    && let Some(mut least) = self.0.peek_mut()
                {
                    std::mem::swap(&mut *least, &mut run);
                }
            }
        }
        Ok(())
    }
}
