//! The part that the program's threads have in a restart, from CUPTI's callbacks.

use std::sync::MutexGuard;
use std::time::Instant;

use wavescope_probe::lock;

use super::caller::Caller;
use super::lull::{self, Finding};
use super::{STAGE_CHANGED, STATE, Stage, State, obstacles};
use crate::call_data::{Call, Kernel};
use crate::calls;
use crate::functions::Function;
use crate::session::Session;

/// Follows each call whose callback is on.
#[inline]
pub fn on_call(session: &Session, function: &Function, call: &Call) {
    if function.uses_graph {
        obstacles::note_graph();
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
    obstacles::note_context(call.context);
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
            } else if !session.is_wanted() && lull::seize(function, call) {
                state.enter(Stage::Away(0));
                finalize(session, state);
            } else if !lull::is_sought() {
                STAGE_CHANGED.notify_all();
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
