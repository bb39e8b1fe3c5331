//! What the hooks see, in ROCm's own terms, for the code that serves one of AMD's interfaces.
//!
//! Subscribers get events that suit any vendor. An [`Observer`] gets what those leave out: each
//! call's arguments, the runtimes' tables, and packets and copies as HSA has them. It is called from
//! the same hooks, with no lock of ours held, and costs them a load and a branch until it engages.

mod seats;

use std::any::Any;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use wavescope_probe::{guard, libraries};
use wavescope_rocm_api::ApiFunction;
use wavescope_trace::{
    self as trace, CodeObjectId, DeviceId, QueueId, Span, Symbol, SymbolId, ThreadId,
};

pub use crate::args::Args;
pub use crate::entry::HAND_OFF;
use crate::hsa::runtime::{self, QueueHandle};
use crate::work::flights;
use crate::{devices, hip, hook, hsa};
pub use seats::{Seat, engage, offer};
pub(crate) use seats::{Seats, engaged, offered};

/// Serves tools from the hooks. A process has one for each [`Seat`] at most.
pub trait Observer: Sync {
    /// A runtime is about to be hooked. This is the time to look for tools, and to [`engage`].
    fn runtime_starting(&self);

    /// Our hooks are in its tables. Whoever changes them now is further from the device than we are.
    fn runtime_hooked(&self, hand_over: &HandOver<'_>);

    /// Asked of every function whenever a subscriber's topics are set. The methods from here on are
    /// called only once the observer has engaged.
    fn interest(&self, function: &'static ApiFunction) -> Interest;

    /// A call through a table. `call` makes it, and returns the first eight bytes of its result.
    ///
    /// # Safety
    /// `args` is the function's argument block.
    unsafe fn around(
        &self,
        function: &'static ApiFunction,
        args: *const u8,
        call: &mut dyn FnMut() -> u64,
    );

    /// A call that a HIP with no table has reported. A thread is in one such call at most.
    fn hip_entered(&self, function: &'static ApiFunction, args: Option<Args>);

    /// That call is over. Its status is 0 unless the interest was in [`Interest::Arguments`].
    fn hip_left(&self, status: i32);

    /// What to credit with work that this thread queues now.
    fn cause(&self) -> Option<Cause>;

    /// A kernel is on its way to a device. Called while any subscriber wants kernels.
    fn dispatching(&self, dispatch: Dispatch) -> Option<Watcher>;

    /// HSA is being asked for an asynchronous copy. Called while any subscriber wants copies.
    fn copying(&self, copy: AsyncCopy) -> Option<Watcher>;

    /// `spawn` starts the thread of ours on which watchers may run.
    fn spawning(&self, spawn: &mut dyn FnMut());

    /// Each code object comes once, also those that were loaded before the observer engaged.
    fn code_loaded(&self, object: CodeObject<'_>);

    /// Its finished kernels have been reported.
    fn code_unloading(&self, object: CodeObjectId);
}

/// How much an observer wants of a function's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// Nothing.
    None,
    /// That they happen.
    Times,
    /// Their arguments and results too.
    Arguments,
}

/// A library's tables, as rocprofiler-register passes them on.
#[derive(Clone, Copy)]
pub struct HandOver<'a> {
    /// Such as `hsa`.
    pub library: &'a CStr,
    /// 0 if the library does not say.
    pub version: u64,
    /// How many hand-overs that library made before.
    pub instance: u64,
    /// Each is the library's own, and may be changed in place.
    pub tables: &'a [*mut c_void],
    /// Whether rocprofiler-register really passed them.
    pub is_from_register: bool,
}

/// The observer's own id for a call.
#[derive(Clone, Default)]
pub struct Cause {
    /// The id.
    pub id: u64,
    /// That of the enclosing call.
    pub ancestor: u64,
    /// Dropped when neither the call nor any of its work needs the id.
    pub hold: Option<Arc<dyn Any + Send + Sync>>,
}

/// Is told when work ran, in nanoseconds. It is dropped untold if the work never finishes.
pub type Watcher = Box<dyn FnOnce(Span) + Send>;

/// A dispatch packet. A *node* is an agent's number in the driver's topology.
#[allow(missing_docs, reason = "the fields are the packet's")]
#[derive(Clone)]
pub struct Dispatch {
    pub thread: Option<ThreadId>,
    pub cause: Option<Cause>,
    pub node: Option<u32>,
    pub queue: QueueId,
    pub symbol: Option<SymbolId>,
    /// Whether it is one of the runtime's own kernels.
    pub is_internal: bool,
    pub workgroup: [u32; 3],
    /// In threads.
    pub grid: [u32; 3],
    pub private_bytes: u32,
    pub group_bytes: u32,
    /// The packet as the program wrote it, and its index in the queue.
    pub packet: [u32; 16],
    pub slot: u64,
    /// HSA's handles.
    pub hsa_agent: u64,
    pub hsa_queue: u64,
}

/// One call of HSA that queues a copy.
#[allow(missing_docs, reason = "the fields are the call's arguments")]
#[derive(Clone, Copy)]
pub struct AsyncCopy {
    pub source: u64,
    pub source_node: Option<u32>,
    pub destination: u64,
    pub destination_node: Option<u32>,
    pub bytes: u64,
}

/// A loaded code object.
#[derive(Clone, Copy)]
pub struct CodeObject<'a> {
    /// What subscribers are told of it.
    pub record: &'a trace::CodeObject,
    /// What only HSA has.
    pub placement: Placement,
    /// Its kernels.
    pub symbols: &'a [Symbol],
    /// More about each, in the same order.
    pub details: &'a [KernelDetails],
}

/// Where a code object came from, and where it went.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The handle of the agent that runs it.
    pub hsa_agent: u64,
    /// That agent's node.
    pub node: Option<u32>,
    /// Its addresses in memory, less those in its file.
    pub delta: i64,
    /// What the loader read.
    pub storage: Storage,
}

