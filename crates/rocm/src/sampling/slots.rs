//! Finds out which slot of the device's own queue a kernel is put in, since that is all that its
//! samples say of it. HSA's proxy tells us, if the kernel comes after a marker.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use super::Sample;
use crate::hsa::packet::Packet;
use crate::hsa::runtime::{self, QueueHandle, real};

/// A place in one of a GPU's queues. It is used again each time the ring comes round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    doorbell: u32,
    packet: u32,
}

impl Slot {
    /// Keeps the bits that a wave knows.
    fn new(doorbell: u64, packet: u64) -> Self {
        Self {
            doorbell: (doorbell % (1 << 10)) as u32,
            packet: (packet % (1 << 25)) as u32,
        }
    }
}

impl Sample {
    /// That of its kernel.
    pub fn slot(&self) -> Slot {
        Slot::new(self.doorbell.into(), self.packet.into())
    }
}

type Asker = Box<dyn FnOnce(Slot) + Send>;

wavescope_probe::locals! {
    /// Empty between launches, so a thread that ends has nothing to drop.
    static ASKER: ManuallyDrop<Cell<Option<Box<Asker>>>> = ManuallyDrop::new(Cell::new(None));
}

/// Call it while the observer is shown a launch. `tell` is then called before the kernel can run,
/// under a lock of HSA's, unless HSA is too old to sample.
pub fn ask_for_slot(tell: impl FnOnce(Slot) + Send + 'static) {
    if runtime::has_pc_sampling() {
        ASKER.with(|asker| asker.set(Some(Box::new(Box::new(tell)))));
    }
}

/// The packet that has to come right before the launch that has just been shown, if any.
pub(crate) fn marker() -> Option<Packet> {
    let asker = ASKER.with(|asker| asker.take())?;
    let data = Box::into_raw(asker) as u64;
    Some(Packet::marker(reached as *const () as u64, data))
}

/// The start of an `hsa_queue_t`.
#[repr(C)]
struct Ring {
    _others: [u64; 3],
    size: u32,
}

unsafe extern "C" fn reached(marker: &[u64; 3], ring: *const Ring, index: u64) {
    const DOORBELL_ADDRESS: u32 = 1;
    crate::hook(|| {
        // SAFETY: HSA passes a queue that exists, and reaches each marker once.
        let (tell, size) = unsafe { (Box::from_raw(marker[2] as *mut Asker), (*ring).size) };
        // SAFETY: the attribute is 64 bits.
        let doorbell = runtime::ask(0u64, |address| unsafe {
            real::hsa_amd_queue_get_info(QueueHandle(ring as u64), DOORBELL_ADDRESS, address)
        });
        if let Some(address) = doorbell {
            tell(Slot::new(address / 8, index % u64::from(size)));
        }
    });
}
