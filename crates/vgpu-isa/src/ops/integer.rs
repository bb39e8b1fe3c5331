//! Vector operations on integers and bits.

use super::VectorForm::Accumulation;
use super::function::LaneId;
use super::math::{first_unlike_sign, or_none};
use super::{Table, VOP1, VOP2, VOP3, VOP3P, VectorOp};
use crate::Arch;
use crate::lanes::join;

#[inline(always)]
fn u24(a: u32) -> u64 {
    (a & 0xff_ffff).into()
}

#[inline(always)]
fn i24(a: i32) -> i64 {
    (a << 8 >> 8).into()
}

#[inline(always)]
fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

/// The low `width` bits, for a width below 32.
#[inline(always)]
fn low_bits(width: u32) -> u32 {
    (1 << (width % 32)) - 1
}

#[inline(always)]
fn signed_field(a: i32, offset: u32, width: u32) -> i32 {
    let spare = 32 - width % 32;
    if spare == 32 {
        0
    } else {
        a.wrapping_shr(offset) << spare >> spare
    }
}

/// Each byte of `selector` picks a byte of `high:low`, the sign of one, or a constant.
#[inline(always)]
fn permute(high: u32, low: u32, selector: u32) -> u32 {
    let both = join(low, high);
    let byte = |at: u32| {
        let choice = selector >> at & 0xff;
        let value = match choice {
            0..8 => (both >> (8 * choice)) as u8,
            8..12 => ((both >> (16 * (choice - 8) + 15)) as u8 & 1).wrapping_neg(),
            12 => 0,
            _ => 0xff,
        };
        u32::from(value) << at
    };
    byte(0) | byte(8) | byte(16) | byte(24)
}

#[inline(always)]
fn byte_differences(a: u32, b: u32) -> u32 {
    let byte = |at: u32| (a >> at & 0xff).abs_diff(b >> at & 0xff);
    byte(0) + byte(8) + byte(16) + byte(24)
}

/// Adds to `base` how many of the 32 lanes from `first` are in `mask` and below this one.
#[inline(always)]
fn count_below(mask: u32, base: u32, LaneId(lane): LaneId, first: u32) -> u32 {
    let below = if lane >= first + 32 {
        u32::MAX
    } else {
        low_bits(lane.saturating_sub(first))
    };
    (mask & below).count_ones().wrapping_add(base)
}

/// The flag is bit 64 of the exact sum.
#[inline(always)]
fn wide_signed_mad(a: i32, b: i32, c: i64) -> (i64, bool) {
    let (sum, overflow) = (i64::from(a) * i64::from(b)).overflowing_add(c);
    (sum, (sum < 0) != overflow)
}

/// The saturating form of an operation with a carry out.
#[inline(always)]
fn stop_at(limit: u32, (value, carry): (u32, bool)) -> (u32, bool) {
    (if carry { limit } else { value }, carry)
}

pub fn define(t: &mut Table<VectorOp>, arch: Arch) {
    moves_and_bits(t);
    arithmetic(t);
    sixteen_bits(t);
    if arch == Arch::Gfx942 {
        t.op(VOP1 + 56, "v_mov_b64", |a: u64| a);
        t.op(VOP3 + 520, "v_lshl_add_u64", |a: u64, n: u32, c: u64| {
            (a << (n & 7)).wrapping_add(c)
        });
    }
}

