//! `CLOCK_BOOTTIME`, at the price of one reading of the time-stamp counter.
//!
//! A thread asks the system at most every 100 microseconds, and counts ticks from there. The error
//! is some tens of nanoseconds, does not accumulate, and never makes a thread's time go backwards.

use std::cell::Cell;
use std::sync::LazyLock;

use wavescope_probe::clock::{Pair, as_ticks, boottime, counter, counter_is_reliable};

const STRETCH_NS: u64 = 100_000;

/// A rate is measured over a time in this range: long enough to be exact, and too short to hide a
/// suspension of the machine.
const BASELINE_NS: std::ops::Range<u64> = 1_000_000..200_000_000;

struct Clock {
    /// The start of the present stretch.
    ticks: Cell<u64>,
    time: Cell<u64>,
    /// The stretch's length in ticks. Zero while the rate is unknown.
    length: Cell<u64>,
    /// Nanoseconds in 2^32 ticks.
    rate: Cell<u64>,
    /// Where the next measurement of the rate starts.
    base: Cell<Option<Pair>>,
    latest: Cell<u64>,
}

thread_local! {
    static CLOCK: Clock = const {
        Clock { ticks: Cell::new(0), time: Cell::new(0), length: Cell::new(0), rate: Cell::new(0), base: Cell::new(None), latest: Cell::new(0) }
    };
}

/// Nanoseconds on `CLOCK_BOOTTIME`.
#[inline(always)]
pub fn now() -> u64 {
    CLOCK.with(
        #[inline(always)]
        |clock| {
            let elapsed = as_ticks(counter())
                .unwrap_or(0)
                .wrapping_sub(clock.ticks.get());
            let time = if elapsed < clock.length.get() {
                clock.time.get() + ((elapsed * clock.rate.get()) >> 32)
            } else {
                clock.ask()
            };
            clock.latest.set(time.max(clock.latest.get()));
            clock.latest.get()
        },
    )
}

impl Clock {
    #[cold]
    fn ask(&self) -> u64 {
        static RELIABLE: LazyLock<bool> = LazyLock::new(counter_is_reliable);
        let time = boottime().0;
        // A thread that reads the clock seldom would gain nothing from a stretch.
        if !*RELIABLE || time.saturating_sub(self.latest.get()) > STRETCH_NS / 10 {
            return time;
        }
        let baseline = self.base.get().map(|base| time.saturating_sub(base.time.0));
        let measure = baseline.is_none_or(|baseline| baseline >= BASELINE_NS.start);
        if !measure && self.rate.get() == 0 {
            return time;
        }
        let now = Pair::now();
        if measure && let Some(base) = self.base.replace(Some(now)) {
            let nanoseconds = now.time.0 - base.time.0;
            if BASELINE_NS.contains(&nanoseconds) && now.ticks > base.ticks {
                self.rate
                    .set((nanoseconds << 32) / (now.ticks - base.ticks));
            }
        }
        self.ticks.set(now.ticks);
        self.time.set(now.time.0);
        self.length
            .set((STRETCH_NS << 32).checked_div(self.rate.get()).unwrap_or(0));
        now.time.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_to_the_system_clock_and_never_goes_back() {
        const SLACK_NS: u64 = 1000;
        let (end, mut latest) = (boottime().0 + 50_000_000, 0);
        while latest < end {
            let (before, time, after) = (boottime().0, now(), boottime().0);
            assert!(
                (before - SLACK_NS..=after + SLACK_NS).contains(&time),
                "{before} {time} {after}"
            );
            assert!(time >= latest);
            latest = time;
        }
        assert_eq!(
            CLOCK.with(|clock| clock.length.get() > 0),
            counter_is_reliable()
        );
    }
}
