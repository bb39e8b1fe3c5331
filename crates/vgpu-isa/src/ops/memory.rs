//! Loads, stores and atomic operations, apart from how they find their addresses.

use half::{bf16, f16};

use super::function::{Function, Single, single};
use super::math::{max, min};
use super::{MemoryOp, Table};
use crate::Arch;

/// The part of a register that a narrow access uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    Low,
    High,
}

/// What a lane does at its address.
#[derive(Clone, Copy)]
pub enum Access {
    Load {
        bytes: u8,
        signed: bool,
        part: Part,
    },
    Store {
        bytes: u8,
        part: Part,
    },
    /// Replaces the old value by a function of it and of one or two operands.
    Atomic {
        bytes: u8,
        operands: u8,
        function: Single,
    },
}

impl Access {
    pub fn load(bytes: u8) -> Self {
        narrow_load(bytes, false, Part::Whole)
    }

    pub fn store(bytes: u8) -> Self {
        Self::Store {
            bytes,
            part: Part::Whole,
        }
    }

    pub fn bytes(self) -> u8 {
        let (Self::Load { bytes, .. } | Self::Store { bytes, .. } | Self::Atomic { bytes, .. }) =
            self;
        bytes
    }

    /// How many registers a value takes.
    pub fn words(self) -> u16 {
        self.bytes().div_ceil(4).into()
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Load { .. })
    }
}

fn narrow_load(bytes: u8, signed: bool, part: Part) -> Access {
    Access::Load {
        bytes,
        signed,
        part,
    }
}

fn store_high(bytes: u8) -> Access {
    Access::Store {
        bytes,
        part: Part::High,
    }
}

fn atomic<A, F: Function<A>>(function: F) -> Access {
    let inputs = F::SIGNATURE.inputs;
    Access::Atomic {
        bytes: 4 * inputs[0].words() as u8,
        operands: inputs.len() as u8 - 1,
        function: single(function),
    }
}

/// The 32-bit and the 64-bit form of an atomic operation.
macro_rules! sizes {
    ($narrow:ty, $wide:ty, |$($arg:ident),*| $body:expr) => {
        [atomic(|$($arg: $narrow),*| $body), atomic(|$($arg: $wide),*| $body)]
    };
}

/// An atomic operation on integers: its opcode and name in the global encodings, its opcode and
/// name in LDS, and its two sizes.
type IntegerAtomic = (u32, &'static str, u32, &'static str, [Access; 2]);

#[rustfmt::skip]
fn integer_atomics() -> [IntegerAtomic; 11] {
    [
        (66, "add", 0, "add_u", sizes!(u32, u64, |old, x| old.wrapping_add(x))),
        (67, "sub", 1, "sub_u", sizes!(u32, u64, |old, x| old.wrapping_sub(x))),
        (68, "smin", 5, "min_i", sizes!(i32, i64, |old, x| old.min(x))),
        (69, "umin", 7, "min_u", sizes!(u32, u64, |old, x| old.min(x))),
        (70, "smax", 6, "max_i", sizes!(i32, i64, |old, x| old.max(x))),
        (71, "umax", 8, "max_u", sizes!(u32, u64, |old, x| old.max(x))),
        (72, "and", 9, "and_b", sizes!(u32, u64, |old, x| old & x)),
        (73, "or", 10, "or_b", sizes!(u32, u64, |old, x| old | x)),
        (74, "xor", 11, "xor_b", sizes!(u32, u64, |old, x| old ^ x)),
        (75, "inc", 3, "inc_u", sizes!(u32, u64, |old, x| if old >= x { 0 } else { old + 1 })),
        (76, "dec", 4, "dec_u", sizes!(u32, u64, |old, x| if old == 0 || old > x { x } else { old - 1 })),
    ]
}

fn swap() -> [Access; 2] {
    sizes!(u32, u64, |_old, x| x)
}

fn float_add() -> [Access; 2] {
    sizes!(f32, f64, |old, x| old + x)
}

fn float_min() -> [Access; 2] {
    sizes!(f32, f64, |old, x| min(old, x))
}

fn float_max() -> [Access; 2] {
    sizes!(f32, f64, |old, x| max(old, x))
}

fn add_halves() -> Access {
    atomic(|old: [f16; 2], x: [f16; 2]| [old[0] + x[0], old[1] + x[1]])
}

fn add_bfloats() -> Access {
    atomic(|old: [u16; 2], x: [u16; 2]| {
        [0, 1].map(|i| (bf16::from_bits(old[i]) + bf16::from_bits(x[i])).to_bits())
    })
}

impl Table<MemoryOp> {
    #[inline(never)]
    fn op(&mut self, opcode: u32, name: &str, access: Access) {
        self.insert(
            opcode,
            MemoryOp {
                name: name.into(),
                access,
            },
        );
    }

    /// An atomic operation on LDS such as `add_u32`, and its form that returns, `add_rtn_u32`.
    fn with_return(&mut self, opcode: u32, returning: u32, name: &str, access: Access) {
        let (operation, suffix) = name.rsplit_once('_').expect("the name ends in a type");
        self.op(opcode, name, access);
        self.op(returning, &format!("{operation}_rtn_{suffix}"), access);
    }

    /// The same in both sizes, for a name that lacks its size.
    fn family(&mut self, opcode: u32, name: &str, [narrow, wide]: [Access; 2]) {
        self.with_return(opcode, opcode + 32, &format!("{name}32"), narrow);
        self.with_return(opcode + 64, opcode + 96, &format!("{name}64"), wide);
    }
}

