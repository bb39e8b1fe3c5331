//! Finds in host memory what each lane of a memory instruction addresses.
//!
//! Every kind of address first becomes a flat one. Nearly always all the lanes then fall in one
//! [`Region`], and a vectorised loop checks and translates them together.

use super::Machine;
use crate::host::with_vectors;
use crate::instruction::{Address, Buffer, Sgpr, Vgpr};
use crate::lanes::{LANES, Row, ZERO, bit, bits, join, lanes_in};
use crate::ops::memory::Access;
use crate::wave::{Scalars, Vectors, Wave};
use crate::{Cause, Launch};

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Lds,
    Private,
}

impl Space {
    /// The one that a flat address lies in.
    #[inline(always)]
    pub fn of(address: u64, launch: &Launch) -> Self {
        match address >> 32 << 32 {
            aperture if aperture == launch.lds_aperture => Self::Lds,
            aperture if aperture == launch.private_aperture => Self::Private,
            _ => Self::Global,
        }
    }
}

/// Flat addresses that all translate in the same way.
struct Region {
    space: Space,
    start: u64,
    /// How many addresses, from `start`, leave room for the access.
    room: u64,
    host: *mut u8,
    /// The distance between two lanes' copies. Only private memory has one for each lane.
    stride: usize,
}

impl Region {
    #[inline(always)]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.room
    }

    #[inline(always)]
    fn pointer(&self, lane: usize, address: u64) -> *mut u8 {
        self.host
            .wrapping_add(address.wrapping_sub(self.start) as usize)
            .wrapping_add(lane * self.stride)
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

    fn is_swizzled(&self) -> bool {
        bit(self.0[1], 31)
    }

    fn adds_lane(&self) -> bool {
        bit(self.0[3], 23)
    }

    /// Whether this is the descriptor that kernels are given for their private memory.
    pub fn is_private(&self) -> bool {
        self.is_swizzled() && self.adds_lane()
    }

    /// Works out the addresses in any other buffer, and returns the lanes that are in its range.
    #[inline(never)]
    fn addresses(
        &self,
        buffer: &Buffer,
        offset: i32,
        bytes: u8,
        wave: &Wave,
        addresses: &mut [u64; LANES],
    ) -> Result<u64, Cause> {
        if self.is_swizzled() || self.adds_lane() {
            return Err(Cause::Unsupported(
                "with a swizzled buffer other than private memory".into(),
            ));
        }
        let base = self.base() + u64::from(wave.scalars.word(buffer.wave_offset));
        let (stride, records) = (u64::from(bits(self.0[1], 16, 14)), u64::from(self.0[2]));
        let (indices, offsets) = (
            row_or_zero(&wave.vectors, buffer.index),
            row_or_zero(&wave.vectors, buffer.lane_offset),
        );
        let mut inside = 0;
        for (lane, address) in addresses.iter_mut().enumerate() {
            let (index, offset) = (
                u64::from(indices[lane]),
                u64::from(offsets[lane].wrapping_add_signed(offset)),
            );
            *address = base + index * stride + offset;
            let fits = match buffer.index {
                Some(_) if stride != 0 => index < records,
                _ => offset + u64::from(bytes) <= records * stride.max(1),
            };
            inside |= u64::from(fits) << lane;
        }
        Ok(inside)
    }
}

#[inline(always)]
fn row_or_zero(vectors: &Vectors, register: Option<Vgpr>) -> &Row {
    register.map_or(&ZERO, |register| vectors.get(register))
}

