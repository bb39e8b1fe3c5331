//! This process's own signal handling.

use std::ffi::c_int;
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::{mem, ptr};

use rustix::process::{DumpableBehavior, Signal, set_dumpable_behavior};

/// The signals that ask a job to stop.
const STOPPING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
/// Batch schedulers send these as a warning, so that a job can save its state.
const WARNING: [c_int; 2] = [libc::SIGUSR1, libc::SIGUSR2];

static RECEIVED: AtomicU32 = AtomicU32::new(0);
static STOP_REQUESTS: AtomicU32 = AtomicU32::new(0);
static DOORBELL: AtomicI32 = AtomicI32::new(-1);

/// The signals that are meant for the program, though they may be sent to us.
fn relayed() -> impl Iterator<Item = c_int> {
    STOPPING.into_iter().chain(WARNING)
}

/// The signals whose disposition in this process may differ from the one that it inherited.
pub fn altered() -> impl Iterator<Item = c_int> {
    relayed().chain([libc::SIGPIPE, libc::SIGCHLD, libc::SIGXFSZ])
}

/// Makes a file that passes `ulimit -f` an error of writing, and not the end of this process.
pub fn survive_file_limit() {
    set_disposition(libc::SIGXFSZ, Disposition::Ignore);
}

/// Some of the relayed signals, a bit for each.
#[derive(Clone, Copy)]
pub struct SignalSet(pub u32);

impl SignalSet {
    pub const EMPTY: Self = Self(0);

    pub fn without(self, other: Self) -> impl Iterator<Item = Signal> {
        let left = relayed().filter(move |signal| self.0 & !other.0 & (1 << signal) != 0);
        left.filter_map(Signal::from_named_raw)
    }
}

pub enum Disposition {
    Default,
    Ignore,
    /// Puts it in the [`Inbox`].
    Catch,
}

pub fn set_disposition(signal: c_int, disposition: Disposition) {
    let handler = match disposition {
        Disposition::Default => libc::SIG_DFL,
        Disposition::Ignore => libc::SIG_IGN,
        Disposition::Catch => on_signal as *const () as libc::sighandler_t,
    };
    // SAFETY: `on_signal` is async-signal-safe.
    unsafe { libc::signal(signal, handler) };
}

fn to_sigset(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set, and `sigaddset` writes only to the set.
    unsafe {
        let mut set = mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn change_mask(how: c_int, signals: impl IntoIterator<Item = c_int>) {
    // SAFETY: the set is valid, and the old mask is not asked for.
    unsafe { libc::pthread_sigmask(how, &to_sigset(signals), ptr::null_mut()) };
}

/// Makes the relayed signals stay pending in a command, from its very start.
pub fn block_relayed(command: &mut Command) {
    let block = || {
        change_mask(libc::SIG_BLOCK, relayed());
        Ok(())
    };
    // SAFETY: the function makes only calls that are safe between `fork` and `exec`.
    unsafe { command.pre_exec(block) };
}

/// Takes the relayed signals that are blocked and pending.
pub fn take_pending() -> SignalSet {
    let wanted = to_sigset(relayed());
    let no_time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    let mut taken = SignalSet::EMPTY;
    // SAFETY: the set and the time are valid, and no details are asked for.
    while let signal @ 1.. = unsafe { libc::sigtimedwait(&wanted, ptr::null_mut(), &no_time) } {
        taken.0 |= 1 << signal;
    }
    taken
}

extern "C" fn on_signal(signal: c_int) {
    RECEIVED.fetch_or(1 << signal, SeqCst);
    STOP_REQUESTS.fetch_add(STOPPING.contains(&signal).into(), SeqCst);
    // SAFETY: `write` is async-signal-safe and is given one valid byte. `errno` is this thread's.
    unsafe {
        let errno = *libc::__errno_location();
        libc::write(DOORBELL.load(SeqCst), [0u8].as_ptr().cast(), 1);
        *libc::__errno_location() = errno;
    }
}

/// How many times this process has been asked to stop, by Ctrl-C for example.
pub fn stop_requests() -> u32 {
    STOP_REQUESTS.load(SeqCst)
}

/// The relayed signals that have reached this process.
pub struct Inbox {
    doorbell: UnixStream,
}

impl Inbox {
    /// Catches the relayed signals for the rest of the process's life.
    pub fn open() -> io::Result<Self> {
        let (doorbell, button) = UnixStream::pair()?;
        button.set_nonblocking(true)?;
        DOORBELL.store(button.into_raw_fd(), SeqCst);
        for signal in relayed() {
            set_disposition(signal, Disposition::Catch);
        }
        // While it is ignored, the kernel discards the program's status.
        set_disposition(libc::SIGCHLD, Disposition::Default);
        Ok(Self { doorbell })
    }

    /// Waits until there is a signal to take.
    pub fn wait(&self) -> io::Result<()> {
        // The program may unblock a signal that we both inherited as blocked.
        change_mask(libc::SIG_UNBLOCK, relayed());
        while RECEIVED.load(SeqCst) == 0 {
            (&self.doorbell).read_exact(&mut [0])?;
        }
        Ok(())
    }

    pub fn take(&self) -> SignalSet {
        SignalSet(RECEIVED.swap(0, SeqCst))
    }
}

/// Ends this process by `signal`. Returns only if that cannot be done, as for process 1.
pub fn die_by(signal: c_int) {
    // Our core file would overwrite the program's.
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    set_disposition(signal, Disposition::Default);
    change_mask(libc::SIG_UNBLOCK, [signal]);
    // SAFETY: `raise` takes no pointers.
    unsafe { libc::raise(signal) };
}
