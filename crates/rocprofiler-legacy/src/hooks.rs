//! Where the ROCm hooks meet these interfaces: what they are asked for, and where their news goes.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::AcqRel};

use wavescope_probe::fork::ForkMutex;
use wavescope_probe::trace::{self, CodeObjectId, Span, Time, Timing};
use wavescope_probe::{Marker, OpenCall, Subscriber, Subscription, Topics, WorkId, guard, image};
use wavescope_rocm::entry;
use wavescope_rocm::observer::{
    self, Args, AsyncCopy, Cause, CodeObject, Dispatch, HandOver, Interest, Observer, Seat, Watcher,
};
use wavescope_rocm_api::ApiFunction;

use crate::tracer::{calls, work};
use crate::{code, events, hsa, tool, tracer, v1};

struct Hooks;

static SUBSCRIPTION: OnceLock<Subscription> = OnceLock::new();

/// Makes the interfaces available. They cost the hooks nothing in a process that has neither library.
pub fn install() {
    observer::offer(Seat::Legacy, &Hooks);
    Hooks.runtime_starting();
}

/// Whether our library of that name is loaded, rather than AMD's or none.
pub fn is_loaded(library: &str) -> bool {
    let is_ours =
        |image: &image::Image<'_>| image.is_named(library) && image.imports(c"wavescope_OnLoad");
    !image::gather(|image| is_ours(image).then_some(())).is_empty()
}

/// From now on the hooks keep what a tool would need, whether or not one is listening.
fn attach() {
    static ATTACHED: AtomicBool = AtomicBool::new(false);
    if ATTACHED.swap(true, AcqRel) {
        return;
    }
    match wavescope_probe::subscribe(&Hooks, Topics::NONE) {
        Ok(subscription) => _ = SUBSCRIPTION.set(subscription),
        Err(error) => tool::warn(error),
    }
    observer::engage(Seat::Legacy);
    // PAPI names one of our libraries there, and later opens the variable's value as one file.
    let listed = std::env::var_os("HSA_TOOLS_LIB").unwrap_or_default();
    let is_listed = |library| listed.to_string_lossy().contains(library) && is_loaded(library);
    if !is_listed(v1::LIBRARY) && !is_listed(tracer::LIBRARY) {
        observer::invite_hsa();
    }
}

/// Tells the hooks that what tools want has changed.
pub fn refresh() {
    /// Taken before all others, so that the last change is the last applied.
    static REFRESHING: ForkMutex<()> = ForkMutex::new((), |()| ());
    attach();
    if let Some(subscription) = SUBSCRIPTION.get() {
        let _refreshing = REFRESHING.lock();
        let kernels = if events::is_wanted(events::SUBMIT) {
            Topics::KERNEL
        } else {
            Topics::NONE
        };
        subscription.set_topics(tracer::topics() | v1::topics() | kernels);
    }
}

/// The same, when a tool has asked for more. Runtimes may have started without us.
pub fn catch_up() {
    static IS_LATE: AtomicBool = AtomicBool::new(false);
    refresh();
    entry::look_around();
    if observer::has_missed_hsa() && !IS_LATE.swap(true, AcqRel) {
        tool::warn(
            "the GPU runtime started before libroctracer64 or librocprofiler64 was loaded, so tools will \
             miss its kernels, its copies and HSA's calls; load the library first, or name it in LD_PRELOAD",
        );
        observer::attach_late();
    }
}

/// HSA calls this in either library, if `HSA_TOOLS_LIB` names it.
#[unsafe(no_mangle)]
unsafe extern "C" fn wavescope_OnLoad(
    table: *mut c_void,
    _: u64,
    _: u64,
    _: *const c_void,
) -> bool {
    guard(attach);
    // SAFETY: HSA passes its root table.
    unsafe { entry::on_load(table) };
    guard(v1::load);
    true
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_OnUnload() {
    guard(v1::unload);
    entry::on_unload();
}

impl Subscriber for Hooks {
    fn call_entered(&self, call: &OpenCall) {
        calls::entered(call);
    }

    fn call_left(&self, call: &OpenCall, end: Time, _: Option<i32>) {
        calls::ended(call, end);
    }

    fn marker(&self, marker: &Marker<'_>) {
        tracer::marker(marker);
    }

    fn queued(&self, id: WorkId, event: &trace::Event) {
        work::queued(id, event);
    }

    fn finished(&self, id: WorkId, span: Span, _: Timing) {
        work::finished(id, span);
    }
}

impl Observer for Hooks {
    fn runtime_starting(&self) {
        if is_loaded(tracer::LIBRARY) || is_loaded(v1::LIBRARY) {
            attach();
        }
    }

    fn runtime_hooked(&self, hand_over: &HandOver<'_>) {
        if hand_over.library == c"hsa" {
            v1::load();
        }
    }

    fn interest(&self, function: &'static ApiFunction) -> Interest {
        match events::source(function).is_some() || v1::queues::follows(function) {
            true => Interest::Arguments,
            false => calls::interest(function),
        }
    }

    unsafe fn around(
        &self,
        function: &'static ApiFunction,
        args: *const u8,
        call: &mut dyn FnMut() -> u64,
    ) {
        // SAFETY: as the caller promises.
        let args = unsafe { Args::from_wrapper(args) };
        let source = events::source(function).filter(|_| !tool::is_running());
        guard(|| {
            source.inspect(|&source| events::before(source, function, args));
            v1::queues::before(function, args);
        });
        if calls::around(function, args, call) as i32 == hsa::SUCCESS {
            // SAFETY: the call has succeeded.
            guard(|| unsafe {
                source.inspect(|&source| events::after(source, function, args));
                v1::queues::after(function, args);
            });
        }
    }

    fn hip_entered(&self, function: &'static ApiFunction, args: Option<Args>) {
        calls::hip_entered(function, args);
    }

    fn hip_left(&self, _: i32) {
        calls::hip_left();
    }

    fn cause(&self) -> Option<Cause> {
        None
    }

    fn dispatching(&self, dispatch: Dispatch) -> Option<Watcher> {
        events::submitted(&dispatch);
        v1::queues::dispatching(&dispatch)
    }

    fn copying(&self, copy: AsyncCopy) -> Option<Watcher> {
        let (ours, theirs) = (work::copying(copy), v1::copying());
        (ours.is_some() || theirs.is_some()).then(|| -> Watcher {
            Box::new(move |span| ours.into_iter().chain(theirs).for_each(|tell| tell(span)))
        })
    }

    fn spawning(&self, spawn: &mut dyn FnMut()) {
        spawn();
    }

    fn code_loaded(&self, object: CodeObject<'_>) {
        code::loaded(object);
    }

    fn code_unloading(&self, object: CodeObjectId) {
        code::unloading(object);
    }
}
