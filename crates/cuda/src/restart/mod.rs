//! Restarts CUPTI in a pause of the recording. Once it has been asked for any work, it slows every
//! launch until it is finalized, whatever is switched off.
//!
//! To finalize it is safe only for some programs ([`obstacles`]), and only in a [`lull`]. So the
//! reader takes the last records and waits; one of the program's threads finalizes CUPTI as it
//! returns from a wait; and the reader subscribes again once that thread has left ([`caller`]).
//! The new CUPTI has recorded nothing, and tells us of streams and graphs as the old one did.

mod caller;
mod lull;
mod obstacles;

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use wavescope_probe::{emit, guard, lock};

use crate::call_data::{Call, Kernel};
use crate::functions::Function;
use crate::session::Session;
use crate::switches::Watch;
use crate::{activity, calls};
use caller::Caller;
use lull::Finding;
pub use obstacles::{note_context, note_graph};

const TOPIC: &str = "cupti-restart";

/// A restart holds an H100's program up for as long as it saves in a pause of about this length.
const WORTHWHILE_PAUSE: Duration = Duration::from_millis(200);

/// How long a thread that needs CUPTI waits for the new one.
const PATIENCE: Duration = Duration::from_secs(1);

/// The bounds of the time until the reader looks again for the last work of a window.
const SOONEST: Duration = Duration::from_millis(2);
const LATEST: Duration = Duration::from_millis(250);

/// How long a program that had no lull is spared the search for one.
const REST: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Subscribed,
    /// The reader waits for a lull, and leaves CUPTI alone.
    Seeking,
    /// This many threads are in `cuptiFinalize`. With none, it is the reader's turn.
    Away(u32),
}

struct State {
    stage: Stage,
    /// `None` while recording.
    paused_at: Option<Instant>,
    /// It foretells how long the next one is.
    last_pause: Duration,
    /// When the reader is to try.
    due: Option<Instant>,
    /// The threads that have finalized CUPTI, and may not have left it yet.
    callers: Vec<Caller>,
    restarts: u32,
    /// After how many of them the exit handler was last added.
    guards_exit_at: Option<u32>,
    /// Whether a window opened and did not get CUPTI in time.
    is_late: bool,
    is_possible: bool,
}

/// Taken after the probe's lock on topics and before the session's switches. CUPTI is called under
/// it, so a callback waits for it only while CUPTI is away.
static STATE: Mutex<State> = Mutex::new(State {
    stage: Stage::Subscribed,
    paused_at: None,
    last_pause: Duration::ZERO,
    due: None,
    callers: Vec::new(),
    restarts: 0,
    guards_exit_at: None,
    is_late: false,
    is_possible: false,
});

static STAGE_CHANGED: Condvar = Condvar::new();

impl State {
    fn is_away(&self) -> bool {
        matches!(self.stage, Stage::Away(_))
    }

    fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        STAGE_CHANGED.notify_all();
    }

    /// The caller applies the switches.
    fn stop_seeking(&mut self, session: &Session) {
        if self.stage == Stage::Seeking {
            lull::end_search();
            session.switches().watch = Watch::Graphs;
            self.enter(Stage::Subscribed);
        }
    }

    fn follow_topics(&mut self, session: &Session) {
        let now = Instant::now();
        if session.is_wanted() {
            self.stop_seeking(session);
            self.due = None;
            self.last_pause = (self.paused_at.take()).map_or(self.last_pause, |at| now - at);
        } else if self.paused_at.is_none() {
            self.paused_at = Some(now);
            let is_sure = self.last_pause >= WORTHWHILE_PAUSE;
            let due = if is_sure { now } else { now + WORTHWHILE_PAUSE };
            self.due = (self.is_possible && session.switches().has_recorded).then_some(due);
        }
        session.switches().apply(session);
        if self.due.is_some() {
            activity::wake_reader();
        }
    }
}

