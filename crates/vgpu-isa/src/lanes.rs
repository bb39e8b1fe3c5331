//! One 32-bit value for each lane of a wave, and conversions to and from lane masks.
//!
//! The loops here have no branches and are always inlined, so that they are vectorised with the
//! instruction set of their caller.

use std::ops::{Deref, DerefMut};

/// Work-items in a wave.
pub const LANES: usize = 64;

/// A vector register's worth of values.
#[derive(Clone)]
#[repr(align(64))]
pub struct Row(pub [u32; LANES]);

/// A row of zeros.
pub static ZERO: Row = Row([0; LANES]);

/// Each lane's own number.
pub static LANE_IDS: Row = {
    let mut row = [0; LANES];
    let mut lane = 0;
    while lane < LANES {
        row[lane] = lane as u32;
        lane += 1;
    }
    Row(row)
};

impl Default for Row {
    fn default() -> Self {
        ZERO.clone()
    }
}

impl Deref for Row {
    type Target = [u32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// All ones if the lane is in `mask`, or else zero.
#[inline(always)]
fn spread(mask: u64, lane: usize) -> u32 {
    let half = (mask >> (lane & 32)) as u32;
    u32::from(half & (1 << (lane & 31)) != 0).wrapping_neg()
}

impl Row {
    /// Sets the lanes in `mask` to all ones, and the others to zero.
    #[inline(always)]
    pub fn expand(&mut self, mask: u64) {
        for lane in 0..32 {
            self[lane] = spread(mask, lane);
        }
        for lane in 32..LANES {
            self[lane] = spread(mask, lane);
        }
    }

    /// The inverse of [`Self::expand`].
    #[inline(always)]
    pub fn compress(&self) -> u64 {
        let (mut low, mut high) = (0, 0);
        for lane in 0..32 {
            low |= self[lane] & (1 << lane);
            high |= self[lane + 32] & (1 << lane);
        }
        join(low, high)
    }

    /// Takes from `new` the bits that are set in `chosen`.
    #[inline(always)]
    pub fn blend(&mut self, new: &Row, chosen: &Row) {
        for lane in 0..LANES {
            self[lane] ^= (self[lane] ^ new[lane]) & chosen[lane];
        }
    }

    /// Replaces every value by a function of it.
    #[inline(always)]
    pub fn apply(&mut self, function: impl Fn(u32) -> u32) {
        for value in &mut self.0 {
            *value = function(*value);
        }
    }
}

/// The numbers of the lanes in `mask`, in rising order.
#[inline(always)]
pub fn lanes_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let lane = mask.trailing_zeros() as usize % LANES;
            mask &= mask - 1;
            lane
        })
    })
}

/// A 64-bit value from its halves.
#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The halves of a 64-bit value, the low one first.
#[inline(always)]
pub fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// `width` bits (1 to 32) of `word`, from bit `low` up.
#[inline(always)]
pub fn bits(word: u32, low: u32, width: u32) -> u32 {
    (word >> low) & (u32::MAX >> (32 - width))
}

/// The same as [`bits`], extended by their sign.
#[inline(always)]
pub fn signed_bits(word: u32, low: u32, width: u32) -> i32 {
    ((word >> low) << (32 - width)) as i32 >> (32 - width)
}

/// Whether bit `index` of `word` is set.
#[inline(always)]
pub fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 != 0
}
