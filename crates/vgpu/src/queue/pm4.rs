//! Buffers of PM4 commands, with which caches are flushed, counters worked and samples fetched.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use super::Failure;
use crate::device::Bus;

const NOP: u8 = 0x10;
const ATOMIC_MEM: u8 = 0x1e;
const PRED_EXEC: u8 = 0x23;
const WRITE_DATA: u8 = 0x37;
const WAIT_REG_MEM: u8 = 0x3c;
const INDIRECT_BUFFER: u8 = 0x3f;
const COPY_DATA: u8 = 0x40;
const EVENT_WRITE: u8 = 0x46;
const DMA_DATA: u8 = 0x50;
const ACQUIRE_MEM: u8 = 0x58;
const SET_SH_REG: u8 = 0x76;
const SET_UCONFIG_REG: u8 = 0x79;

/// The registers from which the last two count.
const SH_REGISTERS: u32 = 0x2c00;
const UCONFIG_REGISTERS: u32 = 0xc000;

// Where `COPY_DATA` and `WRITE_DATA` find and put a value.
const REGISTER: u32 = 0;
const THROUGH_CACHE: u32 = 2;
const PRIVILEGED_REGISTER: u32 = 4;
const FROM_IMMEDIATE: u32 = 5;
const FROM_ATOMIC: u32 = 6;
const TO_MEMORY: u32 = 5;
const TWO_WORDS: u32 = 1 << 16;

const SWAP_64: u32 = 39;
const UNTIL_MEMORY_EQUALS: u32 = 0x13;
const MEMORY_TO_MEMORY: u32 = 3 << 29 | 3 << 20;
const INSTRUCTION_CACHE: u32 = 1 << 29;

/// How far a buffer has been run.
#[derive(Default)]
pub(super) struct Pm4 {
    /// In words.
    position: u64,
    /// The dies that take part, as a mask, and the position up to which that holds.
    predicate: (u32, u64),
    /// What the last atomic operation found.
    returned: u64,
}

fn opcode(header: u32) -> u8 {
    (header >> 8) as u8
}

fn wide(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn unsupported(header: u32, body: &[u32]) -> Failure {
    let opcode = opcode(header);
    Failure::bad_packet(format!("unsupported PM4 command {opcode:#x} {body:08x?}"))
}

impl Pm4 {
    /// Runs the buffer that a packet jumps to. Returns false if it has to wait, and go on later.
    pub fn run(&mut self, bus: &Bus, [jump, low, high, size]: [u32; 4]) -> Result<bool, Failure> {
        if opcode(jump) != INDIRECT_BUFFER {
            return Err(unsupported(jump, &[low, high, size]));
        }
        let word = |position: u64| bus.read::<u32>(wide(low & !3, high & 0xffff) + 4 * position);
        let mut body = Vec::new();
        while self.position < u64::from(size & 0xf_ffff) {
            let header = word(self.position)?;
            // The count is one less than the body's length, and wraps for an empty one.
            let end = self.position + 1 + u64::from(((header >> 16) + 1) & 0x3fff);
            body.clear();
            for position in self.position + 1..end {
                body.push(word(position)?);
            }
            if !self.execute(bus, header, &body)? {
                return Ok(false);
            }
            self.position = end;
        }
        *self = Self::default();
        Ok(true)
    }

    /// Each die runs the buffer on registers of its own.
    fn dies(&self, bus: &Bus) -> impl Iterator<Item = usize> + use<> {
        let (mask, end) = self.predicate;
        let mask = if self.position < end { mask } else { u32::MAX };
        (0..bus.device.node.xccs as usize).filter(move |die| mask >> die & 1 != 0)
    }

    fn execute(&mut self, bus: &Bus, header: u32, body: &[u32]) -> Result<bool, Failure> {
        match (opcode(header), body) {
            _ if self.dies(bus).next().is_none() => {}
            // An event here waits for the queue's kernels, which have all ended.
            (NOP | EVENT_WRITE, _) => {}
            (PRED_EXEC, &[control]) => {
                let end = self.position + 2 + u64::from(control & 0x3fff);
                self.predicate = (control >> 24, end);
            }
            (ACQUIRE_MEM, &[caches, ..]) => {
                if caches & INSTRUCTION_CACHE != 0 {
                    bus.device.code.invalidate(0..u64::MAX);
                }
            }
            (SET_SH_REG, [offset, values @ ..]) => {
                self.set(bus, SH_REGISTERS + (offset & 0xffff), values)?;
            }
            (SET_UCONFIG_REG, [offset, values @ ..]) => {
                self.set(bus, UCONFIG_REGISTERS + (offset & 0xffff), values)?;
            }
            (COPY_DATA, &[control, from, from_high, to, to_high]) => {
                let (from, to) = ([from, from_high], wide(to, to_high));
                if !self.copy_data(bus, control, from, to)? {
                    return Err(unsupported(header, body));
                }
            }
            (WRITE_DATA, &[control, low, high, value])
                if matches!(control >> 8 & 0xf, THROUGH_CACHE | TO_MEMORY) =>
            {
                bus.atomic32(wide(low, high))?.store(value, Release);
            }
            (ATOMIC_MEM, &[SWAP_64, low, high, new_low, new_high, ..]) => {
                let cell = bus.atomic64(wide(low, high))?;
                self.returned = cell.swap(wide(new_low, new_high), SeqCst);
            }
            (WAIT_REG_MEM, &[UNTIL_MEMORY_EQUALS, low, high, value, mask, _]) => {
                return Ok(bus.atomic32(wide(low, high))?.load(Acquire) & mask == value);
            }
            (DMA_DATA, &[MEMORY_TO_MEMORY, from, from_high, to, to_high, count]) => {
                let bytes = u64::from(count & 0x3ff_ffff);
                bus.copy(wide(from, from_high), wide(to, to_high), bytes)?;
            }
            _ => return Err(unsupported(header, body)),
        }
        Ok(true)
    }

    fn set(&self, bus: &Bus, first: u32, values: &[u32]) -> Result<(), Failure> {
        for die in self.dies(bus) {
            for (register, &value) in (first..).zip(values) {
                let outcome = bus.device.counters.write(die, register, value);
                outcome.map_err(Failure::bad_packet)?;
            }
        }
        Ok(())
    }

    /// Returns false if the source or the destination is of a kind that is not modelled.
    fn copy_data(&self, bus: &Bus, control: u32, from: [u32; 2], to: u64) -> Result<bool, Failure> {
        let counters = &bus.device.counters;
        for die in self.dies(bus) {
            for word in 0..1 + u32::from(control & TWO_WORDS != 0) {
                let value = match control & 0xf {
                    REGISTER | PRIVILEGED_REGISTER => counters
                        .read(die, from[0].wrapping_add(word))
                        .map_err(Failure::bad_packet)?,
                    FROM_IMMEDIATE => from[word as usize],
                    FROM_ATOMIC => (self.returned >> (32 * word)) as u32,
                    _ => return Ok(false),
                };
                match control >> 8 & 0xf {
                    REGISTER | PRIVILEGED_REGISTER => counters
                        .write(die, (to as u32).wrapping_add(word), value)
                        .map_err(Failure::bad_packet)?,
                    THROUGH_CACHE | TO_MEMORY => {
                        let address = to.wrapping_add(4 * u64::from(word));
                        bus.atomic32(address)?.store(value, Release);
                    }
                    _ => return Ok(false),
                }
            }
        }
        Ok(true)
    }
}