#[rustfmt::skip]
fn moves_and_bits(t: &mut Table<VectorOp>) {
    t.op(VOP1 + 1, "v_mov_b32", |a: u32| a);
    t.like(VOP1 + 82, "v_accvgpr_mov_b32", VOP1 + 1).form(Accumulation { source: true, destination: true });
    t.like(VOP3P + 88, "v_accvgpr_read_b32", VOP1 + 1).form(Accumulation { source: true, destination: false });
    t.like(VOP3P + 89, "v_accvgpr_write_b32", VOP1 + 1).form(Accumulation { source: false, destination: true });
    t.op(VOP2, "v_cndmask_b32", |a: u32, b: u32, take_b: bool| if take_b { b } else { a });
    t.op(VOP2 + 16, "v_lshrrev_b32", |n: u32, a: u32| a.wrapping_shr(n));
    t.op(VOP2 + 17, "v_ashrrev_i32", |n: u32, a: i32| a.wrapping_shr(n));
    t.op(VOP2 + 18, "v_lshlrev_b32", |n: u32, a: u32| a.wrapping_shl(n));
    t.op(VOP2 + 19, "v_and_b32", |a: u32, b: u32| a & b);
    t.op(VOP2 + 20, "v_or_b32", |a: u32, b: u32| a | b);
    t.op(VOP2 + 21, "v_xor_b32", |a: u32, b: u32| a ^ b);
    t.op(VOP2 + 61, "v_xnor_b32", |a: u32, b: u32| !(a ^ b));
    t.op(VOP1 + 43, "v_not_b32", |a: u32| !a);
    t.op(VOP1 + 44, "v_bfrev_b32", u32::reverse_bits);
    t.op(VOP1 + 45, "v_ffbh_u32", |a: u32| or_none(a.leading_zeros(), 32));
    t.op(VOP1 + 46, "v_ffbl_b32", |a: u32| or_none(a.trailing_zeros(), 32));
    t.op(VOP1 + 47, "v_ffbh_i32", first_unlike_sign);
    t.op(VOP3 + 456, "v_bfe_u32", |a: u32, offset: u32, width: u32| a.wrapping_shr(offset) & low_bits(width));
    t.op(VOP3 + 457, "v_bfe_i32", signed_field);
    t.op(VOP3 + 458, "v_bfi_b32", |mask: u32, a: u32, b: u32| mask & a | !mask & b);
    t.op(VOP3 + 462, "v_alignbit_b32", |high: u32, low: u32, n: u32| low.wrapping_shr(n) | (high << 1).wrapping_shl(!n));
    t.op(VOP3 + 463, "v_alignbyte_b32", |high: u32, low: u32, n: u32| (join(low, high) >> (8 * (n & 3))) as u32);
    t.op(VOP3 + 493, "v_perm_b32", permute);
    t.op(VOP3 + 512, "v_lshl_or_b32", |a: u32, n: u32, c: u32| a.wrapping_shl(n) | c);
    t.op(VOP3 + 513, "v_and_or_b32", |a: u32, b: u32, c: u32| a & b | c);
    t.op(VOP3 + 514, "v_or3_b32", |a: u32, b: u32, c: u32| a | b | c);
    t.op(VOP3 + 651, "v_bcnt_u32_b32", |a: u32, b: u32| a.count_ones().wrapping_add(b));
    t.op(VOP3 + 652, "v_mbcnt_lo_u32_b32", |mask, base, lane| count_below(mask, base, lane, 0));
    t.op(VOP3 + 653, "v_mbcnt_hi_u32_b32", |mask, base, lane| count_below(mask, base, lane, 32));
    t.op(VOP3 + 655, "v_lshlrev_b64", |n: u32, a: u64| a.wrapping_shl(n));
    t.op(VOP3 + 656, "v_lshrrev_b64", |n: u32, a: u64| a.wrapping_shr(n));
    t.op(VOP3 + 657, "v_ashrrev_i64", |n: u32, a: i64| a.wrapping_shr(n));
    t.op(VOP3 + 659, "v_bfm_b32", |width: u32, at: u32| low_bits(width).wrapping_shl(at));
}

