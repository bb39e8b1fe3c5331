//! The `wavescope` command line.

mod commands;
mod counting;
pub mod error;
mod job;
mod kfd;
pub mod launch;
pub mod libraries;
mod payload;
mod quantity;
pub mod traces;
pub mod virtual_gpu;

use std::process::ExitCode;

use clap::Parser;

pub use payload::{Content, Payload};

/// Records what a program does on its GPUs, and tells you where the time went
#[derive(Parser)]
#[command(name = "wavescope", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs the command that the process's arguments name. `payload` is what the executable carries.
pub fn main(payload: &'static Payload) -> ExitCode {
    launch::serve_if_witness();
    payload.register();
    let outcome = Cli::parse().command.run();
    outcome.unwrap_or_else(|failure| error::report(&failure))
}
