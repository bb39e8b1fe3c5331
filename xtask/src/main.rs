//! Project chores, run as `cargo xtask COMMAND`.

mod bench;
mod codegen;
mod demo;
mod dist;
mod fuzz;
mod lint;
mod nvidia;
mod setup;
mod shell;
mod stress;
mod test;

use std::process::ExitCode;

use clap::Parser;

/// Project chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build an example HIP program, record it and print the summary
    Demo(demo::Args),
    /// Run every test, on each ROCm stack; installs what they need
    Test(test::Args),
    /// Run the tests of races, kills and long runs at full size, and print their figures
    Stress(stress::Args),
    /// Check the formatting and the generated tables, and run clippy
    Lint,
    /// Make the wheel and the Debian package, in target/dist
    Dist(dist::Args),
    /// Feed the parsers with generated input, and keep what makes them fail
    Fuzz(fuzz::Args),
    /// Run the benchmarks
    Bench(bench::Args),
    /// Check or measure on this machine's NVIDIA GPU
    #[command(subcommand)]
    Nvidia(nvidia::Task),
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
        Task::Demo(args) => demo::run(&args),
        Task::Test(args) => test::run(&args),
        Task::Stress(args) => stress::run(&args),
        Task::Lint => lint::run(),
        Task::Dist(args) => dist::run(&args),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Nvidia(task) => nvidia::run(&task),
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
