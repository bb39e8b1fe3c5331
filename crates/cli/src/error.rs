//! How errors and warnings reach the user: one message on standard error, with the remedy.
//!
//! ```text
//! wavescope: error: cannot write /data/run.wscope: Permission denied
//!   help: choose another place with -o
//! ```

use std::error::Error;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;

/// What the user can do about an error, and the status to exit with.
#[derive(Debug)]
struct Help {
    text: String,
    status: u8,
}

impl Display for Help {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Attaches a remedy to a failure.
pub trait Remedy<T> {
    /// Says what to do about the error. It is printed on a line of its own.
    fn remedy(self, text: impl Into<String>) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Remedy<T> for Result<T, E> {
    fn remedy(self, text: impl Into<String>) -> anyhow::Result<T> {
        self.map_err(|error| with_status(error.into(), text, 1))
    }
}

/// Attaches a remedy, and the status with which the error ends the process.
pub fn with_status(error: anyhow::Error, remedy: impl Into<String>, status: u8) -> anyhow::Error {
    let text = remedy.into();
    error.context(Help { text, status })
}

/// A mistake in the arguments. The status is that of clap, and of AMD's scripts.
pub fn mistake(cause: impl Into<String>, remedy: impl Into<String>) -> anyhow::Error {
    with_status(anyhow::anyhow!(cause.into()), remedy, 2)
}

/// Says what is being done.
pub fn say(message: impl Display) {
    print(&format!("wavescope: {message}"));
}

/// Prints a warning.
pub fn warn(message: impl Display) {
    print(&format!("wavescope: warning: {message}"));
}

/// Prints an error, unless it only says that our reader has gone, and gives the exit status.
pub fn report(error: &anyhow::Error) -> ExitCode {
    if error.chain().any(is_closed_pipe) {
        return ExitCode::SUCCESS;
    }
    let (cause, remedy) = explain(error);
    print(&match remedy {
        Some(remedy) => format!("wavescope: error: {cause}\n  help: {remedy}"),
        None => format!("wavescope: error: {cause}"),
    });
    ExitCode::from(error.downcast_ref::<Help>().map_or(1, |help| help.status))
}

/// An error's chain of causes as one line, and its remedy.
pub fn explain(error: &anyhow::Error) -> (String, Option<&str>) {
    let remedy = error.downcast_ref::<Help>().map(|help| help.text.as_str());
    let mut causes: Vec<String> = error.chain().map(without_errno).collect();
    causes.retain(|cause| Some(cause.as_str()) != remedy);
    // Some errors repeat their source in their own text.
    causes.dedup_by(|source, outer| outer.ends_with(source.as_str()));
    (causes.join(": "), remedy)
}

/// An error's text. The number in "Permission denied (os error 13)" helps nobody.
pub fn without_errno(error: impl Display) -> String {
    let text = error.to_string();
    let split = text.split_once(" (os error ");
    match split.and_then(|(before, rest)| Some((before, rest.split_once(')')?.1))) {
        Some((before, after)) => format!("{before}{after}"),
        None => text,
    }
}

fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    let json = error.downcast_ref::<serde_json::Error>();
    let kind = (error.downcast_ref().map(io::Error::kind)).or_else(|| json?.io_error_kind());
    kind == Some(io::ErrorKind::BrokenPipe)
}

/// Spells out the control characters in `text`, line breaks apart, so a terminal cannot obey them.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\n' {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

fn print(message: &str) {
    // One write, so that the messages of several ranks do not mix. A failure has nowhere to go.
    let _ = io::stderr().write_all((printable(message) + "\n").as_bytes());
}

#[cfg(test)]
mod tests {
    use anyhow::Context;

    use super::*;

    #[test]
    fn the_remedy_stands_apart_from_the_causes() {
        let error = Err::<(), _>(io::Error::from_raw_os_error(libc::EACCES))
            .context("cannot write a.wscope")
            .remedy("use -o")
            .context("cannot record")
            .unwrap_err();
        let cause = "cannot record: cannot write a.wscope: Permission denied";
        assert_eq!(explain(&error), (cause.into(), Some("use -o")));
    }

    #[test]
    fn escape_sequences_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\r\né"), "a\\u{1b}[2J\\r\né");
    }
}
