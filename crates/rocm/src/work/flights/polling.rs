//! The thread that reports work which the program has not waited for.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use wavescope_probe::{lock, thread};

use super::{STATE, UNREPORTED, report};
use crate::observer;

const BUSY_POLL: Duration = Duration::from_millis(4);
const IDLE_POLL: Duration = Duration::from_millis(40);

/// Set at exit, when the runtime's own destructors are about to run.
static IS_OVER: AtomicBool = AtomicBool::new(false);

/// While it lives, our thread starts no look at a signal.
pub struct Pause(());

pub fn pause_polling() -> Pause {
    lock(&STATE).pauses += 1;
    Pause(())
}

impl Drop for Pause {
    fn drop(&mut self) {
        lock(&STATE).pauses -= 1;
    }
}

pub fn start() {
    static STARTED: Once = Once::new();
    // Without the thread, work is still reported whenever the program waits.
    let mut spawn = || drop(thread::spawn("poll", poll));
    STARTED.call_once(|| observer::spawn_with_notice(&mut spawn));
}

pub fn stop() {
    IS_OVER.store(true, Relaxed);
}

fn poll() {
    loop {
        std::thread::sleep(if UNREPORTED.load(Relaxed) == 0 {
            IDLE_POLL
        } else {
            BUSY_POLL
        });
        let mut state = lock(&STATE);
        if IS_OVER.load(Relaxed) {
            return;
        }
        if state.pauses == 0 {
            let landed = state.take_landed(false);
            report(state, landed);
        }
    }
}
