//! The calls on `/dev/kfd`. Each structure is the start of one in Linux's `kfd_ioctl.h`.

use std::os::fd::RawFd;
use std::time::Duration;

use super::{Call, Driver, Errno, INVALID, buffers};
use crate::device::{APERTURE_BYTES, LDS_APERTURE, PRIVATE_APERTURE};
use crate::events::{EventId, Kind, Wait};
use crate::memory::{ADDRESSES, Allocation, DOORBELL_BYTES, Handle, PAGE, Pages};
use crate::queue::{Aql, Engine, Queue, QueueId, Ring, Sdma};
use crate::sampler::INTERVALS;
use crate::topology::GpuId;

type Outcome = Result<(), Errno>;

/// # Safety
/// The argument, and the pointers in it, must be what the kernel's driver would require.
pub(super) unsafe fn ioctl(number: u8, call: Call) -> Outcome {
    let fd = call.fd;
    // SAFETY: each handler takes its call's argument, which is plain numbers.
    unsafe {
        match number {
            0x01 => call.with(version),
            0x02 => call.with(create_queue),
            0x03 => call.with(destroy_queue),
            0x05 => call.with(clock_counters),
            0x07 => call.with(update_queue),
            0x08 => call.with(create_event),
            0x09 => call.with(|driver, id| driver.events.destroy(*id)),
            0x0a => call.with(|driver, id| driver.events.raise(*id)),
            0x0b => call.with(|driver, id| driver.events.reset(*id)),
            0x0c => call.with(wait_events),
            0x12 => call.with(tile_config),
            0x13 => call.with(set_trap_handler),
            0x14 => call.with(apertures),
            0x16 => call.with(|driver, args| allocate(driver, fd, args)),
            0x17 => call.with(free),
            0x18 => call.with(map),
            0x19 => call.with(unmap),
            0x21 => call.with(xnack_mode),
            0x23 => call.with(available_memory),
            0x24 => call.with(buffers::export),
            0x25 => call.with(runtime_enable),
            0x85 => call.with(pc_sampling),
            // These set what is not modelled: the cache policy, the scratch memory's address, the
            // owner of the page tables, a mask of units, and a share of GWS.
            0x04 | 0x11 | 0x15 | 0x1a | 0x1e => Ok(()),
            _ => Err(INVALID),
        }
    }
}

/// An array that an argument points to.
#[repr(C)]
struct Array<T> {
    start: *mut T,
    len: u32,
    /// Some arguments keep another number in what would be padding.
    next: u32,
}

impl<T> Array<T> {
    fn items(&mut self) -> &mut [T] {
        if self.start.is_null() {
            return &mut [];
        }
        // SAFETY: arrays come only from the caller of `ioctl`, who vouches for them.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len as usize) }
    }
}

fn version(_: &Driver, version: &mut [u32; 2]) -> Outcome {
    *version = [1, 16];
    Ok(())
}

#[repr(C)]
struct Apertures {
    /// The first and last address of LDS, private and ordinary memory.
    ranges: [[u64; 2]; 3],
    gpu: GpuId,
}

fn apertures(driver: &Driver, args: &mut Array<Apertures>) -> Outcome {
    let aperture = |base| [base, base + APERTURE_BYTES - 1];
    let ranges = [
        aperture(LDS_APERTURE),
        aperture(PRIVATE_APERTURE),
        [ADDRESSES.start, ADDRESSES.end - 1],
    ];
    for (item, device) in args.items().iter_mut().zip(&driver.devices) {
        *item = Apertures {
            ranges,
            gpu: device.node.gpu_id(),
        };
    }
    let count = driver.devices.len() as u32;
    args.len = if args.len == 0 {
        count
    } else {
        args.len.min(count)
    };
    Ok(())
}

#[repr(C)]
struct ClockCounters {
    gpu_ticks: u64,
    cpu_time: u64,
    system_time: u64,
    system_hz: u64,
    gpu: GpuId,
}

fn clock_counters(driver: &Driver, args: &mut ClockCounters) -> Outcome {
    // The runtime also asks about the CPU, to learn the system clock.
    let device = driver.device(args.gpu);
    let clock = &device.unwrap_or(&driver.devices[0]).clock;
    let ticks = clock.now();
    args.gpu_ticks = if device.is_ok() { ticks } else { 0 };
    args.system_time = clock.system_time(ticks);
    args.cpu_time = args.system_time;
    args.system_hz = 1_000_000_000;
    Ok(())
}

#[repr(C)]
struct TileConfig {
    _arrays: [u64; 2],
    lengths: [u32; 2],
}

fn tile_config(_: &Driver, args: &mut TileConfig) -> Outcome {
    args.lengths = [0, 0];
    Ok(())
}

/// A negative mode is a question. Page faults are never retried.
fn xnack_mode(_: &Driver, mode: &mut i32) -> Outcome {
    if *mode > 0 {
        return Err(Errno(libc::EPERM));
    }
    *mode = 0;
    Ok(())
}

#[repr(C)]
struct RuntimeEnable {
    _loader_state: u64,
    mode: u32,
    capabilities: u32,
}

