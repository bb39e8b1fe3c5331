//! Instructions that steer a wave: calls, barriers, traps and hardware registers.

use std::sync::atomic::{Ordering, fence};

use super::{Machine, Stop};
use crate::instruction::{Control, HardwareField, Sgpr};
use crate::lanes::{bits, lanes_in};
use crate::wave::{
    HW_REG_HW_ID, HW_REG_MODE, HW_REG_SH_MEM_BASES, HW_REG_XCC_ID, Mode, Status, Wave,
};
use crate::{Arch, Cause};

impl Machine<'_> {
    /// Executes `control` and moves the wave on, by default to `next`. Says if the wave must stop.
    pub(super) fn control(
        &mut self,
        control: &Control,
        wave: &mut Wave,
        mut next: u64,
    ) -> Result<Option<Stop>, Cause> {
        let mut stop = None;
        match *control {
            Control::End => wave.status = Status::Ended,
            Control::Barrier => wave.status = Status::AtBarrier,
            Control::GlobalBarrier(_) if bits(wave.scalars.get(Sgpr::M0), 16, 6) != 0 => {
                return Err(Cause::Unsupported(
                    "ds_gws_barrier on a resource other than the first".into(),
                ));
            }
            Control::GlobalBarrier(others) => {
                let lane = lanes_in(wave.scalars.exec()).next().unwrap_or(0);
                wave.status =
                    Status::AtGlobalBarrier(self.dispatch.arrive(wave.vectors.get(others)[lane]));
            }
            Control::Sleep => stop = Some(Stop::Sleep),
            Control::Fence => fence(Ordering::SeqCst),
            Control::Interrupt => {
                self.memory
                    .memory
                    .interrupt(bits(wave.scalars.get(Sgpr::M0), 0, 24))
            }
            Control::Trap(id) => return Err(Cause::Trap(id)),
            Control::Unsupported(ref what) => return Err(Cause::Unsupported(what.to_string())),
            Control::Jump { link, target } => {
                let target = target.map_or(next, |target| wave.scalars.words(target) & !3);
                if let Some(link) = link {
                    wave.scalars.set_pair(link, next);
                }
                next = target;
            }
            Control::Call { link, distance } => {
                wave.scalars.set_pair(link, next);
                next = next.wrapping_add_signed(distance.into());
            }
            Control::Clock(destination) => wave
                .scalars
                .set_pair(destination, self.memory.memory.clock()),
            Control::GetRegister(destination, HardwareField { register, field }) => {
                let value = self.hardware_register(register, wave)?;
                wave.scalars.set(
                    destination,
                    bits(value, field.low.into(), field.width.into()),
                );
            }
            Control::SetMode(field, value) => {
                wave.mode.0 = field.insert(wave.mode.0, wave.scalars.word(value))
            }
            Control::IndexOn { index, mask } => {
                let kept = wave.scalars.get(Sgpr::M0) & !0xf0ff;
                wave.scalars.set(
                    Sgpr::M0,
                    kept | u32::from(mask) << 12 | wave.scalars.word(index) & 0xff,
                );
                wave.mode.0 |= Mode::INDEXING;
            }
            Control::IndexOff => wave.mode.0 &= !Mode::INDEXING,
        }
        wave.pc = next;
        Ok(if wave.status == Status::Ready {
            stop
        } else {
            Some(Stop::Turn)
        })
    }

    fn hardware_register(&self, register: u8, wave: &Wave) -> Result<u32, Cause> {
        let (launch, arch) = (&self.dispatch.launch, self.dispatch.code.arch);
        Ok(match register {
            HW_REG_MODE => wave.mode.0,
            HW_REG_HW_ID => wave.location.hardware_id(wave.number),
            HW_REG_SH_MEM_BASES => {
                (launch.lds_aperture >> 48 << 16 | launch.private_aperture >> 48) as u32
            }
            HW_REG_XCC_ID if arch == Arch::Gfx942 => wave.location.die,
            _ => {
                return Err(Cause::Unsupported(format!(
                    "s_getreg_b32 of hardware register {register}"
                )));
            }
        })
    }
}
