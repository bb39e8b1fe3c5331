//! What this process inherited and has changed since, so that the program can inherit the same.
//!
//! Before `main` starts, Rust ignores SIGPIPE and opens `/dev/null` in place of any closed standard
//! stream. So the state is noted earlier still, by a constructor.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, mem, ptr};

use super::signals::{Disposition, altered, set_disposition};

/// A bit for each signal.
static IGNORED_SIGNALS: AtomicU32 = AtomicU32::new(0);
/// A bit for each descriptor.
static CLOSED_STREAMS: AtomicU32 = AtomicU32::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = note;

extern "C" fn note() {
    for signal in altered() {
        // SAFETY: all zeros is a valid `sigaction`, and the call only writes to it.
        let disposition = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            action.sa_sigaction
        };
        IGNORED_SIGNALS.fetch_or(u32::from(disposition == libc::SIG_IGN) << signal, SeqCst);
    }
    for stream in 0..3 {
        // SAFETY: this only asks about a descriptor.
        let is_closed = unsafe { libc::fcntl(stream, libc::F_GETFD) } < 0;
        CLOSED_STREAMS.fetch_or(u32::from(is_closed) << stream, SeqCst);
    }
}

/// Makes a command inherit what this process did.
pub fn pass_on(command: &mut Command) -> &mut Command {
    // SAFETY: the function makes only calls that are safe between `fork` and `exec`.
    unsafe { command.pre_exec(restore) }
}

/// Undoes the changes. The launching thread's signal mask never changed.
fn restore() -> io::Result<()> {
    for signal in altered() {
        match IGNORED_SIGNALS.load(SeqCst) & (1 << signal) {
            0 => set_disposition(signal, Disposition::Default),
            _ => set_disposition(signal, Disposition::Ignore),
        }
    }
    for stream in (0..3).filter(|stream| CLOSED_STREAMS.load(SeqCst) & (1 << stream) != 0) {
        // SAFETY: nothing uses the stream before `exec`.
        unsafe { libc::close(stream) };
    }
    Ok(())
}
