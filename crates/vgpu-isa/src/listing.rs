//! Says what the interpreter has understood of an instruction, for comparing with a disassembler.
//!
//! A listing is made from the very form that is executed, and not from the encoding.

use crate::Arch;
use crate::decode::decode;
use crate::instruction::{
    Address, Buffer, Control, CrossLane, Field, Input, Operation, Place, Rest, Scalar, Select,
    Sgpr, Transfer, Vector, Vgpr, Word,
};
use crate::lanes::join;
use crate::ops::function::Type;
use crate::ops::memory::Access;

/// One register, or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A scalar register, numbered as in an instruction: VCC is 106 and 107.
    Scalar(u8),
    /// A vector register.
    Vector(u16),
    /// An accumulation register.
    Accumulator(u16),
    /// A word of the LDS aperture's base (0, 1) or limit (2, 3), or of the private one's (4 to 7).
    Aperture(u8),
    /// A constant's bits, and how many of them count.
    Constant(u64, u32),
}

/// A decoded instruction.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Its name in assembly language, without a suffix for the encoding.
    pub name: String,
    /// Its length in bytes.
    pub size: usize,
    /// In the order of assembly language, and then any that the language leaves unsaid.
    pub operands: Vec<Operand>,
    /// Those that change something, such as `src0:neg`, `dst:bits(16,16)`, `clamp` or `offset:4`.
    pub modifiers: Vec<String>,
}

/// Decodes the instruction that begins with `words`, if the interpreter supports it.
pub fn list(arch: Arch, words: [u32; 2]) -> Option<Listing> {
    let (mnemonic, instruction) = decode(arch, words);
    let mnemonic = mnemonic?;
    let mut listing = Listing {
        name: mnemonic.name.concat(),
        size: instruction.size.into(),
        ..Listing::default()
    };
    match &instruction.operation {
        Operation::Scalar(scalar) => listing.scalar(scalar, mnemonic.inputs),
        Operation::Vector(vector) => listing.vector(vector),
        Operation::CrossLane(operation) => listing.cross_lane(*operation),
        Operation::Transfer(transfer) => listing.transfer(transfer),
        Operation::Control(control) => listing.control(control),
        Operation::ScalarLoad(load) => {
            listing.scalars(load.destination, load.words);
            listing.scalars(load.base, 2);
            listing.optional(load.register_offset);
            listing.offset("offset", load.offset);
        }
        Operation::FormatLoad(load) => {
            listing.vectors(load.destination, load.components.into());
            listing.buffer(load.buffer);
            listing.offset("offset", load.offset.into());
        }
        Operation::Branch { distance, .. } => listing.distance(*distance),
        Operation::Nothing => {}
    }
    Some(listing)
}

impl Listing {
    fn scalars(&mut self, first: Sgpr, count: u8) {
        let operand = |Sgpr(n)| {
            n.checked_sub(Sgpr::APERTURES.0)
                .map_or(Operand::Scalar(n), Operand::Aperture)
        };
        self.operands
            .extend((0..count).map(|i| operand(first.plus(i))));
    }

    fn vectors(&mut self, first: Vgpr, count: u16) {
        let operand = |Vgpr(n)| {
            n.checked_sub(Vgpr::FIRST_ACCUMULATOR)
                .map_or(Operand::Vector(n), Operand::Accumulator)
        };
        self.operands
            .extend((0..count).map(|i| operand(first.plus(i))));
    }

    /// A scalar operand of one or two words, of which `width` bits count.
    fn words(&mut self, words: &[Word], width: u32) {
        let (low, high) = (words[0], words.get(1).unwrap_or(&Word::ZERO));
        if low.register == Sgpr::ZERO {
            self.operands
                .push(Operand::Constant(join(low.constant, high.constant), width));
        } else {
            words.iter().for_each(|word| self.scalars(word.register, 1));
        }
    }

    fn optional(&mut self, word: Word) {
        if word != Word::ZERO {
            self.words(&[word], 32);
        }
    }

    fn distance(&mut self, bytes: i32) {
        self.words(&[Word::constant((bytes / 4) as u32)], 16);
    }

