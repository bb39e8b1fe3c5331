//! The kernel descriptor: 64 bytes that say where a kernel starts, and with what in its registers.

use crate::lanes::{bit, bits, join, split};
use crate::memory::Translator;
use crate::wave::Mode;
use crate::{Arch, Cause, Launch};

/// The flags of the buffer descriptor for private memory: in its second word "swizzled", and in
/// its fourth "add the lane's number to the index" and "64 indices to a stripe".
const PRIVATE_BUFFER_FLAGS: [u32; 2] = [1 << 31, 1 << 23 | 3 << 21];

/// Code that preloads its arguments begins with this much, for firmware that cannot do it.
const PRELOAD_FALLBACK_BYTES: u64 = 256;

/// What a kernel descriptor asks for.
pub struct Descriptor {
    /// The address of the kernel's code, and of the first instruction to run.
    pub entry: u64,
    pub first_instruction: u64,
    pub mode: Mode,
    /// The values of the first scalar registers, which are the same for every wave.
    pub user_registers: Vec<u32>,
    /// For which dimensions the workgroup's id follows them.
    pub workgroup_ids: [bool; 3],
    /// Whether the wave's place in its workgroup comes next.
    pub workgroup_info: bool,
    /// Whether the wave's offset in private memory comes last.
    pub private_offset: bool,
    /// How many dimensions of the work-item's id are packed into the first vector register.
    pub item_dimensions: u32,
}

impl Descriptor {
    pub fn read(launch: &Launch, arch: Arch, memory: &mut Translator) -> Result<Self, Cause> {
        let mut word = |offset| memory.word(launch.kernel_object.wrapping_add(offset));
        let entry = launch
            .kernel_object
            .wrapping_add(join(word(16)?, word(20)?));
        let (resources1, resources2, properties) = (word(48)?, word(52)?, word(56)?);
        if !entry.is_multiple_of(4) {
            return Err(Cause::InvalidDispatch(format!(
                "the kernel's entry point {entry:#x} is not aligned"
            )));
        }

        // The interpreter keeps private memory itself, and knows it by the aperture's address.
        let [private_low, private_high] = split(launch.private_aperture);
        let offered: [&[u32]; 7] = [
            &[
                private_low,
                private_high & 0xffff | PRIVATE_BUFFER_FLAGS[0],
                u32::MAX,
                PRIVATE_BUFFER_FLAGS[1],
            ],
            &split(launch.packet),
            &split(launch.queue),
            &split(launch.kernarg),
            &split(launch.dispatch_id),
            &[0, 0],
            &[launch.private_segment_size.next_multiple_of(4)],
        ];
        let mut user_registers = Vec::with_capacity(32);
        for (index, values) in (0..).zip(offered) {
            if bit(properties, index) {
                user_registers.extend(values);
            }
        }
        let preloaded = if arch == Arch::Gfx942 {
            bits(properties, 16, 7)
        } else {
            0
        };
        for index in 0..preloaded {
            let offset = 4 * (bits(properties, 23, 9) + index);
            user_registers.push(memory.word(launch.kernarg.wrapping_add(offset.into()))?);
        }
        user_registers.resize(bits(resources2, 1, 5) as usize, 0);

        let flag = |set: bool, flag: u32| if set { flag } else { 0 };
        Ok(Self {
            entry,
            first_instruction: entry.wrapping_add(if preloaded > 0 {
                PRELOAD_FALLBACK_BYTES
            } else {
                0
            }),
            mode: Mode(
                bits(resources1, 12, 8)
                    | flag(bit(resources1, 21), Mode::DX10_CLAMP)
                    | flag(bit(resources1, 23), Mode::IEEE),
            ),
            user_registers,
            workgroup_ids: [7, 8, 9].map(|index| bit(resources2, index)),
            workgroup_info: bit(resources2, 10),
            private_offset: bit(resources2, 0),
            item_dimensions: bits(resources2, 11, 2) + 1,
        })
    }
}
