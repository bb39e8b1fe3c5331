//! The numbers of one column as they are stored: varints, the last of which repeats to the end.

use super::decode::BLOCK_ROWS;
use super::varint::{put, take};
use crate::fields::unzigzag;

/// Appends numbers as [`put`] would.
#[inline(always)]
pub fn put_many<const N: usize>(column: &mut Vec<u8>, numbers: &[u64; N]) {
    let both = |(any, all), number| (any | number, all & number);
    match numbers.iter().fold((0, u64::MAX), both) {
        (any @ ..0x80, all) if any == all => column.extend([any as u8; N]),
        (..0x80, _) => column.extend(numbers.iter().map(|&number| number as u8)),
        (0x80..0x4000, _) => {
            // Lengths that vary would be mispredicted, so this takes no branch.
            let (mut bytes, mut end) = ([0; 257], 0_u8);
            const { assert!(2 * N < 256) };
            for &number in numbers {
                let is_long = u64::from(number >= 0x80);
                let pair = number & 0x7f | is_long << 7 | number >> 7 << 8;
                bytes[end.into()..][..2].copy_from_slice(&(pair as u16).to_le_bytes());
                end += 1 + is_long as u8;
            }
            column.extend_from_slice(&bytes[..end.into()]);
        }
        _ => numbers.iter().for_each(|&number| put(column, number)),
    }
}

/// How many bytes of a column have to be stored.
pub fn essential_bytes(column: &[u8]) -> usize {
    let size = last_number(column).len();
    let (earlier, later) = (&column[..column.len() - size], &column[size..]);
    let stretches = earlier.rchunks_exact(256).zip(later.rchunks_exact(256));
    let roughly = 256 * stretches.take_while(|(a, b)| a == b).count();
    let pairs = earlier.iter().zip(later).rev().skip(roughly);
    let repeated = roughly + pairs.take_while(|(a, b)| a == b).count();
    let kept = column.len() - repeated / size.max(1) * size;
    // What looked like the first of the repeats may be the end of a longer number.
    match last_number(&column[..kept]).len() == size {
        true => kept,
        false => kept + size,
    }
}

fn last_number(column: &[u8]) -> &[u8] {
    let before = column.iter().rev().skip(1).take(9);
    let size = 1 + before.take_while(|&&byte| byte >= 0x80).count();
    &column[column.len().saturating_sub(size)..]
}

/// The bit of each byte of a word that says that more follow.
const MORE: u64 = 0x8080_8080_8080_8080;

/// What is left of a column.
pub struct Numbers<'a> {
    bytes: &'a [u8],
    last: u64,
}

impl<'a> Numbers<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let last = take(&mut last_number(bytes)).unwrap_or(0);
        Self { bytes, last }
    }

    /// The number of all further rows, once nothing else is left.
    #[inline(always)]
    pub fn repeating(&self) -> Option<u64> {
        self.bytes.is_empty().then_some(self.last)
    }

    /// Takes a whole block's numbers, if they are all the same and small, or [`Numbers::repeating`].
    #[inline(always)]
    pub fn take_run(&mut self) -> Option<u64> {
        let Some((run, rest)) = self.bytes.split_first_chunk::<BLOCK_ROWS>() else {
            return self.repeating();
        };
        let expected = [run[0] & 0x7f; 8];
        let is_run = run.as_chunks().0.iter().all(|&word| word == expected);
        is_run.then(|| {
            self.bytes = rest;
            run[0].into()
        })
    }

    /// Fills `values`. A number that is too long reads as the last.
    pub fn take_many(&mut self, values: &mut [u64]) {
        self.take_as(&mut AsStored, values);
    }

    /// Takes the numbers as zigzag steps from `latest`, and fills `values` with where they lead.
    pub fn take_steps(&mut self, latest: &mut u64, values: &mut [u64]) {
        let mut sum = Summed(*latest);
        self.take_as(&mut sum, values);
        *latest = sum.0;
    }

    /// Looks at many bytes at a time.
    #[inline(always)]
    fn take_as(&mut self, meaning: &mut impl Meaning, mut values: &mut [u64]) {
        let mut rest = self.bytes;
        if values
            .try_into()
            .is_ok_and(|block| take_uniform(&mut rest, meaning, block))
        {
            values = &mut [];
        }
        while !values.is_empty() {
            let word = rest.first_chunk();
            let word = word.map_or(MORE, |&word| u64::from_le_bytes(word));
            let ends = !word & MORE;
            let (taken, length) = if let (1.., Some(window)) = (ends as u32, rest.first_chunk()) {
                take_window(window, meaning, values)
            } else if ends != 0 {
                values[0] = meaning.of(join_sevens(word & (ends ^ (ends - 1))));
                (1, ends.trailing_zeros() as usize / 8 + 1)
            } else {
                values[0] = meaning.of(take(&mut rest).unwrap_or(self.last));
                (1, 0)
            };
            (values, rest) = (&mut values[taken..], &rest[length..]);
        }
        self.bytes = rest;
    }
}

