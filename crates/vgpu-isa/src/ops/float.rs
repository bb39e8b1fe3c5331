//! Vector operations on floats.
//!
//! Where hardware approximates (reciprocals, roots, exponentials, sines), these give the nearest
//! float, which lies within the hardware's stated error.

use half::f16;

use super::VectorForm::{Accumulate, LiteralAddend, LiteralFactor};
use super::math::{
    Float, cos_turns, div_fixup, div_fmas, div_scale, flush, fma_half, fract, frexp,
    half_toward_zero, ldexp, mad, max, median, min, sin_turns, to_half, two_over_pi,
};
use super::{Table, VOP1, VOP2, VOP3, VectorOp};
use crate::Arch;

/// Evaluates `function` in double precision. These instructions know no denormals.
#[inline(always)]
fn approximate(function: impl Fn(f64) -> f64, x: f32) -> f32 {
    flush(function(flush(x).into()) as f32)
}

/// Evaluates `function` on a half, and rounds once.
#[inline(always)]
fn on_half(function: impl Fn(f64) -> f64, x: f16) -> f16 {
    to_half(function(x.into()))
}

pub fn define(t: &mut Table<VectorOp>, arch: Arch) {
    single(t);
    double(t);
    half(t);
    conversions(t);
    match arch {
        Arch::Gfx90a => {
            t.op(VOP3 + 449, "v_mad_f32", mad);
            t.like(VOP2 + 22, "v_mac_f32", VOP3 + 449).form(Accumulate);
            t.like(VOP2 + 23, "v_madmk_f32", VOP3 + 449)
                .form(LiteralFactor);
            t.like(VOP2 + 24, "v_madak_f32", VOP3 + 449)
                .form(LiteralAddend);
        }
        Arch::Gfx942 => {
            t.like(VOP2 + 23, "v_fmamk_f32", VOP3 + 459)
                .form(LiteralFactor);
            t.like(VOP2 + 24, "v_fmaak_f32", VOP3 + 459)
                .form(LiteralAddend);
        }
    }
}

#[rustfmt::skip]
fn single(t: &mut Table<VectorOp>) {
    t.op(VOP2 + 1, "v_add_f32", |a: f32, b: f32| a + b);
    t.op(VOP2 + 2, "v_sub_f32", |a: f32, b: f32| a - b);
    t.op(VOP2 + 3, "v_subrev_f32", |b: f32, a: f32| a - b);
    t.op(VOP2 + 5, "v_mul_f32", |a: f32, b: f32| a * b);
    t.op(VOP2 + 10, "v_min_f32", min::<f32>);
    t.op(VOP2 + 11, "v_max_f32", max::<f32>);
    t.op(VOP3 + 459, "v_fma_f32", f32::mul_add);
    t.like(VOP2 + 59, "v_fmac_f32", VOP3 + 459).form(Accumulate);
    t.op(VOP1 + 27, "v_fract_f32", fract::<f32>);
    t.op(VOP1 + 28, "v_trunc_f32", f32::trunc);
    t.op(VOP1 + 29, "v_ceil_f32", f32::ceil);
    t.op(VOP1 + 30, "v_rndne_f32", f32::round_ties_even);
    t.op(VOP1 + 31, "v_floor_f32", f32::floor);
    t.op(VOP1 + 32, "v_exp_f32", |a| approximate(f64::exp2, a));
    t.op(VOP1 + 33, "v_log_f32", |a| approximate(f64::log2, a));
    t.op(VOP1 + 34, "v_rcp_f32", |a| flush(flush(a).recip()));
    t.like(VOP1 + 35, "v_rcp_iflag_f32", VOP1 + 34);
    t.op(VOP1 + 36, "v_rsq_f32", |a| approximate(|x| x.sqrt().recip(), a));
    t.op(VOP1 + 39, "v_sqrt_f32", |a| flush(a).sqrt());
    t.op(VOP1 + 41, "v_sin_f32", |a: f32| sin_turns(a.into()) as f32);
    t.op(VOP1 + 42, "v_cos_f32", |a: f32| cos_turns(a.into()) as f32);
    t.op(VOP1 + 51, "v_frexp_exp_i32_f32", |a: f32| frexp(a.into()).1);
    t.op(VOP1 + 52, "v_frexp_mant_f32", |a: f32| frexp(a.into()).0 as f32);
    t.op(VOP3 + 464, "v_min3_f32", |a: f32, b, c| min(min(a, b), c));
    t.op(VOP3 + 467, "v_max3_f32", |a: f32, b, c| max(max(a, b), c));
    t.op(VOP3 + 470, "v_med3_f32", median::<f32>);
    t.op(VOP3 + 478, "v_div_fixup_f32", div_fixup::<f32>);
    t.op(VOP3 + 480, "v_div_scale_f32", div_scale::<f32>);
    t.op(VOP3 + 482, "v_div_fmas_f32", div_fmas::<f32>);
    t.op(VOP3 + 648, "v_ldexp_f32", |a: f32, n: i32| (f64::from(a) * f64::power_of_two(n.clamp(-400, 400))) as f32);
    t.op(VOP3 + 673, "v_mul_legacy_f32", |a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b });
}

