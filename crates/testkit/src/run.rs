//! Commands for tests to run.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::{Output, Recording, Running, Trace, wavescope_path};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// The `wavescope` executable under test.
pub fn wavescope() -> Run {
    Run::new(wavescope_path())
}

/// `wavescope vgpu -- PROGRAM`.
pub fn vgpu(program: impl AsRef<OsStr>) -> Run {
    wavescope().args(["vgpu", "--"]).arg(program)
}

/// `wavescope record --virtual-gpu -- PROGRAM`. Finish it with [`Run::trace`].
pub fn record(program: impl AsRef<OsStr>) -> Run {
    let command = wavescope().args(["record", "--virtual-gpu", "--"]);
    command.arg(program)
}

/// A command that has not started.
#[derive(Clone, Debug)]
#[must_use]
pub struct Run {
    program: OsString,
    args: Vec<OsString>,
    environment: Vec<(OsString, Option<OsString>)>,
    dir: Option<PathBuf>,
    input: Vec<u8>,
    timeout: Duration,
}

impl Run {
    /// A command with no arguments and empty input.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let run = Self {
            program: program.as_ref().into(),
            args: Vec::new(),
            environment: Vec::new(),
            dir: None,
            input: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
        };
        // Cargo puts its own directories there, and they hold unoptimised builds of our libraries.
        run.env_remove("LD_LIBRARY_PATH")
    }

    /// Appends an argument.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    /// Appends arguments.
    pub fn args(self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Inserts an argument for `wavescope` itself, before the `--`.
    pub fn option(mut self, option: impl AsRef<OsStr>) -> Self {
        let dashes = self.args.iter().position(|arg| arg == "--");
        let index = dashes.unwrap_or(self.args.len());
        self.args.insert(index, option.as_ref().into());
        self
    }

    /// Inserts arguments for `wavescope` itself, before the `--`.
    pub fn options(self, options: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        options.into_iter().fold(self, Self::option)
    }

    /// Applies a `KEY=VALUE` setting of the virtual GPU, such as `gpus=2`.
    pub fn vgpu_set(self, setting: &str) -> Self {
        self.options(["--vgpu-set", setting])
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        let value = Some(value.as_ref().into());
        self.environment.push((name.as_ref().into(), value));
        self
    }

    /// Removes an environment variable.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.as_ref().into(), None));
        self
    }

    /// Sets the working directory.
    pub fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = Some(dir.as_ref().into());
        self
    }

    /// Sets the standard input.
    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Sets the time after which the process group is killed and the test fails.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Starts the command.
    #[track_caller]
    pub fn spawn(self) -> Running {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        Running::start(command, &self.input, self.timeout)
    }

    /// Runs the command to its end, whatever its status.
    #[track_caller]
    pub fn output(self) -> Output {
        self.spawn().finish()
    }

    /// Runs the command and asserts that it succeeds.
    #[track_caller]
    pub fn succeed(self) -> Output {
        let output = self.output();
        assert!(output.status.success(), "{output}");
        output
    }

    /// Runs the command and asserts that it exits with `code`.
    #[track_caller]
    pub fn exit_with(self, code: i32) -> Output {
        let output = self.output();
        assert_eq!(output.status.code(), Some(code), "{output}");
        output
    }

    /// Runs a `record` command into a temporary file, and asserts that it succeeds.
    #[track_caller]
    pub fn trace(self) -> Recording {
        let recording = self.try_trace();
        assert!(recording.output.status.success(), "{}", recording.output);
        recording
    }

    /// Runs a `record` command into a temporary file, whatever its status.
    #[track_caller]
    pub fn try_trace(self) -> Recording {
        let trace = Trace::temporary();
        let output = self.option("-o").option(trace.path()).output();
        Recording { output, trace }
    }
}
