//! Sampling of the program counter, by host trap.
//!
//! On hardware the driver interrupts waves, and the runtime's trap handler stores where each was.
//! Here the device stores the samples itself, in the buffers and the form that the handler uses.
//! Time is reckoned in instructions, so that the samples do not depend on how busy the host is.

use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use wavescope_vgpu_isa::{Sample, Workgroup};

use crate::Errno;
use crate::device::{BadAddress, Bus};
use crate::queue::Signal;

/// In microseconds.
pub(crate) const INTERVALS: RangeInclusive<u64> = 1..=u32::MAX as u64;
const INSTRUCTIONS_PER_MICROSECOND: u64 = 100;

// Offsets in the runtime's pair of buffers.
/// The top bit chooses a buffer, and the rest counts the samples offered to it.
const OFFERED: u64 = 0;
const CAPACITY: u64 = 8;
/// For each buffer, 16 bytes: the samples stored, the watermark, and the signal for reaching it.
const STORED: u64 = 16;
const SAMPLES: u64 = 64;
const SAMPLE_BYTES: u64 = 64;

struct Session {
    id: u32,
    interval: u64,
    is_started: bool,
}

#[derive(Default)]
struct Sessions {
    open: Vec<Session>,
    last_id: u32,
}

#[derive(Default)]
pub(crate) struct Sampler {
    /// The trap handler's memory, which starts with the address of the buffers; or zero.
    trap_memory: AtomicU64,
    period: AtomicU64,
    sessions: Mutex<Sessions>,
}

impl Sampler {
    /// The mean number of instructions between samples; zero while none are wanted.
    pub fn period(&self) -> u64 {
        self.period.load(Relaxed)
    }

    pub fn set_trap_memory(&self, address: u64) {
        self.trap_memory.store(address, Release);
    }

    /// The interval of the sessions that exist. They all have the same.
    pub fn interval(&self) -> Option<u64> {
        let sessions = self.sessions.lock().unwrap();
        sessions.open.first().map(|session| session.interval)
    }

    pub fn create(&self, interval: u64) -> Result<u32, Errno> {
        let Sessions { open, last_id } = &mut *self.sessions.lock().unwrap();
        if open.iter().any(|session| session.interval != interval) {
            return Err(Errno(libc::EEXIST));
        }
        *last_id += 1;
        open.push(Session {
            id: *last_id,
            interval,
            is_started: false,
        });
        Ok(*last_id)
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        self.change(id, |open, index| {
            open.remove(index);
            Ok(())
        })
    }

    pub fn set_started(&self, id: u32, started: bool) -> Result<(), Errno> {
        self.change(id, |open, index| {
            let was = std::mem::replace(&mut open[index].is_started, started);
            (was != started).then_some(()).ok_or(Errno(libc::EALREADY))
        })
    }

    fn change(
        &self,
        id: u32,
        change: impl FnOnce(&mut Vec<Session>, usize) -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        let open = &mut self.sessions.lock().unwrap().open;
        let index = open.iter().position(|session| session.id == id);
        change(open, index.ok_or(Errno(libc::EINVAL))?)?;
        let started = open.iter().find(|session| session.is_started);
        let interval = started.map_or(0, |session| session.interval);
        let period = interval * INSTRUCTIONS_PER_MICROSECOND;
        self.period.store(period, Relaxed);
        Ok(())
    }

    /// Stores a sample of one of `workgroup`'s waves. `correlation` names its queue and packet.
    pub fn store(
        &self,
        bus: &Bus,
        workgroup: &Workgroup,
        sample: Sample,
        correlation: u64,
    ) -> Result<(), BadAddress> {
        let base: u64 = match self.trap_memory.load(Acquire) {
            0 => return Ok(()),
            address => bus.read(address)?,
        };
        let offered = bus.atomic64(base + OFFERED)?.fetch_add(1, SeqCst);
        let (buffer, slot) = (offered >> 63, offered & u64::MAX >> 1);
        let capacity = u64::from(bus.read::<u32>(base + CAPACITY)?);
        if slot >= capacity {
            return Ok(());
        }
        let ([x, y, z], location) = (workgroup.id().map(u64::from), workgroup.location());
        let words = [
            sample.pc,
            sample.exec,
            x | y << 32,
            z | u64::from(sample.wave | location.die << 8) << 32,
            location.hardware_id(sample.wave).into(),
            0,
            bus.device.clock.now(),
            correlation,
        ];
        let start = base + SAMPLES + (buffer * capacity + slot) * SAMPLE_BYTES;
        for (address, word) in (start..).step_by(8).zip(words) {
            bus.atomic64(address)?.store(word, Relaxed);
        }
        let stored = base + STORED + 16 * buffer;
        if bus.atomic32(stored)?.fetch_add(1, SeqCst) == bus.read::<u32>(stored + 4)? {
            bus.read::<Signal>(stored + 8)?.store(bus, 0)?;
        }
        Ok(())
    }
}