#[rustfmt::skip]
fn double(t: &mut Table<VectorOp>) {
    t.op(VOP3 + 640, "v_add_f64", |a: f64, b: f64| a + b);
    t.op(VOP3 + 641, "v_mul_f64", |a: f64, b: f64| a * b);
    t.op(VOP3 + 642, "v_min_f64", min::<f64>);
    t.op(VOP3 + 643, "v_max_f64", max::<f64>);
    t.op(VOP3 + 644, "v_ldexp_f64", ldexp);
    t.op(VOP3 + 460, "v_fma_f64", f64::mul_add);
    t.like(VOP2 + 4, "v_fmac_f64", VOP3 + 460).form(Accumulate);
    t.op(VOP1 + 23, "v_trunc_f64", f64::trunc);
    t.op(VOP1 + 24, "v_ceil_f64", f64::ceil);
    t.op(VOP1 + 25, "v_rndne_f64", f64::round_ties_even);
    t.op(VOP1 + 26, "v_floor_f64", f64::floor);
    t.op(VOP1 + 37, "v_rcp_f64", f64::recip);
    t.op(VOP1 + 38, "v_rsq_f64", |a: f64| a.sqrt().recip());
    t.op(VOP1 + 40, "v_sqrt_f64", f64::sqrt);
    t.op(VOP1 + 48, "v_frexp_exp_i32_f64", |a| frexp(a).1);
    t.op(VOP1 + 49, "v_frexp_mant_f64", |a| frexp(a).0);
    t.op(VOP1 + 50, "v_fract_f64", fract::<f64>);
    t.op(VOP3 + 479, "v_div_fixup_f64", div_fixup::<f64>);
    t.op(VOP3 + 481, "v_div_scale_f64", div_scale::<f64>);
    t.op(VOP3 + 483, "v_div_fmas_f64", div_fmas::<f64>);
    t.op(VOP3 + 658, "v_trig_preop_f64", two_over_pi);
}

