//! The scalar ALU. A returned `bool` is the new SCC, and a `bool` operand is the old one.

use super::compare::Relation;
use super::function::Value;
use super::math::{first_unlike_sign, or_none};
use super::{SOP1, SOP2, SOPC, SOPK, ScalarForm, ScalarOp, Table};

/// A result that sets SCC if it is not zero.
fn nonzero<T: Value + Default + PartialEq>(value: T) -> (T, bool) {
    (value, value != T::default())
}

/// The field of `value` whose position and width are packed in `field`.
fn extract(value: i128, field: u32, size: u32, signed: bool) -> i128 {
    let (offset, width) = (field % size, (field >> 16 & 0x7f).min(size));
    match width {
        0 => 0,
        _ if signed => (value >> offset) << (128 - width) >> (128 - width),
        _ => (value >> offset) & ((1 << width) - 1),
    }
}

fn shift_add(a: u32, shift: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << shift) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

pub fn table() -> Table<ScalarOp> {
    let mut table = Table(Vec::new());
    arithmetic(&mut table);
    logic(&mut table);
    bit_fields(&mut table);
    comparisons(&mut table);
    table
}

#[rustfmt::skip]
fn arithmetic(t: &mut Table<ScalarOp>) {
    t.op(SOP2, "s_add_u32", u32::overflowing_add);
    t.op(SOP2 + 1, "s_sub_u32", u32::overflowing_sub);
    t.op(SOP2 + 2, "s_add_i32", i32::overflowing_add);
    t.op(SOP2 + 3, "s_sub_i32", i32::overflowing_sub);
    t.op(SOP2 + 4, "s_addc_u32", u32::carrying_add);
    t.op(SOP2 + 5, "s_subb_u32", u32::borrowing_sub);
    t.op(SOP2 + 6, "s_min_i32", |a: i32, b: i32| (a.min(b), a < b));
    t.op(SOP2 + 7, "s_min_u32", |a: u32, b: u32| (a.min(b), a < b));
    t.op(SOP2 + 8, "s_max_i32", |a: i32, b: i32| (a.max(b), a > b));
    t.op(SOP2 + 9, "s_max_u32", |a: u32, b: u32| (a.max(b), a > b));
    t.op(SOP2 + 10, "s_cselect_b32", |a: u32, b: u32, scc: bool| if scc { a } else { b });
    t.op(SOP2 + 11, "s_cselect_b64", |a: u64, b: u64, scc: bool| if scc { a } else { b });
    t.op(SOP2 + 36, "s_mul_i32", u32::wrapping_mul);
    t.op(SOP2 + 42, "s_absdiff_i32", |a: i32, b: i32| nonzero(a.wrapping_sub(b).wrapping_abs()));
    t.op(SOP2 + 44, "s_mul_hi_u32", |a: u32, b: u32| a.carrying_mul(b, 0).1);
    t.op(SOP2 + 45, "s_mul_hi_i32", |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32);
    for shift in 1..=4 {
        t.op(SOP2 + 45 + shift, &format!("s_lshl{shift}_add_u32"), move |a, b| shift_add(a, shift, b));
    }
    t.op(SOP1, "s_mov_b32", |a: u32| a);
    t.op(SOP1 + 1, "s_mov_b64", |a: u64| a);
    t.op(SOP1 + 2, "s_cmov_b32", |a: u32, old: u32, scc: bool| if scc { a } else { old }).form = ScalarForm::Update;
    t.op(SOP1 + 3, "s_cmov_b64", |a: u64, old: u64, scc: bool| if scc { a } else { old }).form = ScalarForm::Update;
    t.op(SOP1 + 22, "s_sext_i32_i8", |a: i32| i32::from(a as i8));
    t.op(SOP1 + 23, "s_sext_i32_i16", |a: i32| i32::from(a as i16));
    t.op(SOP1 + 48, "s_abs_i32", |a: i32| nonzero(a.wrapping_abs()));
    t.op(SOPK, "s_movk_i32", |k: u32| k);
    t.op(SOPK + 1, "s_cmovk_i32", |k: u32, old: u32, scc: bool| if scc { k } else { old });
    t.op(SOPK + 14, "s_addk_i32", i32::overflowing_add);
    t.op(SOPK + 15, "s_mulk_i32", u32::wrapping_mul);
}

