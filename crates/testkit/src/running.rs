//! A command that runs with a time limit, in a process group of its own.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};
use rustix::process::{kill_process, kill_process_group};

use crate::{Output, TempDir, temp_dir};

const POLL_INTERVAL: Duration = Duration::from_millis(4);

/// A command that has started. Dropping it kills its process group.
#[derive(Debug)]
pub struct Running {
    child: Option<Child>,
    command: String,
    streams: TempDir,
    deadline: Instant,
}

impl Running {
    #[track_caller]
    pub(crate) fn start(mut command: Command, input: &[u8], timeout: Duration) -> Self {
        let streams = temp_dir();
        let path = |name| streams.path().join(name);
        let create = |name| {
            let file = File::options().create(true).append(true).open(path(name));
            file.expect("a temporary file")
        };
        fs::write(path("stdin"), input).expect("a temporary file");

        command.process_group(0);
        command.stdin(File::open(path("stdin")).expect("a temporary file"));
        command.stdout(create("stdout")).stderr(create("stderr"));
        match command.spawn() {
            Ok(child) => Self {
                child: Some(child),
                command: format!("{command:?}"),
                streams,
                deadline: Instant::now() + timeout,
            },
            Err(error) => panic!("cannot start {command:?}: {error}"),
        }
    }

    fn pid(&self) -> Pid {
        Pid::from_child(self.child.as_ref().expect("a running process"))
    }

    /// The process's id, which is also its group's.
    pub fn id(&self) -> u32 {
        self.pid().as_raw_pid().cast_unsigned()
    }

    /// Sends a signal to the process alone.
    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).expect("our own child");
    }

    /// Sends a signal to the process group, as a terminal does.
    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(self.pid(), signal).expect("our own child");
    }

    /// What has been written to standard output so far.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// What has been written to standard error so far.
    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    /// Waits until standard output contains `text`.
    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) {
        self.wait_until(&format!("{text:?}"), |this| this.stdout().contains(text));
    }

    /// Waits until `condition` holds. Fails if the process ends or its time runs out first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        loop {
            let over = self.has_ended() || Instant::now() > self.deadline;
            if condition(self) {
                return;
            }
            assert!(!over, "waited in vain for {what}\n{}", self.end());
            sleep(POLL_INTERVAL);
        }
    }

    /// Waits for the process to end, then kills what is left of its group.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        self.wait_until("the end of the process", Self::has_ended);
        self.end()
    }

    /// Leaves the process unreaped, so that its id cannot pass to another.
    fn has_ended(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(self.pid()), options);
        status.expect("our own child").is_some()
    }

    fn end(&mut self) -> Output {
        // This fails only if the group is already empty.
        let _ = kill_process_group(self.pid(), Signal::KILL);
        let mut child = self.child.take().expect("a running process");
        Output {
            status: child.wait().expect("our own child"),
            stdout: self.read("stdout"),
            stderr: self.read("stderr"),
            command: self.command.clone(),
        }
    }

    fn read(&self, stream: &str) -> String {
        let bytes = fs::read(self.streams.path().join(stream)).expect("a temporary file");
        String::from_utf8_lossy(&bytes).into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.is_some() {
            self.end();
        }
    }
}
