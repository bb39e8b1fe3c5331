//! Counting on a whole GPU, from a queue of our own, while the program's kernels run as they would.

use std::collections::HashSet;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed, Ordering::Release};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wavescope_probe::lock;
use wavescope_trace::QueueId;

use super::program::Program;
use super::{Error, IS_IN_USE, Profile, Readings, turns};
use crate::hsa::packet::Packet;
use crate::hsa::queues::Queue;
use crate::hsa::runtime::{self, Agent, QueueHandle, Signal, real};

const QUEUE_PACKETS: u32 = 64;
const PATIENCE: Duration = Duration::from_secs(10);

/// A GPU that has been counted on in this run of HSA.
struct Gpu {
    agent: Agent,
    is_counting: bool,
    enabler: Packet,
    /// The program's queues that have been sent that.
    enabled: HashSet<QueueId>,
}

static GPUS: Mutex<Vec<Gpu>> = Mutex::new(Vec::new());

/// How often HSA has shut down.
static LIFETIME: AtomicU32 = AtomicU32::new(0);

pub fn is_counting(gpu: Agent) -> bool {
    let gpus = lock(&GPUS);
    gpus.iter()
        .any(|other| other.agent == gpu && other.is_counting)
}

/// The packet that has this queue's waves counted, if it needs one now.
pub fn enabler(queue: &Queue) -> Option<Packet> {
    let mut gpus = lock(&GPUS);
    let gpu = gpus.iter_mut().find(|gpu| gpu.agent == queue.agent)?;
    gpu.enabled.insert(queue.id).then_some(gpu.enabler)
}

pub fn forget() {
    LIFETIME.fetch_add(1, Relaxed);
    lock(&GPUS).clear();
}

/// A GPU's counters, running from zero until this is dropped.
pub struct DeviceCounting {
    agent: Agent,
    program: ManuallyDrop<Program>,
    queue: QueueHandle,
    done: Signal,
    lifetime: u32,
    /// Set when the GPU has not answered, and so may still use the queue, signal and memory.
    is_stuck: bool,
}

impl DeviceCounting {
    /// Starts the counters. Call it only once `hsa_init` has returned.
    pub fn start(profile: &Arc<Profile>) -> Result<Self, Error> {
        let is_running = crate::hsa::is_attached() && runtime::is_running();
        let mut agents = is_running.then(runtime::agents).into_iter().flatten();
        let agent = agents.find(|agent| agent.is_gpu() && agent.node() == Some(profile.node));
        let agent = agent.ok_or(Error::NotRunning)?;
        let program = Program::new(profile, agent)?;
        claim(&program, agent)?;
        let mut counting = Self {
            agent,
            program: ManuallyDrop::new(program),
            queue: create_queue(agent).unwrap_or(QueueHandle(0)),
            done: Signal::create().unwrap_or(Signal::NONE),
            lifetime: LIFETIME.load(Relaxed),
            is_stuck: false,
        };
        counting.run(counting.program.start)?;
        Ok(counting)
    }

    /// All that has been counted since the start, read at one moment. It returns when that is done.
    pub fn read(&mut self) -> Result<Readings, Error> {
        self.run(self.program.read)?;
        Ok((self.program.results)())
    }

    fn run(&mut self, packet: Packet) -> Result<(), Error> {
        let refused = |message: &str| Err(Error::Refused(message.into()));
        if self.lifetime != LIFETIME.load(Relaxed) {
            return Err(Error::NotRunning);
        }
        if self.queue == QueueHandle(0) || self.done == Signal::NONE {
            return refused("HSA has no queue left for the counters; use fewer streams");
        }
        let start = Instant::now();
        // SAFETY: the queue and the signal are ours, and the packet before this one has completed.
        unsafe {
            if !self.is_stuck {
                self.done.store(1);
                submit(self.queue, packet.completing(self.done));
            }
            while !self.is_stuck && self.done.value() > 0 {
                self.is_stuck = start.elapsed() > PATIENCE;
                std::thread::sleep((start.elapsed() / 4).min(Duration::from_millis(1)));
            }
        }
        match self.is_stuck {
            true => refused("the GPU does not answer for its counters; check that it has not hung"),
            false => Ok(()),
        }
    }
}

impl Drop for DeviceCounting {
    fn drop(&mut self) {
        let is_ours = |_: &()| self.lifetime == LIFETIME.load(Relaxed);
        if crate::hook(|| ()).filter(is_ours).is_none() {
            return;
        }
        let _ = self.run(self.program.stop);
        if !self.is_stuck {
            // SAFETY: HSA is running, and the GPU has done with all three. It refuses null handles.
            unsafe {
                real::hsa_queue_destroy(self.queue);
                self.done.destroy();
                ManuallyDrop::drop(&mut self.program);
            }
        }
        let mut gpus = lock(&GPUS);
        let own = gpus.iter_mut().filter(|gpu| gpu.agent == self.agent);
        own.for_each(|gpu| gpu.is_counting = false);
    }
}

fn claim(program: &Program, agent: Agent) -> Result<(), Error> {
    if turns::is_counting(agent) {
        return Err(Error::Busy);
    }
    if !lock(&GPUS).iter().any(|gpu| gpu.agent == agent) {
        let gpu = Gpu {
            agent,
            is_counting: false,
            enabler: program.enabler(agent)?,
            enabled: HashSet::new(),
        };
        lock(&GPUS).push(gpu);
        IS_IN_USE.store(true, Relaxed);
    }
    let mut gpus = lock(&GPUS);
    let gpu = gpus.iter_mut().find(|gpu| gpu.agent == agent);
    match std::mem::replace(&mut gpu.ok_or(Error::NotRunning)?.is_counting, true) {
        true => Err(Error::Busy),
        false => Ok(()),
    }
}

fn create_queue(gpu: Agent) -> Option<QueueHandle> {
    const SINGLE_WRITER: u32 = 1;
    // SAFETY: there is room for the handle, and no callback is given.
    runtime::ask(QueueHandle(0), |queue| unsafe {
        real::hsa_queue_create(gpu, QUEUE_PACKETS, SINGLE_WRITER, 0, 0, 0, 0, queue.cast())
    })
}

/// # Safety
/// The queue exists, has room, and is written by this thread alone.
unsafe fn submit(queue: QueueHandle, packet: Packet) {
    /// The start of `hsa_queue_t`.
    #[repr(C)]
    struct Ring {
        kind_and_features: u64,
        slots: *mut [u32; 16],
        doorbell: Signal,
        size: u32,
    }
    let words = packet.words();
    // SAFETY: as the caller promises. The GPU reads a slot only once its first word is stored.
    unsafe {
        let ring = &*(queue.0 as *const Ring);
        let index = real::hsa_queue_add_write_index_relaxed(queue, 1);
        let slot = ring
            .slots
            .add(index as usize % ring.size as usize)
            .cast::<u32>();
        slot.add(1).copy_from(words[1..].as_ptr(), 15);
        AtomicU32::from_ptr(slot).store(words[0], Release);
        ring.doorbell.store(index as i64);
    }
}
