//! The summary and the warnings that end a recording. They are worked out while the program runs,
//! by a thread that reads the trace as it grows, and that the collector never waits for.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use wavescope_analysis::Error;
use wavescope_analysis::summary::Brief;
use wavescope_collector::signal_name;
use wavescope_trace::Severity;

use crate::launch::Exit;
use crate::{answer, error, traces};

/// How long the thread rests when it has read all that there is.
const REST: Duration = Duration::from_millis(100);

/// Reads a trace that is only ever appended to.
pub struct Follower {
    /// Dropped when no more will be written.
    writing: Sender<()>,
    thread: JoinHandle<Result<Brief, Error>>,
}

impl Follower {
    /// `None` if that cannot be done. The trace is then read at the end.
    pub fn start(path: &Path) -> Option<Self> {
        let file = path.is_file().then(|| File::open(path))?.ok()?;
        let (writing, ended) = mpsc::channel();
        let path = path.to_owned();
        let read = move || Brief::read(&path, BufReader::new(Growing { file, ended }));
        let thread = thread::Builder::new().name("summary".into()).spawn(read);
        thread.ok().map(|thread| Self { writing, thread })
    }

    fn finish(self) -> Option<Result<Brief, Error>> {
        drop(self.writing);
        self.thread.join().ok()
    }
}

/// A file whose end is not its end until the writing has `ended`.
struct Growing {
    file: File,
    ended: Receiver<()>,
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.file.read(buffer)? {
                0 if self.ended.recv_timeout(REST) == Err(RecvTimeoutError::Timeout) => {}
                0 => return self.file.read(buffer),
                count => return Ok(count),
            }
        }
    }
}

/// Says what the finished trace holds and what it lacks. Nothing here may change how we exit.
pub fn report(path: &Path, follower: Option<Follower>, quiet: bool) {
    if !path.is_file() {
        return;
    }
    let followed = follower.and_then(Follower::finish);
    // A write that fails is taken back, perhaps after the follower has read it.
    let is_cut = |brief: &Brief| brief.caveats.iter().any(|it| it.topic == "cut-short");
    let followed = followed.filter(|brief| !brief.as_ref().is_ok_and(is_cut));
    let mut brief = match followed.unwrap_or_else(|| Brief::of_file(path)) {
        Ok(brief) => brief,
        Err(cause) => return error::warn(error::explain(&traces::with_remedy(cause)).0),
    };
    if quiet {
        (brief.caveats).retain(|caveat| caveat.severity == Severity::Warning);
    } else {
        let path = error::printable(&path.to_string_lossy());
        let heading = format!("wavescope: wrote {path}; `wavescope summary` says more\n");
        let _ = io::stderr().write_all((heading + &brief.text).as_bytes());
    }
    answer::declare(&brief.caveats);
}

/// Says how the program ended, unless it succeeded.
pub fn tell_failure(Exit(status): Exit) {
    match (status.signal().map(signal_name), status.code()) {
        (Some(signal), _) => error::say(format_args!("the program was ended by {signal}")),
        (_, Some(code @ 1..)) => error::say(format_args!("the program exited with status {code}")),
        _ => {}
    }
}
