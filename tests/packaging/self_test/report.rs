//! Running `doctor --self-test`, and reading what it prints. NVIDIA's tests use this too.

use std::fs;
use std::path::PathBuf;

use wavescope_testkit::{Output, Run, TempDir, temp_dir};

pub struct Report {
    pub output: Output,
    /// The run's `TMPDIR`.
    scratch: TempDir,
}

impl Report {
    /// `command` is `wavescope`. Its time limit suits a loaded machine, unless `flags` has one.
    #[track_caller]
    pub fn of(command: Run, flags: &[&str], status: i32) -> Self {
        let scratch = temp_dir();
        let has_limit = flags.iter().any(|flag| flag.starts_with("--time-limit"));
        let command = command.args(["doctor", "--self-test"]).args(flags);
        let command = command.args((!has_limit).then_some("--time-limit=100s"));
        let output = command.env("TMPDIR", scratch.path()).exit_with(status);
        Self { output, scratch }
    }

    #[track_caller]
    pub fn has(&self, expected: &[&str]) -> &Self {
        self.output.assert_stdout_says(expected);
        self
    }

    /// The directory that it kept and named, if it kept one.
    #[track_caller]
    pub fn kept(&self) -> Option<PathBuf> {
        let all = fs::read_dir(self.scratch.path()).unwrap().flatten();
        let mut ours = all.map(|entry| entry.path());
        let dir = ours.find(|path| path.to_string_lossy().contains("wavescope-self-test-"))?;
        self.output
            .assert_stderr_has(&format!("are in {}\n", dir.display()));
        Some(dir)
    }
}