fn runtime_enable(driver: &Driver, args: &mut RuntimeEnable) -> Outcome {
    /// Keeps the runtime from trying to write a GPU core dump, for which there is no state.
    const DRIVER_DUMPS_CORE: u32 = 1 << 31;
    driver.state.write().unwrap().runtime_enabled = args.mode & 1 != 0;
    args.capabilities = DRIVER_DUMPS_CORE;
    Ok(())
}

#[repr(C)]
struct AvailableMemory {
    bytes: u64,
    gpu: GpuId,
}

fn available_memory(driver: &Driver, args: &mut AvailableMemory) -> Outcome {
    let device = driver.device(args.gpu)?.node.index;
    args.bytes = driver.state.read().unwrap().memory.available(device);
    Ok(())
}

#[repr(C)]
struct Allocate {
    address: u64,
    size: u64,
    handle: Handle,
    /// In: the host address of memory to pin. Out: the offset at which to map new memory.
    offset: u64,
    gpu: GpuId,
    flags: u32,
}

fn allocate(driver: &Driver, file: RawFd, args: &mut Allocate) -> Outcome {
    const DEVICE_MEMORY: u32 = 1;
    const PINNED: u32 = 1 << 2;
    const WRITABLE: u32 = 1 << 31;
    let device = driver.device(args.gpu)?.node.index;
    let size = args.size.checked_next_multiple_of(PAGE).ok_or(INVALID)?;
    // Memory that is given the address zero has none, until `buffers` maps it.
    let is_allowed = ADDRESSES.contains(&args.address) || args.address == 0;
    let fits = is_allowed && size <= ADDRESSES.end - args.address;
    if !fits || size == 0 || !args.address.is_multiple_of(PAGE) {
        return Err(INVALID);
    }
    let memory = &mut driver.state.write().unwrap().memory;
    let pages = match args.flags & PINNED {
        0 => memory.new_pages(file, size)?,
        _ => Pages::pin(args.offset, size)?,
    };
    args.offset = pages.offset.unwrap_or(args.offset);
    args.handle = memory.insert(Allocation {
        address: args.address,
        pages,
        writable: args.flags & WRITABLE != 0,
        owner: (args.flags & DEVICE_MEMORY != 0).then_some(device),
    })?;
    Ok(())
}

fn free(driver: &Driver, handle: &mut Handle) -> Outcome {
    let addresses = driver.state.write().unwrap().memory.free(*handle)?;
    driver.forget_code(addresses);
    Ok(())
}

#[repr(C)]
struct Map {
    handle: Handle,
    /// Followed by the number of devices that are done.
    gpus: Array<GpuId>,
}

fn map(driver: &Driver, args: &mut Map) -> Outcome {
    let memory = &mut driver.state.write().unwrap().memory;
    for &mut gpu in args.gpus.items() {
        memory.map(args.handle, driver.device(gpu)?.node.index)?;
    }
    args.gpus.next = args.gpus.len;
    Ok(())
}

fn unmap(driver: &Driver, args: &mut Map) -> Outcome {
    let memory = &mut driver.state.write().unwrap().memory;
    for &mut gpu in args.gpus.items() {
        let device = driver.device(gpu)?;
        device
            .code
            .invalidate(memory.unmap(args.handle, device.node.index)?);
    }
    args.gpus.next = args.gpus.len;
    Ok(())
}

#[repr(C)]
struct CreateQueue {
    ring: u64,
    write_pointer: u64,
    read_pointer: u64,
    doorbell_offset: u64,
    ring_bytes: u32,
    gpu: GpuId,
    kind: u32,
    _percentage_and_priority: [u32; 2],
    id: QueueId,
    _end_of_pipe_buffer: [u64; 2],
    save_area: u64,
}

fn create_queue(driver: &'static Driver, args: &mut CreateQueue) -> Outcome {
    let device = driver.device(args.gpu)?.node.index;
    if !args.ring_bytes.is_power_of_two() || !ADDRESSES.contains(&args.ring) {
        return Err(INVALID);
    }
    let ring = Ring {
        base: args.ring,
        bytes: args.ring_bytes.into(),
        read: args.read_pointer,
        write: args.write_pointer,
    };
    let mut state = driver.state.write().unwrap();
    let mut ids = (0..DOORBELL_BYTES as u32 / 8).map(QueueId);
    let id = ids.find(|&id| state.queues.iter().all(|queue| queue.id != id));
    args.id = id.ok_or(Errno(libc::ENOMEM))?;
    let save_area = state.runtime_enabled.then_some(args.save_area);
    let engine = match args.kind {
        2 => Engine::Aql(Aql::new(args.id, ring, save_area)),
        1 | 3 | 4 => Engine::Sdma(Sdma::new(ring)),
        _ => return Err(INVALID),
    };
    args.doorbell_offset = u64::from(args.id.0) * 8;
    driver.start_threads()?;
    state.queues.push(Queue::new(args.id, device, engine));
    driver.scheduler.nudge();
    Ok(())
}

