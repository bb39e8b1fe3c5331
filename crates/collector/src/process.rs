//! What the operating system says of a traced process.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, geteuid};
use wavescope_channel::clock;
use wavescope_system::process::{self, Stat, read, variable};
use wavescope_trace::Process;

use crate::job::Place;

/// The command of a process that this one's environment has reached, and that still runs.
pub fn find_heir(name: &str, value: &str) -> Option<String> {
    let start_time = |pid| Stat::of(pid)?.start_time;
    let (user, since) = (geteuid().as_raw(), start_time(std::process::id()));
    process::all().find_map(|pid| {
        let owner = fs::metadata(format!("/proc/{pid}")).ok()?.uid();
        let may_be = owner == user && start_time(pid) >= since;
        (may_be && variable(&read(pid, "environ"), name)? == value.as_bytes())
            .then(|| String::from_utf8_lossy(read(pid, "comm").trim_ascii_end()).into())
    })
}

pub struct Watch {
    pid: Pid,
    /// Unlike the pid, it cannot come to mean another process. Old kernels have none.
    handle: Option<OwnedFd>,
    /// This file belongs to the memory that the process had, and is empty once that has gone.
    environment: Option<File>,
}

fn has_content(file: &File) -> bool {
    file.read_at(&mut [0], 0).is_ok_and(|count| count == 1)
}

impl Watch {
    pub fn new(pid: Pid) -> Self {
        let environment = File::open(format!("/proc/{}/environ", pid.as_raw_pid()));
        Self {
            pid,
            handle: rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok(),
            environment: environment.ok().filter(has_content),
        }
    }

    fn id(&self) -> u32 {
        self.pid.as_raw_pid().cast_unsigned()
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

    /// Whether it now runs another program. One that is ending has no memory, and so no command.
    pub fn has_called_exec(&self) -> bool {
        (self.environment.as_ref()).is_some_and(|file| !has_content(file))
            && !read(self.id(), "cmdline").is_empty()
    }

    /// How it ended. Before Linux 6.15, that is known only until its parent has asked.
    pub fn status(&self) -> Option<ExitStatus> {
        let unreaped = || Stat::of(self.id())?.exit_code;
        let status = self.reaped_status().or_else(unreaped);
        status
            .or_else(|| self.reaped_status())
            .map(ExitStatus::from_raw)
    }

    #[allow(unsafe_code, reason = "rustix has no wrapper for this request")]
    fn reaped_status(&self) -> Option<i32> {
        /// The first form of `pidfd_info`.
        #[repr(C)]
        struct Info {
            mask: u64,
            _ids: [u32; 13],
            exit_code: i32,
        }
        const GET_INFO: libc::Ioctl = libc::_IOWR::<Info>(0xff, 11);
        const EXIT: u64 = 1 << 3;
        let mut info = Info {
            mask: EXIT,
            _ids: [0; _],
            exit_code: 0,
        };
        // SAFETY: the request holds the size of `info`, and the kernel writes no more than that.
        let failure =
            unsafe { libc::ioctl(self.handle.as_ref()?.as_raw_fd(), GET_INFO, &mut info) };
        (failure == 0 && info.mask & EXIT != 0).then_some(info.exit_code)
    }

    /// Its place in a parallel job.
    pub fn place(&self) -> Option<Place> {
        let environment = read(self.id(), "environ");
        Place::read(|name| Some(String::from_utf8_lossy(variable(&environment, name)?).into()))
    }

    pub fn describe(&self) -> Process {
        Process {
            pid: self.id(),
            parent: Stat::of(self.id()).map_or(0, |stat| stat.parent),
            command: process::command(self.id())[..].into(),
            time: clock::boottime(),
        }
    }
}

/// Such as `SIGSEGV`.
pub fn signal_name(signal: i32) -> String {
    const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM \
                         STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO \
                         PWR SYS";
    match (1..).zip(NAMES.split(' ')).find(|(n, _)| *n == signal) {
        Some((_, name)) => format!("SIG{name}"),
        None => format!("SIG{signal}"),
    }
}
