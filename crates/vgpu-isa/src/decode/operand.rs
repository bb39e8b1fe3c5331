//! The operand codes that all encodings share: registers, inline constants and literals.

use half::f16;

use super::Decoder;
use crate::instruction::{Sgpr, Word};
use crate::lanes::split;
use crate::ops::function::Type;

/// The inline constants from code 240. The last is the hardware's own value of 1/(2 pi).
const FLOATS: [f64; 9] = [
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.0,
    -2.0,
    4.0,
    -4.0,
    f64::from_bits(0x3fc4_5f30_6dc9_c882),
];

/// The code that stands for the word after the instruction.
pub const LITERAL: u32 = 255;

/// The register in a destination field of seven bits.
pub fn sgpr(field: u32) -> Sgpr {
    Sgpr(field as u8 & 0x7f)
}

/// The two words of a pair of registers.
pub fn pair(register: Sgpr) -> [Word; 2] {
    [register, register.plus(1)].map(Word::register)
}

impl Decoder {
    /// A scalar operand of the given type. The second word matters only if the type has two.
    pub(super) fn scalar(&mut self, code: u32, kind: Type) -> Option<[Word; 2]> {
        let constant = match code {
            0..128 => return Some(pair(sgpr(code))),
            235..=238 => return Some(pair(Sgpr::APERTURES.plus(2 * (code - 235) as u8))),
            253 => return Some([Word::register(Sgpr::SCC), Word::ZERO]),
            128..193 => u64::from(code - 128),
            193..209 => (192 - i64::from(code)) as u64,
            240..249 => {
                let value = FLOATS[code as usize - 240];
                match kind {
                    Type::F16 | Type::PackedF16 => f16::from_f64(value).to_bits().into(),
                    Type::F64 | Type::Signed64 | Type::Unsigned64 | Type::Flag => value.to_bits(),
                    _ => (value as f32).to_bits().into(),
                }
            }
            // Only the encodings of one word have room for a literal.
            LITERAL if self.first >> 30 != 3 => {
                self.long = true;
                match kind {
                    Type::F64 => u64::from(self.second) << 32,
                    Type::Signed64 => i64::from(self.second as i32) as u64,
                    _ => self.second.into(),
                }
            }
            _ => return None,
        };
        Some(split(constant).map(Word::constant))
    }

    /// A scalar operand of 32 bits.
    pub(super) fn word(&mut self, code: u32) -> Option<Word> {
        Some(self.scalar(code, Type::Int32)?[0])
    }
}