fn destroy_queue(driver: &Driver, id: &mut QueueId) -> Outcome {
    let queues = &mut driver.state.write().unwrap().queues;
    let index = queues.iter().position(|queue| queue.id == *id);
    queues.remove(index.ok_or(INVALID)?);
    Ok(())
}

#[repr(C)]
struct UpdateQueue {
    ring: u64,
    id: QueueId,
    _ring_bytes: u32,
    percentage: u32,
}

fn update_queue(driver: &Driver, args: &mut UpdateQueue) -> Outcome {
    let queues = &mut driver.state.write().unwrap().queues;
    let queue = queues.iter_mut().find(|queue| queue.id == args.id);
    queue.ok_or(INVALID)?.suspended = args.ring == 0 || args.percentage & 0xff == 0;
    Ok(())
}

#[repr(C)]
struct CreateEvent {
    /// In: the handle of the mailbox page, the first time. Out: not zero, if the event has a slot.
    page: u64,
    trigger: EventId,
    kind: u32,
    auto_reset: u32,
    _node: u32,
    id: EventId,
    slot: EventId,
}

fn create_event(driver: &Driver, args: &mut CreateEvent) -> Outcome {
    if args.page != 0 {
        let mut state = driver.state.write().unwrap();
        state.mailboxes = state.memory.get(Handle(args.page))?.address;
    }
    let kind = match args.kind {
        0 | 5 => Kind::Signal,
        8 => Kind::MemoryFault,
        _ => Kind::Other,
    };
    let id = driver.events.create(kind, args.auto_reset != 0)?;
    args.page = if kind == Kind::Signal { PAGE } else { 0 };
    (args.id, args.slot, args.trigger) = (id, id, id);
    Ok(())
}

#[repr(C)]
struct EventData {
    /// A signal event's age; or a memory fault's reasons (two words), address and device.
    data: [u64; 4],
    _extension: u64,
    id: EventId,
}

#[repr(C)]
struct WaitEvents {
    /// Followed by whether to wait for all of them.
    events: Array<EventData>,
    timeout_ms: u32,
    result: u32,
}

fn wait_events(driver: &Driver, args: &mut WaitEvents) -> Outcome {
    // A thread that is about to sleep has often just submitted what it waits for.
    driver.scheduler.nudge();
    let timeout =
        (args.timeout_ms != u32::MAX).then(|| Duration::from_millis(args.timeout_ms.into()));
    let all = args.events.next != 0;
    let items = args.events.items();
    let wait = |item: &EventData| Wait {
        id: item.id,
        age: item.data[0],
        fault: None,
    };
    let mut waits: Vec<_> = items.iter().map(wait).collect();
    let happened = driver.events.wait(&mut waits, all, timeout);
    for (item, wait) in items.iter_mut().zip(waits) {
        item.data[0] = wait.age;
        if let Some(fault) = wait.fault {
            let reasons = if fault.read_only { 1 << 32 } else { 1 };
            item.data = [reasons, 0, fault.address & !(PAGE - 1), fault.gpu.0.into()];
        }
    }
    args.result = happened.map_or(2, |happened| u32::from(!happened));
    happened.map(drop)
}

#[repr(C)]
struct TrapHandler {
    _code: u64,
    memory: u64,
    gpu: GpuId,
}

fn set_trap_handler(driver: &Driver, args: &mut TrapHandler) -> Outcome {
    let _no_turn_in_progress = driver.state.write().unwrap();
    let sampler = &driver.device(args.gpu)?.sampler;
    sampler.set_trap_memory(args.memory);
    Ok(())
}

#[repr(C)]
struct SamplingMethod {
    interval: u64,
    limits: [u64; 2],
    flags: u64,
    method_and_unit: [u32; 2],
}

#[repr(C)]
struct PcSampling {
    /// Followed by the operation.
    methods: Array<SamplingMethod>,
    gpu: GpuId,
    session: u32,
}

fn pc_sampling(driver: &Driver, args: &mut PcSampling) -> Outcome {
    const HOST_TRAP_BY_MICROSECONDS: [u32; 2] = [1, 0];
    // Once sampling has stopped, the runtime frees the buffers.
    let _no_turn_in_progress = driver.state.write().unwrap();
    let sampler = &driver.device(args.gpu)?.sampler;
    match (args.methods.next, args.methods.items()) {
        (0, methods) => {
            if let Some(method) = methods.first_mut() {
                *method = SamplingMethod {
                    interval: sampler.interval().unwrap_or(0),
                    limits: [*INTERVALS.start(), *INTERVALS.end()],
                    flags: 0,
                    method_and_unit: HOST_TRAP_BY_MICROSECONDS,
                };
            }
            args.methods.len = 1;
        }
        (1, [method]) if method.method_and_unit != HOST_TRAP_BY_MICROSECONDS => {
            return Err(Errno(libc::EOPNOTSUPP));
        }
        (1, [method]) if INTERVALS.contains(&method.interval) => {
            args.session = sampler.create(method.interval)?;
        }
        (2, _) => sampler.destroy(args.session)?,
        (3, _) => sampler.set_started(args.session, true)?,
        (4, _) => sampler.set_started(args.session, false)?,
        _ => return Err(INVALID),
    }
    Ok(())
}
