//! Loads that convert their elements, which is how `tex1Dfetch` reads a buffer.

use half::f16;

use super::Machine;
use super::address::{BufferDescriptor, Targets};
use crate::Cause;
use crate::instruction::{Address, FormatLoad};
use crate::lanes::{bits, lanes_in, signed_bits};
use crate::memory::read;
use crate::ops::memory::Access;
use crate::wave::Wave;

/// The bytes in a component and the components in an element, for a descriptor's data format.
fn layout(data_format: u32) -> Option<(u8, u8)> {
    Some(match data_format {
        1 => (1, 1),
        2 => (2, 1),
        3 => (1, 2),
        4 => (4, 1),
        5 => (2, 2),
        10 => (1, 4),
        11 => (4, 2),
        12 => (2, 4),
        13 => (4, 3),
        14 => (4, 4),
        _ => return None,
    })
}

/// The number formats that give integers; the others give floats.
const UNSIGNED: u32 = 4;
const SIGNED: u32 = 5;

/// What a component of `width` bits becomes in a register.
fn convert(raw: u32, width: u32, number_format: u32) -> u32 {
    let (signed, most) = (signed_bits(raw, 0, width), bits(u32::MAX, 0, width));
    let float = match number_format {
        0 => raw as f32 / most as f32,
        1 => (signed as f32 / (most / 2) as f32).max(-1.0),
        2 => raw as f32,
        3 => signed as f32,
        UNSIGNED => return raw,
        SIGNED => return signed as u32,
        _ if width == 16 => f16::from_bits(raw as u16).to_f32(),
        _ => return raw,
    };
    float.to_bits()
}

impl Machine<'_> {
    pub(super) fn format_load(&mut self, load: &FormatLoad, wave: &mut Wave) -> Result<(), Cause> {
        let format = BufferDescriptor::read(&wave.scalars, load.buffer.descriptor).0[3];
        let (number_format, data_format) = (bits(format, 12, 3), bits(format, 15, 4));
        let (size, count) = layout(data_format).ok_or_else(|| {
            Cause::Unsupported(format!("buffer_load_format with data format {data_format}"))
        })?;
        let one = if matches!(number_format, UNSIGNED | SIGNED) {
            1
        } else {
            1_f32.to_bits()
        };
        let mut targets = Targets::default();
        self.locate(
            &Address::Buffer(load.buffer),
            load.offset.into(),
            &Access::load(size * count),
            wave,
            &mut targets,
        )?;

        for lane in lanes_in(wave.scalars.exec()) {
            // What each selector of the descriptor stands for: zero, one, two spares, the components.
            let mut choices = [0, one, 0, 0, 0, 0, 0, 0];
            if targets.valid >> lane & 1 != 0 {
                for component in 0..count {
                    let mut bytes = [0; 4];
                    for (at, byte) in (size * component..).zip(&mut bytes[..size.into()]) {
                        // SAFETY: the whole element has just been located.
                        *byte = unsafe { read(targets.pointers[lane].add(at.into())) };
                    }
                    choices[4 + usize::from(component)] = convert(
                        u32::from_le_bytes(bytes),
                        8 * u32::from(size),
                        number_format,
                    );
                }
            }
            for component in 0..load.components {
                let choice = bits(format, 3 * u32::from(component), 3);
                wave.vectors
                    .get_mut(load.destination.plus(component.into()))[lane] =
                    choices[choice as usize];
            }
        }
        Ok(())
    }
}
