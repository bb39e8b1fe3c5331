//! Moves data between vector registers and memory.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};

use super::Machine;
use super::address::{BufferDescriptor, Targets};
use crate::Cause;
use crate::instruction::{Address, Field, Transfer, Vgpr};
use crate::lanes::{for_lanes, join, lanes_in, split};
use crate::memory::{read, write};
use crate::ops::function::{MAX_WORDS, Single};
use crate::ops::memory::{Access, Part};
use crate::wave::{Vectors, Wave};

/// Sixteen bytes that the host moves in one access.
type Quad = std::arch::x86_64::__m128i;

impl Machine<'_> {
    pub(super) fn transfer(&mut self, transfer: &Transfer, wave: &mut Wave) -> Result<(), Cause> {
        let Transfer {
            access: &access,
            ref address,
            offset,
            data,
            destination,
            coherent,
        } = *transfer;
        if coherent && !access.writes() {
            // The host may otherwise run a load ahead of a store that the kernel waited for.
            fence(Ordering::SeqCst);
        }
        match *address {
            Address::Lds {
                second: Some(second),
                ..
            } => {
                let parts = [
                    (offset, data[0], 0),
                    (second as i32, data[1], access.words()),
                ];
                self.in_parts::<2>(address, access, &parts, destination, wave)
            }
            // A buffer's range is checked for each word by itself.
            Address::Buffer(buffer)
                if access.words() > 1
                    && !matches!(access, Access::Atomic { .. })
                    && !BufferDescriptor::read(&wave.scalars, buffer.descriptor).is_private() =>
            {
                let parts = [0, 1, 2, 3]
                    .map(|word| (offset + 4 * i32::from(word), data[0].plus(word), word));
                let one_word = if access.writes() {
                    Access::store(4)
                } else {
                    Access::load(4)
                };
                self.in_parts::<4>(
                    address,
                    one_word,
                    &parts[..access.words().into()],
                    destination,
                    wave,
                )
            }
            _ => {
                let mut targets = Targets::default();
                self.locate(address, offset, &access, wave, &mut targets)?;
                // SAFETY: the targets have just been located for this access.
                unsafe { perform(access, &targets, data, destination, wave) };
                Ok(())
            }
        }
    }

    /// Makes up to `N` accesses, each with its offset, its data and its place in the destination.
    /// All are located first, since the destination may overlap the address.
    #[inline(never)]
    fn in_parts<const N: usize>(
        &mut self,
        address: &Address,
        access: Access,
        parts: &[(i32, Vgpr, u16)],
        destination: Option<Vgpr>,
        wave: &mut Wave,
    ) -> Result<(), Cause> {
        let mut targets: [Targets; N] = std::array::from_fn(|_| Targets::default());
        for (&(offset, ..), targets) in parts.iter().zip(&mut targets) {
            self.locate(address, offset, &access, wave, targets)?;
        }
        for (&(_, data, word), targets) in parts.iter().zip(&targets) {
            // SAFETY: the targets have just been located for this access.
            unsafe {
                perform(
                    access,
                    targets,
                    [data; 2],
                    destination.map(|first| first.plus(word)),
                    wave,
                )
            };
        }
        Ok(())
    }
}

/// # Safety
/// `targets` must have been located for `access`, during this run of the workgroup.
#[inline(never)]
unsafe fn perform(
    access: Access,
    targets: &Targets,
    data: [Vgpr; 2],
    destination: Option<Vgpr>,
    wave: &mut Wave,
) {
    let vectors = &mut wave.vectors;
    let to = destination.unwrap_or(data[0]);
    // SAFETY: each function touches as many bytes as the access has, and in the way that it says.
    unsafe {
        match access {
            Access::Load { bytes: 4, .. } => load::<u32, 1>(targets, vectors, to),
            Access::Load { bytes: 8, .. } => load::<u64, 2>(targets, vectors, to),
            Access::Load { bytes: 12, .. } => load::<[u32; 3], 3>(targets, vectors, to),
            Access::Load { bytes: 16, .. } => load::<Quad, 4>(targets, vectors, to),
            Access::Load {
                bytes: 1,
                signed: false,
                part,
            } => load_narrow::<u8>(targets, vectors, to, part),
            Access::Load {
                bytes: 1,
                signed: true,
                part,
            } => load_narrow::<i8>(targets, vectors, to, part),
            Access::Load {
                signed: false,
                part,
                ..
            } => load_narrow::<u16>(targets, vectors, to, part),
            Access::Load {
                signed: true, part, ..
            } => load_narrow::<i16>(targets, vectors, to, part),
            Access::Store { bytes: 4, .. } => store::<u32, 1>(targets, vectors, data[0]),
            Access::Store { bytes: 8, .. } => store::<u64, 2>(targets, vectors, data[0]),
            Access::Store { bytes: 12, .. } => store::<[u32; 3], 3>(targets, vectors, data[0]),
            Access::Store { bytes: 16, .. } => store::<Quad, 4>(targets, vectors, data[0]),
            Access::Store { bytes, part } => {
                let (row, low) = (vectors.get(data[0]), field_of(part).low);
                for lane in lanes_in(targets.valid) {
                    let (pointer, value) = (targets.pointers[lane], row[lane] >> low);
                    if bytes == 1 {
                        write(pointer, value as u8)
                    } else {
                        write(pointer, value as u16)
                    }
                }
            }
            Access::Atomic { function, .. } => update(
                function,
                access.words(),
                targets,
                vectors,
                data,
                destination,
            ),
        }
    }
    let out_of_range = wave.scalars.exec() & !targets.valid;
    if let Some(first) = destination.filter(|_| out_of_range != 0) {
        let field = field_of(if let Access::Load { part, .. } = access {
            part
        } else {
            Part::Whole
        });
        for word in 0..access.words() {
            let row = vectors.get_mut(first.plus(word));
            lanes_in(out_of_range).for_each(|lane| row[lane] = field.insert(row[lane], 0));
        }
    }
}

