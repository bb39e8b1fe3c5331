//! What a command left, and assertions on that.

use std::fmt;
use std::process::ExitStatus;

/// How much of the end of each stream a failure shows.
const SHOWN_BYTES: usize = 8000;

/// How a command ended. `Display` shows all of it, for an assertion's message.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit status.
    pub status: ExitStatus,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    pub(crate) command: String,
}

impl Output {
    /// Standard output, parsed as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("not JSON: {error}\n{self}"),
        }
    }

    /// Asserts that standard output contains `text`.
    #[track_caller]
    pub fn assert_stdout_has(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "no {text:?} in stdout\n{self}");
        self
    }

    /// Asserts that standard output has each of `texts`, however its lines are broken and its
    /// columns spaced.
    #[track_caller]
    pub fn assert_stdout_says(&self, texts: &[&str]) -> &Self {
        let words = Vec::from_iter(self.stdout.split_whitespace()).join(" ");
        for text in texts {
            assert!(words.contains(text), "no {text:?} in stdout\n{self}");
        }
        self
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn assert_stderr_has(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "no {text:?} in stderr\n{self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.command, self.status)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            let start = text.floor_char_boundary(text.len().saturating_sub(SHOWN_BYTES));
            let cut = if start > 0 { " (the end of it)" } else { "" };
            writeln!(f, "--- {name}{cut}\n{}", &text[start..])?;
        }
        Ok(())
    }
}
