//! A copy engine (SDMA).

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::time::Instant;

use super::{Activity, Failure, Ring};
use crate::device::Bus;

/// The most bytes that a linear copy moves before the engine looks up.
const CHUNK: u64 = 1 << 20;
const ATOMIC_ADD_64: u32 = 47;

/// A command's words, as many as the longest has.
struct Words([u32; 13]);

impl Words {
    fn bits(&self, word: usize, first: u32, count: u32) -> u64 {
        u64::from(self.0[word] >> first) & ((1 << count) - 1)
    }

    fn quad(&self, word: usize) -> u64 {
        u64::from(self.0[word + 1]) << 32 | u64::from(self.0[word])
    }
}

enum Step {
    Done,
    /// Part of the command is done, and the count of bytes that it was given says how much.
    Partial,
    Blocked,
}

type Handler = fn(&Bus, &Words, &mut u64) -> Result<Step, Failure>;

/// The length in words, and the meaning, of the command with this first word.
fn decode(header: u32) -> Option<(usize, Handler)> {
    Some(match (header as u8, (header >> 8) as u8) {
        (0, 0) => (1, |_, _, _| Ok(Step::Done)),
        (1, 0) => (7, copy_linear),
        (1, 4) => (13, copy_box),
        (5, 0) => (4, |bus, words, _| {
            bus.atomic32(words.quad(1))?.store(words.0[3], SeqCst);
            Ok(Step::Done)
        }),
        (6, 0) => (2, |bus, _, _| {
            bus.deliver_mail();
            Ok(Step::Done)
        }),
        (8, 0) => (6, poll),
        (10, 0) if header >> 25 == ATOMIC_ADD_64 => (8, |bus, words, _| {
            bus.atomic64(words.quad(1))?
                .fetch_add(words.quad(3), SeqCst);
            Ok(Step::Done)
        }),
        (11, 0) if header >> 30 == 2 => (5, fill),
        (13, 2) => (3, |bus, words, _| {
            bus.atomic64(words.quad(1))?
                .store(bus.device.clock.now(), Release);
            Ok(Step::Done)
        }),
        _ => return None,
    })
}

pub(crate) struct Sdma {
    ring: Ring,
    /// The bytes that the first command has already moved. Whoever holds it is the engine.
    moved: Mutex<u64>,
}

impl Sdma {
    pub fn new(ring: Ring) -> Self {
        Self {
            ring,
            moved: Mutex::new(0),
        }
    }

    pub(super) fn turn(&self, bus: &Bus, deadline: Instant) -> Result<Activity, Failure> {
        let Ok(mut moved) = self.moved.try_lock() else {
            return Ok(Activity::Waiting);
        };
        let (read, write) = (
            bus.atomic64(self.ring.read)?,
            bus.atomic64(self.ring.write)?,
        );
        let mut activity = Activity::Idle;
        while let position = read.load(Acquire)
            && position < write.load(Acquire)
        {
            let word = |i: usize| {
                bus.read::<u32>(
                    self.ring.base + position.wrapping_add(4 * i as u64) % self.ring.bytes,
                )
            };
            let header = word(0)?;
            let (len, handler) = decode(header).ok_or_else(|| {
                Failure::bad_packet(format!("unsupported copy command {header:#010x}"))
            })?;
            let mut words = Words([0; _]);
            for (i, slot) in words.0[..len].iter_mut().enumerate() {
                *slot = word(i)?;
            }
            match handler(bus, &words, &mut moved)? {
                Step::Blocked => break,
                Step::Partial => {}
                Step::Done => {
                    *moved = 0;
                    read.store(position.saturating_add(4 * len as u64), Release);
                }
            }
            if Instant::now() >= deadline {
                return Ok(Activity::Busy);
            }
            activity = Activity::Progressed;
        }
        Ok(activity)
    }
}

fn copy_linear(bus: &Bus, words: &Words, moved: &mut u64) -> Result<Step, Failure> {
    // The command is read anew for each chunk, and may have been overwritten.
    let left = (words.bits(1, 0, 30) + 1).saturating_sub(*moved);
    let len = left.min(CHUNK);
    let [from, to] = [3, 5].map(|word| words.quad(word).wrapping_add(*moved));
    bus.copy(from, to, len)?;
    *moved += len;
    Ok(if len == left {
        Step::Done
    } else {
        Step::Partial
    })
}

/// Copies a box of elements between two pitched arrays.
fn copy_box(bus: &Bus, words: &Words, _: &mut u64) -> Result<Step, Failure> {
    let element = 1 << words.bits(0, 29, 3);
    // Each array is five words: its address, the box's corner, and its two pitches.
    let row = |array: usize, y: u64, z: u64| {
        let x = words.bits(array + 2, 0, 14);
        let y = (y + words.bits(array + 2, 16, 14)) * (words.bits(array + 3, 13, 19) + 1);
        let z = (z + words.bits(array + 3, 0, 11)) * (words.bits(array + 4, 0, 28) + 1);
        words.quad(array).wrapping_add((x + y + z) * element)
    };
    let bytes = (words.bits(11, 0, 14) + 1) * element;
    for z in 0..=words.bits(12, 0, 11) {
        for y in 0..=words.bits(11, 16, 14) {
            bus.copy(row(1, y, z), row(6, y, z), bytes)?;
        }
    }
    Ok(Step::Done)
}

fn fill(bus: &Bus, words: &Words, _: &mut u64) -> Result<Step, Failure> {
    for offset in (0..=words.bits(4, 0, 22)).step_by(4) {
        bus.atomic32(words.quad(1) + offset)?
            .store(words.0[3], Release);
    }
    Ok(Step::Done)
}

fn poll(bus: &Bus, words: &Words, _: &mut u64) -> Result<Step, Failure> {
    // Polling a register, not memory, is how a cache that is not modelled gets flushed.
    if words.bits(0, 31, 1) == 0 {
        return Ok(Step::Done);
    }
    let (value, wanted) = (
        bus.atomic32(words.quad(1))?.load(Acquire) & words.0[4],
        words.0[3],
    );
    let satisfied = match words.bits(0, 28, 3) {
        1 => value < wanted,
        2 => value <= wanted,
        3 => value == wanted,
        4 => value != wanted,
        5 => value >= wanted,
        6 => value > wanted,
        _ => true,
    };
    Ok(if satisfied { Step::Done } else { Step::Blocked })
}

#[cfg(test)]
mod tests {
    use crate::Model;
    use crate::rig::{BASE, Commands, DONE, Page, RING, RING_BYTES, WRITTEN};

    #[test]
    fn counters_at_the_end_of_their_range_run_a_command_once() {
        let (mut page, cell) = (Page([0; _]), 0x800);
        page.put(DONE, &[u32::MAX - 3, u32::MAX]);
        page.put(WRITTEN, &[u32::MAX, u32::MAX]);
        page.put(RING + RING_BYTES - 4, &[super::ATOMIC_ADD_64 << 25 | 10]);
        page.put(RING, &[BASE as u32 + cell as u32, 0, 7, 0]);
        assert_eq!(page.run(Model::Mi210, Commands::Sdma), Ok(()));
        assert_eq!(page.0[cell], 7);
    }
}