/// The state, once CUPTI is there or [`PATIENCE`] is at an end.
fn wait_for_cupti() -> MutexGuard<'static, State> {
    let waited = STAGE_CHANGED.wait_timeout_while(lock(&STATE), PATIENCE, |state| state.is_away());
    waited.unwrap_or_else(PoisonError::into_inner).0
}

/// Allows restarts, unless the settings rule them out, and gives the calls to watch for them.
pub fn prepare() -> Watch {
    let is_possible = obstacles::are_restarts_allowed();
    lock(&STATE).is_possible = is_possible;
    match is_possible {
        true => Watch::Graphs,
        false => Watch::Nothing,
    }
}

/// Has CUPTI follow what is wanted, and plans a restart if a pause begins.
pub fn follow_topics(session: &Session) {
    let mut state = wait_for_cupti();
    match state.is_away() {
        true => state.is_late |= session.is_wanted(),
        false => state.follow_topics(session),
    }
}

/// Runs `work`, which may call CUPTI from any thread, while no restart can begin.
pub fn with_cupti<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let state = wait_for_cupti();
    (!state.is_away()).then(work)?
}

/// Whether CUPTI has been away, so that we may have missed its callbacks.
pub fn has_happened() -> bool {
    let state = lock(&STATE);
    state.is_away() || state.restarts > 0
}

/// Ends restarts for good, and waits for one that is under way.
pub fn stop(session: &Session) {
    let mut state = wait_for_cupti();
    (state.is_possible, state.due) = (false, None);
    state.stop_seeking(session);
}

/// Says how often CUPTI was restarted.
pub fn report() {
    let restarts = lock(&STATE).restarts;
    if restarts > 0 {
        let message = format!("CUPTI was restarted in {restarts} of the pauses, to keep them fast");
        emit::note(TOPIC, message);
    }
}

/// When the reader is to call [`attempt`].
pub fn due() -> Option<Instant> {
    lock(&STATE).due
}

/// The reader's part in a restart.
pub trait Records {
    /// Reports the records of finished work. False if CUPTI keeps any others.
    fn drain(&mut self) -> bool;

    /// Forgets CUPTI's numbers for calls, which the new one gives out again.
    fn forget_calls(&mut self);
}

/// Restarts CUPTI if it can be done in this pause. False if CUPTI is lost.
pub fn attempt(session: &Session, records: &mut impl Records) -> bool {
    let Some(paused_at) = lock(&STATE).paused_at else {
        return true;
    };
    let is_drained = session.retire_callbacks() && records.drain();
    let mut state = lock(&STATE);
    if state.paused_at != Some(paused_at) || state.due.take().is_none() {
        return true;
    }
    if !is_drained {
        state.due = Some(Instant::now() + (paused_at.elapsed() / 2).clamp(SOONEST, LATEST));
        return true;
    }
    let restarts = state.restarts;
    if let Some(obstacle) = obstacles::find(&session.cupti, restarts) {
        state.is_possible = false;
        session.watch(Watch::Nothing);
        drop(state);
        let message = format!(
            "launches stay slower in the pauses, since CUPTI cannot be restarted: {obstacle}"
        );
        emit::note(TOPIC, message);
        return true;
    }

    if state.guards_exit_at.replace(restarts) != Some(restarts) {
        // Handlers run last first, so this precedes those that CUDA and this CUPTI have added.
        // SAFETY: the handler lives as long as the process.
        unsafe { libc::atexit(at_exit) };
    }
    seek(session, state, records)
}

