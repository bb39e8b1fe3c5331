//! AQL packets.

use super::runtime::Signal;

/// A packet. The fields between `header` and `completion` are those of a kernel dispatch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Packet {
    header: u16,
    setup: u16,
    pub workgroup: [u16; 4],
    /// In threads, not in blocks.
    pub grid: [u32; 3],
    pub private_bytes: u32,
    pub group_bytes: u32,
    pub kernel: u64,
    pub arguments: u64,
    reserved: u64,
    pub completion: Signal,
}

const TYPE: u16 = 0xff;
const DISPATCH: u16 = 2;
const BARRIER_AND: u16 = 3;
const AFTER_EARLIER_PACKETS: u16 = 1 << 8;
const RELEASE_SCOPE: u16 = 3 << 11;
const SYSTEM_FENCES: u16 = 2 << 9 | 2 << 11;

impl Packet {
    fn new(header: u16, mut words: [u32; 16]) -> Self {
        words[0] = words[0] & !0xffff | u32::from(header);
        // SAFETY: the sizes are equal, and any bits make a packet.
        unsafe { std::mem::transmute(words) }
    }

    pub fn words(self) -> [u32; 16] {
        // SAFETY: the sizes are equal, and a packet has no padding.
        unsafe { std::mem::transmute(self) }
    }

    pub fn is_dispatch(&self) -> bool {
        self.header & TYPE == DISPATCH
    }

    pub fn completing(self, completion: Signal) -> Self {
        Self { completion, ..self }
    }

    /// A packet that completes this one's signal as soon as this one is done.
    pub fn barrier(&self) -> Self {
        let header = BARRIER_AND | AFTER_EARLIER_PACKETS | self.header & RELEASE_SCOPE;
        Self::new(header, [0; 16]).completing(self.completion)
    }

    /// Lowers a signal when the device has come this far. Earlier kernels may still be running.
    pub fn checkpoint(signal: Signal) -> Self {
        Self::new(BARRIER_AND, [0; 16]).completing(signal)
    }

    /// Lowers a signal when all earlier packets are done, and the host can see their results.
    pub fn marking(signal: Signal) -> Self {
        Self::new(BARRIER_AND | AFTER_EARLIER_PACKETS | SYSTEM_FENCES, [0; 16]).completing(signal)
    }

    /// Holds the queue until a signal is 0.
    pub fn waiting_for(signal: Signal) -> Self {
        let mut words = [0; 16];
        (words[2], words[3]) = (signal.0 as u32, (signal.0 >> 32) as u32);
        Self::new(BARRIER_AND, words)
    }

    /// Never reaches the device. A proxy calls `function` with it, the device's queue and the index
    /// there of the next packet. `data` is its third word of 64 bits.
    pub fn marker(function: u64, data: u64) -> Self {
        const FORMAT: u64 = 0xfe << 16;
        // SAFETY: the sizes are equal, and any bits make a packet.
        unsafe { std::mem::transmute([FORMAT, function, data, 0, 0, 0, 0, 0]) }
    }

    /// One of AMD's own, to be run when all earlier packets are done.
    pub fn vendor(words: [u32; 16]) -> Self {
        Self::new(AFTER_EARLIER_PACKETS | SYSTEM_FENCES, words).completing(Signal::NONE)
    }
}
