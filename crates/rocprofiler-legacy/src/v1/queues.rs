//! A tool's callbacks for queues and launches. It sees a copy of each packet, and changes none.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Once};

use wavescope_counters::Values;
use wavescope_probe::fork::ForkMutex;
use wavescope_probe::trace::Span;
use wavescope_probe::{clock, thread};
use wavescope_rocm::counters::{self, Count, DispatchClient};
use wavescope_rocm::observer::{Args, Dispatch, Watcher};
use wavescope_rocm_api::ApiFunction;

use super::abi::{Group, Launch, QueueCallbacks, Times, error};
use super::context::{self, Context};
use crate::hsa::{self, Agent};
use crate::tool::{self, Result, ToolData};
use crate::{code, hooks};

#[derive(Clone, Copy)]
struct Callbacks {
    functions: QueueCallbacks,
    argument: ToolData,
    is_started: bool,
}

static CALLBACKS: ForkMutex<Option<Callbacks>> = ForkMutex::new(None, |callbacks| *callbacks);

fn callbacks() -> Option<Callbacks> {
    *CALLBACKS.lock()
}

/// The callbacks, if queues are intercepted.
fn in_effect() -> Option<Callbacks> {
    callbacks().filter(|_| super::settings().intercept_mode != 0)
}

pub(super) fn set(to: Option<(QueueCallbacks, ToolData)>) {
    static ADDED: Once = Once::new();
    ADDED.call_once(|| counters::add_client(&Counting));
    *CALLBACKS.lock() = to.map(|(functions, argument)| Callbacks {
        functions,
        argument,
        is_started: true,
    });
    check_mode();
    hooks::refresh();
}

pub(super) fn check_mode() {
    if callbacks().is_some() && in_effect().is_none() {
        tool::warn(
            "queue callbacks are not called in standalone mode; set ROCP_HSA_INTERCEPT to 1 or 2",
        );
    }
}

pub(super) fn switch(is_started: bool) {
    if let Some(callbacks) = &mut *CALLBACKS.lock() {
        callbacks.is_started = is_started;
    }
    hooks::refresh();
}

pub(super) fn is_dispatching() -> bool {
    in_effect()
        .is_some_and(|callbacks| callbacks.is_started && callbacks.functions.dispatch.is_some())
}

pub fn follows(function: &ApiFunction) -> bool {
    matches!(function.name, "hsa_queue_create" | "hsa_queue_destroy") && in_effect().is_some()
}

pub fn before(function: &ApiFunction, args: Args) {
    if function.name == "hsa_queue_destroy"
        && let Some(callbacks) = in_effect()
        && let (Some(destroy), [queue]) = (callbacks.functions.destroy, args.first(function))
    {
        tool::call(|| destroy(queue, callbacks.argument));
    }
}

/// # Safety
/// The call has succeeded with these arguments.
pub unsafe fn after(function: &ApiFunction, args: Args) {
    if function.name == "hsa_queue_create"
        && let Some(callbacks) = in_effect()
        && let (Some(create), [.., out]) = (callbacks.functions.create, args.first::<8>(function))
    {
        // SAFETY: HSA has stored the queue there.
        let queue = unsafe { (out as *const u64).read() };
        tool::call(|| create(queue, callbacks.argument));
    }
}

thread_local! {
    /// What the tool has just chosen to count, until the hooks ask for it.
    static CHOSEN: ManuallyDrop<Cell<Option<Count>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

struct Counting;

impl DispatchClient for Counting {
    fn is_active(&self) -> bool {
        context::may_count_kernels()
    }

    fn choose(&self, _: &Dispatch) -> Option<Count> {
        CHOSEN.with(|chosen| chosen.take())
    }
}

pub fn dispatching(dispatch: &Dispatch) -> Option<Watcher> {
    let callbacks = in_effect().filter(|callbacks| callbacks.is_started)?;
    let callback = callbacks.functions.dispatch?;
    let kernel = code::kernel(dispatch.symbol);
    let word = |index: usize| {
        u64::from(dispatch.packet[index]) | u64::from(dispatch.packet[index + 1]) << 32
    };
    let times = (super::settings().timestamp_on != 0)
        .then(new_times)
        .unwrap_or(null_mut());
    let launch = Launch {
        agent: Agent(dispatch.hsa_agent),
        agent_index: dispatch.node.unwrap_or(0),
        queue: dispatch.hsa_queue,
        queue_index: dispatch.slot,
        queue_id: dispatch.queue.0,
        completion_signal: word(14),
        packet: &dispatch.packet,
        kernel_name: kernel.map_or(c"", |kernel| kernel.symbol).as_ptr(),
        kernel_object: word(8),
        kernel_code: kernel.map_or(null(), |kernel| kernel.descriptor.0),
        thread_id: dispatch.thread.unwrap_or_else(thread::id).0,
        record: times,
    };
    let mut group = Group {
        index: 0,
        features: null(),
        feature_count: 0,
        context: 0,
    };
    let status = tool::call(|| callback(&launch, callbacks.argument, &mut group));
    let chosen = (status == hsa::SUCCESS && group.context != 0).then(|| follow(&launch, group));
    chosen
        .and_then(|chosen| {
            chosen
                .map_err(|failure| {
                    tool::warn(format_args!("a kernel is not counted: {}", failure.1))
                })
                .ok()
        })
        .unwrap_or_else(|| {
            // SAFETY: it came from `malloc`, and a tool that takes no part in the launch keeps nothing.
            unsafe { libc::free(times.cast()) };
            None
        })
}

/// From `malloc`, since the tool that follows a launch owns its record, and may free it.
fn new_times() -> *mut Times {
    // SAFETY: the memory is written only if there is any.
    unsafe {
        let times = libc::malloc(size_of::<Times>()).cast::<Times>();
        if !times.is_null() {
            times.write([clock::boottime().0, 0, 0, 0]);
        }
        times
    }
}

fn follow(launch: &Launch, group: Group) -> Result<Option<Watcher>> {
    let context = Context::find(group.context)?;
    let profile = context.pass(group.index)?.profile.clone();
    if profile.is_some() && (context.plan.agent != launch.agent || context.is_standalone) {
        return Err(error(
            "the tool gave it a standalone context, or one for another GPU",
        ));
    }
    context.expect(group.index);
    let mut flight = Flight {
        context: Some(context),
        group: group.index,
        times: ToolData(launch.record.cast_mut().cast()),
    };
    let Some(profile) = profile else {
        return Ok(Some(Box::new(move |span| {
            flight.finish(span, Ok(Vec::new()))
        })));
    };
    let report = Box::new(move |span, values: std::result::Result<_, _>| {
        flight.finish(span, values.map_err(error))
    });
    CHOSEN.with(|chosen| {
        chosen.set(Some(Count {
            profile,
            key: None,
            report,
        }))
    });
    Ok(None)
}

/// A kernel that a tool waits for.
struct Flight {
    /// Until it has finished.
    context: Option<Arc<Context>>,
    group: u32,
    times: ToolData,
}

impl Flight {
    fn finish(&mut self, span: Span, values: Result<Vec<Values>>) {
        // SAFETY: it is null or the launch's record, which the tool keeps until it is complete.
        if let Some(times) = unsafe { self.times.0.cast::<Times>().as_mut() } {
            let [begin, end] = [span.start, span.end].map(|time| time.map_or(0, |time| time.0));
            *times = [times[0], begin, end, clock::boottime().0];
        }
        if let Some(context) = self.context.take() {
            context.complete(self.group, values);
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        if let Some(context) = &self.context {
            context.settle(self.group, Err(error("the kernel never finished")));
        }
    }
}
