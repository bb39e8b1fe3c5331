//! The two clocks that both ends of the channel read.
//!
//! A traced process stamps messages with the processor's time-stamp counter where that can be
//! trusted, and marks such a [`Time`] with its top bit. The collector converts.

use rustix::time::ClockId;
use wavescope_trace::Time;

/// The environment variable that names the clock: `tsc` or `boottime`.
pub const VARIABLE: &str = "WAVESCOPE_CLOCK";

const TICKS: u64 = 1 << 63;

/// Nanoseconds on `CLOCK_BOOTTIME`, the clock of every trace.
#[inline]
pub fn boottime() -> Time {
    let now = rustix::time::clock_gettime(ClockId::Boottime);
    Time(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
}

/// A raw reading of the time-stamp counter, marked as such.
#[inline(always)]
pub fn counter() -> Time {
    // SAFETY: the instruction exists on every x86-64 processor, and touches no memory.
    of_ticks(unsafe { std::arch::x86_64::_rdtsc() })
}

/// A value of the counter, marked as a raw reading.
#[inline(always)]
pub fn of_ticks(ticks: u64) -> Time {
    Time(ticks | TICKS)
}

/// The counter's value, if `time` is a raw reading.
#[inline]
pub fn as_ticks(time: Time) -> Option<u64> {
    (time.0 & TICKS != 0).then_some(time.0 & !TICKS)
}

/// Both clocks at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The time-stamp counter.
    pub ticks: u64,
    /// `CLOCK_BOOTTIME`.
    pub time: Time,
}

impl Pair {
    /// Reads the system's clock between two readings of the counter. Of a few tries it keeps the
    /// quickest, which is the one least likely to have been interrupted.
    pub fn now() -> Self {
        let attempt = || {
            let (before, time, after) = (counter().0 & !TICKS, boottime(), counter().0 & !TICKS);
            (
                after.wrapping_sub(before),
                Self {
                    ticks: before.midpoint(after),
                    time,
                },
            )
        };
        (0..4)
            .map(|_| attempt())
            .fold(
                attempt(),
                |best, next| if next.0 < best.0 { next } else { best },
            )
            .1
    }
}

/// Whether the counter runs at one rate and agrees between cores.
///
/// The processor must promise the first. The kernel checks the second, and withdraws the counter
/// from its clock sources if the check fails.
pub fn counter_is_reliable() -> bool {
    use std::arch::x86_64::__cpuid;
    const POWER_MANAGEMENT: u32 = 0x8000_0007;
    const INVARIANT: u32 = 1 << 8;
    const SOURCES: &str = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
    __cpuid(0x8000_0000).eax >= POWER_MANAGEMENT
        && __cpuid(POWER_MANAGEMENT).edx & INVARIANT != 0
        && std::fs::read_to_string(SOURCES)
            .is_ok_and(|list| list.split_whitespace().any(|name| name == "tsc"))
}
