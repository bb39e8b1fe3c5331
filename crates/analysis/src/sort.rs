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
pub struct Spool {
    file: Arc<Mutex<SpooledTempFile>>,
    discards: bool,
}

impl Default for Spool {
    fn default() -> Self {
        Self {
            file: Arc::new(Mutex::new(SpooledTempFile::new(SPOOL_MEMORY_BYTES))),
            discards: false,
        }
    }
}

impl Spool {
    /// One whose sorters give nothing back, for those who need only what is summed on the way.
    pub(crate) fn discarding() -> Self {
        Self {
            discards: true,
            ..Self::default()
        }
    }

    fn append(&self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        Ok(start..start + bytes.len() as u64)
    }

    /// Appends up to `most` bytes from the start of `run`, and leaves `run` as what follows them.
    fn read(&self, run: &mut Range<u64>, most: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
        let (known, more) = (bytes.len(), (run.end - run.start).min(most as u64));
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(run.start))?;
        run.start += more;
        bytes.resize(known + more as usize, 0);
        file.read_exact(&mut bytes[known..])
    }
}

/// Something that a [`Sorter`] can store.
pub trait Item: Ord + Clone {
    /// Appends its bytes. It may be coded as a difference from the item before it.
    fn put(&self, previous: &Self, bytes: &mut Vec<u8>);

    /// The inverse of [`Item::put`].
    fn take(previous: &Self, bytes: &mut &[u8]) -> Option<Self>;
}

/// Something that a [`Sorter`] can store in blocks. Every [`Item`] is.
pub trait Stored: Ord + Clone {
    /// Appends the bytes of one or more of the first `items`, and says how many.
    fn put_block(previous: &Self, items: &[Self], bytes: &mut Vec<u8>) -> usize;

    /// The inverse of [`Stored::put_block`].
    fn take_block(previous: &Self, bytes: &[u8], items: &mut Vec<Self>) -> Option<()>;
}

impl<T: Item> Stored for T {
    fn put_block(previous: &Self, items: &[Self], bytes: &mut Vec<u8>) -> usize {
        let (full, mut previous) = (bytes.len() + BLOCK_BYTES, previous);
        let mut items = items.iter().take(BLOCK_BYTES.div_ceil(size_of::<T>()));
        let mut count = 0;
        while let Some(item) = items.next().filter(|_| bytes.len() < full) {
            item.put(std::mem::replace(&mut previous, item), bytes);
            count += 1;
        }
        count
    }

