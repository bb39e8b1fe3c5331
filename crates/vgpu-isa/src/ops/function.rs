//! Turns a closure over one lane's values into an operation.
//!
//! The closure's signature is the operation's: it gives the decoder the width of each operand, the
//! meaning of its inline constants and the position of its sign. A `bool` is a lane's bit of a
//! mask in a vector instruction, and SCC in a scalar one.

use std::marker::PhantomData;

use half::f16;

use crate::host::{has_vectors, vectorised};
use crate::lanes::{LANES, Row, join, split};

/// The most 32-bit words that an operation reads: three doubles and a flag.
pub const MAX_WORDS: usize = 7;

/// The type of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Int16,
    Int32,
    Unsigned64,
    Signed64,
    F16,
    F32,
    F64,
    PackedInt16,
    PackedInt32,
    PackedF16,
    PackedF32,
    Flag,
    LaneId,
}

impl Type {
    /// How many registers a value takes.
    pub const fn words(self) -> usize {
        match self {
            Self::Unsigned64 | Self::Signed64 | Self::F64 | Self::PackedInt32 | Self::PackedF32 => {
                2
            }
            _ => 1,
        }
    }

    /// Whether a value takes half a register.
    pub fn is_half(self) -> bool {
        matches!(self, Self::Int16 | Self::F16)
    }

    /// The bits of the MODE register that govern its rounding and its denormals.
    pub fn mode_bits(self) -> u8 {
        match self {
            Self::F32 | Self::PackedF32 => 0x33,
            Self::F16 | Self::PackedF16 | Self::F64 => 0xcc,
            _ => 0,
        }
    }
}

/// An operand that no instruction names: the number of the lane.
#[derive(Clone, Copy)]
pub struct LaneId(pub u32);

/// A Rust type that stands for a [`Type`].
pub trait Value: Copy + 'static {
    const TYPE: Type;
    fn from_words(low: u32, high: u32) -> Self;
    fn to_words(self) -> [u32; 2];
}

macro_rules! values {
    ($($rust:ty: $kind:ident, |$low:ident, $high:pat_param| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Value for $rust {
            const TYPE: Type = Type::$kind;

            #[inline(always)]
            fn from_words($low: u32, $high: u32) -> Self {
                $from
            }

            #[inline(always)]
            fn to_words(self) -> [u32; 2] {
                let $value = self;
                $to
            }
        }
    )*};
}

values! {
    u16: Int16, |low, _| low as u16, |x| [x.into(), 0];
    i16: Int16, |low, _| low as i16, |x| (x as u16).to_words();
    u32: Int32, |low, _| low, |x| [x, 0];
    i32: Int32, |low, _| low as i32, |x| [x as u32, 0];
    u64: Unsigned64, |low, high| join(low, high), |x| split(x);
    i64: Signed64, |low, high| join(low, high) as i64, |x| split(x as u64);
    f16: F16, |low, _| f16::from_bits(low as u16), |x| x.to_bits().to_words();
    f32: F32, |low, _| f32::from_bits(low), |x| [x.to_bits(), 0];
    f64: F64, |low, high| f64::from_bits(join(low, high)), |x| split(x.to_bits());
    [u16; 2]: PackedInt16, |low, _| halves(low), |x| from_halves(x);
    [i16; 2]: PackedInt16, |low, _| halves(low), |x| from_halves(x);
    [f16; 2]: PackedF16, |low, _| halves(low), |x| from_halves(x);
    [u32; 2]: PackedInt32, |low, high| [low, high], |x| x;
    [f32; 2]: PackedF32, |low, high| [f32::from_bits(low), f32::from_bits(high)], |x| [x[0].to_bits(), x[1].to_bits()];
    bool: Flag, |low, _| low != 0, |x| [x.into(), 0];
    LaneId: LaneId, |low, _| LaneId(low), |x| [x.0, 0];
}

#[inline(always)]
fn halves<T: Value>(word: u32) -> [T; 2] {
    [T::from_words(word, 0), T::from_words(word >> 16, 0)]
}

#[inline(always)]
fn from_halves<T: Value>([low, high]: [T; 2]) -> [u32; 2] {
    [low.to_words()[0] | high.to_words()[0] << 16, 0]
}

/// What an operation gives: a value, a flag, or both.
pub trait Outcome: 'static {
    const VALUE: Option<Type>;
    const FLAG: bool;
    fn into_parts(self) -> ([u32; 2], bool);
}

impl<T: Value> Outcome for T {
    const FLAG: bool = matches!(T::TYPE, Type::Flag);
    const VALUE: Option<Type> = if Self::FLAG { None } else { Some(T::TYPE) };

    #[inline(always)]
    fn into_parts(self) -> ([u32; 2], bool) {
        let words = self.to_words();
        (words, Self::FLAG && words[0] != 0)
    }
}

impl<T: Value> Outcome for (T, bool) {
    const FLAG: bool = true;
    const VALUE: Option<Type> = Some(T::TYPE);

    #[inline(always)]
    fn into_parts(self) -> ([u32; 2], bool) {
        (self.0.to_words(), self.1)
    }
}

/// The types that an operation takes and gives.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub inputs: &'static [Type],
    pub value: Option<Type>,
    pub flag: bool,
}

