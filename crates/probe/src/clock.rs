//! The clock that hooks read.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use wavescope_channel::clock;
pub use wavescope_channel::clock::{Pair, as_ticks, boottime, counter, counter_is_reliable};
use wavescope_trace::Time;

static USES_COUNTER: AtomicBool = AtomicBool::new(false);
static FIRST_PAIR: OnceLock<Pair> = OnceLock::new();

/// Makes [`now`] read the time-stamp counter, which costs a third of the system's clock.
pub fn use_counter() {
    FIRST_PAIR.get_or_init(Pair::now);
    USES_COUNTER.store(true, Relaxed);
}

/// The present, perhaps as a raw reading. Compare readings only through [`nanoseconds`].
#[inline(always)]
pub fn now() -> Time {
    if USES_COUNTER.load(Relaxed) {
        clock::counter()
    } else {
        boottime()
    }
}

/// Any time from a hook as nanoseconds on `CLOCK_BOOTTIME`.
///
/// A raw reading is measured back from the present, so convert it while it is fresh.
pub fn nanoseconds(time: Time) -> u64 {
    Converter::default().nanoseconds(time)
}

/// Converts several times from one reading of the present, so that their differences stay exact.
#[derive(Default)]
pub struct Converter(Option<Pair>);

impl Converter {
    /// See [`nanoseconds`].
    pub fn nanoseconds(&mut self, time: Time) -> u64 {
        let (Some(ticks), Some(first)) = (clock::as_ticks(time), FIRST_PAIR.get()) else {
            return time.0;
        };
        let now = self.0.get_or_insert_with(Pair::now);
        let rate = (now.time.0 - first.time.0) as f64
            / now.ticks.saturating_sub(first.ticks).max(1) as f64;
        now.time
            .0
            .saturating_sub((now.ticks.saturating_sub(ticks) as f64 * rate) as u64)
    }
}