/// Each logical operation comes in 32 bits, in 64, and in a form that saves and replaces EXEC.
fn logic(t: &mut Table<ScalarOp>) {
    fn family(
        t: &mut Table<ScalarOp>,
        index: u32,
        name: &str,
        f: impl Fn(u64, u64) -> u64 + Copy + Send + Sync + 'static,
    ) {
        let narrow = move |a: u32, b: u32| nonzero(f(a.into(), b.into()) as u32);
        let wide = move |a: u64, b: u64| nonzero(f(a, b));
        t.op(SOP2 + 12 + 2 * index, &format!("s_{name}_b32"), narrow);
        t.op(SOP2 + 13 + 2 * index, &format!("s_{name}_b64"), wide);
        t.op(SOP1 + 32 + index, &format!("s_{name}_saveexec_b64"), wide)
            .form = ScalarForm::SaveExec;
    }
    family(t, 0, "and", |a, b| a & b);
    family(t, 1, "or", |a, b| a | b);
    family(t, 2, "xor", |a, b| a ^ b);
    family(t, 3, "andn2", |a, b| a & !b);
    family(t, 4, "orn2", |a, b| a | !b);
    family(t, 5, "nand", |a, b| !(a & b));
    family(t, 6, "nor", |a, b| !(a | b));
    family(t, 7, "xnor", |a, b| !(a ^ b));
    t.op(SOP1 + 51, "s_andn1_saveexec_b64", |a: u64, exec: u64| {
        nonzero(!a & exec)
    })
    .form = ScalarForm::SaveExec;
    t.op(SOP1 + 52, "s_orn1_saveexec_b64", |a: u64, exec: u64| {
        nonzero(!a | exec)
    })
    .form = ScalarForm::SaveExec;
    t.op(SOP1 + 4, "s_not_b32", |a: u32| nonzero(!a));
    t.op(SOP1 + 5, "s_not_b64", |a: u64| nonzero(!a));
}

