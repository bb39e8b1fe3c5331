//! Finds in host memory what each lane of a memory instruction addresses.

use super::Machine;
use crate::Cause;
use crate::instruction::{Address, Buffer, Sgpr, Vgpr};
use crate::lanes::{LANES, Row, ZERO, bit, bits, join, lanes_in};
use crate::ops::memory::Access;
use crate::wave::{Private, Scalars, Vectors, Wave};

/// A workgroup's local data share.
#[derive(Default)]
pub struct Lds {
    storage: Vec<u64>,
    size: usize,
}

impl Lds {
    /// Hardware allocates it in blocks of this many bytes.
    const BLOCK: usize = 512;

    pub fn resize(&mut self, bytes: u32) {
        self.size = (bytes as usize).next_multiple_of(Self::BLOCK);
        if self.storage.len() < self.size / 8 {
            self.storage.resize(self.size / 8, 0);
        }
    }

    #[inline(always)]
    fn locate(&mut self, offset: u32, bytes: u8) -> Option<*mut u8> {
        let start = self.storage.as_mut_ptr().cast::<u8>();
        (offset as usize + usize::from(bytes) <= self.size)
            .then(|| start.wrapping_add(offset as usize))
    }
}

/// Where each lane's access goes.
///
/// Each lane in `valid` has a pointer to as many bytes as the access that it was located for,
/// which are writable if that access writes, and aligned if it is atomic. The other active lanes
/// are out of range: they load zero and store nothing.
pub struct Targets {
    pub pointers: [*mut u8; LANES],
    pub valid: u64,
}

impl Default for Targets {
    fn default() -> Self {
        Self {
            pointers: [std::ptr::null_mut(); LANES],
            valid: 0,
        }
    }
}

impl Targets {
    /// Asks `locate` about each lane of `exec`. It gives the lane's address, for reporting, and
    /// its pointer if it is in range.
    #[inline(always)]
    fn fill(
        &mut self,
        exec: u64,
        access: Access,
        mut locate: impl FnMut(usize) -> Result<(u64, Option<*mut u8>), Cause>,
    ) -> Result<(), Cause> {
        let misaligned = if let Access::Atomic { bytes, .. } = access {
            usize::from(bytes) - 1
        } else {
            0
        };
        let mut valid = exec;
        for lane in lanes_in(exec) {
            match locate(lane)? {
                (address, Some(pointer)) if pointer.addr() & misaligned != 0 => {
                    return Err(Cause::BadAddress {
                        address,
                        write: true,
                    });
                }
                (_, Some(pointer)) => self.pointers[lane] = pointer,
                (_, None) => valid ^= 1 << lane,
            }
        }
        self.valid = valid;
        Ok(())
    }
}

/// The four scalar registers that describe a buffer.
pub struct BufferDescriptor(pub [u32; 4]);

impl BufferDescriptor {
    pub fn read(scalars: &Scalars, first: Sgpr) -> Self {
        Self([0, 1, 2, 3].map(|word| scalars.get(first.plus(word))))
    }

    fn base(&self) -> u64 {
        join(self.0[0], self.0[1] & 0xffff)
    }

    fn stride(&self) -> u32 {
        bits(self.0[1], 16, 14)
    }

    fn is_swizzled(&self) -> bool {
        bit(self.0[1], 31)
    }

    fn records(&self) -> u32 {
        self.0[2]
    }

    fn adds_lane(&self) -> bool {
        bit(self.0[3], 23)
    }

    /// Whether this is the descriptor that kernels are given for their private memory.
    pub fn is_private(&self) -> bool {
        self.is_swizzled() && self.adds_lane()
    }
}

fn row_or_zero(vectors: &Vectors, register: Option<Vgpr>) -> &Row {
    register.map_or(&ZERO, |register| vectors.get(register))
}

/// An access beyond a lane's private memory is a fault: usually its stack has overflowed.
#[inline(always)]
fn in_private(
    private: &mut Private,
    aperture: u64,
    lane: usize,
    offset: u32,
    access: Access,
) -> Result<(u64, Option<*mut u8>), Cause> {
    let address = aperture | u64::from(offset);
    let pointer = private.locate(lane, offset, access.bytes());
    Ok((
        address,
        Some(pointer.ok_or(Cause::BadAddress {
            address,
            write: access.writes(),
        })?),
    ))
}

