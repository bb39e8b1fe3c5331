//! Why a report could not be made.

use std::env;
use std::io;
use std::path::PathBuf;

use crate::terminal::escape_path;

/// A failure. Its message names the cause, and [`Error::remedy`] says what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An input cannot be read at all.
    #[error("cannot read {}: {cause}", escape_path(path))]
    Input {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
        /// What to do.
        remedy: &'static str,
    },
    /// A query is wrong.
    #[error("{cause}")]
    Query {
        /// What is wrong with it.
        cause: String,
        /// What to do.
        remedy: String,
    },
    /// A temporary file failed.
    #[error("cannot use a temporary file in {}: {cause}", escape_path(&env::temp_dir()))]
    Temporary {
        /// What the system said.
        cause: String,
    },
    /// The report could not be written.
    #[error("cannot write the output")]
    Output(#[source] io::Error),
}

impl Error {
    /// A failure of a temporary file.
    pub fn temporary(cause: impl ToString) -> Self {
        Self::Temporary {
            cause: cause.to_string(),
        }
    }

    pub(crate) fn query(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Query {
            cause: cause.into(),
            remedy: remedy.into(),
        }
    }

    /// What the user can do about it.
    pub fn remedy(&self) -> &str {
        match self {
            Self::Input { remedy, .. } => remedy,
            Self::Query { remedy, .. } => remedy,
            Self::Temporary { .. } => "set TMPDIR to a writable folder with free space",
            Self::Output(_) => "write to a place that has free space",
        }
    }
}
