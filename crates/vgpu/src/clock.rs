//! A device's timestamp counter.

const NANOS_PER_SECOND: u128 = 1_000_000_000;
const MILLION: u128 = 1_000_000;

/// A counter derived from `CLOCK_BOOTTIME`, which is the driver's system clock.
pub(crate) struct Clock {
    /// Ticks in a million seconds, so that drift needs no fraction.
    rate: u128,
    /// The count at boot. Devices differ, so that mixing up their clocks shows.
    epoch: u64,
}

impl Clock {
    pub fn new(hz: u64, drift_ppm: i32, device: u32) -> Self {
        Self {
            rate: u128::from(hz) * MILLION.saturating_add_signed(drift_ppm.into()),
            epoch: u64::from(device) * 1000 * hz,
        }
    }

    pub fn now(&self) -> u64 {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: the pointer is to a live `timespec`.
        unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
        self.at(time.tv_sec as u128 * NANOS_PER_SECOND + time.tv_nsec as u128)
    }

    fn at(&self, nanos: u128) -> u64 {
        self.epoch + (nanos * self.rate / (NANOS_PER_SECOND * MILLION)) as u64
    }

    /// The system time at which the counter reached `tick`. The runtime extrapolates from such
    /// pairs, and would magnify the error of two separate readings.
    pub fn system_time(&self, tick: u64) -> u64 {
        (u128::from(tick - self.epoch) * NANOS_PER_SECOND * MILLION).div_ceil(self.rate) as u64
    }

    /// The fewest ticks that last this long.
    pub fn ticks(&self, nanos: u64) -> u64 {
        (u128::from(nanos) * self.rate).div_ceil(NANOS_PER_SECOND * MILLION) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_maps_back_to_the_moment_it_began() {
        for drift in [-100_000, 0, 37] {
            let clock = Clock::new(25_000_000, drift, 3);
            let tick = clock.now();
            let began = u128::from(clock.system_time(tick));
            assert_eq!((clock.at(began - 1), clock.at(began)), (tick - 1, tick));
        }
    }

    #[test]
    fn drift_is_in_parts_per_million() {
        let clock = Clock::new(25_000_000, -200, 0);
        assert_eq!(clock.at(NANOS_PER_SECOND), 24_995_000);
    }
}