/// A closure of one to four [`Value`]s that returns an [`Outcome`].
pub trait Function<Args>: Copy + Send + Sync + 'static {
    const SIGNATURE: Signature;

    /// Calls the closure. `word(k)` is word `k` of the operands, laid end to end.
    fn evaluate(&self, word: impl Fn(usize) -> u32) -> ([u32; 2], bool);
}

#[inline(always)]
fn next<T: Value>(position: &mut usize, word: &impl Fn(usize) -> u32) -> T {
    let first = *position;
    *position += T::TYPE.words();
    T::from_words(word(first), word(*position - 1))
}

macro_rules! functions {
    ($(($($arg:ident),*))*) => {$(
        impl<F, R: Outcome, $($arg: Value),*> Function<fn($($arg),*) -> R> for F
        where
            F: Fn($($arg),*) -> R + Copy + Send + Sync + 'static,
        {
            const SIGNATURE: Signature =
                Signature { inputs: &[$($arg::TYPE),*], value: R::VALUE, flag: R::FLAG };

            #[inline(always)]
            fn evaluate(&self, word: impl Fn(usize) -> u32) -> ([u32; 2], bool) {
                let mut position = 0;
                self($(next::<$arg>(&mut position, &word)),*).into_parts()
            }
        }
    )*};
}

functions! { (A) (A, B) (A, B, C) (A, B, C, D) }

/// An operation on one set of operands.
pub type Single = &'static (dyn Fn(&[u32; MAX_WORDS]) -> ([u32; 2], bool) + Send + Sync);

/// Erases a function's type.
pub fn single<A, F: Function<A>>(function: F) -> Single {
    Box::leak(Box::new(move |words: &[u32; MAX_WORDS]| {
        function.evaluate(|k| words[k])
    }))
}

/// The rows that an operation reads, laid end to end.
pub type Inputs<'a> = [&'a Row; MAX_WORDS];

/// An operation on every lane of a wave, active or not.
pub trait Kernel: Send + Sync {
    /// Fills those outputs that the signature has. A flag is all ones or zero.
    fn run(&self, inputs: &Inputs, low: &mut Row, high: &mut Row, flag: &mut Row);
}

/// Makes the fastest kernel that this processor can run.
pub fn kernel<A: 'static, F: Function<A>>(function: F) -> &'static dyn Kernel {
    if has_vectors() {
        Box::leak(Box::new(Vectorised(function, PhantomData)))
    } else {
        lane_by_lane(single(function))
    }
}

/// Made only on a processor that [`has_vectors`].
struct Vectorised<A, F>(F, PhantomData<fn(A)>);

impl<A, F: Function<A>> Kernel for Vectorised<A, F> {
    fn run(&self, inputs: &Inputs, low: &mut Row, high: &mut Row, flag: &mut Row) {
        // SAFETY: `kernel` checked the processor before it made `self`.
        unsafe { all_lanes(self.0, inputs, low, high, flag) }
    }
}

vectorised! {
    unsafe fn all_lanes<A, F: Function<A>>(
        function: F,
        inputs: &Inputs,
        low: &mut Row,
        high: &mut Row,
        flag: &mut Row,
    ) {
        let mut lane = 0;
        while lane < LANES {
            let (words, set) = function.evaluate(|k| inputs[k].0[lane]);
            if const { F::SIGNATURE.value.is_some() } {
                low.0[lane] = words[0];
            }
            if const { matches!(F::SIGNATURE.value, Some(value) if value.words() == 2) } {
                high.0[lane] = words[1];
            }
            if const { F::SIGNATURE.flag } {
                flag.0[lane] = u32::from(set).wrapping_neg();
            }
            lane += 1;
        }
    }
}

/// One loop serves every operation on older processors, which keeps the build short.
struct LaneByLane(Single);

#[inline(never)]
fn lane_by_lane(function: Single) -> &'static dyn Kernel {
    Box::leak(Box::new(LaneByLane(function)))
}

impl Kernel for LaneByLane {
    fn run(&self, inputs: &Inputs, low: &mut Row, high: &mut Row, flag: &mut Row) {
        for lane in 0..LANES {
            let (words, set) = (self.0)(&inputs.map(|row| row[lane]));
            [low[lane], high[lane]] = words;
            flag[lane] = u32::from(set).wrapping_neg();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::{LANE_IDS, ZERO};

    #[test]
    fn older_processors_compute_the_same() {
        let function = |a: u32, b: u64| (!b).overflowing_add(a.into());
        let ones = Row([1; LANES]);
        let inputs = [&LANE_IDS, &ones, &ZERO, &ZERO, &ZERO, &ZERO, &ZERO];
        for kernel in [kernel(function), lane_by_lane(single(function))] {
            let [mut low, mut high, mut flag] = <[Row; 3]>::default();
            kernel.run(&inputs, &mut low, &mut high, &mut flag);
            assert_eq!(low[..4], [u32::MAX - 1, u32::MAX, 0, 1]);
            assert_eq!(high[..4], [u32::MAX, u32::MAX, 0, 0]);
            assert_eq!(flag.compress(), !3);
        }
    }
}
