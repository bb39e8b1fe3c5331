//! Samples of where waves are, through HSA's PC sampling extension.
//!
//! A [`Sampler`] can be made at any time. It has a session while HSA runs and the program has made
//! a queue. Its samples are delivered every few milliseconds, and before the code that they lie in
//! is unloaded.

mod driver;
mod recording;
mod session;
mod slots;

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wavescope_probe::{emit, lock, thread};
use wavescope_trace::{CodeObjectId, DeviceId, ThreadId};

pub use driver::offers;
pub use recording::record;
pub(crate) use recording::{code_loaded, code_unloaded};
pub(crate) use slots::marker;
pub use slots::{Slot, ask_for_slot};

use crate::devices;
use crate::hsa::code;
use crate::hsa::runtime::{self, Agent};
use session::{Harvest, Session};

/// Often enough that a GPU's buffer does not fill. HSA by itself delivers only full ones.
const POLL: Duration = Duration::from_millis(5);
/// How long to wait for another thread to finish delivering.
const PATIENCE: Duration = Duration::from_secs(2);

/// Why sampling cannot be done.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The driver has no way to sample this GPU.
    #[error(
        "the driver does not offer it; it needs an MI200 or later, and AMD's amdgpu-dkms driver"
    )]
    NotOffered,
    /// Some drivers keep it for privileged users.
    #[error("the driver does not permit it; run with the capability CAP_PERFMON")]
    NotPermitted,
    /// The driver has none with these settings.
    #[error("the GPU cannot be sampled by that method, or at that interval")]
    BadSettings,
    /// A GPU has one session in a process.
    #[error("another tool in this process is sampling the GPU; run one at a time")]
    Busy,
    /// HSA lacks the extension.
    #[error("this HSA runtime is too old for it; use ROCm 6.2 or later")]
    OldRuntime,
    /// HSA's buffer could not be placed safely.
    #[error("there is no safe place for HSA's buffer; unset HSA_DISABLE_FRAGMENT_ALLOCATOR")]
    NoRoom,
    /// HSA or the driver said no.
    #[error("HSA would not {action} a session (status {status:#x}); is another profiler running?")]
    Refused {
        /// What it was asked to do.
        action: &'static str,
        /// Its answer.
        status: u32,
    },
}

/// How waves are sampled. The values are HSA's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The driver interrupts them.
    HostTrap = 0,
    /// The hardware takes a snapshot, which also says why a wave is stalled.
    Stochastic = 1,
}

/// What an interval counts. The values are HSA's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Time.
    Microseconds = 0,
    /// The GPU's clock.
    Cycles = 1,
    /// Instructions issued.
    Instructions = 2,
}

/// A way to sample a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// How.
    pub method: Method,
    /// Of the intervals.
    pub unit: Unit,
    /// Those that are allowed.
    pub intervals: RangeInclusive<u64>,
    /// Whether only powers of two are.
    pub needs_power_of_two: bool,
}

/// A choice from an [`Offer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// How.
    pub method: Method,
    /// Of the interval.
    pub unit: Unit,
    /// From one sample to the next.
    pub interval: u64,
}

/// One wave at one moment, as HSA gives it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Sample {
    /// The GPU address of its next instruction.
    pub pc: u64,
    /// Its active lanes.
    pub exec: u64,
    /// Its workgroup's place in the grid.
    pub workgroup: [u32; 3],
    /// Its number in the workgroup in the low 6 bits, and its die from bit 8.
    pub wave_and_die: u32,
    /// Its `HW_ID` register.
    pub hardware_id: u32,
    /// The hardware's snapshot, with [`Method::Stochastic`].
    pub snapshot: [u32; 3],
    /// In nanoseconds of `CLOCK_BOOTTIME`.
    pub time: u64,
    /// Its kernel's packet, as an index into the ring of the device's own queue.
    pub packet: u32,
    /// The number of that queue's doorbell.
    pub doorbell: u32,
}

const _: () = assert!(size_of::<Sample>() == 64);

/// An instruction: its code object, and its address in that object's file.
pub type Place = (CodeObjectId, u64);

/// What a GPU has sampled since the batch before.
pub struct Batch {
    /// Which GPU.
    pub device: Option<DeviceId>,
    /// The runtime's own copy kernels lie in no code object.
    pub samples: Vec<(Sample, Option<Place>)>,
    /// How many more there was no room for.
    pub lost: u64,
}

/// Is given batches, one at a time and with no lock held.
type Deliver = Arc<dyn Fn(Batch) + Send + Sync>;

struct Gpu {
    settings: Settings,
    deliver: Deliver,
    is_wanted: bool,
    /// An error has been declared, and stands until HSA starts again.
    session: Option<Result<Session, Error>>,
}

struct State {
    /// By node.
    gpus: BTreeMap<u32, Gpu>,
    /// Whether sessions can be opened.
    is_open: bool,
    outbox: VecDeque<(Deliver, Agent, Harvest)>,
    /// The thread that is emptying the outbox.
    courier: Option<ThreadId>,
}

/// It is held while HSA is called about a session.
static STATE: Mutex<State> = Mutex::new(State {
    gpus: BTreeMap::new(),
    is_open: false,
    outbox: VecDeque::new(),
    courier: None,
});

/// The sampling of one GPU. Dropping it delivers what is left.
pub struct Sampler {
    node: u32,
}