#[rustfmt::skip]
fn bit_fields(t: &mut Table<ScalarOp>) {
    t.op(SOP2 + 28, "s_lshl_b32", |a: u32, n: u32| nonzero(a.wrapping_shl(n)));
    t.op(SOP2 + 29, "s_lshl_b64", |a: u64, n: u32| nonzero(a.wrapping_shl(n)));
    t.op(SOP2 + 30, "s_lshr_b32", |a: u32, n: u32| nonzero(a.wrapping_shr(n)));
    t.op(SOP2 + 31, "s_lshr_b64", |a: u64, n: u32| nonzero(a.wrapping_shr(n)));
    t.op(SOP2 + 32, "s_ashr_i32", |a: i32, n: u32| nonzero(a.wrapping_shr(n)));
    t.op(SOP2 + 33, "s_ashr_i64", |a: i64, n: u32| nonzero(a.wrapping_shr(n)));
    t.op(SOP2 + 34, "s_bfm_b32", |width: u32, at: u32| (1_u32.wrapping_shl(width) - 1).wrapping_shl(at));
    t.op(SOP2 + 35, "s_bfm_b64", |width: u32, at: u32| (1_u64.wrapping_shl(width) - 1).wrapping_shl(at));
    t.op(SOP2 + 37, "s_bfe_u32", |a: u32, field: u32| nonzero(extract(a.into(), field, 32, false) as u32));
    t.op(SOP2 + 38, "s_bfe_i32", |a: i32, field: u32| nonzero(extract(a.into(), field, 32, true) as i32));
    t.op(SOP2 + 39, "s_bfe_u64", |a: u64, field: u32| nonzero(extract(a.into(), field, 64, false) as u64));
    t.op(SOP2 + 40, "s_bfe_i64", |a: i64, field: u32| nonzero(extract(a.into(), field, 64, true) as i64));
    t.op(SOP2 + 50, "s_pack_ll_b32_b16", |a: u32, b: u32| a & 0xffff | b << 16);
    t.op(SOP2 + 51, "s_pack_lh_b32_b16", |a: u32, b: u32| a & 0xffff | b & 0xffff_0000);
    t.op(SOP2 + 52, "s_pack_hh_b32_b16", |a: u32, b: u32| a >> 16 | b & 0xffff_0000);
    t.op(SOP1 + 8, "s_brev_b32", u32::reverse_bits);
    t.op(SOP1 + 9, "s_brev_b64", u64::reverse_bits);
    t.op(SOP1 + 10, "s_bcnt0_i32_b32", |a: u32| nonzero(a.count_zeros()));
    t.op(SOP1 + 11, "s_bcnt0_i32_b64", |a: u64| nonzero(a.count_zeros()));
    t.op(SOP1 + 12, "s_bcnt1_i32_b32", |a: u32| nonzero(a.count_ones()));
    t.op(SOP1 + 13, "s_bcnt1_i32_b64", |a: u64| nonzero(a.count_ones()));
    t.op(SOP1 + 14, "s_ff0_i32_b32", |a: u32| or_none(a.trailing_ones(), 32));
    t.op(SOP1 + 15, "s_ff0_i32_b64", |a: u64| or_none(a.trailing_ones(), 64));
    t.op(SOP1 + 16, "s_ff1_i32_b32", |a: u32| or_none(a.trailing_zeros(), 32));
    t.op(SOP1 + 17, "s_ff1_i32_b64", |a: u64| or_none(a.trailing_zeros(), 64));
    t.op(SOP1 + 18, "s_flbit_i32_b32", |a: u32| or_none(a.leading_zeros(), 32));
    t.op(SOP1 + 19, "s_flbit_i32_b64", |a: u64| or_none(a.leading_zeros(), 64));
    t.op(SOP1 + 20, "s_flbit_i32", first_unlike_sign);
    t.op(SOP1 + 21, "s_flbit_i32_i64", |a: i64| or_none((a ^ a >> 63).leading_zeros(), 64));
    t.op(SOP1 + 24, "s_bitset0_b32", |n: u32, old: u32| old & !1_u32.wrapping_shl(n)).form = ScalarForm::Update;
    t.op(SOP1 + 25, "s_bitset0_b64", |n: u32, old: u64| old & !1_u64.wrapping_shl(n)).form = ScalarForm::Update;
    t.op(SOP1 + 26, "s_bitset1_b32", |n: u32, old: u32| old | 1_u32.wrapping_shl(n)).form = ScalarForm::Update;
    t.op(SOP1 + 27, "s_bitset1_b64", |n: u32, old: u64| old | 1_u64.wrapping_shl(n)).form = ScalarForm::Update;
}

#[rustfmt::skip]
fn comparisons(t: &mut Table<ScalarOp>) {
    for (index, (name, code)) in (0..).zip([("eq", 2), ("lg", 5), ("gt", 4), ("ge", 6), ("lt", 1), ("le", 3)]) {
        let r = Relation(code);
        t.op(SOPC + index, &format!("s_cmp_{name}_i32"), move |a: i32, b: i32| r.holds(a, b));
        t.op(SOPC + 6 + index, &format!("s_cmp_{name}_u32"), move |a: u32, b: u32| r.holds(a, b));
        t.op(SOPK + 2 + index, &format!("s_cmpk_{name}_i32"), move |k: i32, a: i32| r.holds(a, k));
        t.op(SOPK + 8 + index, &format!("s_cmpk_{name}_u32"), move |k: u32, a: u32| r.holds(a, k)).form = ScalarForm::Unsigned;
    }
    t.op(SOPC + 12, "s_bitcmp0_b32", |a: u32, n: u32| a.wrapping_shr(n) & 1 == 0);
    t.op(SOPC + 13, "s_bitcmp1_b32", |a: u32, n: u32| a.wrapping_shr(n) & 1 == 1);
    t.op(SOPC + 14, "s_bitcmp0_b64", |a: u64, n: u32| a.wrapping_shr(n) & 1 == 0);
    t.op(SOPC + 15, "s_bitcmp1_b64", |a: u64, n: u32| a.wrapping_shr(n) & 1 == 1);
    t.op(SOPC + 18, "s_cmp_eq_u64", |a: u64, b: u64| a == b);
    t.op(SOPC + 19, "s_cmp_lg_u64", |a: u64, b: u64| a != b);
}