/// Turns stored numbers into values. Short ones take two steps, of which the first is vector code.
trait Meaning {
    fn of(&mut self, number: u64) -> u64;

    fn prepare(number: u32) -> u32;

    fn of_prepared(&mut self, prepared: u32) -> u64;

    #[inline(always)]
    fn fill(&mut self, values: &mut [u64], prepared: &[u32]) {
        for (value, &prepared) in values.iter_mut().zip(prepared) {
            *value = self.of_prepared(prepared);
        }
    }
}

struct AsStored;

impl Meaning for AsStored {
    #[inline(always)]
    fn of(&mut self, number: u64) -> u64 {
        number
    }

    #[inline(always)]
    fn prepare(number: u32) -> u32 {
        number
    }

    #[inline(always)]
    fn of_prepared(&mut self, prepared: u32) -> u64 {
        prepared.into()
    }
}

/// The sum of the steps so far.
struct Summed(u64);

impl Meaning for Summed {
    #[inline(always)]
    fn of(&mut self, number: u64) -> u64 {
        self.0 = self.0.wrapping_add_signed(unzigzag(number));
        self.0
    }

    #[inline(always)]
    fn prepare(number: u32) -> u32 {
        number >> 1 ^ (number & 1).wrapping_neg()
    }

    #[inline(always)]
    fn of_prepared(&mut self, step: u32) -> u64 {
        self.0 = self.0.wrapping_add_signed(step.cast_signed().into());
        self.0
    }
}

/// Takes a whole block at once if all its numbers have one byte, or all have two.
#[inline(always)]
fn take_uniform<M: Meaning>(
    bytes: &mut &[u8],
    meaning: &mut M,
    values: &mut [u64; BLOCK_ROWS],
) -> bool {
    let mut prepared = [0; BLOCK_ROWS];
    if let Some((singles, rest)) = bytes.split_first_chunk::<BLOCK_ROWS>()
        && singles.iter().fold(0, |bits, byte| bits | byte) < 0x80
    {
        for (word, &byte) in prepared.iter_mut().zip(singles) {
            *word = M::prepare(byte.into());
        }
        *bytes = rest;
    } else if let Some(pairs) = bytes.as_chunks().0.first_chunk::<BLOCK_ROWS>()
        && let pairs = pairs.iter().map(|&pair| u16::from_le_bytes(pair))
        && pairs.clone().fold(0, |odd, pair| odd | (pair ^ 0x80)) & 0x8080 == 0
    {
        for (word, pair) in prepared.iter_mut().zip(pairs) {
            *word = M::prepare((pair & 0x7f | pair >> 1 & 0x3f80).into());
        }
        *bytes = &bytes[2 * BLOCK_ROWS..];
    } else {
        return false;
    }
    meaning.fill(values, &prepared);
    true
}

