//! What recording costs a program: for each marker, call and launch, at its start and its end, and
//! in memory. Each cost stands beside no profiler, and beside AMD's `rocprofv3` if `PATH` has one.
//!
//! The floor is two reads of the time-stamp counter, which any tracer of a span has to make.

#[path = "recording/costs.rs"]
mod costs;
#[path = "recording/events.rs"]
mod events;
#[path = "recording/runs.rs"]
mod runs;

use costs::Costs;

fn main() {
    let costs = Costs::build();
    events::markers(&costs);
    events::calls(&costs);
    events::launches(&costs);
    runs::start_up(&costs);
    runs::exits(&costs);
    runs::memory(&costs);
    runs::summary(&costs);
}
