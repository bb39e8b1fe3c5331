//! What can be counted of the work that waves do.

use std::ops::Index;

use crate::instruction::Operation;
use crate::ops::memory::Access;

/// Something that happens in a compute unit. An instruction counts once for its whole wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// Any instruction, waits and `s_endpgm` included.
    Instructions,
    /// An instruction whose name begins with `v_`.
    VectorAlu,
    /// An instruction in one of the encodings SOP1, SOP2, SOPC and SOPK.
    ScalarAlu,
    /// An instruction in the SMEM encoding.
    ScalarMemory,
    /// A buffer, flat, global or scratch load.
    VectorLoads,
    /// Such a store or atomic operation.
    VectorStores,
    /// Either of the last two.
    VectorMemory,
    /// A flat, global or scratch instruction.
    Flat,
    /// A flat instruction whose active lanes all address LDS.
    FlatLdsOnly,
    /// One of those, or a `ds_` instruction other than the global ones.
    Lds,
    /// A `ds_gws_` instruction.
    Gds,
    /// `s_branch` or `s_cbranch_`, taken or not.
    Branches,
    /// `s_sendmsg`.
    Messages,
    /// `v_cvt_`.
    Conversions,
    /// An addition or a subtraction of half-precision floats. A packed one counts once.
    Add16,
    /// A multiplication of them.
    Multiply16,
    /// A multiply-add of them.
    MultiplyAdd16,
    /// A reciprocal, root, exponential, logarithm, sine or cosine of them.
    Transcendental16,
    /// As [`Self::Add16`], in single precision.
    Add32,
    /// As [`Self::Multiply16`], in single precision.
    Multiply32,
    /// As [`Self::MultiplyAdd16`], in single precision.
    MultiplyAdd32,
    /// As [`Self::Transcendental16`], in single precision.
    Transcendental32,
    /// As [`Self::Add16`], in double precision.
    Add64,
    /// As [`Self::Multiply16`], in double precision.
    Multiply64,
    /// As [`Self::MultiplyAdd16`], in double precision.
    MultiplyAdd64,
    /// As [`Self::Transcendental16`], in double precision.
    Transcendental64,
    /// A wave starts.
    Waves,
    /// A work-item starts.
    Items,
    /// A wave starts with 64 work-items.
    FullWaves,
    /// With fewer than 64.
    WavesUnder64,
    /// With fewer than 48.
    WavesUnder48,
    /// With fewer than 32.
    WavesUnder32,
    /// With fewer than 16.
    WavesUnder16,
}

/// Memory requests are spread over this many channels, by address.
pub const CHANNELS: usize = 32;

/// Requests for 32 bytes and for 64, in that order.
pub type BySize = [u64; 2];

/// What one channel was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Requests {
    /// By loads.
    pub reads: BySize,
    /// By stores.
    pub writes: BySize,
    /// By atomic operations.
    pub atomics: BySize,
}

/// Exact counts of some work. Index it with a [`Count`].
#[derive(Clone, Debug)]
pub struct Counts {
    totals: [u64; Count::WavesUnder16 as usize + 1],
    /// A vector instruction makes a request for each aligned 64 bytes of global memory that its
    /// active lanes touch, and asks for 32 if they touch only one half. There is no cache.
    pub requests: [Requests; CHANNELS],
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            totals: [0; _],
            requests: Default::default(),
        }
    }
}

impl Index<Count> for Counts {
    type Output = u64;

    fn index(&self, count: Count) -> &u64 {
        &self.totals[count as usize]
    }
}

impl Counts {
    pub(crate) fn add_instruction(&mut self, Classes(mut classes): Classes) {
        while classes != 0 {
            self.totals[classes.trailing_zeros() as usize] += 1;
            classes &= classes - 1;
        }
    }

    pub(crate) fn add_wave(&mut self, items: u32) {
        for (count, amount) in [
            (Count::Waves, 1),
            (Count::Items, items),
            (Count::FullWaves, (items == 64).into()),
            (Count::WavesUnder64, (items < 64).into()),
            (Count::WavesUnder48, (items < 48).into()),
            (Count::WavesUnder32, (items < 32).into()),
            (Count::WavesUnder16, (items < 16).into()),
        ] {
            self.totals[count as usize] += u64::from(amount);
        }
    }
}

/// The counts that an instruction adds one to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Classes(u32);

impl Classes {
    pub const FLAT_LDS_ONLY: Self = Self(0).and(Count::FlatLdsOnly).and(Count::Lds);

    const fn and(self, count: Count) -> Self {
        Self(self.0 | 1 << count as u32)
    }

    pub fn of(encoding: &str, name: &str, operation: &Operation) -> Self {
        let writes = match operation {
            Operation::Transfer(transfer) => Some(!matches!(transfer.access, Access::Load { .. })),
            Operation::FormatLoad(_) => Some(false),
            _ => None,
        };
        let (unit, detail) = match (encoding, writes) {
            ("SOP1" | "SOP2" | "SOPC" | "SOPK", _) => (Some(Count::ScalarAlu), None),
            ("SMEM", _) => (Some(Count::ScalarMemory), None),
            ("SOPP", _) if name.contains("branch") => (Some(Count::Branches), None),
            ("SOPP", _) => ((name == "s_sendmsg").then_some(Count::Messages), None),
            ("DS", _) if name.starts_with("ds_gws_") => (Some(Count::Gds), None),
            ("DS", _) => (Some(Count::Lds), None),
            (_, Some(true)) => (Some(Count::VectorMemory), Some(Count::VectorStores)),
            (_, Some(false)) => (Some(Count::VectorMemory), Some(Count::VectorLoads)),
            _ if name.starts_with("v_") => (Some(Count::VectorAlu), arithmetic(name)),
            _ => (None, None),
        };
        let counts = [unit, detail, (encoding == "FLAT").then_some(Count::Flat)];
        let any = Self(0).and(Count::Instructions);
        counts.into_iter().flatten().fold(any, Self::and)
    }
}

/// What kind of arithmetic on floats the vector instruction of this name does.
fn arithmetic(name: &str) -> Option<Count> {
    use Count::*;
    let mut words = name.split('_').skip(1);
    let by_precision = match words.find(|word| !matches!(*word, "pk" | "div"))? {
        "cvt" => return Some(Conversions),
        "add" | "sub" | "subrev" => [Add16, Add32, Add64],
        "mul" => [Multiply16, Multiply32, Multiply64],
        "fma" | "fmac" | "fmas" | "fmamk" | "fmaak" | "mad" | "mac" | "madmk" | "madak" => {
            [MultiplyAdd16, MultiplyAdd32, MultiplyAdd64]
        }
        "rcp" | "rsq" | "sqrt" | "exp" | "log" | "sin" | "cos" => {
            [Transcendental16, Transcendental32, Transcendental64]
        }
        _ => return None,
    };
    let precision = ["f16", "f32", "f64"].map(|suffix| name.ends_with(suffix));
    Some(by_precision[precision.iter().position(|&is| is)?])
}
