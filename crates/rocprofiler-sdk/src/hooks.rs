//! Where the ROCm hooks meet this interface: what they are asked for, and where their news goes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use wavescope_probe::trace::{CodeObjectId, Event};
use wavescope_probe::{Subscriber, Subscription, Topics, guard};
use wavescope_rocm::observer::{
    self, Args, AsyncCopy, Cause, CodeObject, Dispatch, HandOver, Interest, Observer, Seat, Watcher,
};
use wavescope_rocm_api::{ApiFunction, Table};

use crate::abi::InterceptTable;
use crate::context::Contexts;

use crate::domains::{
    allocations, calls, code, hip_callbacks, ranges, runtimes, scratch, streams, work,
};
use crate::kinds::{COPY, DISPATCH};
use crate::{callback_thread, correlation, counters, discovery, sampling, tables, tools, warn};

struct Hooks;

static SUBSCRIPTION: OnceLock<Subscription> = OnceLock::new();

/// Makes the interface available. It costs the hooks nothing until a runtime starts in a process
/// that has a tool, or that has loaded `librocprofiler-sdk.so.1`.
pub fn install() {
    observer::offer(Seat::Sdk, &Hooks);
    discovery::invite_runtimes();
    if discovery::may_have_tools() {
        observer::follow_host_functions();
    }
    if std::env::var_os("ROCPROFILER_LIBRARY_CTOR").is_some_and(|value| value == "1") {
        Hooks.runtime_starting();
    }
}

/// From now on the hooks keep what a tool would need, whether or not one is listening.
pub fn attach() {
    static ATTACHED: AtomicBool = AtomicBool::new(false);
    if !ATTACHED.swap(true, Ordering::AcqRel) {
        match wavescope_probe::subscribe(&Hooks, Topics::NONE) {
            Ok(subscription) => _ = SUBSCRIPTION.set(subscription),
            Err(error) => warn(error),
        }
        observer::engage(Seat::Sdk);
    }
}

/// Tells the hooks that contexts have changed.
pub fn refresh() {
    static CHANGES: AtomicU64 = AtomicU64::new(0);
    let Some(subscription) = SUBSCRIPTION.get() else {
        return;
    };
    let mut seen = CHANGES.fetch_add(1, Ordering::AcqRel) + 1;
    // Again, if another thread's change might have been overwritten with an older view.
    loop {
        let topic = |domain, topic| {
            if Contexts::listening(domain).is_empty() {
                Topics::NONE
            } else {
                topic
            }
        };
        subscription.set_topics(topic(&DISPATCH, Topics::KERNEL) | topic(&COPY, Topics::COPY));
        match CHANGES.load(Ordering::Acquire) {
            latest if latest == seen => return,
            latest => seen = latest,
        }
    }
}

/// A tool has forced its way in. Runtimes have to be told, or may have started without us.
pub fn catch_up() {
    discovery::invite_runtimes();
    if !observer::has_missed_hsa() {
        return;
    }
    warn(
        "the GPU runtime started before librocprofiler-sdk was loaded, so tools will miss the kernels, copies \
         and code objects of its existing queues; load the library first, or name it in LD_PRELOAD",
    );
    observer::attach_late();
}

/// Reports all that tools should hear before they are finalised.
pub fn wind_up() {
    work::wait_for_all();
    sampling::flush();
    code::unload_all();
}

impl Subscriber for Hooks {
    fn definition(&self, event: &Event) {
        if let Event::Notice(warning) = event
            && warning.topic.as_bytes() == b"pc-sampling-unavailable"
            && Contexts::alive().any(|context| context.sampling().is_some())
        {
            warn(&warning.message);
        }
        if let Event::Runtime(runtime) = event
            && runtime.name.as_bytes() == b"hip"
            && runtime.way_in.as_bytes() != observer::HAND_OFF.as_bytes()
        {
            runtimes::started(c"hip", 0, 0);
            if tables::is_watched(InterceptTable::HIP_RUNTIME_TABLE) {
                warn(
                    "a tool asked for HIP's function table, which this HIP does not hand over; use a HIP built with rocprofiler-register",
                );
            }
        }
    }
}

impl Observer for Hooks {
    fn runtime_starting(&self) {
        if discovery::is_ours_in_use() {
            attach();
            tools::start_found();
        }
    }

    fn runtime_hooked(&self, hand_over: &HandOver<'_>) {
        if SUBSCRIPTION.get().is_some() {
            if let (b"hsa", &[root, ..]) = (hand_over.library.to_bytes(), hand_over.tables) {
                // SAFETY: this is HSA's root table.
                unsafe { scratch::attach(root) };
                counters::device::runtime_starting();
            }
            runtimes::started(hand_over.library, hand_over.version, hand_over.instance);
            tables::show(hand_over);
        }
        if hand_over.is_from_register {
            discovery::pass_on(hand_over);
        }
    }

    fn interest(&self, function: &'static ApiFunction) -> Interest {
        let derived = match function.table {
            Table::HipRuntime => streams::follows(function),
            Table::HipCompiler => code::follows(function),
            Table::HsaCore | Table::HsaAmdExt => allocations::follows(function),
            Table::RoctxCore => ranges::follows(),
            _ => false,
        };
        if derived {
            Interest::Arguments
        } else {
            calls::interest(function)
        }
    }

    unsafe fn around(
        &self,
        function: &'static ApiFunction,
        args: *const u8,
        call: &mut dyn FnMut() -> u64,
    ) {
        // SAFETY: as the caller promises.
        let call_info = unsafe { calls::Invocation::new(function, args) };
        match function.table {
            Table::HipRuntime => {
                let stream = guard(|| streams::enter(call_info)).flatten();
                let result = calls::around(call_info, call);
                if let Some(stream) = stream {
                    guard(|| stream.leave(call_info, result as i32));
                }
            }
            Table::HipCompiler => {
                calls::around(call_info, call);
                guard(|| code::called(call_info));
            }
            Table::HsaCore | Table::HsaAmdExt => {
                _ = calls::around(call_info, &mut || allocations::around(call_info, call))
            }
            Table::RoctxCore => ranges::around(call_info, &mut || calls::around(call_info, call)),
            _ => _ = calls::around(call_info, call),
        }
    }

    fn hip_entered(&self, function: &'static ApiFunction, args: Option<Args>) {
        hip_callbacks::enter(function, args);
    }

    fn hip_left(&self, status: i32) {
        hip_callbacks::leave(status);
    }

    fn cause(&self) -> Option<Cause> {
        correlation::innermost()
    }

    fn dispatching(&self, dispatch: Dispatch) -> Option<Watcher> {
        code::catch_up();
        work::dispatching(dispatch)
    }

    fn copying(&self, copy: AsyncCopy) -> Option<Watcher> {
        work::copying(copy)
    }

    fn spawning(&self, spawn: &mut dyn FnMut()) {
        callback_thread::announcing(spawn);
    }

    fn code_loaded(&self, object: CodeObject<'_>) {
        counters::device::catch_up();
        code::loaded(object);
    }

    fn code_unloading(&self, object: CodeObjectId) {
        code::unloading(object);
    }
}
