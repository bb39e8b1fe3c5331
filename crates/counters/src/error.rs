//! What can be wrong with a counter, a formula or a file of them. Each message has its remedy.

use std::path::PathBuf;

use crate::formula::MAX_DEPTH;

/// See the messages.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("{architecture} has no counter {name:?}{}; {}", used_by.as_ref().map_or(String::new(), |user| format!(", which {user} uses")),
        like.as_ref().map_or("`wavescope counters` lists those that it has".into(), |like| format!("did you mean {like}?")))]
    Unknown {
        name: String,
        architecture: String,
        used_by: Option<String>,
        like: Option<String>,
    },
    #[error(
        "{name} is not available: the virtual GPU does not model {event}; `wavescope counters --virtual-gpu` lists what it does"
    )]
    NotModelled { name: String, event: String },
    #[error(
        "counters need AMD's library libhsa-amd-aqlprofile64.so, which is not {place}; install the package hsa-amd-aqlprofile, or set WAVESCOPE_AQLPROFILE to its file. Tracing works without it"
    )]
    NoAqlprofile { place: String },
    /// CUPTI's judgement of one of NVIDIA's metrics.
    #[error("{0}")]
    Native(String),
    #[error("the formula of {name} is wrong at column {column}: {problem}")]
    Syntax {
        name: String,
        column: usize,
        problem: String,
    },
    #[error("{} is defined in terms of itself: {}; take one of these steps out", path[0], path.join(" -> "))]
    Cycle { path: Vec<String> },
    #[error("{name} is nested more than {MAX_DEPTH} deep; make its formula simpler")]
    TooDeep { name: String },
    #[error("{name} cannot be worked out: {problem}")]
    Meaning { name: String, problem: String },
    #[error(
        "{name} needs {needed} counters of the {block} block at once, and the block has {slots}; ask for its parts, and combine them with `wavescope sql`"
    )]
    TooLarge {
        name: String,
        block: String,
        needed: usize,
        slots: usize,
    },
    #[error("{}{}: {problem}", path.display(), line.map_or(String::new(), |line| format!(", line {line}")))]
    File {
        path: PathBuf,
        line: Option<usize>,
        problem: String,
    },
    #[error("{text:?} is no {what}: {problem}")]
    Setting {
        what: &'static str,
        text: String,
        problem: String,
    },
}