/// Waits until a thread has finalized CUPTI, a window opens, or the search is given up.
fn seek(session: &Session, mut state: MutexGuard<'_, State>, records: &mut impl Records) -> bool {
    session.watch(Watch::Driver);
    state.enter(Stage::Seeking);
    lull::begin_search();
    let is_waiting = |state: &mut State| match state.stage {
        Stage::Subscribed | Stage::Away(0) => false,
        Stage::Seeking => lull::is_sought(),
        Stage::Away(_) => true,
    };
    let mut state =
        (STAGE_CHANGED.wait_while(state, is_waiting)).unwrap_or_else(PoisonError::into_inner);
    match state.stage {
        Stage::Subscribed => true,
        Stage::Seeking => {
            state.stop_seeking(session);
            session.switches().apply(session);
            state.due = Some(Instant::now() + REST);
            true
        }
        Stage::Away(_) => {
            lull::end_search();
            let callers = std::mem::take(&mut state.callers);
            drop(state);
            callers.iter().for_each(Caller::wait_until_gone);
            come_back(session, records)
        }
    }
}

fn come_back(session: &Session, records: &mut impl Records) -> bool {
    let outcome = session.subscribe_again();
    if outcome.is_ok() {
        records.forget_calls();
    }
    let mut state = lock(&STATE);
    state.restarts += 1;
    state.enter(Stage::Subscribed);
    if let Err(cause) = outcome {
        session.switches().forget();
        drop(state);
        let message = format!(
            "CUDA's later work and calls are missing: CUPTI did not restart ({cause}); set {}=0",
            crate::settings::RESTARTS_VARIABLE
        );
        emit::warning(TOPIC, message);
        return false;
    }
    session.switches().begin(session, Watch::Graphs);
    state.follow_topics(session);
    let is_late = std::mem::take(&mut state.is_late);
    // What was slow once would be again.
    state.is_possible &= !is_late;
    drop(state);
    if is_late {
        let message = "CUDA's work and calls are missing from the start of a window, since CUPTI \
                       took too long to restart; it is not restarted again";
        emit::warning(TOPIC, message);
    }
    true
}

/// Follows each call whose callback is on.
#[inline]
pub fn on_call(session: &Session, function: &Function, call: &Call) {
    if function.uses_graph {
        note_graph();
    }
    if let Some(stream) = call.kernel.as_ref().and_then(Kernel::stream) {
        obstacles::note_stream(stream);
    }
    if lull::is_watched() {
        on_watched_call(session, function, call);
    }
}

#[cold]
fn on_watched_call(session: &Session, function: &Function, call: &Call) {
    note_context(call.context);
    match lull::follow(function, call) {
        Finding::Nothing => {}
        Finding::GivenUp => {
            // Under the lock, so that the reader is either waiting or has yet to look.
            let _state = lock(&STATE);
            STAGE_CHANGED.notify_all();
        }
        Finding::Lull => {
            let state = STATE.try_lock().ok();
            let Some(mut state) = state.filter(|state| state.stage == Stage::Seeking) else {
                return;
            };
            if obstacles::find(&session.cupti, state.restarts).is_some() {
                // The reader finds it too, and switches the callbacks off.
                state.stop_seeking(session);
                state.due = Some(Instant::now());
            } else if !session.is_wanted() && lull::seize() {
                state.enter(Stage::Away(0));
                finalize(session, state);
            }
        }
        // NVIDIA asks that every thread which returns meanwhile do so too: CUPTI holds it there.
        Finding::Latecomer => {
            let state = lock(&STATE);
            if matches!(state.stage, Stage::Away(1..)) {
                finalize(session, state);
            }
        }
    }
}

fn finalize(session: &Session, mut state: MutexGuard<'_, State>) {
    let count = |state: &mut State, more| {
        if let Stage::Away(threads) = state.stage {
            state.enter(Stage::Away(threads.saturating_add_signed(more)));
        }
    };
    count(&mut state, 1);
    drop(state);
    // SAFETY: this is the return from a call of the driver. The reader is waiting, and the stage
    // keeps our other threads from CUPTI.
    calls::untraced(|| unsafe { session.cupti.finalize() });
    let mut state = lock(&STATE);
    state.callers.push(Caller::this_thread());
    count(&mut state, -1);
}

extern "C" fn at_exit() {
    wavescope_probe::begin_exit();
    if let Some(session) = Session::active() {
        guard(|| stop(session));
    }
}
