//! What the HIP call in progress on a thread is for, and so what the work that it queues means.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use wavescope_probe::{Topics, calls, clock, lock, thread, wants};
use wavescope_trace::{CorrelationId, DeviceId, QueueId, SymbolId, ThreadId, Time, Work};

use super::graphs::Replay;
use super::streams::{self, StreamHandle};
use super::transfer::{Part, Piece, Pieces, Transfer};
use crate::functions;
use crate::memory::Owner;
use crate::observer::{self, Cause};

/// What a HIP call is for.
#[derive(Clone)]
pub enum Purpose {
    /// Nothing in particular: any copies and allocations are the runtime's own business.
    Other,
    /// One copy or fill, known from the call's arguments.
    Transfer(Arc<Transfer>),
    /// Copies or fills that are known only from the work that they turn into.
    Pieces(Arc<Pieces>),
    /// A graph's kernels, copies and fills.
    Replay(Arc<Replay>),
    /// An allocation that is reported from the call's arguments, or else from HSA's.
    Allocation { is_described: bool },
}

/// The stream that a call names.
#[derive(Clone)]
pub enum Target {
    Unknown,
    Stream(StreamHandle),
    /// One kernel on each, in this order.
    Streams(Arc<Mutex<VecDeque<StreamHandle>>>),
}

/// A HIP call in progress.
#[derive(Clone)]
pub struct Intent {
    pub correlation: CorrelationId,
    pub target: Target,
    pub purpose: Purpose,
}

wavescope_probe::locals! {
    /// Empty between calls, so a thread that ends has nothing to drop.
    static INTENT: ManuallyDrop<RefCell<Option<Intent>>> = ManuallyDrop::new(RefCell::new(None));
}

/// Sets this thread's intent, and returns the one before.
pub fn replace_intent(intent: Option<Intent>) -> Option<Intent> {
    INTENT.with(|current| current.replace(intent))
}

fn with_intent<T>(read: impl FnOnce(&Intent) -> T) -> Option<T> {
    INTENT.with(|intent| intent.borrow().as_ref().map(read))
}

pub fn current_intent() -> Option<Intent> {
    with_intent(Intent::clone)
}

pub fn is_in_hip_call() -> bool {
    with_intent(|_| ()).is_some()
}

/// The call to credit with what this thread does now: HIP's, rather than an HSA call within it.
pub fn correlation() -> Option<CorrelationId> {
    with_intent(|intent| intent.correlation).or_else(calls::current)
}

/// Whose an HSA allocation on this thread is; `None` if the HIP call around it reports it.
pub fn owner_of_allocations() -> Option<Owner> {
    let is_described = with_intent(|intent| match intent.purpose {
        Purpose::Allocation { is_described } => Some(is_described),
        _ => None,
    });
    match is_described.flatten() {
        Some(true) => None,
        None if functions::hip_is_present() => Some(Owner::Runtime),
        _ => Some(Owner::Program),
    }
}

/// Where work runs.
#[derive(Clone, Copy)]
pub struct Site {
    pub device: Option<DeviceId>,
    pub queue: Option<QueueId>,
}

/// Who queued something, when and why.
#[derive(Clone)]
pub struct Origin {
    pub time: Time,
    pub cause: Option<Box<Cause>>,
    thread: Option<ThreadId>,
    correlation: Option<CorrelationId>,
    intent: Option<Intent>,
}

impl Origin {
    /// This thread, now.
    pub fn here() -> Self {
        Self {
            time: clock::now(),
            cause: observer::engaged().and_then(|observer| observer.cause().map(Box::new)),
            thread: Some(thread::id()),
            correlation: correlation(),
            intent: current_intent(),
        }
    }

    /// Somebody, no later than now.
    pub fn unknown() -> Self {
        Self {
            time: clock::now(),
            cause: None,
            thread: None,
            correlation: None,
            intent: None,
        }
    }

    fn purpose(&self) -> Option<&Purpose> {
        self.intent.as_ref().map(|intent| &intent.purpose)
    }

    /// Describes work that has this origin. It `is_incidental` unless it is a kernel of the
    /// program's own.
    pub fn work(&self, site: Site, is_incidental: bool) -> Work {
        let handle = self
            .intent
            .as_ref()
            .and_then(|intent| match &intent.target {
                Target::Unknown => None,
                Target::Stream(handle) => Some(*handle),
                Target::Streams(handles) if is_incidental => lock(handles).front().copied(),
                Target::Streams(handles) => lock(handles).pop_front(),
            });
        let stream = match handle {
            Some(handle) => streams::of_handle(handle, site.device, self.thread),
            None => site.queue.map(streams::of_queue),
        };
        let mut work = Work {
            thread: self.thread,
            correlation: self.correlation,
            queued: Some(self.time),
            device: site.device,
            stream,
            queue: site.queue,
            ..Work::default()
        };
        if let Some(Purpose::Replay(replay)) = self.purpose() {
            (work.graph, work.replay) = (Some(replay.graph()), Some(replay.number));
        }
        work
    }

    /// Gives a kernel its place in the graph, if it is part of one.
    pub fn assign_node(&self, work: &mut Work, symbol: Option<SymbolId>) {
        if let Some(Purpose::Replay(replay)) = self.purpose() {
            work.node = Some(replay.kernel_node(symbol));
        }
    }

    /// The program's copy or fill that this work is a part of, if any.
    pub fn transfer(&self, work: &mut Work, piece: impl FnOnce() -> Piece) -> Option<Part> {
        match self.purpose() {
            Some(Purpose::Transfer(transfer)) => {
                Some(Transfer::start_part(transfer, work).announced())
            }
            Some(Purpose::Pieces(pieces)) => Some(pieces.add(piece(), work, || None)),
            Some(Purpose::Replay(replay)) => Some(
                replay
                    .pieces
                    .add(piece(), work, || Some(replay.transfer_node())),
            ),
            None if wants(Topics::COPY) => {
                Some(Transfer::start_part(&Transfer::new(piece()), work).announced())
            }
            _ => None,
        }
    }
}
