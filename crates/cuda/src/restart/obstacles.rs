//! What rules a restart out.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::cupti::Cupti;
use crate::settings::{self, RESTARTS_VARIABLE};

static HAS_GRAPHS: AtomicBool = AtomicBool::new(false);
static FIRST_CONTEXT: AtomicUsize = AtomicUsize::new(0);
static HAS_OTHER_CONTEXT: AtomicBool = AtomicBool::new(false);

/// The program has made or launched a graph.
pub fn note_graph() {
    HAS_GRAPHS.store(true, Relaxed);
}

/// The program has this context, unless it is null.
pub fn note_context(context: usize) {
    let first = FIRST_CONTEXT.compare_exchange(0, context, Relaxed, Relaxed);
    if context != 0 && first.is_err_and(|first| first != context) {
        HAS_OTHER_CONTEXT.store(true, Relaxed);
    }
}

/// Counters and sampling would end with CUPTI, and `cudaProfilerStart` could come while it is away.
pub fn are_restarts_allowed() -> bool {
    let settings = settings::get();
    settings.most_restarts != Ok(0) && settings.request.is_empty() && !settings.starts_paused
}

/// Why there can be no more than `restarts`, in the user's terms.
pub fn find(cupti: &Cupti, restarts: u32) -> Option<String> {
    if !cupti.can_restart() {
        // CUPTI 12.9 hangs a program whose threads launch meanwhile.
        Some(format!(
            "it is version {}, and that takes 13",
            cupti.version
        ))
    } else if HAS_GRAPHS.load(Relaxed) {
        // A graph that CUPTI 13.0 has timed faults at its next replay.
        Some("the program uses CUDA graphs".into())
    } else if HAS_OTHER_CONTEXT.load(Relaxed) {
        // CUPTI waits for them all, and a lull is known only of one.
        Some("the process has several CUDA contexts".into())
    } else {
        match &settings::get().most_restarts {
            Ok(most) => (restarts >= *most).then(|| {
                format!("it leaks memory each time, and {RESTARTS_VARIABLE} limits that to {most}")
            }),
            Err(fault) => Some(fault.clone()),
        }
    }
}