#[rustfmt::skip]
fn arithmetic(t: &mut Table<VectorOp>) {
    t.op(VOP2 + 6, "v_mul_i32_i24", |a, b| (i24(a) * i24(b)) as i32);
    t.op(VOP2 + 7, "v_mul_hi_i32_i24", |a, b| ((i24(a) * i24(b)) >> 32) as i32);
    t.op(VOP2 + 8, "v_mul_u32_u24", |a, b| (u24(a) * u24(b)) as u32);
    t.op(VOP2 + 9, "v_mul_hi_u32_u24", |a, b| ((u24(a) * u24(b)) >> 32) as u32);
    t.op(VOP2 + 12, "v_min_i32", i32::min);
    t.op(VOP2 + 13, "v_max_i32", i32::max);
    t.op(VOP2 + 14, "v_min_u32", u32::min);
    t.op(VOP2 + 15, "v_max_u32", u32::max);
    t.op(VOP2 + 25, "v_add_co_u32", |a: u32, b: u32| (a.wrapping_add(b), a > !b))
        .saturating(|a: u32, b| stop_at(u32::MAX, a.overflowing_add(b)));
    t.op(VOP2 + 26, "v_sub_co_u32", |a: u32, b: u32| (a.wrapping_sub(b), a < b))
        .saturating(|a: u32, b| stop_at(0, a.overflowing_sub(b)));
    t.op(VOP2 + 27, "v_subrev_co_u32", |b: u32, a: u32| (a.wrapping_sub(b), a < b));
    t.op(VOP2 + 28, "v_addc_co_u32", |a: u32, b: u32, c: bool| (a.wrapping_add(b).wrapping_add(c.into()), (a > !b) | (c & (a == !b))));
    t.op(VOP2 + 29, "v_subb_co_u32", |a: u32, b: u32, c: bool| (a.wrapping_sub(b).wrapping_sub(c.into()), (a < b) | (c & (a == b))));
    t.op(VOP2 + 30, "v_subbrev_co_u32", |b: u32, a: u32, c: bool| (a.wrapping_sub(b).wrapping_sub(c.into()), (a < b) | (c & (a == b))));
    t.op(VOP2 + 52, "v_add_u32", u32::wrapping_add).saturating(u32::saturating_add);
    t.op(VOP2 + 53, "v_sub_u32", u32::wrapping_sub).saturating(u32::saturating_sub);
    t.op(VOP2 + 54, "v_subrev_u32", |b: u32, a: u32| a.wrapping_sub(b)).saturating(|b: u32, a: u32| a.saturating_sub(b));
    t.like(VOP3 + 668, "v_add_i32", VOP2 + 52).saturating(i32::saturating_add);
    t.like(VOP3 + 669, "v_sub_i32", VOP2 + 53).saturating(i32::saturating_sub);
    t.op(VOP3 + 450, "v_mad_i32_i24", |a, b, c: i32| ((i24(a) * i24(b)) as i32).wrapping_add(c));
    t.op(VOP3 + 451, "v_mad_u32_u24", |a, b, c: u32| ((u24(a) * u24(b)) as u32).wrapping_add(c));
    t.op(VOP3 + 465, "v_min3_i32", |a: i32, b: i32, c: i32| a.min(b).min(c));
    t.op(VOP3 + 466, "v_min3_u32", |a: u32, b: u32, c: u32| a.min(b).min(c));
    t.op(VOP3 + 468, "v_max3_i32", |a: i32, b: i32, c: i32| a.max(b).max(c));
    t.op(VOP3 + 469, "v_max3_u32", |a: u32, b: u32, c: u32| a.max(b).max(c));
    t.op(VOP3 + 471, "v_med3_i32", median::<i32>);
    t.op(VOP3 + 472, "v_med3_u32", median::<u32>);
    t.op(VOP3 + 473, "v_sad_u8", |a, b, c: u32| byte_differences(a, b).wrapping_add(c));
    t.op(VOP3 + 476, "v_sad_u32", |a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c));
    t.op(VOP3 + 488, "v_mad_u64_u32", |a: u32, b: u32, c: u64| { let product = u64::from(a) * u64::from(b); (product.wrapping_add(c), product > !c) });
    t.op(VOP3 + 489, "v_mad_i64_i32", wide_signed_mad);
    t.op(VOP3 + 499, "v_xad_u32", |a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c));
    t.op(VOP3 + 509, "v_lshl_add_u32", |a: u32, n: u32, c: u32| a.wrapping_shl(n).wrapping_add(c));
    t.op(VOP3 + 510, "v_add_lshl_u32", |a: u32, b: u32, n: u32| a.wrapping_add(b).wrapping_shl(n));
    t.op(VOP3 + 511, "v_add3_u32", |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c));
    t.op(VOP3 + 645, "v_mul_lo_u32", u32::wrapping_mul);
    t.op(VOP3 + 646, "v_mul_hi_u32", |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32);
    t.op(VOP3 + 647, "v_mul_hi_i32", |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32);
}