/// Takes the numbers that end in the first 64 bytes, up to one that has more than four. Returns how
/// many, and their bytes. All their ends are found first, so no number waits for the one before,
/// and each loop that does arithmetic is one that the compiler makes vector code of.
#[inline(always)]
fn take_window<M: Meaning>(
    window: &[u8; 72],
    meaning: &mut M,
    values: &mut [u64],
) -> (usize, usize) {
    let mut ends = 0;
    for (index, &word) in window.as_chunks::<8>().0[..8].iter().enumerate() {
        let bits = !u64::from_le_bytes(word) & MORE;
        ends |= (bits.wrapping_mul(0x0002_0408_1020_4081) >> 56) << (8 * index);
    }
    if ends == u64::MAX {
        for (value, &byte) in values.iter_mut().zip(&window[..64]) {
            *value = meaning.of(byte.into());
        }
        return (values.len().min(64), values.len().min(64));
    }
    let twice = !ends & !ends >> 1;
    let too_long = twice & twice >> 2;
    ends &= !too_long & too_long.wrapping_sub(1);
    let taken = values.len().min(ends.count_ones() as usize);
    let (mut words, mut start) = ([0; 64], 0);
    for word in &mut words[..taken] {
        let bytes = window[start % 64..].first_chunk().copied();
        *word = u32::from_le_bytes(bytes.unwrap_or_default());
        start = (ends | 1 << 63).trailing_zeros() as usize + 1;
        ends &= ends.wrapping_sub(1);
    }
    for word in &mut words[..taken.next_multiple_of(8)] {
        let last = !*word & MORE as u32;
        let own = *word & (last ^ last.wrapping_sub(1));
        let pairs = own & 0x007f_007f | (own & 0x7f00_7f00) >> 1;
        *word = M::prepare(pairs & 0x3fff | (pairs & 0x3fff_0000) >> 2);
    }
    meaning.fill(values, &words[..taken]);
    (taken, start)
}

/// Puts the low seven bits of each byte side by side.
#[inline]
fn join_sevens(word: u64) -> u64 {
    let pairs = word & 0x007f_007f_007f_007f | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let fours = pairs & 0x0000_3fff_0000_3fff | (pairs & 0x3fff_0000_3fff_0000) >> 2;
    fours & 0x0fff_ffff | (fours & 0x0fff_ffff_0000_0000) >> 4
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn taking_many_equals_taking_each() {
        let edges = (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, u64::MAX >> bit]);
        let mut bytes = Vec::new();
        let fourths = (0..90).map(|n| n * n * n * n);
        (edges.chain(0..300).chain(fourths)).for_each(|value| put(&mut bytes, value));
        // Every start and every end, most of them in the middle of a number.
        for part in (0..bytes.len()).flat_map(|at| [&bytes[at..], &bytes[..at]]) {
            let (mut together, mut singly, mut values) = (Numbers::new(part), part, [1; 512]);
            (values.chunks_mut(BLOCK_ROWS)).for_each(|block| together.take_many(block));
            let expected = values.map(|_| take(&mut singly).unwrap_or(together.last));
            assert_eq!((values, together.bytes), (expected, singly));

            let (mut steps, mut latest, mut sum) = (Numbers::new(part), 7, Summed(7));
            (values.chunks_mut(BLOCK_ROWS)).for_each(|block| steps.take_steps(&mut latest, block));
            assert_eq!(values, expected.map(|step| sum.of(step)));
        }
    }

    #[test]
    fn putting_many_equals_putting_each() {
        for most in [0x7f, 0x80, 0x3fff, 0x4000, u64::MAX] {
            for numbers in [[0, most, 0x7f, most / 2, 1, most], [most; 6]] {
                let (mut together, mut singly) = (vec![9], vec![9]);
                put_many(&mut together, &numbers);
                numbers.iter().for_each(|&number| put(&mut singly, number));
                assert_eq!(together, singly);
            }
        }
    }

    proptest! {
        #[test]
        fn a_column_is_stored_up_to_the_first_of_its_last_repeats(
            // These end in each other's bytes.
            runs in prop::collection::vec((prop::sample::select(&[0, 5, 5 << 7, 5 << 14, 1 << 63][..]), 1..300_usize), 0..4),
        ) {
            let numbers = Vec::from_iter(runs.iter().flat_map(|&(number, count)| vec![number; count]));
            let (mut bytes, mut essential) = (Vec::new(), 0);
            for (index, &number) in numbers.iter().enumerate() {
                put(&mut bytes, number);
                if index == 0 || numbers[index - 1] != number {
                    essential = bytes.len();
                }
            }
            prop_assert_eq!(essential_bytes(&bytes), essential);
            let mut values = vec![1; numbers.len()];
            Numbers::new(&bytes[..essential]).take_many(&mut values);
            prop_assert_eq!(values, numbers);
        }
    }
}