impl Machine<'_> {
    /// Fills `targets` for an access at `offset` bytes from each active lane's address.
    pub(super) fn locate(
        &mut self,
        address: &Address,
        offset: i32,
        access: Access,
        wave: &mut Wave,
        targets: &mut Targets,
    ) -> Result<(), Cause> {
        let Wave {
            scalars,
            vectors,
            private,
            ..
        } = wave;
        let (exec, bytes, write) = (scalars.exec(), access.bytes(), access.writes());
        let (lds_aperture, private_aperture) = (
            self.dispatch.launch.lds_aperture,
            self.dispatch.launch.private_aperture,
        );
        let mut global_lanes = 0;
        let mut global = |address| {
            global_lanes += 1;
            Ok((
                address,
                Some(self.memory.locate(address, bytes.into(), write)?),
            ))
        };
        let mut scratch = |register, base: u32| {
            let (offsets, base) = (
                row_or_zero(vectors, register),
                base.wrapping_add_signed(offset),
            );
            targets.fill(exec, access, |lane| {
                in_private(
                    private,
                    private_aperture,
                    lane,
                    base.wrapping_add(offsets[lane]),
                    access,
                )
            })
        };
        match *address {
            Address::Scratch { register, base } => scratch(register, scalars.word(base))?,
            Address::Lds { register, .. } => {
                let offsets = vectors.get(register);
                targets.fill(exec, access, |lane| {
                    let offset = offsets[lane].wrapping_add_signed(offset);
                    Ok((
                        lds_aperture | u64::from(offset),
                        self.lds.locate(offset, bytes),
                    ))
                })?;
            }
            Address::Global { register, base } => {
                let (low, high) = (
                    vectors.get(register),
                    row_or_zero(vectors, base.is_none().then_some(register.plus(1))),
                );
                let base = base
                    .map_or(0, |base| scalars.pair(base))
                    .wrapping_add_signed(offset.into());
                targets.fill(exec, access, |lane| {
                    global(base.wrapping_add(join(low[lane], high[lane])))
                })?;
            }
            Address::Flat(register) => {
                let (low, high) = (vectors.get(register), vectors.get(register.plus(1)));
                targets.fill(exec, access, |lane| {
                    let address = join(low[lane], high[lane]).wrapping_add_signed(offset.into());
                    match join(0, high[lane]) {
                        base if base == private_aperture => {
                            in_private(private, base, lane, address as u32, access)
                        }
                        base if base == lds_aperture => {
                            Ok((address, self.lds.locate(address as u32, bytes)))
                        }
                        _ => global(address),
                    }
                })?;
            }
            Address::Buffer(Buffer {
                descriptor,
                index,
                lane_offset,
                wave_offset,
            }) => {
                let descriptor = BufferDescriptor::read(scalars, descriptor);
                let base = descriptor
                    .base()
                    .wrapping_add(scalars.word(wave_offset).into());
                if descriptor.is_private() {
                    // The base and the wave's offset count the bytes of all the lanes together.
                    scratch(lane_offset, base as u32 / LANES as u32)?;
                } else if descriptor.is_swizzled() || descriptor.adds_lane() {
                    return Err(Cause::Unsupported(
                        "with a swizzled buffer other than private memory".into(),
                    ));
                } else {
                    let (indices, offsets) = (
                        row_or_zero(vectors, index),
                        row_or_zero(vectors, lane_offset),
                    );
                    let (stride, records) = (
                        u64::from(descriptor.stride()),
                        u64::from(descriptor.records()),
                    );
                    let structured = index.is_some() && stride != 0;
                    targets.fill(exec, access, |lane| {
                        let (index, offset) = (
                            u64::from(indices[lane]),
                            u64::from(offsets[lane].wrapping_add_signed(offset)),
                        );
                        let inside = if structured {
                            index < records
                        } else {
                            offset + u64::from(bytes) <= records * stride.max(1)
                        };
                        if inside {
                            global(base + index * stride + offset)
                        } else {
                            Ok((0, None))
                        }
                    })?;
                }
            }
        }
        let moved = global_lanes * u64::from(bytes);
        self.counts.bytes_stored += if write { moved } else { 0 };
        self.counts.bytes_loaded += if matches!(access, Access::Store { .. }) {
            0
        } else {
            moved
        };
        Ok(())
    }
}
