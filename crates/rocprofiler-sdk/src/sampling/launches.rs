//! The kernels that samples may belong to. Each is kept, and its correlation id with it, until it
//! has finished and its samples have been delivered.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use wavescope_probe::lock;
use wavescope_rocm::observer::{self, Cause};
use wavescope_rocm::sampling::{self, Sample, Slot};

use crate::abi::*;
use crate::clock;
use crate::operation::Operation;

/// How many finished kernels are kept before the samples are fetched, to be rid of them.
const MOST_FINISHED: usize = 1024;
/// In nanoseconds. The times of samples and of kernels come to the host's clock by different ways.
const LEEWAY: u64 = 20_000;
const UNFINISHED: u64 = u64::MAX;

struct Launch {
    ids: (u64, AsyncCorrelationId),
    _cause: Cause,
    /// With its GPU's node.
    slot: OnceLock<(u32, Slot)>,
    end: AtomicU64,
}

// SAFETY: the external id is a value that we hand back, and never follow.
unsafe impl Send for Launch {}
// SAFETY: as above.
unsafe impl Sync for Launch {}

pub struct Launches {
    /// In the order in which they were put there.
    by_slot: BTreeMap<(u32, Slot), Vec<Arc<Launch>>>,
    finished: Vec<Arc<Launch>>,
}

pub static LAUNCHES: Mutex<Launches> = Mutex::new(Launches {
    by_slot: BTreeMap::new(),
    finished: Vec::new(),
});

/// A kernel that has not finished. Dropping it says that it has, or never will.
pub struct Running(Arc<Launch>);

/// Follows a launch, if a context samples its GPU.
pub fn launching(operation: &Operation, node: u32, dispatch_id: u64) -> Option<Running> {
    let (_, ids) = operation.listeners().find(|(context, _)| {
        let service = context.sampling();
        service.is_some_and(|service| service.configuration(node).is_some())
    })?;
    let launch = Arc::new(Launch {
        ids: (dispatch_id, ids.into()),
        _cause: operation.cause.clone(),
        slot: OnceLock::new(),
        end: AtomicU64::new(UNFINISHED),
    });
    let running = Running(launch.clone());
    sampling::ask_for_slot(move |slot| {
        let key = *launch.slot.get_or_init(|| (node, slot));
        lock(&LAUNCHES).by_slot.entry(key).or_default().push(launch);
    });
    Some(running)
}

impl Running {
    pub fn finish(self, end: Timestamp) {
        self.0.end.store(end, Relaxed);
        drop(self);
        if lock(&LAUNCHES).finished.len() >= MOST_FINISHED {
            super::flush();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = (self.0.end).compare_exchange(UNFINISHED, clock::now(), Relaxed, Relaxed);
        lock(&LAUNCHES).finished.push(self.0.clone());
    }
}

/// The dispatch id and the correlation ids of a sample's kernel.
pub fn of(node: u32, sample: &Sample) -> Option<(u64, AsyncCorrelationId)> {
    let candidates = lock(&LAUNCHES).by_slot.get(&(node, sample.slot()))?.clone();
    let (latest, earlier) = candidates.split_last()?;
    let end = |launch: &Launch| launch.end.load(Relaxed);
    if earlier.iter().any(|launch| end(launch) == UNFINISHED) {
        observer::collect();
    }
    let mut earlier = earlier.iter();
    let was_running = earlier.find(|launch| sample.time <= end(launch).saturating_add(LEEWAY));
    Some(was_running.unwrap_or(latest).ids)
}

/// `flush` has to deliver all that has been sampled.
pub fn forget_finished_after(flush: impl FnOnce()) {
    let finished = std::mem::take(&mut lock(&LAUNCHES).finished);
    flush();
    // It is released before `finished` is dropped, which retires ids.
    let mut launches = lock(&LAUNCHES);
    for launch in &finished {
        if let Some(key) = launch.slot.get()
            && let Some(others) = launches.by_slot.get_mut(key)
        {
            others.retain(|other| !Arc::ptr_eq(other, launch));
            if others.is_empty() {
                launches.by_slot.remove(key);
            }
        }
    }
}