fn field_of(part: Part) -> Field {
    if part == Part::Whole {
        Field { low: 0, width: 32 }
    } else {
        Field::half(part == Part::High)
    }
}

/// Loads a `T`, which is `N` words of plain data, for each lane.
#[inline(always)]
unsafe fn load<T: Copy, const N: usize>(
    targets: &Targets,
    vectors: &mut Vectors,
    destination: Vgpr,
) {
    const { assert!(size_of::<T>() == 4 * N) };
    let mut rows = vectors
        .run_mut::<N>(destination)
        .each_mut()
        .map(|row| &mut row.0);
    for_lanes(
        targets.valid,
        #[inline(always)]
        |lane| {
            // SAFETY: the caller located this many bytes, and the sizes are equal.
            let words: [u32; N] =
                unsafe { std::mem::transmute_copy(&read::<T>(targets.pointers[lane])) };
            rows.iter_mut()
                .zip(words)
                .for_each(|(row, word)| row[lane] = word);
        },
    );
}

#[inline(always)]
unsafe fn load_narrow<T: Copy + Into<i32>>(
    targets: &Targets,
    vectors: &mut Vectors,
    destination: Vgpr,
    part: Part,
) {
    let (row, field) = (&mut vectors.get_mut(destination).0, field_of(part));
    for lane in lanes_in(targets.valid) {
        // SAFETY: the caller located this many bytes.
        let value: i32 = unsafe { read::<T>(targets.pointers[lane]) }.into();
        row[lane] = field.insert(row[lane], value as u32);
    }
}

/// Stores a `T`, which is `N` words of plain data, for each lane.
#[inline(always)]
unsafe fn store<T: Copy, const N: usize>(targets: &Targets, vectors: &Vectors, source: Vgpr) {
    const { assert!(size_of::<T>() == 4 * N) };
    let rows: [_; N] = std::array::from_fn(|word| vectors.get(source.plus(word as u16)));
    for_lanes(
        targets.valid,
        #[inline(always)]
        |lane| {
            let words = rows.map(|row| row[lane]);
            // SAFETY: the caller located this many writable bytes, and the sizes are equal.
            unsafe { write::<T>(targets.pointers[lane], std::mem::transmute_copy(&words)) };
        },
    );
}

/// Performs an atomic operation on `words` words for each lane in turn.
unsafe fn update(
    function: Single,
    words: u16,
    targets: &Targets,
    vectors: &mut Vectors,
    data: [Vgpr; 2],
    destination: Option<Vgpr>,
) {
    const ORDER: Ordering = Ordering::SeqCst;
    for lane in lanes_in(targets.valid) {
        let [[a, a_high], [b, b_high]] =
            data.map(|first| [0, 1].map(|word| vectors.get(first.plus(word))[lane]));
        let pointer = targets.pointers[lane];
        let old = if words == 1 {
            // SAFETY: the caller located four aligned, writable bytes.
            let cell = unsafe { AtomicU32::from_ptr(pointer.cast()) };
            [
                cell.update(ORDER, ORDER, |old| function(&[old, a, b, 0, 0, 0, 0]).0[0]),
                0,
            ]
        } else {
            // SAFETY: the caller located eight aligned, writable bytes.
            let cell = unsafe { AtomicU64::from_ptr(pointer.cast()) };
            split(cell.update(ORDER, ORDER, |old| {
                let [old, old_high] = split(old);
                let operands: [u32; MAX_WORDS] = [old, old_high, a, a_high, b, b_high, 0];
                let ([low, high], _) = function(&operands);
                join(low, high)
            }))
        };
        if let Some(first) = destination {
            (0..words)
                .zip(old)
                .for_each(|(word, value)| vectors.get_mut(first.plus(word))[lane] = value);
        }
    }
}
