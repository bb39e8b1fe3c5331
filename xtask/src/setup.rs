//! Installs what the tests and the demo need. Each step does nothing if it has been done.

pub mod apt;
pub mod conda;
pub mod glibc;
mod python;
pub mod stacks;
pub mod tools;

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};

use crate::shell::say;

#[derive(clap::Args)]
pub struct Args {
    /// Install only this ROCm stack (may be repeated)
    #[arg(long, value_name = "NAME")]
    rocm: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    stacks::ensure_all(&args.rocm)?;
    if args.rocm.is_empty() {
        tools::ensure_all()?;
    }
    Ok(())
}

/// Makes `dir` hold `contents`. Unless an earlier call finished with the same description,
/// says what it is about to install and has `fill` create the directory anew.
fn provide(dir: &Path, contents: &str, fill: impl FnOnce() -> Result<()>) -> Result<()> {
    let receipt = dir.with_added_extension("installed");
    let _guard = lock(&dir.with_added_extension("lock"))?;
    if dir.exists() && fs::read_to_string(&receipt).is_ok_and(|done| done == contents) {
        return Ok(());
    }
    say(format!("Installing {contents} into {}", dir.display()));
    fs::write(&receipt, "")?;
    if dir.exists() {
        fs::remove_dir_all(dir)?;
    }
    fill().with_context(|| format!("cannot install {contents}"))?;
    Ok(fs::write(&receipt, contents)?)
}

/// Waits for other runs, which may belong to other checkouts. Creates the file's directory.
fn lock(path: &Path) -> Result<File> {
    let dir = path.parent().context("a lock needs a directory")?;
    let file = fs::create_dir_all(dir).and_then(|()| File::create(path));
    let file = file.with_context(|| {
        let dir = dir.display();
        format!("cannot write to {dir}; set WAVESCOPE_TEST_CACHE to a writable directory")
    })?;
    file.lock()?;
    Ok(file)
}
