//! The names of an export's files, which appear together or not at all.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use tempfile::{Builder, NamedTempFile, TempDir, TempPath};
use wavescope_analysis::spreadsheet::is_formula;
use wavescope_analysis::terminal::escape_path;
use wavescope_analysis::{Caveat, Error, Source};

use super::text::Output;
use super::{Options, PID, Written};

const DRAFT_PREFIX: &str = ".wavescope-";

pub struct Files<'a> {
    pattern: &'a Path,
    options: &'a Options,
    inputs: Vec<PathBuf>,
    /// The prefix of the current process.
    prefix: RefCell<OsString>,
    /// How many processes have had each id. Hosts and containers each have their own.
    pids: RefCell<HashMap<u32, u32>>,
    drafts: RefCell<Vec<(TempPath, PathBuf)>>,
    folders: RefCell<Vec<TempDir>>,
    has_guarded_formula: Cell<bool>,
}

impl<'a> Files<'a> {
    pub fn new(pattern: &'a Path, options: &'a Options, sources: &[Box<dyn Source>]) -> Self {
        let inputs = sources.iter().map(|source| source.path().canonicalize());
        Self {
            pattern,
            options,
            inputs: inputs.flatten().collect(),
            prefix: RefCell::default(),
            pids: RefCell::default(),
            drafts: RefCell::default(),
            folders: RefCell::default(),
            has_guarded_formula: Cell::new(false),
        }
    }

    /// Names the files that follow after one of `processes` processes.
    pub fn begin_process(&self, pid: u32, processes: usize) {
        let mut pids = self.pids.borrow_mut();
        let id = match *pids.entry(pid).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => pid.to_string(),
            uses => format!("{pid}-{uses}"),
        };
        let pattern = self.pattern.as_os_str().as_bytes();
        let mut prefix = pattern.to_vec();
        while let Some(at) = find_pid(&prefix) {
            prefix.splice(at..at + PID.len(), id.bytes());
        }
        if processes > 1 && prefix == pattern {
            let extension = self.pattern.extension().filter(|_| self.options.whole_name);
            let at = prefix.len() - extension.map_or(0, |extension| extension.len() + 1);
            prefix.splice(at..at, format!("_{id}").bytes());
        }
        self.prefix.replace(OsString::from_vec(prefix));
    }

    /// The name of the current process's file that ends in `ending`.
    pub fn path(&self, ending: &str) -> PathBuf {
        let mut path = self.prefix.borrow().clone();
        if !self.options.whole_name {
            path.push(ending);
        }
        path.into()
    }

    /// The deepest folder that does not depend on the process.
    fn draft_folder(&self) -> io::Result<PathBuf> {
        let mut folders = self.pattern.ancestors().skip(1);
        let fixed = folders.find(|folder| find_pid(folder.as_os_str().as_bytes()).is_none());
        let folder = fixed.unwrap_or(Path::new(""));
        let folder = Path::new(".").join(folder);
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// A hidden folder, which lasts until the files have their names.
    pub fn scratch_folder(&self) -> io::Result<PathBuf> {
        let folder = TempDir::with_prefix_in(DRAFT_PREFIX, self.draft_folder()?)?;
        let path = folder.path().to_owned();
        self.folders.borrow_mut().push(folder);
        Ok(path)
    }

    /// A hidden file.
    pub fn unnamed(&self) -> io::Result<NamedTempFile> {
        draft_in(&self.draft_folder()?)
    }

    /// Says what a draft will be called.
    pub fn name(&self, draft: NamedTempFile, ending: &str) -> io::Result<()> {
        self.name_as(draft.into_temp_path(), self.path(ending))
    }

    pub fn name_as(&self, draft: TempPath, path: PathBuf) -> io::Result<()> {
        self.check(&path)?;
        self.drafts.borrow_mut().push((draft, path));
        Ok(())
    }

    fn create_as(&self, path: PathBuf) -> io::Result<File> {
        let (file, draft) = self.unnamed()?.into_parts();
        self.name_as(draft, path).map(|()| file)
    }

    pub fn create_file(&self, ending: &str) -> io::Result<File> {
        self.create_as(self.path(ending))
    }

    pub fn create(&self, ending: &str) -> io::Result<Output> {
        self.create_file(ending).map(Output::new)
    }

    /// A file whose name has the prefix's last part in the middle.
    pub fn create_between(&self, beginning: &str, ending: &str) -> io::Result<Output> {
        let (path, mut name) = (self.path(ending), OsString::from(beginning));
        name.extend(path.file_name());
        self.create_as(path.with_file_name(name)).map(Output::new)
    }

    fn check(&self, path: &Path) -> io::Result<()> {
        let Ok(existing) = path.canonicalize() else {
            return Ok(());
        };
        let (kind, cause) = if self.inputs.contains(&existing) {
            (io::ErrorKind::InvalidInput, "is one of the traces to read")
        } else if !existing.is_file() {
            (io::ErrorKind::InvalidInput, "is not an ordinary file")
        } else if self.options.keep_existing {
            (io::ErrorKind::AlreadyExists, "exists")
        } else {
            return Ok(());
        };
        let message = format!("{} {cause}", escape_path(path));
        Err(io::Error::new(kind, message))
    }

    /// Whether `text` needs an apostrophe in front, lest a spreadsheet run it.
    #[inline]
    pub fn guards(&self, text: &str) -> bool {
        let guards = is_formula(text) && !self.options.verbatim;
        if guards {
            self.has_guarded_formula.set(true);
        }
        guards
    }

    /// Gives every file its name.
    pub fn commit(self, mut caveats: Vec<Caveat>) -> Result<Written, Error> {
        if self.has_guarded_formula.get() {
            caveats.push(Caveat::note(
                "formula",
                "an apostrophe was put before text that a spreadsheet would run as a formula; \
                 `wavescope export --verbatim` leaves it as it is",
            ));
        }
        let mut files = Vec::new();
        for (draft, path) in self.drafts.into_inner() {
            // Replacing the file behind a link keeps the link.
            let target = path.canonicalize().unwrap_or_else(|_| path.clone());
            (target.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| put_in_place(draft, &target))
                .map_err(Error::Output)?;
            files.push(path);
        }
        Ok(Written { files, caveats })
    }
}

fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = Builder::new();
    builder.prefix(DRAFT_PREFIX);
    (builder.permissions(Permissions::from_mode(0o666))).tempfile_in(folder)
}

/// A link can lead to another file system, where the file needs a draft of its own.
fn put_in_place(draft: TempPath, target: &Path) -> io::Result<()> {
    match (draft.persist(target), target.parent()) {
        (Err(failed), Some(folder)) if failed.error.kind() == io::ErrorKind::CrossesDevices => {
            let mut copy = draft_in(folder)?;
            io::copy(&mut File::open(&failed.path)?, copy.as_file_mut())?;
            Ok(copy.into_temp_path().persist(target)?)
        }
        (outcome, _) => Ok(outcome?),
    }
}

fn find_pid(path: &[u8]) -> Option<usize> {
    (path.windows(PID.len())).position(|window| window == PID.as_bytes())
}
