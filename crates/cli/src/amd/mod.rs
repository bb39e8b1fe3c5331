//! AMD's command lines. Each comes down to [`Job`](job::Job)s: arguments for `wavescope record`, and
//! the files to export from its trace.

mod avail;
mod flags;
mod input;
mod job;
mod legacy;
mod placeholders;
mod v3;
mod v3_flags;

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;

use anyhow::Result;

pub use job::VARIABLE;

/// The names by which the executable also answers.
pub const PROGRAMS: [&str; 4] = ["rocprofv3", "rocprofv3-avail", "rocprofv2", "rocprof"];

/// Runs one of [`PROGRAMS`]; `None` if `program` is none of them.
pub fn run(program: &OsStr, words: &[OsString]) -> Option<Result<ExitCode>> {
    Some(match program.to_str()? {
        "rocprofv3" => v3::run(words),
        "rocprofv3-avail" => avail::run(words),
        "rocprofv2" => legacy::run_v2(words),
        "rocprof" => legacy::run_v1(words),
        _ => return None,
    })
}
