//! Restarts CUPTI in a pause of the recording, if the user allows it. Once CUPTI has been asked for
//! any work, it slows every launch until it is finalized, whatever is switched off.
//!
//! To finalize it is safe only for some programs ([`obstacles`]), and only in a [`lull`]. So the
//! reader takes the last records and waits; one of the program's threads finalizes CUPTI as it
//! returns from a wait; and the reader subscribes again once that thread has left ([`caller`]).
//! The new CUPTI has recorded nothing, and tells us of streams and graphs as the old one did.

mod attempt;
mod caller;
mod finalize;
mod lull;
mod obstacles;

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use wavescope_probe::{emit, lock};

use crate::activity;
use crate::session::Session;
use crate::switches::Watch;
pub use attempt::{Records, attempt};
use caller::Caller;
pub use finalize::on_call;
pub use obstacles::{note_context, note_graph};

const TOPIC: &str = "cupti-restart";

/// A restart holds an H100's program up for as long as it saves in a pause of about this length.
const WORTHWHILE_PAUSE: Duration = Duration::from_millis(200);

/// How long a thread that needs CUPTI waits for the new one.
const PATIENCE: Duration = Duration::from_secs(1);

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
    /// See [`freeze`].
    is_frozen: bool,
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
    is_frozen: false,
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
        if self.is_frozen {
            return;
        }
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

/// Waits for a restart that is under way. From then on there is none, and CUPTI no longer follows
/// what is wanted: it is about to be another's, or to be unloaded while windows still open.
pub fn freeze(session: &Session) {
    let mut state = wait_for_cupti();
    (state.is_possible, state.is_frozen, state.due) = (false, true, None);
    if state.stage == Stage::Seeking {
        state.stop_seeking(session);
        session.watch(Watch::Nothing);
    }
}

/// Says how often CUPTI was restarted.
pub fn report() {
    let restarts = lock(&STATE).restarts;
    if restarts > 0 {
        let message = format!("CUPTI was restarted in {restarts} of the pauses, to keep them fast");
        emit::note(TOPIC, message);
    }
}

/// When the reader is to call [`attempt()`].
pub fn due() -> Option<Instant> {
    lock(&STATE).due
}
