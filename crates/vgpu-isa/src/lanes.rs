//! One 32-bit value for each lane of a wave, and conversions to and from lane masks.
//!
//! The loops here have no branches and are always inlined, so that they are vectorised with the
//! instruction set of their caller.

use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32};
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

/// Each bit of a word, by itself.
static BITS: [u32; 32] = {
    let mut bits = [1; 32];
    let mut index = 0;
    while index < 32 {
        bits[index] <<= index;
        index += 1;
    }
    bits
};

impl Row {
    /// Sets the lanes in `mask` to all ones, and the others to zero.
    #[inline(always)]
    pub fn expand(&mut self, mask: u64) {
        // Were the table known, the compiler would test each bit in scalar code.
        let bits = *std::hint::black_box(&BITS);
        for (values, half) in self.as_chunks_mut::<32>().0.iter_mut().zip(split(mask)) {
            for (value, bit) in values.iter_mut().zip(bits) {
                *value = u32::from(half & bit != 0).wrapping_neg();
            }
        }
    }

    /// The inverse of [`Self::expand`].
    #[inline(always)]
    pub fn compress(&self) -> u64 {
        let mut mask = 0;
        for (at, &values) in (0..).step_by(16).zip(self.as_chunks::<16>().0) {
            // SAFETY: both types are plain data, and every x86-64 processor has SSE2.
            let signs = unsafe {
                let [a, b, c, d] = std::mem::transmute::<[u32; 16], [__m128i; 4]>(values);
                _mm_movemask_epi8(_mm_packs_epi16(
                    _mm_packs_epi32(a, b),
                    _mm_packs_epi32(c, d),
                ))
            };
            mask |= u64::from(signs as u16) << at;
        }
        mask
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

/// Visits the lanes in `mask`, in a loop that can be unrolled if they are all there.
#[inline(always)]
pub fn for_lanes(mask: u64, visit: impl FnMut(usize)) {
    if mask == u64::MAX {
        (0..LANES).for_each(visit)
    } else {
        lanes_in(mask).for_each(visit)
    }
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
