//! AMD's command lines. Each comes down to [`Job`](job::Job)s: arguments for `wavescope record`, and
//! the files to export from its trace.

mod avail;
mod flags;
mod input;
mod job;
mod legacy;
mod legacy_flags;
mod placeholders;
mod program;
mod v3;
mod v3_flags;

pub use job::VARIABLE;
pub use program::Program;

/// The commands by whose names the executable also answers.
pub const PROGRAMS: [&Program; 4] = [&v3::PROGRAM, &avail::PROGRAM, &legacy::V2, &legacy::V1];
