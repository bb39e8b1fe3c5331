//! The checks of times. Each holds a time between two moments that have to enclose it, so a busy
//! machine widens the bounds and fails none.

use std::collections::HashMap;

use wavescope_analysis::terminal::duration;
use wavescope_trace::{Role, Span, Time, Timing};

use super::evidence::Evidence;
use crate::plan::Kernel;
use crate::{Check, Hold};

/// By how many nanoseconds a time may be out. A runtime translates the GPU's clock from a few
/// readings of both clocks, and errs by as much as one of those took.
const SLACK: u64 = 500_000;

fn text(nanoseconds: u64) -> String {
    duration(nanoseconds as f64)
}

/// By how much `time` lies outside two moments.
fn excess(time: Option<Time>, [first, last]: [u64; 2]) -> Option<u64> {
    let Time(time) = time?;
    Some(first.saturating_sub(time).max(time.saturating_sub(last)))
}

/// Passes if there are errors, all are known, and the largest is within the slack.
fn within_slack(name: &'static str, what: &str, errors: &[Option<u64>]) -> Check {
    let expected = format!("{what} by {} at most", text(SLACK));
    let known: Option<Vec<_>> = errors.iter().copied().collect();
    match known.and_then(|errors| errors.into_iter().max()) {
        Some(0) => Check::new(name, true, expected, "not at all".into()),
        Some(worst) => Check::new(
            name,
            worst <= SLACK,
            expected,
            format!("by {}", text(worst)),
        ),
        None => Check::new(name, false, expected, "times are missing".into()),
    }
}

/// Half of the steps are launched while the held kernel runs, so here the order shows plainly.
pub fn order(evidence: &Evidence) -> Check {
    let mut ends = HashMap::new();
    let on_gpu = evidence
        .operations
        .iter()
        .filter(|it| it.work.timing != Timing::Host);
    let overlaps = on_gpu.filter_map(|it| {
        let end_before = ends.insert(it.work.stream, it.work.span.end)?;
        Some(end_before.and_then(|Time(end)| excess(it.work.span.start, [end, u64::MAX])))
    });
    within_slack("order", "overlapping", &Vec::from_iter(overlaps))
}

/// All work lies between the start of its call and the end of the last wait, and takes some time.
pub fn bounds(evidence: &Evidence) -> Check {
    let waits = evidence
        .calls
        .iter()
        .filter(|call| evidence.function(call).1 == Role::Wait);
    let waited = waits.filter_map(|call| call.span.end).max();
    let errors = evidence.operations.iter().map(|it| {
        let (bounds, Span { start, end }) = ([it.called()?.0, waited?.0], it.work.span);
        let error = excess(start, bounds)?.max(excess(end, bounds)?);
        (start < end).then_some(error)
    });
    within_slack("call to wait", "outside", &Vec::from_iter(errors))
}

/// The times of the kernel that the host held, by the trace and by the diary.
fn held(evidence: &Evidence) -> (Span, Hold) {
    let mut kernels = evidence.kernels();
    let kernel = kernels.find(|kernel| evidence.kernel_name(kernel) == Kernel::Hold.name());
    let span = kernel.map(|kernel| kernel.work.span);
    (
        span.unwrap_or_default(),
        evidence.visit.hold.unwrap_or_default(),
    )
}

pub fn length(evidence: &Evidence) -> Check {
    let (span, hold) = held(evidence);
    let least = hold.released.saturating_sub(hold.seen);
    let most = hold.waited.saturating_sub(hold.launched);
    let error = excess(span.duration().map(Time), [least, most]);
    Check::new(
        "length",
        error.is_some_and(|error| error <= SLACK),
        format!("held for {} to {}", text(least), text(most)),
        span.duration().map_or("times are missing".into(), text),
    )
}

pub fn gpu_clock(evidence: &Evidence) -> Check {
    let (span, hold) = held(evidence);
    let errors = [
        excess(span.start, [hold.launched, hold.seen]),
        excess(span.end, [hold.released, hold.waited]),
    ];
    within_slack("GPU clock", "off the system's", &errors)
}

pub fn host_clock(evidence: &Evidence) -> Check {
    let errors = [
        excess(evidence.outer.start, evidence.visit.opened),
        excess(evidence.outer.end, evidence.visit.closed),
    ];
    within_slack("host clock", "off the system's", &errors)
}
