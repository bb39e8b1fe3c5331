//! Python packages, each set in a virtual environment of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use wavescope_testkit::cache_dir;

use super::{apt, provide};
use crate::shell::Shell;

/// Returns the directory `tools/NAME`, a virtual environment that holds `requirements`.
pub fn environment(name: &str, requirements: &[&str]) -> Result<PathBuf> {
    let dir = cache_dir().join("tools").join(name);
    let contents = format!("the Python packages {}", requirements.join(" "));
    provide(&dir, &contents, || {
        let mut probe = Command::new("python3");
        if probe.args(["-c", "import ensurepip"]).read().is_err() {
            apt::install(&["python3-venv"])?;
        }
        Command::new("python3").arg("-mvenv").arg(&dir).read()?;
        pip_install(&dir).args(requirements).read()?;
        Ok(())
    })?;
    Ok(dir)
}

fn pip_install(environment: &Path) -> Command {
    let mut command = Command::new(environment.join("bin/python"));
    command.args(["-mpip", "install", "--no-compile"]);
    command
}
