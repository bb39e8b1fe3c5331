//! Instructions as they are executed: whatever the encoding said has been worked out already.

use crate::counts::Classes;
use crate::lanes::LANES;
use crate::ops::function::{Kernel, Single, Type};
use crate::ops::memory::Access;

/// A scalar register: those of the hardware keep their numbers, and a few of ours follow them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sgpr(pub u8);

impl Sgpr {
    pub const VCC: Self = Self(106);
    pub const M0: Self = Self(124);
    pub const EXEC: Self = Self(126);
    /// Always zero.
    pub const ZERO: Self = Self(160);
    /// The scalar condition code: 0 or 1.
    pub const SCC: Self = Self(161);
    /// Four pairs: the base and the limit of the LDS aperture, then of the private one.
    pub const APERTURES: Self = Self(162);

    pub fn plus(self, offset: u8) -> Self {
        Self(self.0.wrapping_add(offset))
    }
}

/// A vector register. The accumulation registers follow the 256 ordinary ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vgpr(pub u16);

impl Vgpr {
    pub const FIRST_ACCUMULATOR: u16 = 256;

    /// The register that an instruction's field names, in one file or the other.
    pub fn new(field: u32, accumulator: bool) -> Self {
        Self(
            (field & 0xff) as u16
                + if accumulator {
                    Self::FIRST_ACCUMULATOR
                } else {
                    0
                },
        )
    }

    pub fn plus(self, offset: u16) -> Self {
        Self(self.0 + offset)
    }
}

/// A scalar operand's 32 bits. One of the two fields is zero, so reading it takes no branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub register: Sgpr,
    pub constant: u32,
}

impl Word {
    pub const ZERO: Self = Self::constant(0);

    pub const fn constant(constant: u32) -> Self {
        Self {
            register: Sgpr::ZERO,
            constant,
        }
    }

    pub const fn register(register: Sgpr) -> Self {
        Self {
            register,
            constant: 0,
        }
    }
}

/// A decoded instruction.
pub struct Instruction {
    /// Its length in bytes.
    pub size: u8,
    pub(crate) classes: Classes,
    pub operation: Operation,
}

/// The tag has a byte to itself, which makes dispatching on it quicker.
#[repr(u8)]
pub enum Operation {
    Scalar(Scalar),
    Vector(Vector),
    CrossLane(CrossLane),
    ScalarLoad(ScalarLoad),
    Transfer(Transfer),
    FormatLoad(FormatLoad),
    /// `distance` counts bytes from the next instruction.
    Branch {
        condition: Condition,
        distance: i32,
    },
    /// A wait, a hint or a cache operation that means nothing here.
    Nothing,
    Control(Control),
}

/// A scalar ALU instruction.
pub struct Scalar {
    pub function: Single,
    /// The operands, laid end to end: at most two pairs and SCC.
    pub words: [Word; 5],
    pub destination: Sgpr,
    /// How many registers it writes.
    pub width: u8,
    pub sets_scc: bool,
    /// Whether the result goes to EXEC, and the old EXEC to the destination.
    pub saves_exec: bool,
}

/// Where one row of a vector operand comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Vector(Vgpr),
    Scalar(Word),
    /// Each lane's bit of a pair of scalar registers.
    Mask([Word; 2]),
    LaneId,
}

/// A part of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub low: u8,
    pub width: u8,
}

impl Field {
    pub fn half(high: bool) -> Self {
        Self {
            low: if high { 16 } else { 0 },
            width: 16,
        }
    }

    /// `word` with this field replaced by the low bits of `value`.
    #[inline(always)]
    pub fn insert(self, word: u32, value: u32) -> u32 {
        let mask = u32::MAX >> (32 - self.width) << self.low;
        word & !mask | value << self.low & mask
    }
}

/// Which bits of a register make the operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Select {
    Whole,
    Field {
        field: Field,
        signed: bool,
    },
    /// For each half of the operand, whether it is the register's upper half.
    Halves([bool; 2]),
    /// A half-precision float in the upper or lower half, converted to single precision.
    Widen {
        high: bool,
    },
}

/// One row of a vector operand.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub place: Place,
    pub select: Select,
    /// Sign bits to clear (`abs`), and then sign bits to flip (`neg`).
    pub clear: u32,
    pub flip: u32,
    /// Whether the three fields above change anything.
    pub modified: bool,
    /// Which source this row belongs to, from 0.
    pub source: u8,
    /// Whether it is the second of that source's two registers.
    pub upper: bool,
    pub kind: Type,
}

/// What happens to the bits of the destination that a narrow result does not fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Zero,
    SignExtend,
    Keep,
}

