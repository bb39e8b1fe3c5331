//! The vector memory encodings: LDS, flat (with global and scratch) and buffer.

use super::operand::sgpr;
use super::{Decoded, Decoder, named, prefixed};
use crate::Arch;
use crate::instruction::{
    Address, Buffer, Control, CrossLane, FormatLoad, Operation, Transfer, Vgpr, Word,
};
use crate::lanes::{bit, bits, signed_bits};
use crate::ops::MemoryOp;
use crate::ops::memory::Access;

/// The value of a scalar address field that names no register.
const OFF: u32 = 0x7f;

impl Decoder {
    pub(super) fn ds(&mut self, opcode: u32) -> Decoded {
        let register = Vgpr::new(self.second, false);
        let [first, second, destination] =
            [8, 16, 24].map(|at| Vgpr::new(self.second >> at, bit(self.first, 25)));
        let offset = self.first as u16;
        let permute = |name, pull| {
            let permute = CrossLane::Permute {
                pull,
                destination,
                address: register,
                offset,
                source: first,
            };
            named(name, Operation::CrossLane(permute))
        };
        let op = match (opcode, bit(self.first, 16)) {
            // Each barrier instruction carries the count again, so the initial one is not needed.
            (153, true) => return named("ds_gws_init", Operation::Nothing),
            (157, true) if offset == 0 => {
                let others = Vgpr::new(self.second, bit(self.first, 25));
                return named(
                    "ds_gws_barrier",
                    Operation::Control(Control::GlobalBarrier(others)),
                );
            }
            (_, true) => return None,
            (61, _) => {
                let swizzle = CrossLane::Swizzle {
                    destination,
                    source: register,
                    pattern: offset,
                };
                return named("ds_swizzle_b32", Operation::CrossLane(swizzle));
            }
            (62, _) => return permute("ds_permute_b32", false),
            (63, _) => return permute("ds_bpermute_b32", true),
            _ => self.ops.lds.get(opcode)?,
        };
        let unit = u32::from(op.access.bytes()) * if op.name.contains("2st64_") { 64 } else { 1 };
        let (offset, second_offset) = if op.name.contains("2_") || op.name.contains("2st64_") {
            (
                bits(self.first, 0, 8) * unit,
                Some(bits(self.first, 8, 8) * unit),
            )
        } else {
            (offset.into(), None)
        };
        let transfer = Transfer {
            access: &op.access,
            address: Address::Lds {
                register,
                second: second_offset,
            },
            offset: offset as i32,
            data: [first, second],
            destination: (!op.access.writes() || op.name.contains("_rtn_")).then_some(destination),
            coherent: false,
        };
        prefixed("ds_", &op.name, Operation::Transfer(transfer))
    }

    /// The encodings share their opcodes, but for these exceptions.
    fn has_form(&self, op: &MemoryOp, address: &Address) -> bool {
        match (address, op.name.as_str()) {
            (Address::Scratch { .. }, _) => !matches!(op.access, Access::Atomic { .. }),
            (Address::Flat(_), "atomic_add_f32" | "atomic_pk_add_f16") => self.arch == Arch::Gfx942,
            (Address::Buffer(_), "atomic_pk_add_bf16") => false,
            _ => true,
        }
    }

    /// `coherent` is the GLC bit, which also makes an atomic operation return the old value.
    fn transfer(
        &self,
        prefix: &'static str,
        opcode: u32,
        address: Address,
        offset: i32,
        coherent: bool,
        destination_at: u32,
    ) -> Decoded {
        let op = self.ops.memory.get(opcode)?;
        if !self.has_form(op, &address) {
            return None;
        }
        let [data, destination] =
            [8, destination_at].map(|at| Vgpr::new(self.second >> at, bit(self.second, 23)));
        let returns = match op.access {
            Access::Load { .. } => true,
            Access::Store { .. } => false,
            Access::Atomic { .. } => coherent,
        };
        let transfer = Transfer {
            access: &op.access,
            address,
            offset,
            data: [data, data.plus(op.access.words())],
            destination: returns.then_some(destination),
            coherent,
        };
        prefixed(prefix, &op.name, Operation::Transfer(transfer))
    }

    pub(super) fn flat(&mut self, opcode: u32) -> Decoded {
        let register = Vgpr::new(self.second, false);
        let base = Some(bits(self.second, 16, 7))
            .filter(|&field| field != OFF)
            .map(sgpr);
        let signed_offset = signed_bits(self.first, 0, 13);
        // On gfx90a this bit sends the data to LDS; on gfx942 it enables a scratch address register.
        let extra = bit(self.first, 13);
        let (prefix, address, offset) = match (bits(self.first, 14, 2), self.arch) {
            (_, Arch::Gfx90a) if extra => return None,
            (0, _) => (
                "flat_",
                Address::Flat(register),
                bits(self.first, 0, 12) as i32,
            ),
            (1, arch) => {
                let register =
                    (extra || arch == Arch::Gfx90a && base.is_none()).then_some(register);
                (
                    "scratch_",
                    Address::Scratch {
                        register,
                        base: base.map_or(Word::ZERO, Word::register),
                    },
                    signed_offset,
                )
            }
            (2, _) => ("global_", Address::Global { register, base }, signed_offset),
            _ => return None,
        };
        self.transfer(prefix, opcode, address, offset, bit(self.first, 16), 24)
    }

    pub(super) fn mubuf(&mut self, opcode: u32) -> Decoded {
        const FORMATS: [&str; 4] = ["x", "xy", "xyz", "xyzw"];
        let fence = |name| named(name, Operation::Control(Control::Fence));
        match (opcode, self.arch) {
            (40, _) => return fence("buffer_wbl2"),
            (41, Arch::Gfx90a) => return fence("buffer_invl2"),
            (41, Arch::Gfx942) => return fence("buffer_inv"),
            (62, Arch::Gfx90a) => return fence("buffer_wbinvl1"),
            (63, Arch::Gfx90a) => return fence("buffer_wbinvl1_vol"),
            // A load straight into LDS.
            _ if bit(self.first, 16) => return None,
            _ => {}
        }
        let (register, indexed) = (Vgpr::new(self.second, false), bit(self.first, 13));
        let buffer = Buffer {
            descriptor: sgpr(bits(self.second, 16, 5) << 2),
            index: indexed.then_some(register),
            lane_offset: bit(self.first, 12).then_some(register.plus(indexed.into())),
            wave_offset: self.word(self.second >> 24)?,
        };
        let offset = bits(self.first, 0, 12) as u16;
        if let Some(suffix) = FORMATS.get(opcode as usize) {
            let destination = Vgpr::new(self.second >> 8, bit(self.second, 23));
            let load = FormatLoad {
                buffer,
                offset,
                destination,
                components: opcode as u8 + 1,
            };
            return prefixed("buffer_load_format_", suffix, Operation::FormatLoad(load));
        }
        self.transfer(
            "buffer_",
            opcode,
            Address::Buffer(buffer),
            offset.into(),
            bit(self.first, 14),
            8,
        )
    }
}
