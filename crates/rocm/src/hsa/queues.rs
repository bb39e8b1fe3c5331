//! Queues: each is created behind HSA's intercepting proxy, so that we see its packets.
//!
//! The proxy may show us a packet on any thread: the next one to ring the doorbell, or its own
//! when the queue was full. So a packet's origin is noted when its slot is reserved, which always
//! happens on the launching thread, and looked up by the slot's index.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;
use wavescope_probe::{Topics, emit, lock, may_want};
use wavescope_rocm_api::RawTable;
use wavescope_trace::{DeviceId, QueueId};

use super::dispatch;
use super::pacing::Pace;
use super::runtime::{Agent, QueueHandle, SUCCESS, Status, real};
use crate::memo::{Memo, Removals};
use crate::work::origin::Origin;
use crate::work::{flights, streams};
use crate::{counters, devices, hook, observer, sampling};

const COOPERATIVE: u32 = 2;

pub struct Queue {
    pub id: QueueId,
    pub handle: QueueHandle,
    pub agent: Agent,
    pub device: DeviceId,
    pub is_cooperative: bool,
    /// Set if another tool made the proxy. We see the packets as that tool has rewritten them.
    pub is_foreign: bool,
    pub pace: Option<Pace>,
    /// How many times it has been handed out and not destroyed.
    users: AtomicU32,
    /// The slots that have been reserved and not yet seen, in order.
    reservations: Mutex<VecDeque<(Range<u64>, Origin)>>,
}

static QUEUES: LazyLock<Mutex<HashMap<QueueHandle, Arc<Queue>>>> = LazyLock::new(Mutex::default);

static REMOVALS: Removals = Removals::new();

wavescope_probe::locals! {
    static LATEST: Memo<QueueHandle, *const Queue> = Memo::new();
}

pub fn find(handle: QueueHandle) -> Option<Arc<Queue>> {
    lock(&QUEUES).get(&handle).cloned()
}

pub fn replace_functions(table: &RawTable) {
    for function in table.table().functions() {
        let ours = match function.name {
            "hsa_queue_create" => create as *const (),
            "hsa_amd_queue_intercept_create" => create_for_tool as *const (),
            "hsa_queue_destroy" => destroy as *const (),
            "hsa_amd_profiling_set_profiler_enabled" => set_profiler_enabled as *const (),
            _ => continue,
        };
        table.replace(function, ours as usize);
    }
}

#[allow(clippy::too_many_arguments, reason = "the signature is HSA's")]
unsafe extern "C" fn create(
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: usize,
    data: usize,
    private: u32,
    group: u32,
    out: *mut QueueHandle,
) -> Status {
    let device = device_to_follow(agent).filter(|_| !out.is_null());
    let proxy = |size, out| {
        // SAFETY: the arguments are the program's own, and `out` has room for a handle.
        unsafe {
            real::hsa_amd_queue_intercept_create(
                agent, size, kind, on_error, data, private, group, out,
            )
        }
    };
    if let Some(handle) = device
        .and_then(|device| hook(|| intercept(agent, device, size, kind == COOPERATIVE, proxy))?)
    {
        // SAFETY: the program passed this place for the result.
        unsafe { out.write(handle) };
        hook(counters::queue_created);
        hook(sampling::resume);
        return SUCCESS;
    }
    // SAFETY: the arguments are the program's own.
    let status =
        unsafe { real::hsa_queue_create(agent, size, kind, on_error, data, private, group, out) };
    if status == SUCCESS && device.is_some() {
        hook(|| {
            emit::warning(
                "queue-missed",
                "HSA would not let a queue be intercepted, so its kernels are missing",
            )
        });
    }
    status
}

/// A queue cannot be intercepted later, so it is if anyone may come to want its kernels.
fn device_to_follow(agent: Agent) -> Option<DeviceId> {
    let is_wanted = may_want(Topics::KERNEL | Topics::COPY) || observer::engaged().is_some();
    hook(|| devices::of_agent(agent))?.filter(|_| is_wanted)
}

