//! Running other programs.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wavescope_testkit::repository;

/// Ways to run a command that must succeed.
pub trait Shell {
    /// Runs it with our standard streams.
    fn run(&mut self) -> Result<()>;

    /// Returns its standard output. Shows its messages only if it fails.
    fn read(&mut self) -> Result<String>;
}

impl Shell for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| cannot_start(self))?;
        ensure!(status.success(), "{self:?} failed with {status}");
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stdin(Stdio::null()).output();
        let output = output.with_context(|| cannot_start(self))?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        ensure!(
            output.status.success(),
            "{self:?} failed with {}\n{stdout}{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(stdout.into())
    }
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

/// A Cargo command in the repository.
pub fn cargo(verb: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.arg(verb).current_dir(repository());
    without_package_variables(&mut command);
    command
}

/// Hides the variables in which `cargo run` describes xtask's own package. Build scripts that
/// watch them would run again whenever Cargo is next used directly.
pub fn without_package_variables(command: &mut Command) -> &mut Command {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

/// Finds a program on `PATH`.
pub fn which(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(program))
        .find(|path| path.is_file())
}

/// Announces a step.
pub fn say(message: impl AsRef<str>) {
    eprintln!("==> {}", message.as_ref());
}