impl Machine<'_> {
    /// Fills `targets` for an access at `offset` bytes from each active lane's address.
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        address: &Address,
        offset: i32,
        access: &Access,
        wave: &mut Wave,
        targets: &mut Targets,
    ) -> Result<(), Cause> {
        with_vectors(
            #[inline(always)]
            || self.locate_anywhere(address, offset, access, wave, targets),
        )
    }

    #[inline(always)]
    fn locate_anywhere(
        &mut self,
        address: &Address,
        offset: i32,
        access: &Access,
        wave: &mut Wave,
        targets: &mut Targets,
    ) -> Result<(), Cause> {
        let mut addresses = [0; LANES];
        let (space, inside) = self.flatten(address, offset, access, wave, &mut addresses)?;
        targets.valid = wave.scalars.exec() & inside;
        if let Some(observer) = &mut self.observer {
            let launch = &self.dispatch.launch;
            observer.touch(launch, space, &addresses, targets.valid, access.bytes());
        }
        let Some(first) = lanes_in(targets.valid).next() else {
            return Ok(());
        };

        let region = self.region(space, addresses[first], access, wave)?;
        let mut outside = Row::default();
        for (lane, &address) in addresses.iter().enumerate() {
            targets.pointers[lane] = region.pointer(0, address);
            outside[lane] = u32::from(!region.holds(address)).wrapping_neg();
        }
        if region.stride != 0 {
            for (lane, pointer) in targets.pointers.iter_mut().enumerate() {
                *pointer = pointer.wrapping_add(lane * region.stride);
            }
        }
        let strays = outside.compress() & targets.valid;
        for lane in lanes_in(strays) {
            match self.locate_lane(space, lane, addresses[lane], access, wave)? {
                Some(pointer) => targets.pointers[lane] = pointer,
                None => targets.valid ^= 1 << lane,
            }
        }
        if let Access::Atomic { bytes, .. } = *access
            && let Some(lane) = lanes_in(targets.valid)
                .find(|&lane| targets.pointers[lane].addr() & (usize::from(bytes) - 1) != 0)
        {
            return Err(Cause::BadAddress {
                address: addresses[lane],
                write: true,
            });
        }
        Ok(())
    }

    /// Works out each lane's flat address. Returns the space that they are in, if the instruction
    /// says, and the lanes that are not known to be out of range.
    #[inline(always)]
    fn flatten(
        &self,
        address: &Address,
        offset: i32,
        access: &Access,
        wave: &Wave,
        addresses: &mut [u64; LANES],
    ) -> Result<(Option<Space>, u64), Cause> {
        let (scalars, vectors) = (&wave.scalars, &wave.vectors);
        let (lds, private) = (
            self.dispatch.launch.lds_aperture,
            self.dispatch.launch.private_aperture,
        );
        // An address is `base` plus two rows, to the lower of which `near` is added without carry.
        let (space, base, near, low, high) = match *address {
            Address::Lds { register, .. } => {
                (Some(Space::Lds), lds, offset as u32, Some(register), None)
            }
            Address::Flat(register) => (
                None,
                offset as u64,
                0,
                Some(register),
                Some(register.plus(1)),
            ),
            Address::Global { register, base } => {
                let start = base
                    .map_or(0, |base| scalars.pair(base))
                    .wrapping_add_signed(offset.into());
                (
                    Some(Space::Global),
                    start,
                    0,
                    Some(register),
                    base.is_none().then_some(register.plus(1)),
                )
            }
            Address::Scratch { register, base } => (
                Some(Space::Private),
                private,
                scalars.word(base).wrapping_add_signed(offset),
                register,
                None,
            ),
            Address::Buffer(ref buffer) => {
                let descriptor = BufferDescriptor::read(scalars, buffer.descriptor);
                if !descriptor.is_private() {
                    return Ok((
                        Some(Space::Global),
                        descriptor.addresses(buffer, offset, access.bytes(), wave, addresses)?,
                    ));
                }
                // The base and the wave's offset count the bytes of all the lanes together.
                let frame = (descriptor.base() as u32)
                    .wrapping_add(scalars.word(buffer.wave_offset))
                    / LANES as u32;
                (
                    Some(Space::Private),
                    private,
                    frame.wrapping_add_signed(offset),
                    buffer.lane_offset,
                    None,
                )
            }
        };
        let (low, high) = (row_or_zero(vectors, low), row_or_zero(vectors, high));
        for (lane, address) in addresses.iter_mut().enumerate() {
            *address = base.wrapping_add(join(low[lane].wrapping_add(near), high[lane]));
        }
        Ok((space, u64::MAX))
    }

    /// The region around `address`, which is in `space` if that is known.
    #[inline(always)]
    fn region(
        &mut self,
        space: Option<Space>,
        address: u64,
        access: &Access,
        wave: &mut Wave,
    ) -> Result<Region, Cause> {
        let (lds, private) = (
            self.dispatch.launch.lds_aperture,
            self.dispatch.launch.private_aperture,
        );
        let space = space.unwrap_or(Space::of(address, &self.dispatch.launch));
        let (start, len, host, stride) = match space {
            Space::Lds => (
                lds,
                self.lds.size as u64,
                self.lds.storage.as_mut_ptr().cast(),
                0,
            ),
            Space::Private => (
                private,
                wave.private.size().into(),
                wave.private.as_mut_ptr(),
                wave.private.stride(),
            ),
            Space::Global => {
                let span = self.memory.span(address, access.writes())?;
                (span.start, span.len, span.host, 0)
            }
        };
        Ok(Region {
            space,
            start,
            room: len.saturating_sub(u64::from(access.bytes()) - 1),
            host,
            stride,
        })
    }

    /// Locates a lane that does not lie in the same region as the first.
    #[inline(never)]
    fn locate_lane(
        &mut self,
        space: Option<Space>,
        lane: usize,
        address: u64,
        access: &Access,
        wave: &mut Wave,
    ) -> Result<Option<*mut u8>, Cause> {
        let region = self.region(space, address, access, wave)?;
        match region.space {
            Space::Global => self
                .memory
                .locate(address, access.bytes().into(), access.writes())
                .map(Some),
            _ if region.holds(address) => Ok(Some(region.pointer(lane, address))),
            Space::Lds => Ok(None),
            Space::Private => Err(Cause::StackOverflow {
                address,
                size: wave.private.size(),
            }),
        }
    }
}
