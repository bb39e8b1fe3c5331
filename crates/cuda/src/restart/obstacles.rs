//! What rules a restart out.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::cupti::Cupti;
use crate::settings::{self, RESTARTS_VARIABLE};

/// Tells whether it has been shown more than one handle.
struct Variety {
    first: AtomicUsize,
    has_several: AtomicBool,
}

impl Variety {
    const fn new() -> Self {
        Self {
            first: AtomicUsize::new(0),
            has_several: AtomicBool::new(false),
        }
    }

    /// Null counts for nothing.
    #[inline]
    fn note(&self, handle: usize) {
        if ![0, self.first.load(Relaxed)].contains(&handle)
            && !self.has_several.load(Relaxed)
            && ![0, handle].contains(&self.first.swap(handle, Relaxed))
        {
            self.has_several.store(true, Relaxed);
        }
    }
}

static HAS_GRAPHS: AtomicBool = AtomicBool::new(false);
static CONTEXTS: Variety = Variety::new();
static STREAMS: Variety = Variety::new();

/// The program has made or launched a graph.
pub fn note_graph() {
    HAS_GRAPHS.store(true, Relaxed);
}

/// The program has this context.
pub fn note_context(context: usize) {
    CONTEXTS.note(context);
}

/// The program launches a kernel on this stream.
#[inline]
pub fn note_stream(stream: usize) {
    const DEFAULT_STREAM: usize = 1;
    STREAMS.note(stream.max(DEFAULT_STREAM));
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
    } else if CONTEXTS.has_several.load(Relaxed) {
        // CUPTI waits for them all, and a lull is known only of one.
        Some("the process has several CUDA contexts".into())
    } else if STREAMS.has_several.load(Relaxed) {
        // To start, CUPTI holds launches back until the GPU is idle. A kernel that waits for one on
        // another stream, as NCCL's may, would never end.
        Some("the program launches kernels on several streams".into())
    } else {
        match &settings::get().most_restarts {
            Ok(most) => (restarts >= *most).then(|| {
                format!("it leaks memory each time, and {RESTARTS_VARIABLE} limits that to {most}")
            }),
            Err(fault) => Some(fault.clone()),
        }
    }
}
