//! Remembers which names a subscriber has passed on.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// A bit for each 16-bit id, set once its name has been told.
pub struct Announced([AtomicU64; 1024]);

impl Announced {
    pub fn new() -> Self {
        Self([const { AtomicU64::new(0) }; 1024])
    }

    #[inline(always)]
    pub fn has(&self, id: u16) -> bool {
        self.0[usize::from(id / 64)].load(Acquire) >> (id % 64) & 1 != 0
    }

    /// Two threads may both announce, which is harmless.
    #[inline]
    pub fn ensure(&self, id: u16, announce: impl FnOnce()) {
        if !self.has(id) {
            announce();
            self.0[usize::from(id / 64)].fetch_or(1 << (id % 64), Release);
        }
    }
}
