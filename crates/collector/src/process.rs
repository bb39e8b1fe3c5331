//! What the operating system says of a traced process.

use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags};
use wavescope_channel::clock;
use wavescope_trace::Process;

pub struct Watch {
    pid: Pid,
    /// Unlike the pid, it cannot come to mean another process. Old kernels have none.
    handle: Option<OwnedFd>,
}

impl Watch {
    pub fn new(pid: Pid) -> Self {
        Self {
            pid,
            handle: rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok(),
        }
    }

    pub fn has_ended(&self) -> bool {
        match &self.handle {
            Some(handle) => {
                let mut files = [PollFd::new(handle, PollFlags::IN)];
                rustix::event::poll(&mut files, Some(&Timespec::default())) == Ok(1)
            }
            None => rustix::process::test_kill_process(self.pid) == Err(Errno::SRCH),
        }
    }

    pub fn describe(&self) -> Process {
        let pid = self.pid.as_raw_nonzero().get() as u32;
        let read = |file| std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        let (command, status) = (read("cmdline"), read("status"));
        let status = String::from_utf8_lossy(&status);
        let parent = status
            .lines()
            .find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok());
        Process {
            pid,
            parent: parent.unwrap_or(0),
            command: command.strip_suffix(&[0]).unwrap_or(&command).into(),
            time: clock::boottime(),
        }
    }
}