    fn when(&mut self, condition: bool, modifier: impl Into<String>) {
        self.modifiers.extend(condition.then(|| modifier.into()));
    }

    fn offset(&mut self, name: &str, bytes: i32) {
        self.when(bytes != 0, format!("{name}:{bytes}"));
    }

    fn field(&mut self, of: &str, Field { low, width }: Field) {
        self.modifiers.push(format!("{of}:bits({low},{width})"));
    }

    fn scalar(&mut self, scalar: &Scalar, inputs: &[Type]) {
        self.scalars(scalar.destination, scalar.width);
        let mut position = 0;
        for kind in inputs.iter().filter(|&&kind| kind != Type::Flag) {
            self.words(
                &scalar.words[position..][..kind.words()],
                32 * kind.words() as u32,
            );
            position += kind.words();
        }
    }

    fn vector(&mut self, vector: &Vector) {
        if let Some((register, kind)) = vector.value {
            self.vectors(register, kind.words() as u16);
        }
        if let Some(register) = vector.flag {
            self.scalars(register, 2);
        }
        for rows in vector.inputs.chunk_by(|a, b| a.source == b.source) {
            self.source(rows);
            self.source_modifiers(rows);
        }
        let Some(modifiers) = &vector.modifiers else {
            return;
        };
        self.when(modifiers.clamp, "clamp");
        self.offset("scale", modifiers.scale.into());
        self.when(
            modifiers.dpp.as_ref().is_some_and(|dpp| dpp.zero_fill),
            "bound_ctrl",
        );
        // Keeping the upper half is part of some opcodes, and no modifier in assembly language.
        if let Some((field, rest)) = modifiers
            .field
            .filter(|&field| field != (Field::half(false), Rest::Keep))
        {
            self.field("dst", field);
            self.when(rest == Rest::SignExtend, "dst:sext");
            self.when(rest == Rest::Keep, "dst:keep");
        }
    }

    fn source(&mut self, rows: &[Input]) {
        let (first, count) = (rows[0], rows.len() as u8);
        let half = first.kind.is_half()
            || first.kind == Type::PackedF16
            || matches!(first.select, Select::Widen { .. });
        match first.place {
            Place::LaneId => {}
            Place::Mask(words) => self.words(&words, 64),
            Place::Vector(Vgpr(n)) => self.vectors(Vgpr(n - u16::from(first.upper)), count.into()),
            Place::Scalar(Word {
                register: Sgpr(n), ..
            }) if Sgpr(n) != Sgpr::ZERO => {
                self.scalars(Sgpr(n - u8::from(first.upper)), count);
            }
            Place::Scalar(_) => {
                let word = |upper| match rows
                    .iter()
                    .find(|row| row.upper == upper)
                    .map(|row| row.place)
                {
                    Some(Place::Scalar(word)) => word,
                    _ => Word::ZERO,
                };
                let wide = matches!(first.kind, Type::F64 | Type::Signed64 | Type::Unsigned64);
                self.words(
                    &[word(false), word(true)],
                    if half { 16 } else { 32 << u32::from(wide) },
                );
            }
        }
    }

    fn source_modifiers(&mut self, rows: &[Input]) {
        let (first, last) = (rows[0], rows[rows.len() - 1]);
        let source = format!("src{}", first.source);
        let mut upper = [first.upper, last.upper || rows.len() == 1];
        let mut widened = false;
        match first.select {
            Select::Whole => {}
            Select::Halves(halves) => upper = halves,
            Select::Widen { high } => (upper[0], widened) = (high, true),
            Select::Field { field, signed } => {
                self.field(&source, field);
                self.when(signed, format!("{source}:sext"));
            }
        }
        let negated = match first.kind {
            Type::PackedInt16 | Type::PackedF16 => {
                [first.flip & 0xffff != 0, first.flip >> 16 != 0]
            }
            Type::PackedInt32 | Type::PackedF32 => [first.flip != 0, last.flip != 0],
            _ => [last.flip != 0, false],
        };
        for (set, name) in [
            (negated[0], "neg"),
            (negated[1], "neg_hi"),
            (last.clear != 0, "abs"),
            (upper[0], "first_is_upper"),
            (!upper[1], "second_is_lower"),
            (widened, "half"),
        ] {
            self.when(set, format!("{source}:{name}"));
        }
    }

