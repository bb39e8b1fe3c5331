//! Arithmetic that the GPU defines differently from the host, or that the host lacks.

use std::f64::consts::TAU;
use std::ops::{Add, Div, Mul, Neg, Sub};

use half::f16;

/// `f32` or `f64`.
pub trait Float:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    const BELOW_ONE: Self;
    const INFINITY: Self;
    const NAN: Self;
    const MIN_NORMAL: Self;
    const MIN_DENORMAL: Self;
    /// Bits of precision.
    const DIGITS: i32;
    /// The biased exponent of one.
    const BIAS: i32;
    /// A division scales its operands by two to this power.
    const DIVISION_SCALE: i32;

    fn is_nan(self) -> bool;
    fn is_negative(self) -> bool;
    fn abs(self) -> Self;
    fn floor(self) -> Self;
    fn mul_add(self, b: Self, c: Self) -> Self;
    /// The biased exponent.
    fn exponent(self) -> i32;
    /// Two to a power within the normal range.
    fn power_of_two(power: i32) -> Self;
}

macro_rules! floats {
    ($($float:ident $bits:ident $scale:literal),*) => {$(
        impl Float for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const BELOW_ONE: Self = Self::ONE.next_down();
            const INFINITY: Self = $float::INFINITY;
            const NAN: Self = $float::NAN;
            const MIN_NORMAL: Self = $float::MIN_POSITIVE;
            const MIN_DENORMAL: Self = $float::from_bits(1);
            const DIGITS: i32 = $float::MANTISSA_DIGITS as i32;
            const BIAS: i32 = $float::MAX_EXP - 1;
            const DIVISION_SCALE: i32 = $scale;

            #[inline(always)]
            fn is_nan(self) -> bool {
                self.is_nan()
            }

            #[inline(always)]
            fn is_negative(self) -> bool {
                self.is_sign_negative()
            }

            #[inline(always)]
            fn abs(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn floor(self) -> Self {
                self.floor()
            }

            #[inline(always)]
            fn mul_add(self, b: Self, c: Self) -> Self {
                self.mul_add(b, c)
            }

            #[inline(always)]
            fn exponent(self) -> i32 {
                (self.to_bits() << 1 >> $float::MANTISSA_DIGITS) as i32
            }

            #[inline(always)]
            fn power_of_two(power: i32) -> Self {
                Self::from_bits(((power + Self::BIAS) as $bits) << ($float::MANTISSA_DIGITS - 1))
            }
        }
    )*};
}

floats!(f32 u32 64, f64 u64 128);

/// A count of bits, or all ones if the search ran through all `size` of them.
#[inline(always)]
pub fn or_none(count: u32, size: u32) -> u32 {
    if count == size { u32::MAX } else { count }
}

/// The position, from the top, of the first bit that differs from the sign.
#[inline(always)]
pub fn first_unlike_sign(a: i32) -> u32 {
    or_none((a ^ a >> 31).leading_zeros(), 32)
}

/// The bit that `v_cmp_class` tests for a float with these widths of exponent and fraction.
#[inline(always)]
pub fn class_bit(float: u64, exponent_bits: u32, fraction_bits: u32) -> u32 {
    let sign = 1 << (exponent_bits + fraction_bits);
    let (magnitude, normal) = (float & (sign - 1), 1 << fraction_bits);
    let infinity = sign - normal;
    // Zero, denormal, normal and infinity lie either side of the middle of the ten classes.
    let rank = u32::from(magnitude > 0)
        + u32::from(magnitude >= normal)
        + u32::from(magnitude >= infinity);
    match () {
        () if magnitude > infinity => 1 << u32::from(magnitude & (normal >> 1) != 0),
        () if float & sign != 0 => 32 >> rank,
        () => 64 << rank,
    }
}

/// Turns a denormal into a zero of the same sign.
#[inline(always)]
pub fn flush(x: f32) -> f32 {
    if x.abs() < f32::MIN_POSITIVE {
        0.0_f32.copysign(x)
    } else {
        x
    }
}

/// Multiplies and adds with two roundings and no denormals.
#[inline(always)]
pub fn mad(a: f32, b: f32, c: f32) -> f32 {
    flush(flush(flush(a) * flush(b)) + flush(c))
}

/// The smaller of two. A NaN loses, and -0 is less than +0.
#[inline(always)]
pub fn min<F: Float>(a: F, b: F) -> F {
    if (a < b) | b.is_nan() | ((a == b) & a.is_negative()) {
        a
    } else {
        b
    }
}

/// The greater of two, by the same rules.
#[inline(always)]
pub fn max<F: Float>(a: F, b: F) -> F {
    if (a > b) | b.is_nan() | ((a == b) & b.is_negative()) {
        a
    } else {
        b
    }
}