impl Sampler {
    /// A sampler that is stopped. `node` is the GPU's number in the driver's topology.
    pub fn new(
        node: u32,
        settings: Settings,
        deliver: impl Fn(Batch) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let allows = |offer: &Offer| {
            (offer.method, offer.unit) == (settings.method, settings.unit)
                && offer.intervals.contains(&settings.interval)
                && (!offer.needs_power_of_two || settings.interval.is_power_of_two())
        };
        if !offers(node)?.iter().any(allows) {
            return Err(Error::BadSettings);
        }
        let gpus = &mut lock(&STATE).gpus;
        if gpus.contains_key(&node) {
            return Err(Error::Busy);
        }
        let gpu = Gpu {
            settings,
            deliver: Arc::new(deliver),
            is_wanted: false,
            session: None,
        };
        gpus.insert(node, gpu);
        IS_IN_USE.store(true, Relaxed);
        Ok(Self { node })
    }

    /// Starts or stops it. What HSA refuses, now or once it runs, is declared in a warning.
    pub fn set_running(&self, run: bool) {
        update(|state| {
            let gpu = state.gpus.get_mut(&self.node);
            gpu.into_iter().for_each(|gpu| gpu.is_wanted = run);
        });
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        crate::hook(|| {
            self.set_running(false);
            let mut state = lock(&STATE);
            if let Some(Ok(session)) = state.gpus.remove(&self.node).and_then(|gpu| gpu.session) {
                session.close();
            }
        });
    }
}

/// Spares the hooks all of this until somebody samples.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

fn declare(cause: &Error) {
    let message = format!("there are no PC samples: {cause}");
    emit::warning("pc-sampling-unavailable", message);
}

/// Applies a change, makes the sessions follow it, and delivers all that has been sampled.
fn update(change: impl FnOnce(&mut State)) {
    crate::hook(|| {
        let mut state = lock(&STATE);
        change(&mut state);
        let failures = follow(&mut state);
        let has_session = state.gpus.values().any(|gpu| gpu.session.is_some());
        drop(state);
        if has_session {
            start_polling();
        }
        failures.iter().for_each(declare);
        deliver();
    });
}

/// Opens, starts, stops, flushes and closes the sessions, as the state asks.
fn follow(state: &mut State) -> Vec<Error> {
    let State {
        gpus,
        is_open,
        outbox,
        ..
    } = state;
    let mut failures = Vec::new();
    for (&node, gpu) in gpus {
        let run = *is_open && gpu.is_wanted;
        if run && gpu.session.is_none() {
            let mut agents = runtime::agents().into_iter();
            // The program may have hidden this GPU from HSA.
            if let Some(agent) = agents.find(|agent| agent.is_gpu() && agent.node() == Some(node)) {
                let session = Session::open(agent, gpu.settings);
                failures.extend(session.as_ref().err().cloned());
                gpu.session = Some(session);
            }
        }
        let Some(Ok(session)) = &mut gpu.session else {
            continue;
        };
        let was_running = session.is_running();
        if let Err(cause) = session.set_running(run) {
            gpu.is_wanted = was_running;
            failures.push(cause);
        }
        if was_running {
            outbox.push_back((Arc::clone(&gpu.deliver), session.gpu, session.flush()));
        }
        if let Some(Ok(session)) = gpu.session.take_if(|_| !*is_open) {
            session.close();
        }
    }
    failures.dedup();
    failures
}

/// Empties the outbox, or waits while another thread does.
fn deliver() {
    let (me, start) = (Some(thread::id()), Instant::now());
    loop {
        let mut state = lock(&STATE);
        match state.courier {
            None => break state.courier = me,
            courier if courier == me || start.elapsed() > PATIENCE => return,
            Some(_) => drop(state),
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    loop {
        let mut state = lock(&STATE);
        let Some((deliver, gpu, (samples, lost))) = state.outbox.pop_front() else {
            return state.courier = None;
        };
        drop(state);
        if !samples.is_empty() || lost != 0 {
            let (device, map) = (devices::of_agent(gpu), code::map());
            let placed = |sample: Sample| (sample, map.locate(sample.pc));
            let samples = samples.into_iter().map(placed).collect();
            wavescope_probe::guard(|| {
                deliver(Batch {
                    device,
                    samples,
                    lost,
                })
            });
        }
    }
}

fn start_polling() {
    static STARTED: AtomicBool = AtomicBool::new(false);
    let poll = || {
        loop {
            std::thread::sleep(POLL);
            flush();
        }
    };
    // Without the thread, samples still come when a buffer fills, at an unload and at the end.
    if !STARTED.swap(true, Relaxed) {
        crate::observer::spawn_with_notice(&mut || drop(thread::spawn("sampling", poll)));
    }
}

/// Delivers all that has been sampled so far.
pub fn flush() {
    if IS_IN_USE.load(Relaxed) {
        update(|_| ());
    }
}

/// The program has a queue, so HSA has started.
pub(crate) fn resume() {
    recording::start();
    update(|state| state.is_open = true);
}

/// Closes the sessions, since HSA or the process is about to end. False if none could be open.
pub(crate) fn suspend() -> bool {
    let mut was_open = false;
    update(|state| was_open = std::mem::take(&mut state.is_open));
    was_open
}

/// HSA is gone, and its sessions with it.
pub(crate) fn forget() {
    let mut state = lock(&STATE);
    state.is_open = false;
    state.gpus.values_mut().for_each(|gpu| gpu.session = None);
}
