//! Where a launch's counts meet its record. The counts are read on the launching thread, and only
//! the record, which comes on another, tells which kernel they belong to.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use wavescope_probe::{Audience, Topics, clock, lock};
use wavescope_trace::{Kernel, KernelKey, Reading, Span, Time, Timing};

use super::chip::Scope;
use super::plan::Counts;

/// How long the record of a replayed kernel waits for its time.
const PATIENCE: Duration = Duration::from_secs(3);

struct Launch {
    audience: Audience,
    is_replayed: bool,
    /// When the counts came, in nanoseconds.
    counted_at: u64,
    counts: Option<Counts>,
    /// What its readings have in common, once the record has come.
    reading: Option<Reading>,
}

/// By CUPTI's number for the call.
static LAUNCHES: LazyLock<Mutex<HashMap<u32, Launch>>> = LazyLock::new(Mutex::default);
static COUNTED: Condvar = Condvar::new();

/// This launch is about to be counted.
pub fn expect(call: u32, is_replayed: bool) {
    let launch = Launch {
        audience: Audience::of(Topics::KERNEL),
        is_replayed,
        counted_at: 0,
        counts: None,
        reading: None,
    };
    lock(&LAUNCHES).insert(call, launch);
}

/// The launch failed.
pub fn forget(call: u32) {
    lock(&LAUNCHES).remove(&call);
    COUNTED.notify_all();
}

pub fn add_counts(call: u32, counts: Counts) {
    update(call, |launch| {
        (launch.counts, launch.counted_at) = (Some(counts), clock::boottime().0);
    });
    COUNTED.notify_all();
}

/// If this kernel is counted, gives it its key, and the time that replay took from it.
pub fn add_kernel(call: u32, kernel: &mut Kernel) {
    let lacks_time = |all: &mut HashMap<u32, Launch>| {
        let launch = all.get(&call);
        launch.is_some_and(|launch| launch.is_replayed && launch.counts.is_none())
    };
    let waited = COUNTED.wait_timeout_while(lock(&LAUNCHES), PATIENCE, lacks_time);
    drop(waited.unwrap_or_else(PoisonError::into_inner));
    update(call, |launch| {
        let length = launch.counts.as_ref().and_then(|counts| counts.kernel_ns);
        if let Some(length) = length.filter(|_| launch.is_replayed) {
            let end = launch.counted_at;
            kernel.work.span = Span::new(Time(end.saturating_sub(length)), Time(end));
            kernel.work.timing = Timing::Device;
        }
        kernel.key = Some(KernelKey(call.into()));
        launch.reading = Some(Reading {
            device: kernel.work.device,
            kernel: kernel.key,
            symbol: kernel.symbol,
            ..Reading::default()
        });
    });
}

/// Reports the launch if `change` makes it complete.
fn update(call: u32, change: impl FnOnce(&mut Launch)) {
    let mut all = lock(&LAUNCHES);
    let Some(mut launch) = all.remove(&call) else {
        return;
    };
    change(&mut launch);
    if let (Some(counts), Some(reading)) = (&launch.counts, &launch.reading) {
        drop(all);
        counts.report(Scope::Kernel, launch.audience, reading);
    } else {
        all.insert(call, launch);
    }
}
