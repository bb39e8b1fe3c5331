//! The `wavescope` command line.

#![deny(unsafe_code)]

mod amd;
mod answer;
mod commands;
mod counting;
mod destination;
mod error;
mod gpus;
mod help;
mod job;
mod kfd;
mod launch;
mod libraries;
mod payload;
mod processes;
mod progress;
mod quantity;
mod recording;
mod traces;
mod virtual_gpu;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::FromArgMatches;

pub use payload::{Content, Payload};

/// Runs the command that the process's arguments name. `payload` is what the executable carries.
pub fn main(payload: &'static Payload) -> ExitCode {
    launch::serve_if_witness();
    launch::survive_file_limit();
    payload.register();
    let words: Vec<_> = std::env::args_os().collect();
    run(&words).unwrap_or_else(|failure| error::report(&failure))
}

fn run(words: &[OsString]) -> anyhow::Result<ExitCode> {
    // AMD's commands are known by the executable's name, or by the first argument.
    let name = words.first().and_then(|first| Path::new(first).file_name());
    if let Some(program) = name.and_then(amd::Program::named) {
        return program.run(&words[1..]);
    }
    if let Some(program) = words.get(1).and_then(|word| amd::Program::named(word)) {
        return program.run(&words[2..]);
    }
    let matches = help::definition().get_matches_from(words);
    commands::Command::from_arg_matches(&matches)?.run()
}