pub fn global_table(arch: Arch) -> Table<MemoryOp> {
    let mut t: Table<MemoryOp> = Table(Vec::new());
    t.op(16, "load_ubyte", Access::load(1));
    t.op(17, "load_sbyte", narrow_load(1, true, Part::Whole));
    t.op(18, "load_ushort", Access::load(2));
    t.op(19, "load_sshort", narrow_load(2, true, Part::Whole));
    t.op(24, "store_byte", Access::store(1));
    t.op(25, "store_byte_d16_hi", store_high(1));
    t.op(26, "store_short", Access::store(2));
    t.op(27, "store_short_d16_hi", store_high(2));
    for (index, suffix) in (0..).zip(["", "x2", "x3", "x4"]) {
        t.op(
            20 + u32::from(index),
            &format!("load_dword{suffix}"),
            Access::load(4 * index + 4),
        );
        t.op(
            28 + u32::from(index),
            &format!("store_dword{suffix}"),
            Access::store(4 * index + 4),
        );
    }
    for (opcode, name, bytes, signed) in [
        (32, "ubyte", 1, false),
        (34, "sbyte", 1, true),
        (36, "short", 2, false),
    ] {
        t.op(
            opcode,
            &format!("load_{name}_d16"),
            narrow_load(bytes, signed, Part::Low),
        );
        t.op(
            opcode + 1,
            &format!("load_{name}_d16_hi"),
            narrow_load(bytes, signed, Part::High),
        );
    }
    let compare_swap = sizes!(u32, u64, |old, new, expected| if old == expected {
        new
    } else {
        old
    });
    let shared = integer_atomics().map(|(opcode, name, _, _, sizes)| (opcode, name, sizes));
    for (opcode, name, [narrow, wide]) in [(64, "swap", swap()), (65, "cmpswap", compare_swap)]
        .into_iter()
        .chain(shared)
    {
        t.op(opcode, &format!("atomic_{name}"), narrow);
        t.op(opcode + 32, &format!("atomic_{name}_x2"), wide);
    }
    t.op(77, "atomic_add_f32", float_add()[0]);
    t.op(78, "atomic_pk_add_f16", add_halves());
    t.op(79, "atomic_add_f64", float_add()[1]);
    t.op(80, "atomic_min_f64", float_min()[1]);
    t.op(81, "atomic_max_f64", float_max()[1]);
    if arch == Arch::Gfx942 {
        t.op(82, "atomic_pk_add_bf16", add_bfloats());
    }
    t
}

/// The decoder reads from an LDS operation's name whether it returns (`_rtn_`), and whether it
/// makes two accesses (`2_`, `2st64_`).
pub fn lds_table(arch: Arch) -> Table<MemoryOp> {
    let mut t: Table<MemoryOp> = Table(Vec::new());
    for (_, _, opcode, name, sizes) in integer_atomics() {
        t.family(opcode, name, sizes);
    }
    t.family(2, "rsub_u", sizes!(u32, u64, |old, x| x.wrapping_sub(old)));
    t.family(
        12,
        "mskor_b",
        sizes!(u32, u64, |old, mask, x| old & !mask | x),
    );
    t.family(
        16,
        "cmpst_b",
        sizes!(u32, u64, |old, expected, new| if old == expected {
            new
        } else {
            old
        }),
    );
    t.family(18, "min_f", float_min());
    t.family(19, "max_f", float_max());
    t.with_return(21, 53, "add_f32", float_add()[0]);
    t.with_return(92, 124, "add_f64", float_add()[1]);
    t.op(45, "wrxchg_rtn_b32", swap()[0]);
    t.op(109, "wrxchg_rtn_b64", swap()[1]);
    if arch == Arch::Gfx942 {
        t.with_return(23, 183, "pk_add_f16", add_halves());
        t.with_return(24, 184, "pk_add_bf16", add_bfloats());
    }
    for (index, form) in (0..).zip(["", "2", "2st64"]) {
        t.op(13 + index, &format!("write{form}_b32"), Access::store(4));
        t.op(77 + index, &format!("write{form}_b64"), Access::store(8));
        t.op(54 + index, &format!("read{form}_b32"), Access::load(4));
        t.op(118 + index, &format!("read{form}_b64"), Access::load(8));
    }
    t.op(30, "write_b8", Access::store(1));
    t.op(31, "write_b16", Access::store(2));
    t.op(84, "write_b8_d16_hi", store_high(1));
    t.op(85, "write_b16_d16_hi", store_high(2));
    t.op(222, "write_b96", Access::store(12));
    t.op(223, "write_b128", Access::store(16));
    t.op(57, "read_i8", narrow_load(1, true, Part::Whole));
    t.op(58, "read_u8", Access::load(1));
    t.op(59, "read_i16", narrow_load(2, true, Part::Whole));
    t.op(60, "read_u16", Access::load(2));
    t.op(254, "read_b96", Access::load(12));
    t.op(255, "read_b128", Access::load(16));
    for (opcode, name, bytes, signed) in [
        (86, "u8", 1, false),
        (88, "i8", 1, true),
        (90, "u16", 2, false),
    ] {
        t.op(
            opcode,
            &format!("read_{name}_d16"),
            narrow_load(bytes, signed, Part::Low),
        );
        t.op(
            opcode + 1,
            &format!("read_{name}_d16_hi"),
            narrow_load(bytes, signed, Part::High),
        );
    }
    t
}
