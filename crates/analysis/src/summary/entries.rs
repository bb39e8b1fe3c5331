//! The few numbers that a summary keeps of an event until it can see them all in order.

use std::cmp::Ordering;

use crate::Error;
use crate::sort::{Sorted, Sorter, Spool, Stored};

/// At most 128 KiB of entries, so that they are sorted while they are in the cache.
const MOST_PENDING: usize = 1 << 12;

/// A key, which is mostly a time, and up to three values. The first value breaks ties.
#[derive(Clone, Copy, Debug)]
pub struct Entry<const N: usize>(pub u64, pub [u64; N]);

impl<const N: usize> Ord for Entry<N> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |entry: &Self| u128::from(entry.0) << 64 | u128::from(entry.1[0]);
        rank(self).cmp(&rank(other))
    }
}

impl<const N: usize> PartialOrd for Entry<N> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    /// Keys are seldom equal.
    #[inline]
    fn ge(&self, other: &Self) -> bool {
        self.0 > other.0 || self.0 == other.0 && self.1[0] >= other.1[0]
    }
}

impl<const N: usize> PartialEq for Entry<N> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<const N: usize> Eq for Entry<N> {}

const BLOCK_ENTRIES: usize = 512;

/// Room for the numbers of one entry, and for writing each as a whole word.
const ROOM: usize = 40;

/// Where each number of an entry is among its bytes.
struct Layout<const N: usize> {
    /// The bytes that the key's step takes, and each value.
    key: u8,
    values: [u8; N],
}

impl<const N: usize> Layout<N> {
    /// The offset of each value, and the bytes of a whole entry.
    #[inline(always)]
    fn offsets(&self) -> ([usize; N], usize) {
        let mut end = usize::from(self.key);
        let offsets = self.values.map(|bytes| {
            end += usize::from(bytes);
            (end - usize::from(bytes)) % (ROOM - 8)
        });
        (offsets, end)
    }
}

/// A block holds its count, a [`Layout`], and for each entry the step of its key and the bits in which
/// its values differ from those of the entry before the block. All its entries have one size, so that
/// coding them takes no branch.
impl<const N: usize> Stored for Entry<N> {
    fn put_block(previous: &Self, items: &[Self], bytes: &mut Vec<u8>) -> usize {
        let items = &items[..items.len().min(BLOCK_ENTRIES)];
        let (mut key, mut steps, mut changes) = (previous.0, 0, [0; N]);
        for item in items {
            steps |= item.0.wrapping_sub(std::mem::replace(&mut key, item.0));
            changes = std::array::from_fn(|at| changes[at] | (item.1[at] ^ previous.1[at]));
        }
        let width = |bits: u64| 8 - bits.leading_zeros() as u8 / 8;
        let layout = Layout {
            key: width(steps),
            values: changes.map(width),
        };
        bytes.extend((items.len() as u16).to_le_bytes());
        bytes.push(layout.key);
        bytes.extend(layout.values);
        let (start, (offsets, size)) = (bytes.len(), layout.offsets());
        bytes.resize(start + items.len() * size + ROOM, 0);
        let (mut rest, Self(mut key, base)) = (&mut bytes[start..], *previous);
        for item in items {
            let Some(room) = rest.first_chunk_mut::<ROOM>() else {
                break;
            };
            let step = item.0.wrapping_sub(std::mem::replace(&mut key, item.0));
            room[..8].copy_from_slice(&step.to_le_bytes());
            for at in 0..N {
                room[offsets[at]..][..8].copy_from_slice(&(item.1[at] ^ base[at]).to_le_bytes());
            }
            rest = &mut rest[size.min(ROOM)..];
        }
        items.len()
    }