/// What a code object was loaded from.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Storage {
    Unknown,
    File { descriptor: i32 },
    Memory { address: u64, bytes: u64 },
}

/// What a [`Symbol`] leaves out.
#[derive(Clone, Copy)]
pub struct KernelDetails {
    /// Of its block of arguments.
    pub argument_alignment: u32,
    /// From its descriptor to its first instruction.
    pub entry_offset: i64,
}

/// Has [`Observer::around`] called for `__hipRegisterFunction` even by a HIP that has no table, and
/// even before the observer engages. Call it from the function that subscribes.
pub fn follow_host_functions() {
    hip::registration::follow();
}

/// Runs `spawn`, which starts a thread of ours, with the observer's knowledge.
pub(crate) fn spawn_with_notice(spawn: &mut dyn FnMut()) {
    match engaged() {
        Some(observer) => observer.spawning(spawn),
        None => spawn(),
    }
}

pub(crate) fn runtime_starting() {
    guard(|| seats::all().runtime_starting());
}

pub(crate) fn runtime_hooked(hand_over: &HandOver<'_>) {
    guard(|| seats::all().runtime_hooked(hand_over));
}

/// Reports the work that has finished. False if, a second later, another thread still has some of
/// it to report.
pub fn collect() -> bool {
    hook(flights::collect_and_confirm).unwrap_or(true)
}

/// Whether HSA is running, with our hooks.
pub fn is_hsa_running() -> bool {
    hook(|| hsa::is_attached() && runtime::is_running()) == Some(true)
}

/// Whether HSA is running without our hooks, because it started before we were loaded.
pub fn has_missed_hsa() -> bool {
    type GetInfo = extern "C" fn(u32, &mut u16) -> runtime::Status;
    let is_running = |library: &libraries::Library| {
        // SAFETY: this is the function's signature for attribute 0, the major version.
        let get_info = unsafe { library.function::<GetInfo>(c"hsa_system_get_info") };
        get_info.is_some_and(|get_info| get_info(0, &mut 0) == runtime::SUCCESS)
    };
    !hsa::is_attached() && libraries::find(hsa::LIBRARY).iter().any(is_running)
}

/// Whether HIP is hooked.
pub fn has_hip() -> bool {
    crate::functions::hip_is_present()
}

/// Makes an HSA that starts from now on call our `OnLoad`, even one that is too old to look through
/// the loaded libraries.
pub fn invite_hsa() {
    const VARIABLE: &str = "HSA_TOOLS_LIB";
    let others = std::env::var_os(VARIABLE).unwrap_or_default();
    let Some(own) = libraries::paths("libwavescope.so").into_iter().next() else {
        return;
    };
    if !others.to_string_lossy().contains("libwavescope.so") {
        let own = Path::new(OsStr::from_bytes(own.as_bytes()));
        let own = std::path::absolute(own).unwrap_or(own.into());
        let list = [b"\"", own.as_os_str().as_bytes(), b"\" ", others.as_bytes()].concat();
        // SAFETY: another thread could be reading the environment, as it could when AMD's own
        // libraries change it.
        unsafe { std::env::set_var(VARIABLE, OsStr::from_bytes(list.trim_ascii_end())) };
    }
}

/// Hooks what can still be hooked of runtimes that [were missed](has_missed_hsa).
pub fn attach_late() {
    for register in libraries::find(crate::entry::REGISTER_LIBRARY) {
        let name = c"rocprofiler_register_invoke_nonpropagated_registrations";
        // SAFETY: this is the function's signature.
        let hand_over = unsafe { register.function::<extern "C" fn() -> i32>(name) };
        hand_over.map(|hand_over| hand_over());
    }
    hook(|| {
        hip::attach_callbacks();
        hsa::code::adopt_all();
    });
}

/// The node that owns a memory pool or a region.
pub fn node_of_pool(pool: u64) -> Option<u32> {
    let mut agents = runtime::agents().into_iter();
    agents.find(|agent| agent.pools().contains(&pool))?.node()
}

/// The node of a device that subscribers were told of.
pub fn node_of_device(device: DeviceId) -> Option<u32> {
    let mut agents = runtime::agents().into_iter();
    agents
        .find(|&agent| devices::of_agent(agent) == Some(device))?
        .node()
}

/// The id and the node of an `hsa_queue_t`, if it is intercepted.
pub fn queue(handle: u64) -> Option<(QueueId, Option<u32>)> {
    hsa::queues::find(QueueHandle(handle)).map(|queue| (queue.id, queue.agent.node()))
}