/// Another tool makes its own proxy in place of calling `create`. The proxy calls its interceptors
/// from the last registered to the first, so ours is next to the device, and the signals that
/// the tool reads its times from stay on the kernels.
#[allow(clippy::too_many_arguments, reason = "the signature is HSA's")]
unsafe extern "C" fn create_for_tool(
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: usize,
    data: usize,
    private: u32,
    group: u32,
    out: *mut QueueHandle,
) -> Status {
    // SAFETY: the arguments are the tool's own.
    let status = unsafe {
        real::hsa_amd_queue_intercept_create(agent, size, kind, on_error, data, private, group, out)
    };
    if let Some(device) = device_to_follow(agent).filter(|_| status == SUCCESS) {
        hook(|| {
            follow(
                // SAFETY: HSA has just stored the handle there.
                unsafe { out.read() },
                agent,
                device,
                kind == COOPERATIVE,
                true,
                None,
            );
            counters::queue_created();
            sampling::resume();
        });
    }
    status
}

fn intercept(
    agent: Agent,
    device: DeviceId,
    size: u32,
    is_cooperative: bool,
    create_proxy: impl FnOnce(u32, *mut QueueHandle) -> Status,
) -> Option<QueueHandle> {
    /// Taken before any other lock of ours, so that two threads cannot both make a device's proxy.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = lock(&CREATING);
    // A device has one cooperative queue, which all who ask for one share. So they share its proxy.
    let is_shared = |queue: &Queue| is_cooperative && queue.is_shared() && queue.agent == agent;
    if let Some((&handle, queue)) = lock(&QUEUES).iter().find(|(_, queue)| is_shared(queue)) {
        queue.users.fetch_add(1, Relaxed);
        return Some(handle);
    }

    // A cooperative queue has the device's size, whatever is asked for.
    let pace = (!is_cooperative).then(|| Pace::new(agent, size)).flatten();
    let size = pace.as_ref().map_or(size, |pace| pace.size);
    let handle = super::runtime::ask(QueueHandle(0), |out| create_proxy(size, out.cast()))?;
    follow(handle, agent, device, is_cooperative, false, pace);
    Some(handle)
}

/// Has a new proxy show us its packets.
fn follow(
    handle: QueueHandle,
    agent: Agent,
    device: DeviceId,
    is_cooperative: bool,
    is_foreign: bool,
    pace: Option<Pace>,
) {
    static NEXT_ID: AtomicU32 = AtomicU32::new(1);
    let id = QueueId(NEXT_ID.fetch_add(1, Relaxed));
    let queue = Arc::new(Queue {
        id,
        handle,
        agent,
        device,
        is_cooperative,
        is_foreign,
        pace,
        users: AtomicU32::new(1),
        reservations: Mutex::default(),
    });
    let data = Arc::as_ptr(&queue).cast();
    if lock(&QUEUES).insert(handle, queue).is_some() {
        REMOVALS.note();
    }
    // SAFETY: the queue was just made. The map keeps `data` alive until the queue is destroyed.
    unsafe {
        real::hsa_amd_profiling_set_profiler_enabled(handle, 1);
        real::hsa_amd_queue_intercept_register(handle, dispatch::intercept as *const (), data);
    }
}

unsafe extern "C" fn destroy(handle: QueueHandle) -> Status {
    // Taken out first, since the handle may be given to another thread as soon as it is free.
    let queue = hook(|| {
        flights::collect();
        let is_last = |queue: &Queue| queue.users.fetch_sub(1, Relaxed) == 1;
        let mut queues = lock(&QUEUES);
        match queues.get(&handle).map(|queue| is_last(queue)) {
            Some(false) => Err(()),
            _ => Ok(queues.remove(&handle).inspect(|_| REMOVALS.note())),
        }
    });
    let Ok(queue) = queue.unwrap_or(Ok(None)) else {
        return SUCCESS;
    };
    let status = match &queue {
        Some(queue) if queue.is_shared() => release_cooperative(queue.agent),
        // SAFETY: the argument is the program's own.
        _ => unsafe { real::hsa_queue_destroy(handle) },
    };
    if let Some(queue) = queue {
        hook(|| {
            flights::queue_destroyed(queue.id);
            streams::queue_destroyed(queue.id);
            counters::queue_destroyed(queue.id);
            if let Some(pace) = &queue.pace {
                // SAFETY: the queue has just been destroyed.
                unsafe { pace.release() };
            }
        });
    }
    status
}

