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

type Part = (&'static str, fn(&Costs));

const PARTS: [Part; 7] = [
    ("markers", events::markers),
    ("calls", events::calls),
    ("launches", events::launches),
    ("start-up", runs::start_up),
    ("exits", runs::exits),
    ("memory", runs::memory),
    ("summary", runs::summary),
];

fn main() {
    let chosen = std::env::var("BENCH_PARTS").ok();
    let costs = Costs::build();
    for (name, measure) in PARTS {
        if chosen.as_ref().is_none_or(|list| list.contains(name)) {
            measure(&costs);
        }
    }
}
