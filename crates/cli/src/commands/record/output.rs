//! The trace's file, made before the program starts so that a mistake costs no run.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::with_status;

pub struct Output {
    path: PathBuf,
}

impl Output {
    /// With no `path`, takes the first free one of `run.wscope`, `run.2.wscope` and so on.
    pub fn create(path: Option<&Path>, force: bool) -> Result<(Self, File)> {
        let mut output = Self {
            path: path.unwrap_or(Path::new("run.wscope")).into(),
        };
        for next in 2u64.. {
            let opened = if force {
                File::create(&output.path)
            } else {
                File::create_new(&output.path)
            };
            match opened {
                Ok(file) => return Ok((output, file)),
                Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_none() => {
                    output.path = format!("run.{next}.wscope").into();
                }
                Err(error) => return Err(output.explain(error)),
            }
        }
        unreachable!("no directory holds so many files")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the trace can be read back, unlike one sent to a pipe or a device.
    pub fn is_plain_file(&self) -> bool {
        self.path.is_file()
    }

    /// Removes the file, because the program never ran or another file has what it held.
    pub fn discard(&self) {
        if self.is_plain_file() && !self.path.is_symlink() {
            let _ = fs::remove_file(&self.path);
        }
    }

    /// A failure to write the file, with its remedy.
    pub fn explain(&self, cause: io::Error) -> anyhow::Error {
        let remedy = match cause.kind() {
            _ if self.path.is_dir() => "it is a directory; give -o the name of a file",
            ErrorKind::AlreadyExists => {
                "add --force to overwrite it, or choose another name with -o"
            }
            ErrorKind::NotFound => "make its directory first, or choose another place with -o",
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                "free some space, or choose another place with -o"
            }
            _ => "choose a place that you may write to, with -o",
        };
        let error =
            anyhow::Error::new(cause).context(format!("cannot write {}", self.path.display()));
        with_status(error, remedy, 1)
    }
}
