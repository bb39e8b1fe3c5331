//! A device, and its way to memory and to the runtime's threads.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU32, AtomicU64};

use wavescope_vgpu_isa::{CodeCache, Memory, Span};
use zerocopy::FromBytes;

use crate::Config;
use crate::clock::Clock;
use crate::counters::Counters;
use crate::events::{EventId, Events};
use crate::memory::AddressSpace;
use crate::sampler::Sampler;
use crate::topology::Node;

/// The flat addresses that mean LDS and private memory, each [`APERTURE_BYTES`] long.
pub(crate) const LDS_APERTURE: u64 = 1 << 48;
pub(crate) const PRIVATE_APERTURE: u64 = 2 << 48;
pub(crate) const APERTURE_BYTES: u64 = 1 << 32;

pub(crate) struct Device {
    pub node: Node,
    pub clock: Clock,
    pub code: Arc<CodeCache>,
    pub counters: Arc<Counters>,
    pub sampler: Sampler,
}

impl Device {
    pub fn new(config: &Config, node: Node) -> Self {
        let spec = config.model.spec();
        Self {
            node,
            clock: Clock::new(spec.tick_hz, config.drift_ppm, node.gpu),
            code: Arc::new(CodeCache::new(spec.arch)),
            counters: Arc::new(Counters::new(config, node.xccs)),
            sampler: Sampler::default(),
        }
    }
}

/// An address that the device cannot reach in the way that it tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BadAddress(pub u64);

/// What a device can reach. No memory is unmapped while a bus exists.
pub(crate) struct Bus<'a> {
    pub config: &'a Config,
    pub device: &'a Device,
    pub memory: &'a AddressSpace,
    pub events: &'a Events,
    /// The GPU address of the page that has a slot for each event.
    pub mailboxes: u64,
}

impl Bus<'_> {
    /// The host's pointer to `address`, and the number of bytes that are contiguous from there.
    pub fn reach(&self, address: u64, write: bool) -> Result<(*mut u8, u64), BadAddress> {
        let span = self.span(address).filter(|span| span.writable || !write);
        let span = span.ok_or(BadAddress(address))?;
        let offset = address - span.start;
        Ok((span.host.wrapping_add(offset as usize), span.len - offset))
    }

    fn pointer<T>(&self, address: u64, write: bool) -> Result<*mut T, BadAddress> {
        let (host, len) = self.reach(address, write)?;
        let fits = len >= size_of::<T>() as u64 && host.cast::<T>().is_aligned();
        fits.then_some(host.cast()).ok_or(BadAddress(address))
    }

    pub fn read<T: FromBytes>(&self, address: u64) -> Result<T, BadAddress> {
        // SAFETY: the pointer is mapped and aligned, and any bytes make a `T`.
        Ok(unsafe { self.pointer::<T>(address, false)?.read_volatile() })
    }

    pub fn atomic32(&self, address: u64) -> Result<&AtomicU32, BadAddress> {
        // SAFETY: the pointer is aligned, and stays mapped and writable as long as the bus.
        Ok(unsafe { AtomicU32::from_ptr(self.pointer(address, true)?) })
    }

    pub fn atomic64(&self, address: u64) -> Result<&AtomicU64, BadAddress> {
        // SAFETY: as in `atomic32`.
        Ok(unsafe { AtomicU64::from_ptr(self.pointer(address, true)?) })
    }

    /// Copies bytes. Either range may run on from one mapping into the next.
    pub fn copy(&self, mut from: u64, mut to: u64, mut bytes: u64) -> Result<(), BadAddress> {
        while bytes != 0 {
            let (source, readable) = self.reach(from, false)?;
            let (target, writable) = self.reach(to, true)?;
            let len = bytes.min(readable).min(writable);
            // SAFETY: both ranges stay mapped as long as the bus, and they may overlap.
            unsafe { std::ptr::copy(source, target, len as usize) };
            (from, to, bytes) = (from + len, to + len, bytes - len);
        }
        Ok(())
    }

    /// Raises an event. Like the real driver, it ignores one that no longer exists.
    pub fn raise(&self, id: EventId) {
        let _ = self.events.raise(id);
    }

    /// Raises the events whose mailboxes the device has written to, and empties those.
    pub fn deliver_mail(&self) {
        let Ok((page, len)) = self.reach(self.mailboxes, true) else {
            return;
        };
        // SAFETY: the range is page-aligned, and stays mapped and writable as long as the bus.
        let slots: &[AtomicU64] =
            unsafe { std::slice::from_raw_parts(page.cast(), len as usize / 8) };
        self.events.raise_pending(|id| {
            let slot = slots.get(id.0 as usize);
            slot.is_some_and(|slot| slot.load(Acquire) != 0 && slot.swap(0, AcqRel) != 0)
        });
    }
}

// SAFETY: the bus borrows the address space, so nothing is unmapped while it exists, and both
// sides of a mapping are page-aligned.
unsafe impl Memory for Bus<'_> {
    fn span(&self, address: u64) -> Option<Span> {
        self.memory.span(self.device.node.index, address)
    }

    fn clock(&self) -> u64 {
        self.device.clock.now()
    }

    // The payload holds too few bits to name the event.
    fn interrupt(&self, _payload: u32) {
        self.deliver_mail();
    }
}
