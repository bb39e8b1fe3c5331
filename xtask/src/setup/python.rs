//! Python packages, kept apart from the machine's own.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{apt, provide, tools};
use crate::shell::Shell;

/// Returns the directory `tools/NAME`, a virtual environment that holds `requirements`.
pub fn environment(name: &str, requirements: &[&str]) -> Result<PathBuf> {
    let dir = tools::dir(name);
    let contents = format!("{} from PyPI", requirements.join(" "));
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

/// Unpacks one package, without its dependencies, into `dir`.
pub fn unpack(requirement: &str, dir: &Path) -> Result<()> {
    provide(dir, &format!("{requirement} from PyPI"), || {
        let mut pip = pip_install(&environment("pip", &["pip"])?);
        pip.args(["--no-deps", requirement, "--target"]).arg(dir);
        pip.read()?;
        Ok(())
    })
}

fn pip_install(environment: &Path) -> Command {
    let mut command = Command::new(environment.join("bin/python"));
    command.args(["-mpip", "install", "--no-compile"]);
    command
}
