//! An output file that appears whole or not at all.

mod folder;

use std::fs::{self, File, Permissions};
use std::io::{self, IsTerminal};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use tempfile::{Builder, TempPath};

use crate::error::with_status;
pub use folder::Folder;

/// What a new file gets, less the umask.
const MODE: u32 = 0o666;

/// The remedy for a name that is taken.
pub const IF_IT_EXISTS: &str = "choose another name with -o, or overwrite it with --force";

pub struct Destination {
    file: File,
    draft: Draft,
    /// With links resolved, so that overwriting keeps them.
    path: PathBuf,
    may_overwrite: bool,
}

/// Where the data is until it is whole.
enum Draft {
    /// In a file without a name, which leaves nothing behind even if we are killed.
    Nameless,
    /// In a hidden file, on a file system that has no nameless ones.
    Hidden(TempPath),
    /// Nowhere: a pipe or device takes it as it comes.
    None,
}

impl Destination {
    /// Fails at once if `path` cannot or must not be written.
    pub fn prepare<'a>(
        path: &Path,
        force: bool,
        inputs: impl Iterator<Item = &'a Path>,
    ) -> Result<Self> {
        let refuse = |cause, remedy| Err(refusal(path, cause, remedy));
        let existing = fs::metadata(path).ok();
        if let Some(existing) = &existing {
            let identity = |file: &fs::Metadata| (file.dev(), file.ino());
            let mut inputs = inputs.filter_map(|input| fs::metadata(input).ok());
            if inputs.any(|input| identity(&input) == identity(existing)) {
                return refuse(
                    "is one of the traces to read",
                    "choose another name with -o",
                );
            } else if existing.is_dir() {
                return refuse("is a folder", "name a file with -o");
            } else if existing.is_file() && !force {
                return refuse("exists", IF_IT_EXISTS);
            }
        }
        let resolved = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let opened = match existing {
            Some(special) if !special.is_file() => {
                File::create(path).map(|file| (file, Draft::None))
            }
            _ => draft_in(folder_of(&resolved)),
        };
        let (file, draft) = opened.map_err(|cause| unwritable(path, cause))?;
        if file.is_terminal() {
            return refuse("is a terminal", "name a file with -o");
        }
        Ok(Self {
            file,
            draft,
            path: resolved,
            may_overwrite: force,
        })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Gives the file its name.
    pub fn commit(self) -> Result<()> {
        let hidden = match self.draft {
            Draft::None => return Ok(()),
            Draft::Hidden(hidden) => Ok(hidden),
            Draft::Nameless => give_hidden_name(&self.file, folder_of(&self.path)),
        };
        let committed = hidden.and_then(|hidden| {
            // A network file system may report a full disk only now.
            self.file.sync_data()?;
            match self.may_overwrite {
                true => Ok(hidden.persist(&self.path)?),
                false => Ok(hidden.persist_noclobber(&self.path)?),
            }
        });
        committed.map_err(|cause| unwritable(&self.path, cause))
    }
}

/// Says that `path` must not be written, because it `cause`, as in "is a folder".
fn refusal(path: &Path, cause: &str, remedy: &str) -> Error {
    with_status(anyhow!("{} {cause}", path.display()), remedy, 1)
}

pub fn unwritable(path: &Path, cause: io::Error) -> Error {
    let error = Error::from(cause).context(format!("cannot write {}", path.display()));
    with_status(
        error,
        "choose another place with -o, in a writable folder with free space",
        1,
    )
}

fn folder_of(path: &Path) -> &Path {
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

fn draft_in(folder: &Path) -> io::Result<(File, Draft)> {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    match rustix::fs::open(folder, flags, Mode::from(MODE)) {
        Ok(file) => Ok((file.into(), Draft::Nameless)),
        Err(rustix::io::Errno::OPNOTSUPP) => {
            let hidden = Builder::new()
                .permissions(Permissions::from_mode(MODE))
                .tempfile_in(folder);
            let (file, path) = hidden?.into_parts();
            Ok((file, Draft::Hidden(path)))
        }
        Err(cause) => Err(cause.into()),
    }
}

fn give_hidden_name(file: &File, folder: &Path) -> io::Result<TempPath> {
    let source = format!("/proc/self/fd/{}", file.as_raw_fd());
    let link = |name: &Path| {
        Ok(rustix::fs::linkat(
            CWD,
            &source,
            CWD,
            name,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    };
    Ok(Builder::new().make_in(folder, link)?.into_temp_path())
}
