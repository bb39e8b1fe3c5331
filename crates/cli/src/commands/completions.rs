//! `wavescope completions`

use std::io::{self, Write};

use anyhow::Result;

use crate::help::completions::Shell;

/// Print the script with which a shell completes Wavescope's commands and flags
///
/// The Debian package and `wavescope install` put these where the shells look for them.
#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read it
    shell: Shell,
}

pub fn run(args: Args) -> Result<()> {
    Ok(io::stdout().write_all(&args.shell.script())?)
}
