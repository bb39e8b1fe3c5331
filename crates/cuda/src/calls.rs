//! Calls of the runtime and the driver, from CUPTI's callbacks on the calling thread.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use wavescope_probe::{OpenCall, Topics, calls, clock, emit, lock, wants};
use wavescope_trace::Role;

use crate::activity::origins::{self, Origin};
use crate::call_data::Call;
use crate::cupti::abi::domain;
use crate::functions::{Effect, Function};

/// Counts changes to the set of callbacks. A call that spans one may never be seen to return.
static EPOCH: AtomicU32 = AtomicU32::new(0);

/// Whether CUPTI records kernels. That begins a moment after they are first wanted.
pub static RECORDS_KERNELS: AtomicBool = AtomicBool::new(false);

/// How many streams are being captured into graphs. A launch on one of those runs nothing.
static CAPTURES: AtomicU32 = AtomicU32::new(0);

/// How often each executable graph has been launched, by its handle.
static REPLAYS: LazyLock<Mutex<HashMap<usize, u32>>> = LazyLock::new(Mutex::default);

/// A call that this thread is in.
#[derive(Clone, Copy)]
struct Frame {
    callback: u32,
    correlation: u32,
    epoch: u32,
    /// Whether it is among its function's `open_calls`.
    is_counted: bool,
    /// `None` if it only carries out the runtime's call, and not every call is wanted.
    call: Option<OpenCall>,
    /// As it was published, if it was.
    origin: Option<Origin>,
}

struct Thread {
    runtime: Cell<Option<Frame>>,
    driver: Cell<Option<Frame>>,
    is_in_our_code: Cell<bool>,
}

wavescope_probe::locals! {
    static THREAD: Thread = Thread {
        runtime: Cell::new(None),
        driver: Cell::new(None),
        is_in_our_code: Cell::new(false),
    };
}

/// Runs `work`, whose calls of CUDA and CUPTI are ours and not the program's.
pub fn untraced<T>(work: impl FnOnce() -> T) -> T {
    let before = THREAD.with(|thread| thread.is_in_our_code.replace(true));
    let result = work();
    THREAD.with(|thread| thread.is_in_our_code.set(before));
    result
}

/// Whether this thread is within [`untraced`].
#[inline]
pub fn is_untraced() -> bool {
    THREAD.with(|thread| thread.is_in_our_code.get())
}

/// Whether any stream is being captured into a graph.
#[inline]
pub fn is_capturing() -> bool {
    CAPTURES.load(Relaxed) > 0
}

/// Call when a function begins or ceases to be traced.
pub fn begin_epoch() {
    EPOCH.fetch_add(1, Relaxed);
}

/// Handles the entry to `function`, or the return from it.
#[inline]
pub fn on_call(function: &'static Function, call: &Call) {
    THREAD.with(|thread| match call.is_entry {
        true => thread.enter(function, call.correlation, call.graph),
        false => thread.leave(function, call.correlation, call.status),
    });
}

impl Thread {
    #[inline]
    fn slot(&self, function: &Function) -> &Cell<Option<Frame>> {
        match function.domain {
            domain::RUNTIME => &self.runtime,
            _ => &self.driver,
        }
    }

    #[inline]
    fn enter(&self, function: &'static Function, correlation: u32, graph: Option<usize>) {
        let epoch = EPOCH.load(Relaxed);
        let open = |slot: &Cell<Option<Frame>>| slot.get().filter(|frame| frame.epoch == epoch);
        if open(self.slot(function)).is_some() {
            return;
        }
        let outer = open(&self.runtime);
        let is_reported = outer.is_none() || wants(Topics::CUDA);
        // Counted before anyone is told, so that a window that closes now waits for this call.
        function.open_calls.fetch_add(1, SeqCst);
        let call = is_reported.then(|| calls::enter(&function.api));
        let is_counted = call.is_some_and(|call| call.is_heard()) || wants(Topics::KERNEL);
        if !is_counted {
            function.open_calls.fetch_sub(1, Relaxed);
        }

        // Work belongs to the program's own call, and not to the one that the runtime makes for it.
        let has_origin = outer.is_some_and(|outer| {
            outer.correlation == correlation && outer.call.is_some_and(|call| causes_work(&call))
        });
        let origin = call
            .filter(|call| causes_work(call) && !has_origin)
            .map(|call| {
                let mut origin = Origin::new(correlation, &call);
                origin.owes_kernel &= function.effect == Effect::LaunchKernel;
                origin.owes_kernel &= !is_capturing() && RECORDS_KERNELS.load(Relaxed);
                origin.replay = graph.map(next_replay);
                origins::publish(origin);
                origin
            });
        self.slot(function).set(Some(Frame {
            is_counted,
            callback: function.callback,
            correlation,
            epoch,
            call,
            origin,
        }));

        if let (Effect::DestroyGraph, Some(graph)) = (function.effect, graph) {
            lock(&REPLAYS).remove(&graph);
        }
    }

    #[inline]
    fn leave(&self, function: &Function, correlation: u32, status: Option<i32>) {
        let slot = self.slot(function);
        let is_this =
            |frame: &Frame| (frame.callback, frame.correlation) == (function.callback, correlation);
        let Some(frame) = slot.get().filter(is_this) else {
            return;
        };
        slot.set(None);
        function
            .open_calls
            .fetch_sub(frame.is_counted.into(), Relaxed);
        if let Some(call) = frame.call {
            call.leave(clock::now(), status);
        }
        if let Some(failure @ 1..) = status.filter(|_| frame.call.is_some()) {
            crate::faults::note_failure(function.api.name, failure);
        }
        let succeeded = status == Some(0);
        // A window that closed during a launch may have closed before CUPTI saw its kernel.
        let is_cut_off = !RECORDS_KERNELS.load(Relaxed);
        match (function.effect, frame.origin) {
            (Effect::LaunchKernel, Some(origin))
                if origin.owes_kernel && (!succeeded || is_cut_off) =>
            {
                origins::publish(Origin {
                    owes_kernel: false,
                    ..origin
                });
            }
            (Effect::BeginCapture, _) if succeeded => _ = CAPTURES.fetch_add(1, Relaxed),
            (Effect::EndCapture, _) => {
                _ = CAPTURES.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
            }
            (Effect::StartCollecting, _) => emit::collection_request(true),
            (Effect::StopCollecting, _) => emit::collection_request(false),
            _ => {}
        }
    }
}

#[inline]
fn causes_work(call: &OpenCall) -> bool {
    matches!(
        call.function.role,
        Role::Launch | Role::Copy | Role::Allocate
    )
}

fn next_replay(graph: usize) -> u32 {
    let mut replays = lock(&REPLAYS);
    let count = replays.entry(graph).or_default();
    std::mem::replace(count, count.wrapping_add(1))
}
