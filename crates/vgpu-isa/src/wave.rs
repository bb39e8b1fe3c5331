//! The state of one wave.

use crate::Location;
use crate::instruction::{Sgpr, Vgpr, Word};
use crate::lanes::{LANES, Row, ZERO, join, split};

/// Hardware registers, as `s_getreg_b32` numbers them.
pub const HW_REG_MODE: u8 = 1;
pub const HW_REG_HW_ID: u8 = 4;
pub const HW_REG_SH_MEM_BASES: u8 = 15;
pub const HW_REG_XCC_ID: u8 = 20;

/// The MODE register.
#[derive(Clone, Copy, Default)]
pub struct Mode(pub u32);

impl Mode {
    /// The bits that keep single-precision denormals, on input and on output.
    pub const F32_DENORMALS_IN: u8 = 0x10;
    pub const F32_DENORMALS_OUT: u8 = 0x20;
    /// The bit that makes a clamp turn NaN into zero.
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    pub const INDEXING: u32 = 1 << 27;

    /// The bits that differ from rounding to nearest with every denormal kept.
    #[inline(always)]
    pub fn departures(self) -> u8 {
        self.0 as u8 ^ 0xf0
    }

    #[inline(always)]
    pub fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }
}

/// Whether a wave can run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Ready,
    AtBarrier,
    /// Waiting for this round of the dispatch's global barrier to end.
    AtGlobalBarrier(u64),
    Ended,
}

/// The scalar registers. Every [`Sgpr`] is in range.
pub struct Scalars([u32; 256]);

impl Default for Scalars {
    fn default() -> Self {
        Self([0; 256])
    }
}

impl Scalars {
    #[inline(always)]
    pub fn get(&self, register: Sgpr) -> u32 {
        self.0[usize::from(register.0)]
    }

    #[inline(always)]
    pub fn set(&mut self, register: Sgpr, value: u32) {
        self.0[usize::from(register.0)] = value;
    }

    #[inline(always)]
    pub fn word(&self, word: Word) -> u32 {
        self.get(word.register) | word.constant
    }

    #[inline(always)]
    pub fn words(&self, [low, high]: [Word; 2]) -> u64 {
        join(self.word(low), self.word(high))
    }

    #[inline(always)]
    pub fn pair(&self, register: Sgpr) -> u64 {
        join(self.get(register), self.get(register.plus(1)))
    }

    #[inline(always)]
    pub fn set_pair(&mut self, register: Sgpr, value: u64) {
        let [low, high] = split(value);
        self.set(register, low);
        self.set(register.plus(1), high);
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.pair(Sgpr::EXEC)
    }

    /// Sets the registers from the first one up.
    pub fn load(&mut self, values: &[u32]) {
        self.0[..values.len()].copy_from_slice(values);
    }
}

/// The vector registers, allocated as they are first written.
///
/// Each is boxed, so that a result for every lane is stored by swapping two pointers.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "rows are swapped by pointer")]
pub struct Vectors(Vec<Box<Row>>);

impl Vectors {
    #[inline(always)]
    pub fn get(&self, register: Vgpr) -> &Row {
        self.0.get(usize::from(register.0)).map_or(&ZERO, |row| row)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, register: Vgpr) -> &mut Box<Row> {
        let [row] = self.run_mut(register);
        row
    }

    /// `N` consecutive registers.
    #[inline(always)]
    pub fn run_mut<const N: usize>(&mut self, first: Vgpr) -> &mut [Box<Row>; N] {
        let first = usize::from(first.0);
        if self.0.len() < first + N {
            self.grow(first + N);
        }
        self.0[first..]
            .first_chunk_mut()
            .expect("the file has just grown")
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.0.resize_with(len, Box::default);
    }
}

/// A wave's private memory. Each lane's bytes lie together, unlike on hardware, which a kernel
/// cannot tell.
#[derive(Default)]
pub struct Private {
    storage: Vec<u64>,
    size: u32,
    stride: usize,
}

impl Private {
    pub fn resize(&mut self, size: u32) {
        self.size = size;
        // An odd number of cache lines keeps the lanes out of each other's cache sets.
        self.stride = if size == 0 {
            0
        } else {
            (size.div_ceil(64) | 1) as usize * 64
        };
        let words = self.stride * LANES / 8;
        if self.storage.len() < words {
            self.storage = vec![0; words];
        }
    }

    /// Bytes for each lane.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The distance from one lane's bytes to the next lane's.
    pub fn stride(&self) -> usize {
        self.stride
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.storage.as_mut_ptr().cast()
    }
}

/// Sixty-four work-items that run in step.
#[derive(Default)]
pub struct Wave {
    pub pc: u64,
    pub status: Status,
    pub mode: Mode,
    /// The compute unit that it appears to run on, and its number within its workgroup.
    pub location: Location,
    pub number: u32,
    pub scalars: Scalars,
    pub vectors: Vectors,
    pub private: Private,
}
