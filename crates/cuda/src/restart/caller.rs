//! A thread that has finalized CUPTI still has to return through it. If CUPTI has started again by
//! then, the thread crashes. No callback tells when it is out, so we watch it run on.

use std::time::{Duration, Instant};

use wavescope_probe::thread;
use wavescope_system::process::Stat;
use wavescope_trace::ThreadId;

/// Far more of the processor's time than the way out takes.
const WAY_OUT: Duration = Duration::from_micros(500);

/// For a thread that sleeps where `/proc` cannot be read.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

pub struct Caller {
    thread: ThreadId,
    /// Counts the time that it runs.
    clock: libc::clockid_t,
    has_run: Option<Duration>,
}

impl Caller {
    pub fn this_thread() -> Self {
        let mut clock = 0;
        // SAFETY: the thread is live, and the call only writes the number.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        Self {
            thread: thread::id(),
            clock,
            has_run: read(clock),
        }
    }

    /// Returns when the thread has run on for long enough, or has gone to sleep, or has ended.
    pub fn wait_until_gone(&self) {
        let deadline = Instant::now() + LONGEST_WAIT;
        loop {
            std::thread::sleep(WAY_OUT);
            let times = read(self.clock).zip(self.has_run);
            let is_out = times.is_none_or(|(now, then)| now >= then + WAY_OUT);
            if is_out
                || self
                    .is_asleep()
                    .unwrap_or_else(|| Instant::now() >= deadline)
            {
                return;
            }
        }
    }

    fn is_asleep(&self) -> Option<bool> {
        Some("SZ".contains(Stat::of(self.thread.0)?.state))
    }
}

/// `None` once the clock's thread has ended.
fn read(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call checks the clock, and only writes the time.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