    fn take_block(previous: &Self, mut bytes: &[u8], items: &mut Vec<Self>) -> Option<()> {
        while !bytes.is_empty() {
            items.push(T::take(items.last().unwrap_or(previous), &mut bytes)?);
        }
        Some(())
    }
}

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
            None => {
                let mut others = BinaryHeap::from_iter(self.runs.into_iter().map(Box::new));
                let least = others.pop();
                Ok(Sorted {
                    least,
                    others,
                    given: 0,
                })
            }
        }
    }

    #[cold]
    fn spill(&mut self) {
        if self.spool.discards {
            return self.pending.clear();
        }
        sort_roughly_sorted(&mut self.pending);
        if let (Some(first), None) = (self.pending.first(), &self.failure) {
            match self.spool.append(&encode_after_first(&self.pending)) {
                Ok(rest) => self.runs.push(Run {
                    items: vec![first.clone()],
                    position: 0,
                    spool: self.spool.clone(),
                    bytes: Vec::new(),
                    bytes_used: 0,
                    rest,
                }),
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
    let (mut moves, mut index) = (0, 0);
    while let Some(skipped) = items[index..].array_windows().position(|[a, b]| b < a) {
        index += skipped + 1;
        let (item, mut place) = (items[index].clone(), index);
        while place > 0 && item < items[place - 1] {
            items[place] = items[place - 1].clone();
            place -= 1;
        }
        items[place] = item;
        moves += index - place;
        if moves > MOVES_FOR_EACH * index + 1024 {
            return items.sort();
        }
    }
}

/// Blocks, each with its length in front.
fn encode_after_first<T: Stored>(mut items: &[T]) -> Vec<u8> {
    let mut blocks = Vec::with_capacity(size_of_val(items) / 2 + 64);
    while let [previous, rest @ ..] = items
        && !rest.is_empty()
    {
        blocks.extend(0_usize.to_ne_bytes());
        let start = blocks.len();
        items = &items[T::put_block(previous, rest, &mut blocks)..];
        let length = (blocks.len() - start).to_ne_bytes();
        blocks[start - length.len()..start].copy_from_slice(&length);
    }
    blocks
}

/// What is left of a sorted run. It has only its first item in memory until its turn comes.
#[derive(Clone)]
struct Run<T> {
    /// One block, of which those from `position` on are left.
    items: Vec<T>,
    position: usize,
    spool: Spool,
    /// What has been read of the blocks that follow.
    bytes: Vec<u8>,
    bytes_used: usize,
    rest: Range<u64>,
}

impl<T> Run<T> {
    #[inline(always)]
    fn head(&self) -> &T {
        &self.items[self.position]
    }
}

impl<T: Stored> Run<T> {
    /// Goes on to the next block. False if there is none.
    fn advance(&mut self) -> io::Result<bool> {
        let block = loop {
            let unused = self.bytes[self.bytes_used..].split_first_chunk();
            let block = unused.and_then(|(&length, rest)| rest.get(..usize::from_ne_bytes(length)));
            match block {
                Some(block) => break block,
                None if self.rest.is_empty() => return Ok(false),
                None => {
                    self.bytes.drain(..std::mem::take(&mut self.bytes_used));
                    let most = BLOCK_BYTES.max(self.bytes.len());
                    self.spool.read(&mut self.rest, most, &mut self.bytes)?;
                }
            }
        };
        self.bytes_used += size_of::<usize>() + block.len();
        let previous = self.items.pop();
        self.items.clear();
        self.position = 0;
        let taken = previous.and_then(|previous| T::take_block(&previous, block, &mut self.items));
        let taken = taken.filter(|()| !self.items.is_empty());
        taken.map_or(Err(io::ErrorKind::InvalidData.into()), |()| Ok(true))
    }
}

/// Reversed, so that the top of a heap has the least head.
impl<T: Ord> Ord for Run<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.head().cmp(self.head())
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
        self.head() == other.head()
    }
}

impl<T: Ord> Eq for Run<T> {}

/// The items of a [`Sorter`], in order.
pub struct Sorted<T> {
    /// Runs seldom overlap, so one stays out of the heap for as long as it is the least.
    least: Option<Box<Run<T>>>,
    others: BinaryHeap<Box<Run<T>>>,
    /// How many of its items were given last.
    given: usize,
}

impl<T: Stored> Sorted<T> {
    /// The next items: as many as are at hand, and none only at the end.
    pub fn take_some(&mut self) -> Result<&[T], Error> {
        if let Some(run) = &mut self.least {
            run.position += std::mem::take(&mut self.given);
            if run.position == run.items.len() && !run.advance().map_err(Error::temporary)? {
                self.least = self.others.pop();
            } else if let Some(mut other) = self.others.peek_mut()
                && other.head() < run.head()
            {
                std::mem::swap(&mut *other, run);
            }
        }
        let Some(run) = &self.least else {
            return Ok(&[]);
        };
        let items = &run.items[run.position..];
        self.given = match self.others.peek().map(|other| other.head()) {
            Some(bound) if items.last() > Some(bound) => {
                items.iter().take_while(|&item| item <= bound).count()
            }
            _ => items.len(),
        };
        Ok(&items[..self.given])
    }

    /// Visits each item, until an error.
    #[inline]
    pub fn for_each(mut self, mut visit: impl FnMut(T) -> Result<(), Error>) -> Result<(), Error> {
        while let items @ [_, ..] = self.take_some()? {
            items.iter().cloned().try_for_each(&mut visit)?;
        }
        Ok(())
    }
}
