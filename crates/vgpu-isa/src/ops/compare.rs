//! Vector comparisons.

use half::f16;

use super::function::Value;
use super::math::class_bit;
use super::{Table, VOPC, VectorForm, VectorOp};

/// The outcomes that satisfy a comparison, as in the low bits of its opcode: less (1), equal (2),
/// greater (4) and unordered (8).
#[derive(Clone, Copy)]
pub struct Relation(pub u32);

impl Relation {
    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let outcome = match () {
            () if a < b => 1,
            () if a == b => 2,
            () if a > b => 4,
            () => 8,
        };
        self.0 & outcome != 0
    }
}

const INTEGER: &[&str] = &["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
const FLOAT: &[&str] = &[
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt",
    "tru",
];

/// Every comparison of one type, each followed 16 opcodes later by its form that writes EXEC.
fn family<T: Value + PartialOrd>(
    t: &mut Table<VectorOp>,
    first: u32,
    suffix: &str,
    names: &[&str],
) {
    for (code, name) in (0..).zip(names) {
        let opcode = VOPC + first + code;
        t.op(
            opcode,
            &format!("v_cmp_{name}_{suffix}"),
            move |a: T, b: T| Relation(code).holds(a, b),
        );
        t.like(opcode + 16, &format!("v_cmpx_{name}_{suffix}"), opcode)
            .form(VectorForm::WritesExec);
    }
}

#[rustfmt::skip]
pub fn define(t: &mut Table<VectorOp>) {
    t.op(VOPC + 16, "v_cmp_class_f32", |a: u32, set: u32| class_bit(a.into(), 8, 23) & set != 0);
    t.op(VOPC + 18, "v_cmp_class_f64", |a: f64, set: u32| class_bit(a.to_bits(), 11, 52) & set != 0);
    t.op(VOPC + 20, "v_cmp_class_f16", |a: f16, set: u32| class_bit(a.to_bits().into(), 5, 10) & set != 0);
    for (opcode, suffix) in [(VOPC + 16, "f32"), (VOPC + 18, "f64"), (VOPC + 20, "f16")] {
        t.like(opcode + 1, &format!("v_cmpx_class_{suffix}"), opcode).form(VectorForm::WritesExec);
    }
    family::<f16>(t, 0x20, "f16", FLOAT);
    family::<f32>(t, 0x40, "f32", FLOAT);
    family::<f64>(t, 0x60, "f64", FLOAT);
    family::<i16>(t, 0xa0, "i16", INTEGER);
    family::<u16>(t, 0xa8, "u16", INTEGER);
    family::<i32>(t, 0xc0, "i32", INTEGER);
    family::<u32>(t, 0xc8, "u32", INTEGER);
    family::<i64>(t, 0xe0, "i64", INTEGER);
    family::<u64>(t, 0xe8, "u64", INTEGER);
}
