//! `wavescope install`

use std::fs;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

use crate::amd::PROGRAMS;
use crate::error::{Remedy, printable};
use crate::help;
use crate::payload::{Payload, write_file, write_link};

/// Lay out the program, libraries, headers, manual and completions under a prefix
///
/// Recording does not need this. It is for building programs and tools against Wavescope's
/// libraries, with CMake or pkg-config, and for running it by the names of AMD's commands. The
/// directory can be moved afterwards.
#[derive(clap::Args)]
pub struct Args {
    /// The directory that gets bin/, lib/, include/ and share/
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    prefix: PathBuf,

    /// Replace libraries and headers of the same names that Wavescope did not install
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    let prefix = path::absolute(&args.prefix)?;
    let payload = Payload::current();
    if !args.force {
        check_unoccupied(payload, &prefix)
            .remedy("choose a directory of its own with --prefix, or replace it with --force")?;
    }
    let executable = fs::read("/proc/self/exe").context("cannot read this executable")?;
    lay_out(payload, &executable, &prefix)
        .with_context(|| format!("cannot install into {}", prefix.display()))
        .remedy("choose a directory that you can write to, such as --prefix ~/.local")?;

    let prefix = printable(&prefix.to_string_lossy());
    writeln!(
        io::stdout(),
        "Installed Wavescope into {prefix}\n  \
         program:     {prefix}/bin/wavescope\n  \
         manual:      man -M {prefix}/share/man wavescope\n  \
         CMake:       add {prefix} to CMAKE_PREFIX_PATH\n  \
         pkg-config:  add {prefix}/lib/pkgconfig to PKG_CONFIG_PATH"
    )?;
    Ok(())
}

fn lay_out(payload: &Payload, executable: &[u8], prefix: &Path) -> io::Result<()> {
    payload.unpack(prefix)?;
    write_file(&prefix.join("bin/wavescope"), executable, 0o755)?;
    for program in PROGRAMS {
        write_link(&prefix.join("bin").join(program.name), "wavescope")?;
    }
    for (path, contents) in help::files()? {
        write_file(&prefix.join(path), &contents, 0o644)?;
    }
    Ok(())
}

/// Our files have AMD's names, so a prefix such as `/opt/rocm` would lose AMD's own.
fn check_unoccupied(payload: &Payload, prefix: &Path) -> Result<()> {
    if prefix.join("lib/libwavescope.so").exists() {
        return Ok(());
    }
    let programs = PROGRAMS.map(|program| prefix.join("bin").join(program.name));
    let files = payload.entries.iter().map(|(path, _)| prefix.join(path));
    let mut paths = files.chain(programs);
    match paths.find(|path| path.symlink_metadata().is_ok()) {
        Some(path) => anyhow::bail!("{} exists and is not Wavescope's", path.display()),
        None => Ok(()),
    }
}
