//! When to record: while the program has not paused, and the time is within a window.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use wavescope_probe::windows::Windows;
use wavescope_probe::{Subscription, Topics, clock, lock, thread};

struct Gate {
    subscription: Subscription,
    topics: Topics,
    windows: Option<Windows>,
    /// Whether the user has left it to the program to start the recording.
    is_on_request: bool,
    /// Held while the subscription changes, so that the last change is the last applied.
    state: Mutex<State>,
}

struct State {
    is_paused: bool,
    is_in_window: bool,
    /// Set when nobody will read any more.
    is_over: bool,
}

static GATE: OnceLock<Gate> = OnceLock::new();

/// Takes charge of a subscription to `topics`, as the environment says.
pub fn set_up(subscription: Subscription, topics: Topics) {
    let setting = |name| std::env::var(name).ok().filter(|text| !text.is_empty());
    let is_on_request = setting(Topics::PAUSED_VARIABLE).is_some();
    GATE.get_or_init(|| Gate {
        subscription,
        topics,
        windows: setting(Windows::VARIABLE).and_then(|text| text.parse().ok()),
        is_on_request,
        state: Mutex::new(State {
            is_paused: false,
            is_in_window: true,
            is_over: false,
        }),
    });
    request(false);
}

/// False if the gate is shut afterwards.
fn change(how: impl FnOnce(&mut State)) -> bool {
    let Some(gate) = GATE.get() else { return true };
    let is_open = |state: &State| !state.is_paused && state.is_in_window && !state.is_over;
    let mut state = lock(&gate.state);
    let was_open = is_open(&state);
    how(&mut state);
    if is_open(&state) != was_open {
        let topics = if was_open { Topics::NONE } else { gate.topics };
        gate.subscription.set_topics(topics);
    }
    is_open(&state)
}

/// Shuts it for good.
#[cold]
pub fn close() {
    change(|state| state.is_over = true);
}

pub fn pause(is_paused: bool) {
    change(|state| state.is_paused = is_paused);
}

/// Programs ask to start and stop whether or not anyone meant them to, so it counts only if so.
pub fn request(collect: bool) {
    if GATE.get().is_some_and(|gate| gate.is_on_request) {
        pause(!collect);
    }
}

/// This process has something to record, so it has to keep the windows. Until then it is spared the
/// thread that does so. False if it is outside them now.
pub fn keep_windows() -> bool {
    static KEPT_BY: AtomicU32 = AtomicU32::new(0);
    let Some(windows) = GATE.get().and_then(|gate| gate.windows.as_ref()) else {
        return true;
    };
    let pid = std::process::id();
    if KEPT_BY.swap(pid, Relaxed) == pid {
        return true;
    }
    let follow = || {
        let (is_inside, next) = windows.at(clock::boottime().0);
        change(|state| state.is_in_window = is_inside);
        (is_inside, next)
    };
    let (is_inside, mut next) = follow();
    let keeper = thread::spawn("windows", move || {
        while let Some(time) = next {
            let left = time.saturating_sub(clock::boottime().0);
            std::thread::sleep(Duration::from_nanos(left));
            next = follow().1;
        }
    });
    if let Err(cause) = keeper {
        super::session::complain(&format!("no thread could keep its windows: {cause}"));
        close();
    }
    is_inside
}
