//! Starts the user's program and stands in for it, so that it behaves as it would without us:
//! it gets the same signals, once each, and we end as it ended.

mod diagnosis;
#[expect(
    unsafe_code,
    reason = "it runs before `main`, and between `fork` and `exec`"
)]
mod inherited;
pub mod progress;
#[expect(unsafe_code, reason = "only the C library handles signals")]
mod signals;
mod witness;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Command, ExitCode, ExitStatus, Termination};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Context, Result};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, getpgid, getpgrp, kill_process, waitid};

pub use diagnosis::find_program;
use signals::{Inbox, SignalSet};
pub use signals::{stop_requests, survive_file_limit};
use witness::Witness;
pub use witness::serve_if_witness;

const UNREAPED: WaitIdOptions = WaitIdOptions::EXITED.union(WaitIdOptions::NOWAIT);

/// The arguments that name a program, for `#[command(flatten)]`.
#[derive(clap::Args, Debug)]
pub struct ProgramArgs {
    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

/// A program that has not started. It inherits our standard streams and environment.
#[derive(Debug)]
pub struct Launch {
    command: Command,
}

impl Launch {
    /// Fails at once, with a shell's status, if the program is missing or not executable.
    pub fn new(program: &ProgramArgs) -> Result<Self> {
        let (name, args) = program.command.split_first().context("no program")?;
        find_program(name).map_err(|cause| diagnosis::explain(name, cause))?;
        let mut command = Command::new(name);
        command.args(args);
        Ok(Self { command })
    }

    /// The value that a variable will have in the program, unless it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let changed = self.command.get_envs().find(|(key, _)| *key == name);
        let value = changed.map_or_else(|| env::var_os(name), |(_, new)| new.map(Into::into));
        value.filter(|value| !value.is_empty())
    }

    /// The variables that have been set for it.
    pub fn changes(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        let changes = self.command.get_envs();
        changes.filter_map(|(name, value)| Some((name, value?)))
    }

    /// Sets a variable for the program.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.command.env(name, value);
        self
    }

    /// Keeps the program from inheriting a variable.
    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.command.env_remove(name);
        self
    }

    /// Puts a library at the front of `LD_PRELOAD`.
    pub fn preload(&mut self, library: &Path) -> &mut Self {
        let list = [Some(library.into()), self.variable("LD_PRELOAD")];
        self.set_list("LD_PRELOAD", list)
    }

    /// Puts a directory at the end of `LD_LIBRARY_PATH`.
    pub fn append_library_path(&mut self, dir: &Path) -> &mut Self {
        let list = [self.variable("LD_LIBRARY_PATH"), Some(dir.into())];
        self.set_list("LD_LIBRARY_PATH", list)
    }

    fn set_list(&mut self, name: &str, items: [Option<OsString>; 2]) -> &mut Self {
        let items: Vec<_> = items.into_iter().flatten().collect();
        self.env(name, items.join(OsStr::new(":")))
    }

    /// Starts the program. From now until this process ends, the signals that ask a job to stop
    /// leave it running, and may interrupt its system calls. Call this once in a process.
    pub fn spawn(mut self) -> Result<Child> {
        let witness = Witness::start();
        let inbox = Inbox::open().context("cannot prepare for signals")?;
        let process = inherited::pass_on(&mut self.command).spawn();
        let process = process.map_err(|e| diagnosis::explain(self.command.get_program(), e))?;
        let child = Child {
            pid: Pid::from_child(&process),
            process: Arc::new(Mutex::new(process)),
        };
        let target = child.clone();
        let forwarder = thread::Builder::new().name("signals".into());
        forwarder.spawn(move || target.forward_signals(&inbox, witness))?;
        Ok(child)
    }
}

/// For a command that starts no program: from now on the signals that ask a job to stop only count
/// in [`stop_requests`].
pub fn catch_stop_requests() -> io::Result<()> {
    // The handler writes to it for as long as the process lives.
    Inbox::open().map(std::mem::forget)
}

/// Replaces this process with its own command line, as it was started but for these variables.
/// Returns only if that fails.
pub fn restart(changes: &[(&str, Option<OsString>)]) -> io::Error {
    let mut arguments = env::args_os();
    let mut command = Command::new(env::current_exe().unwrap_or("/proc/self/exe".into()));
    command.arg0(arguments.next().unwrap_or_default());
    command.args(arguments);
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    inherited::pass_on(&mut command).exec()
}

/// A program that has started. Clones refer to the same process.
#[derive(Clone, Debug)]
pub struct Child {
    pid: Pid,
    /// Reaping and signalling both hold this lock, so no signal goes to a reused process id.
    process: Arc<Mutex<process::Child>>,
}

impl Child {
    /// The process id.
    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid().cast_unsigned()
    }

    /// Waits for the program to end.
    pub fn wait(&self) -> io::Result<Exit> {
        self.wait_unreaped()?;
        self.lock().wait().map(Exit)
    }

    /// The same, but `/proc` still tells of the program until [`Child::wait`] is called.
    pub fn wait_unreaped(&self) -> io::Result<Exit> {
        let Ok(Some(end)) = retry_on_intr(|| waitid(WaitId::Pid(self.pid), UNREAPED)) else {
            // The program has been reaped, and then its status is remembered.
            return self.lock().wait().map(Exit);
        };
        let raw = (end.terminating_signal()).unwrap_or(end.exit_status().unwrap_or(0) << 8);
        Ok(Exit(ExitStatus::from_raw(raw)))
    }

    fn lock(&self) -> MutexGuard<'_, process::Child> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn forward_signals(&self, inbox: &Inbox, mut witness: Option<Witness>) {
        while inbox.wait().is_ok() {
            let broadcast = witness.as_mut().and_then(Witness::ask);
            let received = inbox.take();
            let _not_being_reaped = self.lock();
            let end = waitid(WaitId::Pid(self.pid), UNREAPED | WaitIdOptions::NOHANG);
            if !matches!(end, Ok(None)) {
                continue;
            }
            let is_in_our_group = getpgid(Some(self.pid)) == Ok(getpgrp());
            let delivered = broadcast.filter(|_| is_in_our_group);
            for signal in received.without(delivered.unwrap_or(SignalSet::EMPTY)) {
                // The program can only have ended meanwhile.
                let _ = kill_process(self.pid, signal);
            }
        }
    }
}

/// How a program ended. Returned from a command's `run`, it ends this process in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub ExitStatus);

impl Termination for Exit {
    fn report(self) -> ExitCode {
        let code = match self.0.signal() {
            Some(signal) => {
                signals::die_by(signal);
                128 + signal
            }
            None => self.0.code().unwrap_or(1),
        };
        ExitCode::from(code as u8)
    }
}
