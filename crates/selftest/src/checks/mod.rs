//! Holds a trace against the plan, and against what the program saw for itself.

mod counters;
mod counts;
mod evidence;
mod times;

use wavescope_trace::Severity;

use crate::{Check, Recorded, Vendor, Visit};
pub use counters::{COUNTER, waves};
use evidence::Evidence;

/// The topic of the warning with which the recorder says why it read no counters.
const NO_COUNTERS: &str = "counters-unavailable";

/// Warnings that say nothing against the trace, or that [`waves`] gives.
const HARMLESS: [&str; 3] = ["virtual-gpu", "unknown-functions", NO_COUNTERS];

/// That nothing was lost, and that the trace declares no other doubt.
pub fn whole(recorded: &Recorded) -> Check {
    let warnings = recorded.caveats.iter().filter(|caveat| {
        caveat.severity == Severity::Warning && !HARMLESS.contains(&caveat.topic.as_str())
    });
    let found: Vec<_> = warnings.map(|caveat| caveat.message.as_str()).collect();
    Check::faults("losses", "no loss and no warning", &found)
}

/// The checks of one GPU in the run that is not counted.
pub fn timed(vendor: Vendor, recorded: &Recorded, visit: &Visit) -> Vec<Check> {
    let evidence = Evidence::gather(vendor, recorded, visit);
    let checks = [
        counts::results,
        counts::device,
        counts::kernels,
        counts::grids,
        counts::copies,
        counts::allocations,
        counts::ranges,
        counts::calls,
        counts::links,
        counts::streams,
        times::order,
        times::bounds,
        times::length,
        times::gpu_clock,
        times::host_clock,
    ];
    checks.iter().map(|check| check(&evidence)).collect()
}