#[rustfmt::skip]
fn sixteen_bits(t: &mut Table<VectorOp>) {
    t.op(VOP2 + 38, "v_add_u16", u16::wrapping_add).saturating(u16::saturating_add);
    t.op(VOP2 + 39, "v_sub_u16", u16::wrapping_sub).saturating(u16::saturating_sub);
    t.op(VOP2 + 40, "v_subrev_u16", |b: u16, a: u16| a.wrapping_sub(b)).saturating(|b: u16, a: u16| a.saturating_sub(b));
    t.op(VOP2 + 41, "v_mul_lo_u16", u16::wrapping_mul);
    t.op(VOP2 + 42, "v_lshlrev_b16", |n: u16, a: u16| a.wrapping_shl(n.into()));
    t.op(VOP2 + 43, "v_lshrrev_b16", |n: u16, a: u16| a.wrapping_shr(n.into()));
    t.op(VOP2 + 44, "v_ashrrev_i16", |n: u16, a: i16| a.wrapping_shr(n.into()));
    t.op(VOP2 + 47, "v_max_u16", u16::max);
    t.op(VOP2 + 48, "v_max_i16", i16::max);
    t.op(VOP2 + 49, "v_min_u16", u16::min);
    t.op(VOP2 + 50, "v_min_i16", i16::min);
    t.op(VOP3 + 491, "v_mad_legacy_u16", |a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c));
    t.like(VOP3 + 492, "v_mad_legacy_i16", VOP3 + 491);
    t.like(VOP3 + 516, "v_mad_u16", VOP3 + 491).keeps_other_half();
    t.like(VOP3 + 517, "v_mad_i16", VOP3 + 491).keeps_other_half();
    t.op(VOP3 + 497, "v_mad_u32_u16", |a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c));
    t.op(VOP3 + 498, "v_mad_i32_i16", |a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c));
    t.op(VOP3 + 501, "v_min3_i16", |a: i16, b: i16, c: i16| a.min(b).min(c)).keeps_other_half();
    t.op(VOP3 + 502, "v_min3_u16", |a: u16, b: u16, c: u16| a.min(b).min(c)).keeps_other_half();
    t.op(VOP3 + 504, "v_max3_i16", |a: i16, b: i16, c: i16| a.max(b).max(c)).keeps_other_half();
    t.op(VOP3 + 505, "v_max3_u16", |a: u16, b: u16, c: u16| a.max(b).max(c)).keeps_other_half();
    t.op(VOP3 + 507, "v_med3_i16", median::<i16>).keeps_other_half();
    t.op(VOP3 + 508, "v_med3_u16", median::<u16>).keeps_other_half();
    t.like(VOP3 + 670, "v_add_i16", VOP2 + 38).saturating(i16::saturating_add).keeps_other_half();
    t.like(VOP3 + 671, "v_sub_i16", VOP2 + 39).saturating(i16::saturating_sub).keeps_other_half();
    t.op(VOP3 + 663, "v_cvt_pk_u16_u32", |a: u32, b: u32| [a, b].map(|x| x.min(0xffff) as u16));
    t.op(VOP3 + 664, "v_cvt_pk_i16_i32", |a: i32, b: i32| [a, b].map(|x| x.clamp(-0x8000, 0x7fff) as i16));
}
