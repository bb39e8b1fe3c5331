//! The scalar encodings.

use super::operand::{LITERAL, pair, sgpr};
use super::{Decoded, Decoder, Mnemonic, named};
use crate::instruction::{
    Condition, Control, Field, HardwareField, Operation, Scalar, ScalarLoad, Sgpr, Word,
};
use crate::lanes::{bit, bits, signed_bits};
use crate::ops::function::Type;
use crate::ops::{SOP1, SOP2, SOPC, SOPK, ScalarForm};
use crate::wave::HW_REG_MODE;

fn control(name: &'static str, control: Control) -> Decoded {
    named(name, Operation::Control(control))
}

/// The message of `s_sendmsg` that interrupts the host.
const MSG_INTERRUPT: u32 = 1;
/// The trap of `__builtin_debugtrap`, which does nothing without a debugger.
const DEBUG_TRAP: u8 = 3;

impl Decoder {
    fn destination(&self) -> Sgpr {
        sgpr(self.first >> 16)
    }

    /// The distance in bytes of a branch.
    fn distance(&self) -> i32 {
        4 * signed_bits(self.first, 0, 16)
    }

    fn scalar_alu(&mut self, opcode: u32) -> Decoded {
        let op = self.ops.scalar.get(opcode)?;
        let immediate = (SOPK..SOPC).contains(&opcode);
        let mut words = [Word::ZERO; 5];
        let mut position = 0;
        for (source, &kind) in (0..).zip(op.signature.inputs) {
            let operand = match (source, op.form) {
                _ if kind == Type::Flag => [Word::register(Sgpr::SCC); 2],
                (0, ScalarForm::Unsigned) => [Word::constant(self.first & 0xffff); 2],
                (0, _) if immediate => [Word::constant(signed_bits(self.first, 0, 16) as u32); 2],
                (1, form) if immediate || form == ScalarForm::Update => pair(self.destination()),
                (1, ScalarForm::SaveExec) => pair(Sgpr::EXEC),
                _ => self.scalar(bits(self.first, 8 * source, 8), kind)?,
            };
            words[position..][..kind.words()].copy_from_slice(&operand[..kind.words()]);
            position += kind.words();
        }
        let scalar = Scalar {
            function: op.function,
            words,
            destination: self.destination(),
            width: op.signature.value.map_or(0, Type::words) as u8,
            sets_scc: op.signature.flag,
            saves_exec: op.form == ScalarForm::SaveExec,
        };
        let mnemonic = Mnemonic {
            name: ["", &op.name],
            inputs: op.signature.inputs,
        };
        Some((mnemonic, Operation::Scalar(scalar)))
    }

    pub(super) fn sop2(&mut self, opcode: u32) -> Decoded {
        self.scalar_alu(SOP2 + opcode)
    }

    pub(super) fn sop1(&mut self, opcode: u32) -> Decoded {
        let link = Some(self.destination());
        let mut target = || self.scalar(self.first & 0xff, Type::Unsigned64);
        match opcode {
            28 => control("s_getpc_b64", Control::Jump { link, target: None }),
            29 => control(
                "s_setpc_b64",
                Control::Jump {
                    link: None,
                    target: Some(target()?),
                },
            ),
            30 => control(
                "s_swappc_b64",
                Control::Jump {
                    link,
                    target: Some(target()?),
                },
            ),
            _ => self.scalar_alu(SOP1 + opcode),
        }
    }

    pub(super) fn sopc(&mut self, opcode: u32) -> Decoded {
        if opcode == 17 {
            let (index, mask) = (self.word(self.first & 0xff)?, bits(self.first, 8, 4) as u8);
            return control("s_set_gpr_idx_on", Control::IndexOn { index, mask });
        }
        self.scalar_alu(SOPC + opcode)
    }

