//! The trace's file, made before the program starts so that a mistake costs no run.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use wavescope_collector::{Collector, Settings};
use wavescope_trace::Run;

use crate::error::{self, Remedy, with_status};
use crate::job;

/// Where a trace goes, and what is said of it.
#[derive(clap::Args)]
pub struct OutputArgs {
    /// Where to write the trace [default: run.wscope, or run.2.wscope and so on if that exists]
    ///
    /// Each rank of a parallel job writes a file of its own, as in run.rank0.wscope.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Overwrite the file if it exists
    #[arg(long)]
    force: bool,

    /// Print no summary of the trace; warnings are still printed
    #[arg(short, long)]
    pub quiet: bool,
}

impl OutputArgs {
    /// The file that they mean for this process, with no search for a free name.
    pub fn path(&self, stem: &str) -> PathBuf {
        let default = PathBuf::from(format!("{stem}.wscope"));
        resolve(Some(self.output.as_ref().unwrap_or(&default)))
    }

    /// Creates the file that they mean, or else one named after `stem`.
    pub fn create(&self, stem: &str) -> Result<(Output, File)> {
        match self.output.is_none() && !self.force {
            true => Output::create_default(stem),
            false => Output::create(self.path(stem), self.force),
        }
    }
}

pub struct Output {
    path: PathBuf,
    /// Where the trace is until the program has started, and the older file that it then replaces.
    draft: Option<(PathBuf, PathBuf)>,
}

/// The file that `-o` means for this process. Each rank of a parallel job has its own.
pub fn resolve(path: Option<&Path>) -> PathBuf {
    let path = path.unwrap_or(Path::new("run.wscope"));
    match job::rank().filter(|_| path.is_file() || !path.exists()) {
        Some(rank) => {
            let extension = path.extension().unwrap_or_default();
            (path.with_extension(format!("rank{rank}"))).with_added_extension(extension)
        }
        None => path.into(),
    }
}

/// A slip of the hand must not destroy the program.
pub fn check_is_not(path: &Path, program: &Path) -> Result<()> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    match identity(path).is_some() && identity(path) == identity(program) {
        true => Err(anyhow!("{} is the program itself", path.display()))
            .remedy("give -o the name for the trace"),
        false => Ok(()),
    }
}

impl Output {
    /// Takes the first free one of `STEM.wscope`, `STEM.2.wscope` and so on.
    fn create_default(stem: &str) -> Result<(Self, File)> {
        let later = (2u64..).map(|number| format!("{stem}.{number}.wscope"));
        for name in [format!("{stem}.wscope")].into_iter().chain(later) {
            let path = resolve(Some(Path::new(&name)));
            let output = Self { path, draft: None };
            match File::create_new(&output.path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(output.explain(error)),
                Ok(file) => return Ok((output, file)),
            }
        }
        unreachable!("no directory holds so many files")
    }

    pub fn create(path: PathBuf, force: bool) -> Result<(Self, File)> {
        let mut output = Self { path, draft: None };
        if force && output.path.is_file() {
            // Failing this, the old file is overwritten at once.
            let old = output.path.canonicalize().unwrap_or(output.path.clone());
            let draft = old.with_added_extension(format!("new-{}", std::process::id()));
            if let Ok(file) = File::create_new(&draft) {
                output.draft = Some((draft, old));
                return Ok((output, file));
            }
        }
        let opened = match force {
            true => File::create(&output.path),
            false => File::create_new(&output.path),
        };
        let file = opened.map_err(|error| output.explain(error))?;
        Ok((output, file))
    }

    /// Begins the trace in its `file`, or removes that.
    pub fn start_collector(&self, file: File, run: Run, settings: Settings) -> Result<Collector> {
        let collector = Collector::start(file, run, settings).inspect_err(|_| self.discard());
        collector.map_err(|cause| self.explain(cause))
    }

    /// `outcome` is what the collector said at its end.
    pub fn warn_unless_written(&self, outcome: io::Result<()>) {
        if let Err(cause) = outcome {
            error::warn(format_args!(
                "recording stopped early, because {} could not be written: {}; what it holds can be read",
                self.path.display(),
                error::without_errno(cause),
            ));
        }
    }

    /// The program has started, so an older file gives way.
    pub fn commit(&mut self) {
        if let Some((draft, old)) = self.draft.take()
            && fs::rename(&draft, old).is_err()
        {
            self.path = draft;
        }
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
        if let Some((draft, _)) = &self.draft {
            let _ = fs::remove_file(draft);
        } else if self.is_plain_file() && !self.path.is_symlink() {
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