    fn cross_lane(&mut self, operation: CrossLane) {
        match operation {
            CrossLane::Read {
                destination,
                source,
                lane,
            } => {
                self.scalars(destination, 1);
                self.vectors(source, 1);
                lane.iter().for_each(|&lane| self.words(&[lane], 32));
            }
            CrossLane::Write {
                destination,
                value,
                lane,
            } => {
                self.vectors(destination, 1);
                [value, lane]
                    .iter()
                    .for_each(|&word| self.words(&[word], 32));
            }
            CrossLane::Swap(a, b)
            | CrossLane::Swizzle {
                destination: a,
                source: b,
                ..
            } => {
                [a, b]
                    .iter()
                    .for_each(|&register| self.vectors(register, 1));
            }
            CrossLane::Permute {
                destination,
                address,
                offset,
                source,
                ..
            } => {
                [destination, address, source]
                    .iter()
                    .for_each(|&register| self.vectors(register, 1));
                self.offset("offset", offset.into());
            }
        }
    }

    fn buffer(&mut self, buffer: Buffer) {
        for (register, name) in [(buffer.index, "idxen"), (buffer.lane_offset, "offen")] {
            register
                .iter()
                .for_each(|&register| self.vectors(register, 1));
            self.when(register.is_some(), name);
        }
        self.scalars(buffer.descriptor, 4);
        self.words(&[buffer.wave_offset], 32);
    }

    fn transfer(&mut self, transfer: &Transfer) {
        let words = transfer.access.words();
        let accesses = 1 + u8::from(matches!(
            transfer.address,
            Address::Lds {
                second: Some(_),
                ..
            }
        ));
        let sent = match *transfer.access {
            Access::Load { .. } => 0,
            Access::Store { .. } => accesses,
            Access::Atomic { operands, .. } => operands,
        };
        let data = |listing: &mut Self| {
            transfer.data[..sent.into()]
                .iter()
                .for_each(|&data| listing.vectors(data, words))
        };
        // A buffer's atomic operation returns its result in place of its data.
        let in_place = matches!(transfer.address, Address::Buffer(_)) && sent > 0;
        if let Some(destination) = transfer.destination.filter(|_| !in_place) {
            self.vectors(destination, words * u16::from(accesses));
        }
        self.offset("offset", transfer.offset);
        match transfer.address {
            Address::Lds { register, second } => {
                self.vectors(register, 1);
                data(self);
                self.offset("offset1", second.unwrap_or(0) as i32);
            }
            Address::Flat(register)
            | Address::Global {
                register,
                base: None,
            } => {
                self.vectors(register, 2);
                data(self);
            }
            Address::Global {
                register,
                base: Some(base),
            } => {
                self.vectors(register, 1);
                data(self);
                self.scalars(base, 2);
            }
            Address::Scratch { register, base } => {
                register
                    .iter()
                    .for_each(|&register| self.vectors(register, 1));
                data(self);
                self.optional(base);
            }
            Address::Buffer(buffer) => {
                data(self);
                self.buffer(buffer);
            }
        }
    }

    fn control(&mut self, control: &Control) {
        match *control {
            Control::Jump { link, target } => {
                link.iter().for_each(|&link| self.scalars(link, 2));
                target.iter().for_each(|target| self.words(target, 64));
            }
            Control::Call { link, distance } => {
                self.scalars(link, 2);
                self.distance(distance);
            }
            Control::GlobalBarrier(register) => self.vectors(register, 1),
            Control::Clock(register) => self.scalars(register, 2),
            Control::GetRegister(register, _) => self.scalars(register, 1),
            Control::SetMode(_, word) | Control::IndexOn { index: word, .. } => {
                self.words(&[word], 32)
            }
            _ => {}
        }
    }
}
