//! HSA signals, as a device sees them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use zerocopy::FromBytes;

use crate::device::{BadAddress, Bus};
use crate::events::EventId;

// Offsets in `amd_signal_t`.
const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT: u64 = 24;
const START_TIME: u64 = 32;
const END_TIME: u64 = 40;

/// The GPU address of an `amd_signal_t`, or zero for no signal.
#[derive(Clone, Copy, FromBytes)]
#[repr(transparent)]
pub(crate) struct Signal(u64);

impl Signal {
    pub fn exists(self) -> bool {
        self.0 != 0
    }

    fn field(self, offset: u64) -> u64 {
        self.0.wrapping_add(offset)
    }

    pub fn load(self, bus: &Bus) -> Result<i64, BadAddress> {
        Ok(bus.atomic64(self.field(VALUE))?.load(Acquire) as i64)
    }

    pub fn store(self, bus: &Bus, value: u64) -> Result<(), BadAddress> {
        self.change(bus, |cell| cell.swap(value, SeqCst))
    }

    pub fn decrement(self, bus: &Bus) -> Result<(), BadAddress> {
        self.change(bus, |cell| cell.fetch_sub(1, SeqCst))
    }

    pub fn set_times(self, bus: &Bus, start: u64, end: u64) -> Result<(), BadAddress> {
        bus.atomic64(self.field(START_TIME))?.store(start, Relaxed);
        bus.atomic64(self.field(END_TIME))?.store(end, Relaxed);
        Ok(())
    }

    fn change(self, bus: &Bus, change: impl FnOnce(&AtomicU64) -> u64) -> Result<(), BadAddress> {
        // The signal may be destroyed as soon as its value has changed.
        let mailbox: u64 = bus.read(self.field(MAILBOX))?;
        let event = EventId(bus.read(self.field(EVENT))?);
        change(bus.atomic64(self.field(VALUE))?);
        if mailbox != 0 {
            bus.raise(event);
        }
        Ok(())
    }
}