/// The middle one of three, or the smallest if any is a NaN.
#[inline(always)]
pub fn median<F: Float>(a: F, b: F, c: F) -> F {
    if a.is_nan() | b.is_nan() | c.is_nan() {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

/// What lies above the floor, which is always less than one.
#[inline(always)]
pub fn fract<F: Float>(x: F) -> F {
    let rest = x - x.floor();
    if rest > F::BELOW_ONE {
        F::BELOW_ONE
    } else {
        rest
    }
}

/// A mantissa from a half up to one, and an exponent. Zero, infinity and NaN have exponent 0.
#[inline(always)]
pub fn frexp(x: f64) -> (f64, i32) {
    if x == 0.0 || !x.is_finite() {
        return (x, 0);
    }
    let (normal, shift) = if x.exponent() == 0 {
        (x * f64::power_of_two(64), 64)
    } else {
        (x, 0)
    };
    let mantissa = f64::from_bits(normal.to_bits() & !(0x7ff << 52) | 1022 << 52);
    (mantissa, normal.exponent() - 1022 - shift)
}

/// `x` times two to a power, rounded once.
#[inline(always)]
pub fn ldexp(x: f64, power: i32) -> f64 {
    let (mantissa, exponent) = frexp(x);
    let total = exponent.saturating_add(power).clamp(-1100, 1100);
    mantissa * f64::power_of_two(total / 2) * f64::power_of_two(total - total / 2)
}

/// The sine of an angle in whole turns.
pub fn sin_turns(x: f64) -> f64 {
    let turns = if x.abs() <= 0.5 { x } else { x - x.round() };
    let folded = if turns.abs() > 0.25 {
        0.5_f64.copysign(turns) - turns
    } else {
        turns
    };
    (folded * TAU).sin()
}

/// The cosine of an angle in whole turns.
pub fn cos_turns(x: f64) -> f64 {
    sin_turns(0.25 - (x - x.round()).abs())
}

/// Rounds once to the nearest half.
#[inline]
pub fn to_half(x: f64) -> f16 {
    // Rounding to odd on the way keeps the second rounding right.
    let near = x as f32;
    let inexact = near.is_finite() && f64::from(near) != x;
    let toward_zero = near.to_bits() - u32::from(inexact && f64::from(near).abs() > x.abs());
    f16::from_f32(f32::from_bits(toward_zero | u32::from(inexact)))
}

/// The nearest half that is no greater in magnitude.
pub fn half_toward_zero(x: f32) -> f16 {
    let near = f16::from_f32(x);
    f16::from_bits(near.to_bits() - u16::from(near.to_f32().abs() > x.abs()))
}

/// A fused multiply-add of halves.
#[inline]
pub fn fma_half(a: f16, b: f16, c: f16) -> f16 {
    to_half(f64::from(a.to_f32() * b.to_f32()) + f64::from(c.to_f32()))
}

/// The first step of a division: scales `x`, which is the numerator or the denominator, so that the
/// refinement meets no denormal. The flag says that only one of the two is scaled, and that
/// [`div_fmas`] must make up for it.
#[inline(always)]
pub fn div_scale<F: Float>(x: F, denominator: F, numerator: F) -> (F, bool) {
    let up = x * F::power_of_two(F::DIVISION_SCALE);
    let down = x * F::power_of_two(-F::DIVISION_SCALE);
    let only = |operand: F, scaled: F| (if x == operand { scaled } else { x }, true);
    let huge_denominator = denominator.abs() > F::ONE / F::MIN_NORMAL;
    let tiny_quotient = (numerator / denominator).abs() < F::MIN_NORMAL;
    match () {
        () if numerator == F::ZERO || denominator == F::ZERO => (F::NAN, false),
        () if numerator.exponent() - denominator.exponent() >= (F::BIAS + 1) / 4 * 3 => {
            only(denominator, up)
        }
        () if denominator.exponent() == 0 => (up, false),
        () if huge_denominator && tiny_quotient => only(denominator, down),
        () if huge_denominator => (down, false),
        () if tiny_quotient => only(numerator, up),
        () if numerator.exponent() <= F::DIGITS => (up, false),
        () => (x, false),
    }
}

/// The last refinement of a quotient `c`: a fused multiply-add that also undoes the scaling, all
/// with one rounding.
#[inline(always)]
pub fn div_fmas<F: Float>(a: F, b: F, c: F, scaled: bool) -> F {
    let sum = a.mul_add(b, c);
    let (up, down) = (
        F::power_of_two(F::DIVISION_SCALE),
        F::power_of_two(-F::DIVISION_SCALE),
    );
    if !scaled {
        return sum;
    }
    if c.exponent() > F::BIAS {
        return sum * up;
    }
    // A denormal result is rounded a second time. If that was a tie, the first error decides it.
    let result = sum * down;
    let (first_error, second_error) = (a.mul_add(b, c - sum), sum - result * up);
    let tie = (second_error + second_error).abs() == F::MIN_DENORMAL * up;
    if tie && first_error != F::ZERO && first_error.is_negative() == second_error.is_negative() {
        result + (second_error + second_error) * down
    } else {
        result
    }
}

/// The end of a division: gives the quotient its sign, and deals with zeros, infinities and NaNs.
#[inline(always)]
pub fn div_fixup<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let special = |x: F| x == F::ZERO || x.exponent() > 2 * F::BIAS;
    let magnitude = match () {
        () if special(numerator) || special(denominator) => return numerator / denominator,
        () if numerator.exponent() - denominator.exponent() < 1 - F::BIAS - F::DIGITS => F::ZERO,
        () if quotient.is_nan() => F::INFINITY,
        () => quotient.abs(),
    };
    if numerator.is_negative() == denominator.is_negative() {
        magnitude
    } else {
        -magnitude
    }
}

/// The first 1201 bits of the fraction of 2/pi.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// One of the 53-bit segments of 2/pi by which a large angle `x` is reduced.
pub fn two_over_pi(x: f64, segment: u32) -> f64 {
    let shift = (segment % 32 * 53) as i32 + (x.exponent() - 1077).max(0);
    let word = |index: i32| u128::from(*TWO_OVER_PI.get(index as usize).unwrap_or(&0));
    let window = (word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64);
    let headroom = if x.exponent() >= 1968 { 128 } else { 0 };
    ldexp((window >> (128 - 53)) as u64 as f64, headroom - 53 - shift)
}
