//! Hardware counters, for each kernel or for a whole device.
//!
//! A [`Profile`] is what to count on one GPU, and needs no running HSA. A [`DispatchClient`] picks
//! one for a launch, and [`DeviceCounting`] runs one beside whatever the GPU does. Either way it
//! becomes a `Program`: packets that start, read and stop the counters, written by AMD's aqlprofile
//! library or by our own builder.

mod aqlprofile;
mod builtin;
mod device;
mod memory;
mod profile;
mod program;
mod recording;
mod turns;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use wavescope_counters::Values;
use wavescope_probe::lock;
use wavescope_trace::{KernelKey, Span};

pub use device::DeviceCounting;
pub use profile::{Profile, Readings, hardware, shape};
pub use recording::record;

use crate::hsa::packet::Packet;
use crate::hsa::queues::Queue;
use crate::observer::{Dispatch, Watcher};

/// Why counting cannot be done.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Something is wrong with the counters, or the library that they need is missing.
    #[error(transparent)]
    Counters(#[from] wavescope_counters::Error),
    /// HSA is not running, or does not show that GPU.
    #[error("HSA has not been started on this GPU")]
    NotRunning,
    /// A GPU has one set of counters.
    #[error("another tool in this process is using the GPU's counters; run one at a time")]
    Busy,
    /// The runtime, the library or the GPU would not do it.
    #[error("{0}")]
    Refused(String),
}

/// See [`Count::report`].
pub type Report = Box<dyn FnOnce(Span, Result<Vec<Values>, Error>) + Send>;

/// What to count for one launch.
pub struct Count {
    /// It must be for the launch's GPU.
    pub profile: Arc<Profile>,
    /// What the kernel's record is to carry.
    pub key: Option<KernelKey>,
    /// Is given the kernel's times and each metric's values, as the kernel is reported finished.
    /// It is dropped uncalled if the kernel never finishes.
    pub report: Report,
}

/// Counts kernels.
pub trait DispatchClient: Sync {
    /// While any client is active, no kernel runs beside a counted one.
    fn is_active(&self) -> bool;

    /// Asked of each launch, on the thread that has just shown it to the observer, while any
    /// subscriber wants kernels. If several clients answer, the later ones are told [`Error::Busy`].
    fn choose(&self, dispatch: &Dispatch) -> Option<Count>;
}

static CLIENTS: Mutex<Vec<&'static dyn DispatchClient>> = Mutex::new(Vec::new());

/// Spares launches all of this until somebody counts.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Has `client` asked about launches from now on.
pub fn add_client(client: &'static dyn DispatchClient) {
    lock(&CLIENTS).push(client);
    IS_IN_USE.store(true, Relaxed);
}

#[inline]
pub(crate) fn is_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

/// What counting adds to a launch.
#[derive(Default)]
pub(crate) struct Escort {
    pub before: Vec<Packet>,
    pub after: Vec<Packet>,
    pub key: Option<KernelKey>,
    pub watchers: Vec<Watcher>,
}

/// With no `dispatch`, nobody wants to hear of the kernel.
pub(crate) fn escort(queue: &Queue, dispatch: Option<&Dispatch>) -> Escort {
    let mut escort = Escort::default();
    escort.before.extend(device::enabler(queue));
    let mut clients = lock(&CLIENTS).clone();
    clients.retain(|client| client.is_active());
    if clients.is_empty() {
        return escort;
    }
    let asked = clients.iter().filter_map(|client| client.choose(dispatch?));
    let mut counts = asked.collect::<Vec<_>>().into_iter();
    let first = counts.next();
    let turn = turns::request(queue, first.as_ref().map(|count| &count.profile));
    let ticket = turn.map(|(ticket, [before, after])| {
        escort.before.extend(before);
        escort.after = after;
        ticket
    });
    let refused = counts.map(|count| (count, Err(Error::Busy)));
    for (count, ticket) in first
        .map(|count| (count, ticket))
        .into_iter()
        .chain(refused)
    {
        escort.key = escort.key.or(count.key);
        escort.watchers.push(Box::new(move |span| {
            let readings = ticket.and_then(turns::Ticket::readings);
            let values = readings.and_then(|readings| count.profile.evaluate_kernel(&readings));
            (count.report)(span, values);
        }));
    }
    escort
}

pub(crate) use recording::{queue_created, stop_sampling};
pub(crate) use turns::{pause, queue_destroyed};

/// HSA is gone, and all its memory, queues and signals with it.
pub(crate) fn forget() {
    turns::forget();
    device::forget();
}