/// Data-parallel primitives: the first source is read from another lane.
pub struct Dpp {
    /// The lane that each of the lanes in `fed` reads. The others have no source.
    pub from: [u8; LANES],
    pub fed: u64,
    /// The lanes that the row and bank masks leave on.
    pub enabled: u64,
    /// Whether a lane with no source reads zero, rather than being turned off.
    pub zero_fill: bool,
}

/// The rarer parts of a vector instruction.
#[derive(Default)]
pub struct Modifiers {
    pub dpp: Option<Dpp>,
    /// The output modifier: a power of two to multiply a float by.
    pub scale: i8,
    /// Whether a float is clamped between 0 and 1.
    pub clamp: bool,
    pub field: Option<(Field, Rest)>,
    pub writes_exec: bool,
}

/// A vector ALU instruction.
pub struct Vector {
    pub kernel: &'static dyn Kernel,
    pub inputs: Box<[Input]>,
    pub value: Option<(Vgpr, Type)>,
    /// Where the mask of a comparison or a carry goes.
    pub flag: Option<Sgpr>,
    /// The bits of the MODE register that it depends on.
    pub mode_bits: u8,
    pub modifiers: Option<Box<Modifiers>>,
}

/// Moves between lanes, or between a lane and a scalar register.
#[derive(Clone, Copy)]
pub enum CrossLane {
    /// Reads the given lane, or else the first active one.
    Read {
        destination: Sgpr,
        source: Vgpr,
        lane: Option<Word>,
    },
    Write {
        destination: Vgpr,
        value: Word,
        lane: Word,
    },
    Swap(Vgpr, Vgpr),
    /// Each lane pulls from, or pushes to, the lane at a byte address.
    Permute {
        pull: bool,
        destination: Vgpr,
        address: Vgpr,
        offset: u16,
        source: Vgpr,
    },
    Swizzle {
        destination: Vgpr,
        source: Vgpr,
        pattern: u16,
    },
}

/// `s_load_dword` and its wider forms.
#[derive(Clone, Copy)]
pub struct ScalarLoad {
    pub destination: Sgpr,
    pub words: u8,
    pub base: Sgpr,
    pub register_offset: Word,
    pub offset: i32,
}

/// An address through a buffer descriptor.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub descriptor: Sgpr,
    pub index: Option<Vgpr>,
    pub lane_offset: Option<Vgpr>,
    pub wave_offset: Word,
}

/// How each lane finds its address.
#[derive(Clone, Copy)]
pub enum Address {
    /// `second` is the offset of a second access, which uses the next registers.
    Lds {
        register: Vgpr,
        second: Option<u32>,
    },
    /// 64 bits that may lie in either aperture.
    Flat(Vgpr),
    /// 64 bits, or 32 that are added to a scalar base.
    Global {
        register: Vgpr,
        base: Option<Sgpr>,
    },
    Scratch {
        register: Option<Vgpr>,
        base: Word,
    },
    Buffer(Buffer),
}

/// A vector load, store or atomic operation.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub access: &'static Access,
    pub address: Address,
    pub offset: i32,
    /// The value to store or the first operand, then the second of either.
    pub data: [Vgpr; 2],
    pub destination: Option<Vgpr>,
    /// Whether it bypasses the caches, as an atomic load does.
    pub coherent: bool,
}

/// A load that converts its elements as the buffer's descriptor says.
#[derive(Clone, Copy)]
pub struct FormatLoad {
    pub buffer: Buffer,
    pub offset: u16,
    pub destination: Vgpr,
    pub components: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Always,
    Scc(bool),
    /// Whether VCC or EXEC has any bit set.
    Any(Sgpr, bool),
}

/// A field of a hardware register.
#[derive(Clone, Copy)]
pub struct HardwareField {
    pub register: u8,
    pub field: Field,
}

/// Everything that steers a wave, but for branches.
pub enum Control {
    End,
    Barrier,
    /// Waits for this many other waves, from any workgroup.
    GlobalBarrier(Vgpr),
    Sleep,
    Fence,
    Interrupt,
    Trap(u8),
    /// Saves the address of the next instruction, jumps to an address, or both.
    Jump {
        link: Option<Sgpr>,
        target: Option<[Word; 2]>,
    },
    Call {
        link: Sgpr,
        distance: i32,
    },
    Clock(Sgpr),
    GetRegister(Sgpr, HardwareField),
    SetMode(Field, Word),
    /// Turns indexing of vector registers on, for the operands in `mask`.
    IndexOn {
        index: Word,
        mask: u8,
    },
    IndexOff,
    /// Describes an instruction that the interpreter lacks.
    Unsupported(Box<str>),
}