    fn take_block(previous: &Self, bytes: &[u8], items: &mut Vec<Self>) -> Option<()> {
        let (&[low, high, key], bytes) = bytes.split_first_chunk()?;
        let (&values, rooms) = bytes.split_first_chunk()?;
        let count = usize::from(u16::from_le_bytes([low, high]));
        let (offsets, size) = Layout::<N> { key, values }.offsets();
        let rooms = rooms.get(..count * size + ROOM)?;
        let mask = |bytes: u8| !u64::MAX.unbounded_shl(8 * u32::from(bytes));
        let (steps, changes, Self(mut key, base)) = (mask(key), values.map(mask), *previous);
        items.extend((0..count).map(move |index| {
            let room = &rooms[index * size..][..ROOM];
            let word = |at: usize| {
                room[at..]
                    .first_chunk()
                    .map_or(0, |&it| u64::from_le_bytes(it))
            };
            key = key.wrapping_add(word(0) & steps);
            let value = |at: usize| base[at] ^ word(offsets[at]) & changes[at];
            Self(key, std::array::from_fn(value))
        }));
        Some(())
    }
}

/// Entries in any order and number.
pub type Entries<const N: usize> = Sorter<Entry<N>>;

pub fn entries<const N: usize>(spool: &Spool) -> Entries<N> {
    Sorter::new(spool, MOST_PENDING)
}

/// What [`interleave`] visits the entries of two sorters with.
pub trait Interleaved<const A: usize, const B: usize> {
    /// No later entry of the first has a key below `next`. `ahead` are the next few of the second,
    /// and none only at its end. It may take some from their front, but not all.
    fn first(&mut self, entry: Entry<A>, next: u64, ahead: &mut &[Entry<B>]);

    /// Takes one or more from the front of `entries`, but none whose key is above `last`.
    fn second(&mut self, entries: &mut &[Entry<B>], last: u64);
}

/// Visits the entries of `first` and `second` in the order of their keys, those of `first` ahead
/// where keys are equal.
#[inline]
pub fn interleave<const A: usize, const B: usize>(
    visitor: &mut impl Interleaved<A, B>,
    mut first: Sorted<Entry<A>>,
    mut second: Sorted<Entry<B>>,
) -> Result<(), Error> {
    let mut seconds = second.take_some()?;
    while let firsts @ [_, ..] = first.take_some()? {
        for (index, &entry) in firsts.iter().enumerate() {
            while seconds.first().is_some_and(|other| other.0 < entry.0) {
                visitor.second(&mut seconds, entry.0 - 1);
                if seconds.is_empty() {
                    seconds = second.take_some()?;
                }
            }
            let next = firsts.get(index + 1).unwrap_or(&entry).0;
            visitor.first(entry, next, &mut seconds);
        }
    }
    while !seconds.is_empty() {
        visitor.second(&mut seconds, u64::MAX);
        if seconds.is_empty() {
            seconds = second.take_some()?;
        }
    }
    Ok(())
}

/// The key for a time on the clock that all files share, which can be negative.
pub fn shared_key(time: i64) -> u64 {
    time.cast_unsigned() ^ 1 << 63
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Numbers of all sizes, and many that are small.
    fn shifts() -> impl Strategy<Value = u32> {
        prop_oneof![0..64_u32, 51..64_u32]
    }

    proptest! {
        #[test]
        fn entries_come_back_whole_and_in_order(
            numbers in prop::collection::vec(prop::array::uniform4((any::<u64>(), shifts())), 0..200),
            most_pending in 1..300_usize,
        ) {
            let numbers = numbers.into_iter().map(|four| four.map(|(n, shift)| n >> shift));
            let mut expected: Vec<_> = numbers.map(|[key, values @ ..]| (key, values)).collect();
            let mut sorter = Sorter::new(&Spool::default(), most_pending);
            expected.iter().for_each(|&(key, values)| sorter.push(Entry(key, values)));
            let (mut sorted, mut found) = (sorter.finish().unwrap(), Vec::new());
            while let entries @ [_, ..] = sorted.take_some().unwrap() {
                found.extend(entries.iter().map(|&Entry(key, values)| (key, values)));
            }
            prop_assert!(found.is_sorted_by_key(|(key, values)| (*key, values[0])));
            found.sort_unstable();
            expected.sort_unstable();
            prop_assert_eq!(found, expected);
        }
    }
}
