//! The memory that is allocated now: for reporting allocations, and for placing copies' ends.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavescope_probe::{Topics, clock, emit, lock, thread};
use wavescope_trace::{Address, DeviceId, Memory, Place, Space, Time};

use crate::devices;
use crate::hsa::runtime::{self, PointerKind};
use crate::work::origin;

/// Who a block of memory is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Program,
    Runtime,
}

/// One allocation, as distinct from a later one at the same address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Serial(u64);

#[derive(Clone, Copy)]
struct Block {
    place: Place,
    bytes: u64,
    owner: Owner,
    serial: Serial,
}

/// By address. Physical memory that has none yet is filed under its handle.
static BLOCKS: Mutex<BTreeMap<u64, Block>> = Mutex::new(BTreeMap::new());

/// The lengths of the ranges that the program has pinned, by address.
static REGISTERED: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

pub fn allocated(key: u64, place: Place, bytes: u64, owner: Owner, time: Time) {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let block = Block {
        place,
        bytes,
        owner,
        serial: Serial(NEXT.fetch_add(1, Relaxed)),
    };
    let replaced = lock(&BLOCKS).insert(key, block);
    if let Some(stale) = replaced {
        report(&stale, true, time);
    }
    report(&block, false, time);
}

/// The allocation that starts at `key`.
pub fn serial(key: u64) -> Option<Serial> {
    lock(&BLOCKS).get(&key).map(|block| block.serial)
}

/// Reports the end of an allocation, unless that has been done.
pub fn freed(key: u64, serial: Serial, time: Time) {
    let block = lock(&BLOCKS)
        .extract_if(key..=key, |_, block| block.serial == serial)
        .next();
    if let Some((_, block)) = block {
        report(&block, true, time);
    }
}

/// HSA has shut down, and taken all its memory with it.
pub fn all_freed() {
    let blocks = std::mem::take(&mut *lock(&BLOCKS));
    blocks
        .values()
        .for_each(|block| report(block, true, clock::now()));
}

fn report(block: &Block, is_free: bool, time: Time) {
    let record = Memory {
        thread: thread::id(),
        correlation: origin::correlation(),
        time,
        is_free,
        place: block.place,
        bytes: block.bytes,
        internal: block.owner == Owner::Runtime,
    };
    emit::activity(Topics::MEMORY, record);
}

pub fn registered(address: u64, bytes: u64) {
    lock(&REGISTERED).insert(address, bytes);
}

pub fn unregistered(address: u64) {
    lock(&REGISTERED).remove(&address);
}

fn is_registered(address: u64) -> bool {
    let ranges = lock(&REGISTERED);
    ranges
        .range(..=address)
        .next_back()
        .is_some_and(|(start, &bytes)| address - start < bytes)
}

/// Where an address is, as the program thinks of it.
pub fn locate(address: u64) -> Place {
    let at = |space, device, address| Place {
        space,
        device,
        address: Some(Address(address)),
    };
    let block = lock(&BLOCKS)
        .range(..=address)
        .next_back()
        .map(|(&start, &block)| (start, block));
    let block = block
        .filter(|(start, block)| block.place.address.is_some() && address - start < block.bytes);
    match block.map(|(_, block)| (block.owner, block.place)) {
        // The runtime's own host memory stands in for pageable memory of the program's.
        Some((Owner::Runtime, place)) if place.space == Space::Pinned => Place {
            space: Space::Pageable,
            ..Place::default()
        },
        Some((_, place)) => at(place.space, place.device, address),
        None => match runtime::pointer(address) {
            PointerKind::Owned(agent) => match devices::of_agent(agent) {
                None => at(Space::Pinned, None, address),
                device => at(Space::Device, device, address),
            },
            // HIP locks pageable memory for a copy, and keeps it locked for a while.
            PointerKind::Locked { host_address } => {
                let is_pinned = is_registered(host_address) || !crate::functions::hip_is_present();
                at(
                    if is_pinned {
                        Space::Pinned
                    } else {
                        Space::Pageable
                    },
                    None,
                    host_address,
                )
            }
            PointerKind::Unknown if is_registered(address) => at(Space::Pinned, None, address),
            PointerKind::Unknown => at(Space::Pageable, None, address),
        },
    }
}

/// Where memory is that HIP has just given to the program.
pub fn locate_new(address: u64, current_device: impl FnOnce() -> Option<DeviceId>) -> Place {
    let (space, device) = match runtime::pointer(address) {
        PointerKind::Owned(agent) => {
            devices::of_agent(agent).map_or((Space::Pinned, None), |id| (Space::Device, Some(id)))
        }
        PointerKind::Locked { .. } => (Space::Pinned, None),
        // A pool's memory may be mapped only when its stream gets there.
        PointerKind::Unknown => (Space::Device, current_device()),
    };
    Place {
        space,
        device,
        address: Some(Address(address)),
    }
}
