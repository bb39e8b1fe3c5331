//! Tells a signal that was sent to us alone from one that was sent to the whole job.
//!
//! Only the first kind may be forwarded: the program already has the second, and many programs
//! take a repeated Ctrl-C as an order to quit without saving. The kernel describes both kinds
//! alike. So an idle process stays in our group, where it gets just the second kind.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio, exit};
use std::time::Duration;
use std::{env, thread};

use super::signals::{self, SignalSet};

/// Its name in `ps`. It avoids ours, so that `pkill wavescope` counts as sent to us alone.
const NAME: &str = "signal-witness";
/// How long a sender that signals a job's processes one by one is given to reach them all.
const GRACE: Duration = Duration::from_millis(25);

/// The witness ends when this is dropped, or when this process ends.
pub struct Witness(Child);

impl Witness {
    /// Without a witness every signal is forwarded, so failing to start one is no error.
    pub fn start() -> Option<Self> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).env_clear().current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(Stdio::null());
        signals::block_relayed(&mut command);
        command.spawn().ok().map(Self)
    }

    /// The signals that the witness has had since it was last asked.
    pub fn ask(&mut self) -> Option<SignalSet> {
        thread::sleep(GRACE);
        let mut answer = [0; 4];
        self.0.stdin.as_mut()?.write_all(&[0]).ok()?;
        self.0.stdout.as_mut()?.read_exact(&mut answer).ok()?;
        Some(SignalSet(u32::from_ne_bytes(answer)))
    }
}

/// If this process was started as the witness, answers questions until the asker has gone.
pub fn serve_if_witness() {
    if env::args_os().next().is_none_or(|name| name != NAME) {
        return;
    }
    let answer = || {
        io::stdin().read_exact(&mut [0])?;
        io::stdout().write_all(&signals::take_pending().0.to_ne_bytes())?;
        io::stdout().flush()
    };
    while answer().is_ok() {}
    exit(0);
}