    pub(super) fn sopk(&mut self, opcode: u32) -> Decoded {
        let (register, low) = (bits(self.first, 0, 6) as u8, bits(self.first, 6, 5) as u8);
        let field = Field {
            low,
            width: bits(self.first, 11, 5) as u8 + 1,
        };
        let operand = self.destination();
        match (opcode, register) {
            (17, _) => control(
                "s_getreg_b32",
                Control::GetRegister(operand, HardwareField { register, field }),
            ),
            (18, HW_REG_MODE) => control(
                "s_setreg_b32",
                Control::SetMode(field, Word::register(operand)),
            ),
            (20, HW_REG_MODE) => control(
                "s_setreg_imm32_b32",
                Control::SetMode(field, self.word(LITERAL)?),
            ),
            (21, _) => control(
                "s_call_b64",
                Control::Call {
                    link: operand,
                    distance: self.distance(),
                },
            ),
            _ => self.scalar_alu(SOPK + opcode),
        }
    }

    pub(super) fn sopp(&mut self, opcode: u32) -> Decoded {
        let branch = |name, condition| {
            named(
                name,
                Operation::Branch {
                    condition,
                    distance: self.distance(),
                },
            )
        };
        match opcode {
            0 => named("s_nop", Operation::Nothing),
            1 => control("s_endpgm", Control::End),
            2 => branch("s_branch", Condition::Always),
            3 => named("s_wakeup", Operation::Nothing),
            4 => branch("s_cbranch_scc0", Condition::Scc(false)),
            5 => branch("s_cbranch_scc1", Condition::Scc(true)),
            6 => branch("s_cbranch_vccz", Condition::Any(Sgpr::VCC, false)),
            7 => branch("s_cbranch_vccnz", Condition::Any(Sgpr::VCC, true)),
            8 => branch("s_cbranch_execz", Condition::Any(Sgpr::EXEC, false)),
            9 => branch("s_cbranch_execnz", Condition::Any(Sgpr::EXEC, true)),
            10 => control("s_barrier", Control::Barrier),
            12 => named("s_waitcnt", Operation::Nothing),
            14 => control("s_sleep", Control::Sleep),
            15 => named("s_setprio", Operation::Nothing),
            16 if self.first & 0xf == MSG_INTERRUPT => control("s_sendmsg", Control::Interrupt),
            18 if self.first as u8 == DEBUG_TRAP => named("s_trap", Operation::Nothing),
            18 => control("s_trap", Control::Trap(self.first as u8)),
            20 => named("s_incperflevel", Operation::Nothing),
            21 => named("s_decperflevel", Operation::Nothing),
            28 => control("s_set_gpr_idx_off", Control::IndexOff),
            _ => None,
        }
    }

    pub(super) fn smem(&mut self, opcode: u32) -> Decoded {
        const LOADS: [&str; 5] = [
            "s_load_dword",
            "s_load_dwordx2",
            "s_load_dwordx4",
            "s_load_dwordx8",
            "s_load_dwordx16",
        ];
        const CACHES: [&str; 4] = [
            "s_dcache_inv",
            "s_dcache_wb",
            "s_dcache_inv_vol",
            "s_dcache_wb_vol",
        ];
        let destination = sgpr(self.first >> 6);
        match opcode {
            0..5 => {
                let immediate = bit(self.first, 17);
                let register_offset = match (bit(self.first, 14), immediate) {
                    (true, _) => Word::register(sgpr(self.second >> 25)),
                    (false, false) => Word::register(sgpr(self.second)),
                    (false, true) => Word::ZERO,
                };
                let offset = if immediate {
                    signed_bits(self.second, 0, 21)
                } else {
                    0
                };
                let load = ScalarLoad {
                    destination,
                    words: 1 << opcode,
                    base: sgpr(self.first << 1),
                    register_offset,
                    offset,
                };
                named(LOADS[opcode as usize], Operation::ScalarLoad(load))
            }
            32..36 => control(CACHES[opcode as usize - 32], Control::Fence),
            36 => control("s_memtime", Control::Clock(destination)),
            37 => control("s_memrealtime", Control::Clock(destination)),
            _ => None,
        }
    }
}