/// Destroying a proxy deletes the queue behind it, but a cooperative queue is the device's, which
/// counts its users and deletes it itself. So the proxy is abandoned, and its use given back by way
/// of a second one. ROCm 7 crashes at shutdown if a use is left.
fn release_cooperative(agent: Agent) -> Status {
    const ANY_SIZE: u32 = 64;
    let mut queue = QueueHandle(0);
    // SAFETY: there is room for the handle, and the device counts two uses of its queue by then.
    unsafe {
        match real::hsa_queue_create(agent, ANY_SIZE, COOPERATIVE, 0, 0, 0, 0, &mut queue) {
            SUCCESS => real::hsa_queue_destroy(queue).max(real::hsa_queue_destroy(queue)),
            failure => failure,
        }
    }
}

/// The program may turn timestamps on, but not off under us.
unsafe extern "C" fn set_profiler_enabled(handle: QueueHandle, enable: c_int) -> Status {
    let is_ours = hook(|| find(handle).is_some()) == Some(true);
    // SAFETY: the queue is the program's own.
    unsafe {
        real::hsa_amd_profiling_set_profiler_enabled(handle, if is_ours { 1 } else { enable })
    }
}

/// This thread has taken these slots, and will fill them.
pub fn reserved(handle: QueueHandle, slots: Range<u64>) {
    let look_up = || lock(&QUEUES).get(&handle).map(Arc::as_ptr);
    let queue = LATEST.with(|latest| latest.get(&REMOVALS, handle, look_up));
    if let Some(queue) = queue.filter(|_| !slots.is_empty()) {
        // SAFETY: the map holds it, and no program destroys a queue while it is writing to it.
        let queue = unsafe { &*queue };
        let origin = Origin::here();
        let mut reservations = lock(&queue.reservations);
        if reservations.is_empty() {
            return reservations.push_back((slots, origin));
        }
        let position = reservations
            .iter()
            .rposition(|(other, _)| other.start < slots.start);
        reservations.insert(position.map_or(0, |position| position + 1), (slots, origin));
    }
}

/// This thread, the queue's only writer, is about to move its write index to `end`.
pub fn reserving_up_to(handle: QueueHandle, end: u64) {
    if find(handle).is_some() {
        reserved(
            handle,
            // SAFETY: the queue exists, since it is in the map.
            unsafe { real::hsa_queue_load_write_index_relaxed(handle) }..end,
        );
    }
}

impl Queue {
    /// Whether all who ask for a cooperative queue get this proxy.
    fn is_shared(&self) -> bool {
        self.is_cooperative && !self.is_foreign
    }

    /// Who reserved the slot. Nobody did, as far as we know, if a kernel wrote the packet.
    pub fn take_origin(&self, slot: u64) -> Option<Origin> {
        loop {
            let mut reservations = lock(&self.reservations);
            let (slots, origin) = reservations
                .front()
                .filter(|(slots, _)| slots.start <= slot)?;
            if slots.end > slot + 1 {
                return Some(origin.clone());
            }
            let (slots, origin) = reservations.pop_front()?;
            // Dropping an origin can report a copy.
            drop(reservations);
            if slots.contains(&slot) {
                return Some(origin);
            }
        }
    }
}

pub fn forget() {
    // HSA may still be running, and nothing unregisters an interceptor, so the data has to stay.
    let queues = std::mem::take(&mut *lock(&QUEUES));
    REMOVALS.note();
    queues.into_values().for_each(std::mem::forget);
}
