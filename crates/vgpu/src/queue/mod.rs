//! Queues: rings of commands that the runtime fills and a device works through.
//!
//! A queue never blocks. Each turn does a bounded amount of work and says how things stand, so any
//! number of threads can serve any number of queues.

mod aql;
mod kernel;
mod pm4;
#[cfg(any(test, feature = "rig"))]
pub mod rig;
mod sdma;
mod signal;

use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use wavescope_vgpu_isa::{Memory, Observer, Workgroup};

pub(crate) use self::aql::Aql;
pub(crate) use self::sdma::Sdma;
pub(crate) use self::signal::Signal;
use crate::device::{BadAddress, Bus};
use crate::events::MemoryFault;

/// About how long one queue may keep a thread.
const TURN: Duration = Duration::from_micros(200);

/// The driver's name for a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct QueueId(pub u32);

/// What a turn came to, from least to most active.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    /// Nothing could be done.
    Idle,
    /// A kernel is under way, but it waits, or other threads are running it.
    Waiting,
    /// Something was done, and then there was no more.
    Progressed,
    /// The turn ended with work left.
    Busy,
}

/// What a thread keeps from one turn to the next.
#[derive(Default)]
pub(crate) struct Worker {
    /// A finished workgroup, for its allocations.
    spare: Option<Workgroup>,
    observer: Observer,
}

/// The GPU addresses of a ring and of its two counters.
#[derive(Clone, Copy)]
pub(crate) struct Ring {
    pub base: u64,
    pub bytes: u64,
    pub read: u64,
    pub write: u64,
}

/// Why a queue stops for good.
pub(crate) struct Failure {
    pub kind: FailureKind,
    /// The whole story, for the user.
    pub message: String,
}

#[derive(Clone, Copy)]
pub(crate) enum FailureKind {
    BadAddress(u64),
    Trap,
    IllegalInstruction,
    BadPacket,
}

impl Failure {
    fn bad_packet(message: String) -> Self {
        Self {
            kind: FailureKind::BadPacket,
            message,
        }
    }
}

impl From<BadAddress> for Failure {
    fn from(BadAddress(address): BadAddress) -> Self {
        Self {
            kind: FailureKind::BadAddress(address),
            message: format!("a command used the bad address {address:#x}"),
        }
    }
}

pub(crate) enum Engine {
    Aql(Aql),
    Sdma(Sdma),
}

impl Engine {
    fn turn(&self, bus: &Bus, worker: &mut Worker, deadline: Instant) -> Result<Activity, Failure> {
        match self {
            Self::Aql(aql) => aql.turn(bus, worker, deadline),
            Self::Sdma(sdma) => sdma.turn(bus, deadline),
        }
    }
}

pub(crate) struct Queue {
    pub id: QueueId,
    /// The index of its device.
    pub device: u32,
    /// Whether the runtime has suspended it.
    pub suspended: bool,
    failed: AtomicBool,
    engine: Engine,
}

impl Queue {
    pub fn new(id: QueueId, device: u32, engine: Engine) -> Self {
        Self {
            id,
            device,
            suspended: false,
            failed: AtomicBool::new(false),
            engine,
        }
    }

    pub fn turn(&self, bus: &Bus, worker: &mut Worker) -> Activity {
        if self.suspended || self.failed.load(Relaxed) {
            return Activity::Idle;
        }
        let outcome = self.engine.turn(bus, worker, Instant::now() + TURN);
        outcome.unwrap_or_else(|failure| {
            if !self.failed.swap(true, Relaxed) {
                self.report(bus, &failure);
            }
            Activity::Idle
        })
    }

    /// Tells the user all that is known, and then the runtime what hardware would tell it.
    fn report(&self, bus: &Bus, failure: &Failure) {
        let node = bus.device.node;
        let line = format!(
            "virtual GPU {}: queue stopped: {}\n",
            node.index, failure.message
        );
        let _ = std::io::stderr().write_all(line.as_bytes());
        let address = match (failure.kind, &self.engine) {
            (FailureKind::BadAddress(address), _) => address,
            (kind, Engine::Aql(aql)) => match aql.raise_exception(bus, kind) {
                Ok(()) => return,
                Err(BadAddress(address)) => address,
            },
            // A copy engine has no other way to keep the program from waiting for ever.
            (_, Engine::Sdma(_)) => 0,
        };
        bus.events.raise_memory_fault(MemoryFault {
            gpu: node.gpu_id(),
            address,
            read_only: bus.span(address).is_some_and(|span| !span.writable),
        });
    }
}
