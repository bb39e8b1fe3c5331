//! Project chores, run as `cargo xtask COMMAND`.

mod codegen;
mod setup;
mod shell;

use std::process::ExitCode;

use clap::Parser;

/// Project chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the ROCm stacks and the tools that the tests need
    Setup(setup::Args),
    /// Regenerate the tables of API functions
    Codegen {
        /// Change nothing, and fail if a table is out of date
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Setup(args) => setup::run(&args),
        Task::Codegen { check } => codegen::run(check),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
