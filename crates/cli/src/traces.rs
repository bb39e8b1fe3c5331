//! The arguments that name traces and a part of them, and opening those.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wavescope_analysis::cut::Cut;
use wavescope_analysis::{Error, Source};

use crate::error::with_status;
use crate::{progress, quantity};

/// The traces that a command reads.
#[derive(clap::Args)]
pub struct Traces {
    /// Trace files, or folders of them. Several are read as one run
    ///
    /// Besides Wavescope's own, they may be those of rocprofv3, rocprofv2, rocprof, rpd or PyTorch's
    /// profiler. The format is told from the content.
    #[arg(value_name = "TRACE", required = true)]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    cutting: Cutting,
}

impl Traces {
    /// Finds the files, checks that they are traces, and cuts them.
    pub fn open(&self) -> anyhow::Result<Vec<Box<dyn Source>>> {
        self.cutting.open(&self.paths).map_err(with_remedy)
    }
}

/// The options that choose a part of a run.
#[derive(clap::Args)]
pub struct Cutting {
    /// Begin this long after the start of the run, as in 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = quantity::duration, help_heading = CUTTING)]
    from: Option<Duration>,

    /// End this long after the start of the run
    #[arg(long, value_name = "TIME", value_parser = quantity::duration, help_heading = CUTTING)]
    to: Option<Duration>,

    /// Keep the ranges of this name, and all that was launched in them. * stands for any text
    #[arg(long, value_name = "NAME", help_heading = CUTTING)]
    range: Vec<String>,

    /// Keep these processes, by their ids
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = CUTTING)]
    #[arg(value_parser = quantity::numbers)]
    pid: Vec<RangeInclusive<u32>>,

    /// Keep these ranks, as in 0,4-7
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = CUTTING)]
    #[arg(value_parser = quantity::numbers)]
    rank: Vec<RangeInclusive<u32>>,

    /// Keep these GPUs, by the program's number, PCI address or UUID
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = CUTTING)]
    device: Vec<String>,
}

const CUTTING: &str = "To read only a part";

impl Cutting {
    /// The chosen part of the run at `paths`. Reading it shows progress on a terminal.
    pub fn open(&self, paths: &[impl AsRef<Path>]) -> Result<Vec<Box<dyn Source>>, Error> {
        let cut = Cut {
            from_ns: self.from.map(quantity::nanoseconds),
            to_ns: self.to.map(quantity::nanoseconds),
            ranges: self.range.clone(),
            pids: self.pid.iter().cloned().flatten().collect(),
            ranks: self.rank.iter().cloned().flatten().collect(),
            devices: self.device.clone(),
        };
        cut.apply(progress::watch(wavescope_formats::open(paths)?))
    }
}

/// Turns a report's failure into a command's.
pub fn with_remedy(error: Error) -> anyhow::Error {
    let remedy = error.remedy().to_owned();
    with_status(error.into(), remedy, 1)
}
