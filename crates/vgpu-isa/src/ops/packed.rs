//! Operations on pairs, mixed precision, and dot products.

use half::f16;

use super::VectorForm::{Accumulate, Mixed, MixedHigh};
use super::function::Function;
use super::math::{fma_half, max, min};
use super::{Table, VOP2, VOP3P, VectorOp};
use crate::lanes::{bits, signed_bits};

/// Applies a function of two values to both elements of two pairs.
fn both<T: Copy, F: Fn(T, T) -> T + Copy>(f: F) -> impl Fn([T; 2], [T; 2]) -> [T; 2] + Copy {
    move |a, b| [f(a[0], b[0]), f(a[1], b[1])]
}

/// The same for three.
fn both3<T: Copy, F: Fn(T, T, T) -> T + Copy>(
    f: F,
) -> impl Fn([T; 2], [T; 2], [T; 2]) -> [T; 2] + Copy {
    move |a, b, c| [f(a[0], b[0], c[0]), f(a[1], b[1], c[1])]
}

/// The dot product of two registers that hold integers of `width` bits, added to a third.
fn dot(width: u32, signed: bool, saturate: bool) -> impl Function<fn(u32, u32, u32) -> u32> {
    let element = move |word, at, width| match signed {
        true => i64::from(signed_bits(word, at, width)),
        false => i64::from(bits(word, at, width)),
    };
    move |a: u32, b: u32, c: u32| {
        let products =
            (0..32 / width).map(|i| element(a, i * width, width) * element(b, i * width, width));
        let sum = products.sum::<i64>() + element(c, 0, 32);
        match (saturate, signed) {
            (false, _) => sum as u32,
            (true, true) => sum.clamp(i32::MIN.into(), i32::MAX.into()) as u32,
            (true, false) => sum.min(u32::MAX.into()) as u32,
        }
    }
}

fn dot_halves(a: [f16; 2], b: [f16; 2], c: f32) -> f32 {
    let product = |i: usize| a[i].to_f64() * b[i].to_f64();
    (product(0) + product(1) + f64::from(c)) as f32
}

#[rustfmt::skip]
pub fn define(t: &mut Table<VectorOp>) {
    t.op(VOP3P, "v_pk_mad_i16", both3(|a: u16, b, c| a.wrapping_mul(b).wrapping_add(c)));
    t.like(VOP3P + 9, "v_pk_mad_u16", VOP3P);
    t.op(VOP3P + 1, "v_pk_mul_lo_u16", both(u16::wrapping_mul));
    t.op(VOP3P + 2, "v_pk_add_i16", both(i16::wrapping_add)).saturating(both(i16::saturating_add));
    t.op(VOP3P + 3, "v_pk_sub_i16", both(i16::wrapping_sub)).saturating(both(i16::saturating_sub));
    t.op(VOP3P + 4, "v_pk_lshlrev_b16", both(|n: u16, a| a << (n % 16)));
    t.op(VOP3P + 5, "v_pk_lshrrev_b16", both(|n: u16, a| a >> (n % 16)));
    t.op(VOP3P + 6, "v_pk_ashrrev_i16", both(|n: i16, a| a >> (n & 15)));
    t.op(VOP3P + 7, "v_pk_max_i16", both(i16::max));
    t.op(VOP3P + 8, "v_pk_min_i16", both(i16::min));
    t.like(VOP3P + 10, "v_pk_add_u16", VOP3P + 2).saturating(both(u16::saturating_add));
    t.like(VOP3P + 11, "v_pk_sub_u16", VOP3P + 3).saturating(both(u16::saturating_sub));
    t.op(VOP3P + 12, "v_pk_max_u16", both(u16::max));
    t.op(VOP3P + 13, "v_pk_min_u16", both(u16::min));
    t.op(VOP3P + 14, "v_pk_fma_f16", both3(fma_half));
    t.op(VOP3P + 15, "v_pk_add_f16", both(|a: f16, b| a + b));
    t.op(VOP3P + 16, "v_pk_mul_f16", both(|a: f16, b| a * b));
    t.op(VOP3P + 17, "v_pk_min_f16", both(|a: f16, b| f16::from_f32(min(a.into(), b.into()))));
    t.op(VOP3P + 18, "v_pk_max_f16", both(|a: f16, b| f16::from_f32(max(a.into(), b.into()))));
    t.op(VOP3P + 48, "v_pk_fma_f32", both3(f32::mul_add));
    t.op(VOP3P + 49, "v_pk_mul_f32", both(|a: f32, b| a * b));
    t.op(VOP3P + 50, "v_pk_add_f32", both(|a: f32, b| a + b));
    t.op(VOP3P + 51, "v_pk_mov_b32", |a: [u32; 2], b: [u32; 2]| [a[0], b[0]]);

    t.op(VOP3P + 32, "v_fma_mix_f32", f32::mul_add).form(Mixed);
    t.op(VOP3P + 33, "v_fma_mixlo_f16", |a: f32, b, c| f16::from_f32(a.mul_add(b, c))).form(Mixed).keeps_other_half();
    t.like(VOP3P + 34, "v_fma_mixhi_f16", VOP3P + 33).form(MixedHigh).keeps_other_half();

    t.op(VOP3P + 35, "v_dot2_f32_f16", dot_halves);
    t.like(VOP2 + 55, "v_dot2c_f32_f16", VOP3P + 35).form(Accumulate);
    for (index, width) in (0..).zip([16, 8, 4]) {
        let (opcode, count) = (VOP3P + 38 + 2 * index, 32 / width);
        t.op(opcode, &format!("v_dot{count}_i32_i{width}"), dot(width, true, false)).saturating(dot(width, true, true));
        t.op(opcode + 1, &format!("v_dot{count}_u32_u{width}"), dot(width, false, false)).saturating(dot(width, false, true));
        t.like(VOP2 + 56 + index, &format!("v_dot{count}c_i32_i{width}"), opcode).form(Accumulate);
    }
}
