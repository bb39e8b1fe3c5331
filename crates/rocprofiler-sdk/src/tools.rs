//! The tools' life cycle: configuration, initialisation and finalisation.
//!
//! No thread ever waits for another's tool. A tool's `initialize` may start a runtime, which would
//! deadlock with a thread that had started the same runtime and was waiting here.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};

use wavescope_probe::{guard, lock};

use crate::abi::*;
use crate::buffer::Buffer;
use crate::context::Contexts;
use crate::domains::work;
use crate::{VERSION_NUMBER, VERSION_TEXT, callback_thread, discovery, foreign, fork, hooks};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ToolId(u32);

const FIRST_HANDLE: u32 = 0x3000;

/// A step that happens once.
pub struct Progress(AtomicI32);

impl Progress {
    const BEFORE: i32 = 0;
    const DURING: i32 = -1;
    const AFTER: i32 = 1;

    /// The number by which the interface tells the state.
    pub fn get(&self) -> i32 {
        self.0.load(Acquire)
    }

    pub fn has_begun(&self) -> bool {
        self.get() != Self::BEFORE
    }

    pub fn is_done(&self) -> bool {
        self.get() == Self::AFTER
    }

    /// True for the one caller that is to do the step.
    fn begin(&self) -> bool {
        self.0
            .compare_exchange(Self::BEFORE, Self::DURING, AcqRel, Acquire)
            .is_ok()
    }

    fn end(&self) {
        self.0.store(Self::AFTER, Release);
    }
}

pub static INITIALIZATION: Progress = Progress(AtomicI32::new(Progress::BEFORE));
pub static FINALIZATION: Progress = Progress(AtomicI32::new(Progress::BEFORE));

struct Tool {
    id: ToolId,
    initialize: Option<ToolInitialize>,
    finalize: Option<ToolFinalize>,
    data: ToolData,
    finalized: AtomicBool,
}

/// The tools that accepted.
static TOOLS: Mutex<Vec<&'static Tool>> = Mutex::new(Vec::new());
/// The address of each function that has been asked, in order.
static ASKED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
/// Whether some thread is adding tools.
static ADDING: AtomicBool = AtomicBool::new(false);
/// The tool that is being configured or initialised, or 0.
static CURRENT: AtomicU32 = AtomicU32::new(0);

/// The tool that may now create contexts and the like.
pub fn initializing() -> Result<ToolId> {
    match CURRENT.load(Acquire) {
        0 => Err(Status::ERROR_CONFIGURATION_LOCKED),
        handle => Ok(ToolId(handle)),
    }
}

/// Starts the tools that can be found, unless that has been done.
///
/// While there are none it changes nothing, so that a tool may still force its way in, and finds
/// the interface as it expects: not yet initialised.
pub fn start_found() {
    static SEARCHED: AtomicBool = AtomicBool::new(false);
    if !INITIALIZATION.has_begun() && !SEARCHED.swap(true, AcqRel) {
        let found = discovery::find_tools();
        if !found.is_empty() {
            _ = start(|_| found);
        }
    }
}

/// The first call starts `forced` and all tools that can be found. A later one adds a new tool.
pub fn force(forced: Option<ConfigureFunc>) -> Result {
    start(|first| {
        forced
            .into_iter()
            .chain(first.then(discovery::find_tools).into_iter().flatten())
            .collect()
    })?;
    hooks::catch_up();
    Ok(())
}

/// `candidates` is told whether these are the first tools.
fn start(candidates: impl FnOnce(bool) -> Vec<ConfigureFunc>) -> Result {
    if FINALIZATION.has_begun() {
        return Err(Status::ERROR_FINALIZED);
    }
    if ADDING.swap(true, AcqRel) {
        return Err(Status::ERROR_CONFIGURATION_LOCKED);
    }
    let first = INITIALIZATION.begin();
    if first {
        fork::watch();
        hooks::attach();
    }
    let asked = add(candidates(first));
    INITIALIZATION.end();
    ADDING.store(false, Release);
    if first || asked > 0 {
        Ok(())
    } else {
        Err(Status::ERROR_CONFIGURATION_LOCKED)
    }
}

/// Returns how many of the functions had not been asked before.
fn add(candidates: Vec<ConfigureFunc>) -> usize {
    let before = lock(&ASKED).len();
    let tools: Vec<_> = candidates.into_iter().filter_map(configure).collect();
    lock(&TOOLS).extend(&tools);
    for tool in &tools {
        CURRENT.store(tool.id.0, Release);
        if let Some(initialize) = tool.initialize {
            // SAFETY: the tool gave us the function and its data. The result is ignored, because
            // tools disagree on what it means.
            foreign::call(|| unsafe { initialize(Some(finish_early), tool.data.0) });
        }
    }
    CURRENT.store(0, Release);
    if !tools.is_empty() {
        // Registered now, so that it runs before the destructors of what the tools have just made.
        // SAFETY: the handler is in a library that is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
    lock(&ASKED).len() - before
}

fn configure(function: ConfigureFunc) -> Option<&'static Tool> {
    let mut asked = lock(&ASKED);
    if asked.contains(&(function as usize)) {
        return None;
    }
    let priority = asked.len() as u32;
    asked.push(function as usize);
    drop(asked);

    let id = ToolId(FIRST_HANDLE + priority);
    // Tools keep this pointer, and write their names through it.
    let client = Box::leak(Box::new(ClientId {
        size: size_of::<ClientId>(),
        handle: id.0,
        ..ClientId::ZERO
    }));
    CURRENT.store(id.0, Release);
    // SAFETY: the function is a `rocprofiler_configure`, which returns null or a result.
    let result = foreign::call(|| unsafe {
        function(VERSION_NUMBER, VERSION_TEXT.as_ptr(), priority, client).as_ref()
    })?;
    Some(Box::leak(Box::new(Tool {
        id,
        initialize: result.initialize,
        finalize: result.finalize,
        data: ToolData(result.tool_data),
        finalized: AtomicBool::new(false),
    })))
}

extern "C" fn finish_early(client: ClientId) {
    guard(|| {
        let tools = lock(&TOOLS).clone();
        match tools.iter().find(|tool| tool.id.0 == client.handle) {
            Some(_) if tools.len() == 1 => finalize_all(),
            Some(tool) => {
                work::report_finished();
                tool.finalize();
            }
            None => {}
        }
    });
}

extern "C" fn at_exit() {
    guard(finalize_all);
}

fn finalize_all() {
    if !FINALIZATION.begin() {
        return;
    }
    hooks::wind_up();
    let tools = lock(&TOOLS).clone();
    tools.iter().for_each(|tool| tool.finalize());
    callback_thread::unwatch();
    FINALIZATION.end();
}

impl Tool {
    fn finalize(&self) {
        if self.finalized.swap(true, AcqRel) {
            return;
        }
        Contexts::retire(self.id);
        let buffers = Buffer::of_tool(self.id);
        for buffer in &buffers {
            // This fails only if the tool is finishing from within that buffer's callback.
            _ = buffer.settle();
        }
        if let Some(finalize) = self.finalize {
            // SAFETY: the tool gave us the function and its data.
            foreign::call(|| unsafe { finalize(self.data.0) });
        }
        buffers.into_iter().for_each(Buffer::close);
    }
}
