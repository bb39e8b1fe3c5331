//! An output folder that appears whole or not at all.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::{IF_IT_EXISTS, folder_of, refusal, unwritable};

pub struct Folder {
    /// A hidden neighbour. It holds the draft, and at the end what that replaces.
    hidden: TempDir,
    /// With links resolved, so that overwriting keeps them.
    path: PathBuf,
    replaces: bool,
}

impl Folder {
    /// Fails at once if `path` cannot or must not be written. Even `force` replaces only a folder
    /// that `is_export`, so that a slip of the hand cannot delete anything else.
    pub fn prepare(path: &Path, force: bool, is_export: fn(&Path) -> bool) -> Result<Self> {
        let refuse = |cause, remedy| refusal(path, cause, remedy);
        let replaces = match fs::read_dir(path).map(|mut entries| entries.next().is_some()) {
            Ok(true) if !is_export(path) => {
                let remedy = "name a new or empty folder with -o; --force replaces only an export";
                return Err(refuse("holds other files than those of an export", remedy));
            }
            Ok(true) if !force => return Err(refuse("exists", IF_IT_EXISTS)),
            Ok(has_entries) => has_entries,
            Err(_) if path.exists() && !path.is_dir() => {
                return Err(refuse("is a file", "name a new or empty folder with -o"));
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => false,
            Err(cause) => return Err(unwritable(path, cause)),
        };
        let resolved = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let parent = folder_of(&resolved);
        let hidden = fs::create_dir_all(parent)
            .and_then(|()| TempDir::with_prefix_in(".wavescope-draft-", parent))
            .map_err(|cause| unwritable(path, cause))?;
        let folder = Self {
            hidden,
            path: resolved,
            replaces,
        };
        fs::create_dir(folder.draft()).map_err(|cause| unwritable(path, cause))?;
        Ok(folder)
    }

    /// The empty folder to fill.
    pub fn draft(&self) -> PathBuf {
        self.hidden.path().join("new")
    }

    /// Gives the folder its name.
    pub fn commit(self) -> Result<()> {
        self.rename().map_err(|cause| unwritable(&self.path, cause))
    }

    /// In two steps, since the file systems of clusters cannot exchange two names in one.
    fn rename(&self) -> io::Result<()> {
        let old = self.hidden.path().join("old");
        if self.replaces {
            fs::rename(&self.path, &old)?;
        }
        // This takes the place of an empty folder, and of nothing else.
        let renamed = fs::rename(self.draft(), &self.path);
        if renamed.is_err() && self.replaces {
            fs::rename(&old, &self.path)?;
        }
        renamed
    }
}
