//! Decoded code, shared by all the threads of a device.

use std::ops::Range;

use crate::Arch;

/// The decoded form of the code that a device has run.
pub struct CodeCache {
    _arch: Arch,
}

impl CodeCache {
    /// An empty cache for a device with this instruction set.
    pub fn new(arch: Arch) -> Self {
        Self { _arch: arch }
    }

    /// Forgets the code in a range of GPU addresses. Call it when memory is unmapped, and with
    /// `0..u64::MAX` when the runtime flushes the instruction cache.
    pub fn invalidate(&self, _addresses: Range<u64>) {}
}
