//! Finds a moment at which CUPTI can be finalized: a thread returns from a wait, the program has
//! been calm for a while, and the GPU is idle.
//!
//! To be finalized, CUPTI waits for all work. If any were running, that would stall the program, or
//! hang it if the work waits for the program.

use std::ffi::c_uint;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use wavescope_probe::{lock, thread};
use wavescope_trace::{Role, ThreadId};

use crate::call_data::Call;
use crate::functions::Function;
use crate::library::functions;
use crate::{calls, driver};

/// For how long no two threads must have been in the driver at once, and none for a [`LONG_CALL`].
const CALM: Duration = Duration::from_millis(20);

/// A program that waits this long goes at the GPU's pace. Slower launches cost it nothing, and a
/// restart would leave its GPU idle.
const LONG_CALL: Duration = Duration::from_millis(2);

/// To watch a call takes time, so a search ends after this many.
const MOST_CALLS: u32 = 200_000;

/// How long an idle GPU may take to say so, and as how many calls it counts if it does not.
const ANSWER_TIME: Duration = Duration::from_micros(200);
const CALLS_PER_REFUSAL: u32 = 1000;

pub enum Finding {
    Nothing,
    /// See [`seize`].
    Lull,
    /// A call returns, and the lull has been seized.
    Latecomer,
    GivenUp,
}

struct Search {
    /// The threads that are in a call, and since when.
    inside: Vec<(ThreadId, Instant)>,
    calm_since: Instant,
    calls_left: u32,
    /// Until the program queues work, nothing is known of its ways, and nothing is gained.
    has_seen_work: bool,
    /// Whether there has been no call since a lull was found.
    is_in_lull: bool,
    is_seized: bool,
}

/// Nothing is called under it.
static SEARCH: Mutex<Option<Search>> = Mutex::new(None);
static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// Call it once the callbacks of the driver's functions are on.
pub fn begin_search() {
    *lock(&SEARCH) = Some(Search {
        inside: Vec::new(),
        calm_since: Instant::now(),
        calls_left: MOST_CALLS,
        has_seen_work: false,
        is_in_lull: false,
        is_seized: false,
    });
    IS_WATCHED.store(true, Relaxed);
}

pub fn end_search() {
    IS_WATCHED.store(false, Relaxed);
    *lock(&SEARCH) = None;
}

/// Whether to [`follow`] calls.
#[inline]
pub fn is_watched() -> bool {
    IS_WATCHED.load(Relaxed)
}

/// Whether a search has begun, and has been neither ended nor given up.
pub fn is_sought() -> bool {
    (lock(&SEARCH).as_ref()).is_some_and(|search| search.calls_left > 0)
}

/// Takes the lull that this thread has found in its return from a wait. False if the GPU is busy
/// or the lull is over. To ask the GPU would spoil a capture, so there must be none.
pub fn seize(function: &Function, call: &Call) -> bool {
    let is_idle =
        function.api.name == "cuCtxSynchronize" || calls::untraced(|| is_gpu_idle(call.context));
    lock(&SEARCH).as_mut().is_some_and(|search| {
        if !is_idle {
            search.calm_since = Instant::now();
            search.spend(CALLS_PER_REFUSAL);
        }
        search.is_seized = is_idle && search.is_in_lull;
        search.is_seized
    })
}

pub fn follow(function: &Function, call: &Call) -> Finding {
    let mut guard = lock(&SEARCH);
    let Some(search) = guard.as_mut() else {
        return Finding::Nothing;
    };
    if search.is_seized && !call.is_entry {
        return Finding::Latecomer;
    }
    let now = Instant::now();
    search.count(call, now);
    if search.is_seized || search.calls_left == 0 {
        return Finding::Nothing;
    }
    let has_waited = function.api.role == Role::Wait && call.status == Some(0);
    let is_calm = search.inside.is_empty() && now - search.calm_since >= CALM;
    search.has_seen_work |= call.is_entry && matches!(function.api.role, Role::Launch | Role::Copy);
    if !(has_waited && is_calm && search.has_seen_work) {
        return search.spend(1);
    }
    search.is_in_lull = true;
    Finding::Lull
}

impl Search {
    fn count(&mut self, call: &Call, now: Instant) {
        let this = thread::id();
        let place = self.inside.iter().position(|&(other, _)| other == this);
        let entered_at = place.map(|place| self.inside.swap_remove(place).1);
        // A call may also have begun before the search.
        let was_long = !call.is_entry && entered_at.is_none_or(|then| now - then >= LONG_CALL);
        if was_long || !self.inside.is_empty() {
            self.calm_since = now;
        }
        if call.is_entry {
            self.inside.push((this, now));
        }
        self.is_in_lull = false;
    }

    fn spend(&mut self, calls: u32) -> Finding {
        self.calls_left = self.calls_left.saturating_sub(calls);
        match self.calls_left {
            0 => Finding::GivenUp,
            _ => Finding::Nothing,
        }
    }
}

functions! {
    struct Events {
        create = c"cuEventCreate"(&mut usize, c_uint);
        record_context = c"cuCtxRecordEvent"(usize, usize);
        query = c"cuEventQuery"(usize);
        destroy = c"cuEventDestroy_v2"(usize);
    }
}

/// Whether all work of `context` has finished. It does not wait for any.
fn is_gpu_idle(context: usize) -> bool {
    const WITHOUT_TIMING: c_uint = 2;
    const NOT_READY: i32 = 600;
    static EVENTS: LazyLock<Option<Events>> = LazyLock::new(|| driver::load(Events::load));
    let Some(events) = EVENTS.as_ref() else {
        return false;
    };
    let (mut event, deadline) = (0, Instant::now() + ANSWER_TIME);
    // SAFETY: the context is this thread's current one, and the event is used only while it lives.
    unsafe {
        if (events.create)(&mut event, WITHOUT_TIMING) != 0 {
            return false;
        }
        let mut status = match (events.record_context)(context, event) {
            0 => (events.query)(event),
            failure => failure,
        };
        while status == NOT_READY && Instant::now() < deadline {
            status = (events.query)(event);
        }
        (events.destroy)(event);
        status == 0
    }
}
