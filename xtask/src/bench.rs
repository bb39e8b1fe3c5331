//! `cargo xtask bench`: the programs in `benches/`, in a release build and with a ROCm stack.

use anyhow::Result;
use wavescope_testkit::STACK_VARIABLE;

use crate::setup::{stacks, tools};
use crate::shell::{Shell, cargo};

#[derive(clap::Args)]
pub struct Args {
    /// Run only benches/NAME.rs
    name: Option<String>,

    /// The ROCm stack to run on
    #[arg(long, value_name = "NAME", default_value = "6.3")]
    rocm: String,
}

pub fn run(args: &Args) -> Result<()> {
    let stack = stacks::ensure(&args.rocm)?;
    tools::ensure_all()?;
    let mut command = cargo("bench");
    command.args(["--package=wavescope", "--bench"]);
    command.arg(args.name.as_deref().unwrap_or("*"));
    command.env(STACK_VARIABLE, stack.name).run()
}