#[rustfmt::skip]
fn half(t: &mut Table<VectorOp>) {
    t.op(VOP2 + 31, "v_add_f16", |a: f16, b: f16| a + b);
    t.op(VOP2 + 32, "v_sub_f16", |a: f16, b: f16| a - b);
    t.op(VOP2 + 33, "v_subrev_f16", |b: f16, a: f16| a - b);
    t.op(VOP2 + 34, "v_mul_f16", |a: f16, b: f16| a * b);
    t.op(VOP2 + 45, "v_max_f16", |a: f16, b: f16| f16::from_f32(max(a.into(), b.into())));
    t.op(VOP2 + 46, "v_min_f16", |a: f16, b: f16| f16::from_f32(min(a.into(), b.into())));
    t.op(VOP2 + 51, "v_ldexp_f16", |a: f16, n: i16| to_half(ldexp(a.into(), n.into())));
    t.op(VOP3 + 494, "v_fma_legacy_f16", fma_half);
    t.like(VOP3 + 518, "v_fma_f16", VOP3 + 494).keeps_other_half();
    t.op(VOP3 + 495, "v_div_fixup_legacy_f16", |q: f16, d: f16, n: f16| f16::from_f32(div_fixup(q.into(), d.into(), n.into())));
    t.like(VOP3 + 519, "v_div_fixup_f16", VOP3 + 495).keeps_other_half();
    t.op(VOP3 + 500, "v_min3_f16", |a: f16, b: f16, c: f16| f16::from_f32(min(min(a.into(), b.into()), c.into()))).keeps_other_half();
    t.op(VOP3 + 503, "v_max3_f16", |a: f16, b: f16, c: f16| f16::from_f32(max(max(a.into(), b.into()), c.into()))).keeps_other_half();
    t.op(VOP3 + 506, "v_med3_f16", |a: f16, b: f16, c: f16| f16::from_f32(median(a.into(), b.into(), c.into()))).keeps_other_half();
    t.op(VOP3 + 672, "v_pack_b32_f16", |a: f16, b: f16| [a, b]);
    t.op(VOP1 + 67, "v_frexp_exp_i16_f16", |a: f16| frexp(a.into()).1 as i16);
    type Exact = fn(f64) -> f64;
    let functions: [(u32, &str, Exact); 13] = [
        (61, "v_rcp_f16", f64::recip),
        (62, "v_sqrt_f16", f64::sqrt),
        (63, "v_rsq_f16", |x| x.sqrt().recip()),
        (64, "v_log_f16", f64::log2),
        (65, "v_exp_f16", f64::exp2),
        (66, "v_frexp_mant_f16", |x| frexp(x).0),
        (68, "v_floor_f16", f64::floor),
        (69, "v_ceil_f16", f64::ceil),
        (70, "v_trunc_f16", f64::trunc),
        (71, "v_rndne_f16", f64::round_ties_even),
        (72, "v_fract_f16", |x| min(fract(x), if x.is_finite() { 2047.0 / 2048.0 } else { f64::NAN })),
        (73, "v_sin_f16", sin_turns),
        (74, "v_cos_f16", cos_turns),
    ];
    for (opcode, name, function) in functions {
        t.op(VOP1 + opcode, name, move |a| on_half(function, a));
    }
}

/// Like the hardware, Rust's casts saturate and turn NaN into zero.
#[rustfmt::skip]
fn conversions(t: &mut Table<VectorOp>) {
    t.op(VOP1 + 3, "v_cvt_i32_f64", |a: f64| a as i32);
    t.op(VOP1 + 4, "v_cvt_f64_i32", |a: i32| f64::from(a));
    t.op(VOP1 + 5, "v_cvt_f32_i32", |a: i32| a as f32);
    t.op(VOP1 + 6, "v_cvt_f32_u32", |a: u32| a as f32);
    t.op(VOP1 + 7, "v_cvt_u32_f32", |a: f32| a as u32);
    t.op(VOP1 + 8, "v_cvt_i32_f32", |a: f32| a as i32);
    t.op(VOP1 + 10, "v_cvt_f16_f32", f16::from_f32);
    t.op(VOP1 + 11, "v_cvt_f32_f16", f16::to_f32);
    t.op(VOP1 + 12, "v_cvt_rpi_i32_f32", |a: f32| (f64::from(a) + 0.5).floor() as i32);
    t.op(VOP1 + 13, "v_cvt_flr_i32_f32", |a: f32| a.floor() as i32);
    t.op(VOP1 + 15, "v_cvt_f32_f64", |a: f64| a as f32);
    t.op(VOP1 + 16, "v_cvt_f64_f32", |a: f32| f64::from(a));
    for byte in 0..4 {
        t.op(VOP1 + 17 + byte, &format!("v_cvt_f32_ubyte{byte}"), move |a: u32| f32::from((a >> (8 * byte)) as u8));
    }
    t.op(VOP1 + 21, "v_cvt_u32_f64", |a: f64| a as u32);
    t.op(VOP1 + 22, "v_cvt_f64_u32", |a: u32| f64::from(a));
    t.op(VOP1 + 57, "v_cvt_f16_u16", |a: u16| f16::from_f32(a.into()));
    t.op(VOP1 + 58, "v_cvt_f16_i16", |a: i16| f16::from_f32(a.into()));
    t.op(VOP1 + 59, "v_cvt_u16_f16", |a: f16| a.to_f32() as u16);
    t.op(VOP1 + 60, "v_cvt_i16_f16", |a: f16| a.to_f32() as i16);
    t.op(VOP3 + 662, "v_cvt_pkrtz_f16_f32", |a: f32, b: f32| [half_toward_zero(a), half_toward_zero(b)]);
}
