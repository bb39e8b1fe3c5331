//! Sorted runs in the spool, and merging them.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::io;
use std::ops::Range;

use super::Spool;
use crate::Error;

/// Runs are read back in blocks of about this size.
const BLOCK_BYTES: usize = 16 << 10;

/// Something that a [`Sorter`](super::Sorter) can store.
pub trait Item: Ord + Clone {
    /// Appends its bytes. It may be coded as a difference from the item before it.
    fn put(&self, previous: &Self, bytes: &mut Vec<u8>);

    /// The inverse of [`Item::put`].
    fn take(previous: &Self, bytes: &mut &[u8]) -> Option<Self>;
}

/// Something that a [`Sorter`](super::Sorter) can store in blocks. Every [`Item`] is.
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
pub struct Run<T> {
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
    /// Stores sorted items. `None` if there are none.
    pub fn store(items: &[T], spool: &Spool) -> io::Result<Option<Self>> {
        let Some(first) = items.first() else {
            return Ok(None);
        };
        Ok(Some(Self {
            items: vec![first.clone()],
            position: 0,
            spool: spool.clone(),
            bytes: Vec::new(),
            bytes_used: 0,
            rest: spool.append(&encode_after_first(items))?,
        }))
    }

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

/// The items of a [`Sorter`](super::Sorter), in order.
pub struct Sorted<T> {
    /// Runs seldom overlap, so one stays out of the heap for as long as it is the least.
    least: Option<Box<Run<T>>>,
    others: BinaryHeap<Box<Run<T>>>,
    /// How many of its items were given last.
    given: usize,
}

impl<T: Stored> Sorted<T> {
    pub(super) fn merging(runs: Vec<Run<T>>) -> Self {
        let mut others = BinaryHeap::from_iter(runs.into_iter().map(Box::new));
        Self {
            least: others.pop(),
            others,
            given: 0,
        }
    }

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
