//! What the commands that write a trace share: `record`, `attach` and `snapshot`.

pub mod closing;
mod keep;
pub mod output;

use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, anyhow};
use wavescope_channel::clock;
use wavescope_collector::Settings;
use wavescope_probe::Topics;
use wavescope_trace::Run;

use crate::error::Remedy;
use output::OutputArgs;

/// What to record, and where to.
#[derive(clap::Args)]
pub struct RecordingArgs {
    #[command(flatten)]
    pub output: OutputArgs,

    /// What to record, from kernel, copy, memory, marker, api, hip, hsa, rccl, cuda, all
    ///
    /// `memory` is allocations. `marker` is ROCTx's and NVTX's ranges and marks. `api` is the calls
    /// that launch, copy, allocate or wait. `hip`, `hsa`, `rccl` and `cuda` are every call of that
    /// interface. A list takes the place of the default.
    #[arg(long, value_name = "LIST", default_values_t = [Topics::DEFAULT])]
    trace: Vec<Topics>,

    #[command(flatten)]
    keep: keep::Args,
}

impl RecordingArgs {
    pub fn topics(&self) -> Topics {
        (self.trace.iter()).fold(Topics::NONE, |all, &more| all | more)
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(Settings {
            pool_bytes: self.keep.buffer(),
            use_counter: use_counter()?,
            keep: self.keep.keep(),
        })
    }
}

/// Whether to read the time-stamp counter: as the user says, or else if it can be trusted.
pub fn use_counter() -> Result<bool> {
    let choice = std::env::var_os(clock::VARIABLE).unwrap_or_default();
    match choice.as_bytes() {
        b"" => Ok(clock::counter_is_reliable()),
        b"tsc" => Ok(true),
        b"boottime" => Ok(false),
        other => Err(anyhow!("there is no clock \"{}\"", other.escape_ascii()))
            .context(clock::VARIABLE)
            .remedy("set it to tsc or boottime, or unset it"),
    }
}

/// `command` has a NUL between its words.
pub fn describe_run(command: &[u8], topics: Topics) -> Run {
    Run {
        producer: concat!("wavescope ", env!("CARGO_PKG_VERSION")).into(),
        host: rustix::system::uname().nodename().to_bytes().into(),
        command: command.into(),
        rank: crate::job::rank(),
        traced: topics.to_string().into(),
        ..Run::default()
    }
}
