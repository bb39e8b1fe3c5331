//! The program that is recorded. It opens the runtime as any program may, and knows nothing of the
//! recorder but ROCTx.

mod compile;
mod functions;
mod runtime;
mod visit;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::{Diary, Vendor};
use runtime::Runtime;

/// What the program is told.
#[derive(Clone, Debug)]
pub struct Task {
    /// It works on every GPU of this vendor, in turn.
    pub vendor: Vendor,
    /// HIP, or CUDA's driver.
    pub library: PathBuf,
    /// Whether counters are being read.
    pub is_counted: bool,
    /// Where to keep the [`Diary`].
    pub diary: PathBuf,
}

/// Something that the machine lacks, with the remedy. It is no fault of Wavescope's.
#[derive(Debug)]
struct Obstacle(String);

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Task {
    /// `timed` or `counted`.
    pub fn purpose(&self) -> &'static str {
        if self.is_counted { "counted" } else { "timed" }
    }

    /// As words of a command line.
    pub fn to_words(&self) -> [OsString; 4] {
        let [vendor, purpose] = [self.vendor.name(), self.purpose()].map(OsString::from);
        let [library, diary] = [&self.library, &self.diary].map(OsString::from);
        [vendor, purpose, library, diary]
    }

    /// The reverse of [`Task::to_words`].
    pub fn from_words(words: &[OsString]) -> Result<Self> {
        let [vendor, purpose, library, diary] = words else {
            bail!("a task has four words");
        };
        let mut vendors = [Vendor::Amd, Vendor::Nvidia].into_iter();
        Ok(Self {
            vendor: (vendors.find(|it| vendor == it.name())).context("no such vendor")?,
            library: library.into(),
            is_counted: purpose == "counted",
            diary: diary.into(),
        })
    }

    /// Is the program. An obstacle is no error: it goes into the diary.
    pub fn run(&self) -> Result<()> {
        // A kernel that hangs must not outlast those who were waiting for it.
        set_parent_process_death_signal(Some(Signal::KILL))?;
        let mut diary = Diary::default();
        if let Err(error) = self.visit_all(&mut diary) {
            diary.obstacle = Some(error.downcast::<Obstacle>()?.0);
        }
        self.begin(&mut diary, "exiting".into())
    }

    fn visit_all(&self, diary: &mut Diary) -> Result<()> {
        self.begin(diary, "starting the runtime".into())?;
        let runtime = Runtime::open(self.vendor, &self.library)?;
        let gpus = runtime.start()?;
        diary.runtime = Some(runtime.version()?);
        let mut compiled = HashMap::new();
        for gpu in 0..gpus {
            self.begin(diary, format!("making the kernels for GPU {gpu}"))?;
            runtime.choose(gpu)?;
            let target = runtime.target(gpu)?;
            if !compiled.contains_key(&target) {
                let (compiler, code) = compile::kernels(&self.library, target.as_deref())?;
                diary.compiler = Some(compiler.into());
                compiled.insert(target.clone(), code);
            }
            self.begin(diary, format!("working on GPU {gpu}"))?;
            let visit = visit::carry_out(&runtime, gpu, &compiled[&target], self.is_counted)?;
            diary.visits.push(visit);
        }
        Ok(())
    }

    fn begin(&self, diary: &mut Diary, step: String) -> Result<()> {
        diary.step = step;
        diary.write(&self.diary).context("cannot write the diary")
    }
}
