//! The reader's part in a restart: all but the finalizing.

use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use wavescope_probe::{emit, guard, lock};

use super::caller::Caller;
use super::{STAGE_CHANGED, STATE, Stage, State, TOPIC, lull, obstacles};
use crate::session::Session;
use crate::settings::RESTARTS_VARIABLE;
use crate::switches::Watch;

/// The bounds of the time until the reader looks again for the last work of a window.
const SOONEST: Duration = Duration::from_millis(2);
const LATEST: Duration = Duration::from_millis(250);

/// How long a program that had no lull is spared the search for one.
const REST: Duration = Duration::from_secs(10);

/// What the reader knows of CUPTI's records.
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
            "CUDA's later work and calls are missing: CUPTI did not restart ({cause}); unset \
             {RESTARTS_VARIABLE}"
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

extern "C" fn at_exit() {
    wavescope_probe::begin_exit();
    if let Some(session) = Session::active() {
        guard(|| super::freeze(session));
    }
}
