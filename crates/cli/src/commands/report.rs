//! `wavescope report`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use wavescope_report::Report;

use crate::answer;
use crate::destination::{self, Destination};
use crate::traces::{self, Traces};

/// Write one HTML file to read offline or send on
///
/// It holds the findings of `advise`, a timeline, tables and charts.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    traces: Traces,

    /// Where to write the page
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,

    /// Overwrite the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut sources = args.traces.open()?;
    let inputs = sources.iter().map(|source| source.path());
    let destination = Destination::prepare(&args.output, args.force, inputs)?;
    let report = Report::read(&mut sources).map_err(traces::with_remedy)?;
    let written = destination.file().write_all(report.html.as_bytes());
    written.map_err(|cause| destination::unwritable(&args.output, cause))?;
    destination.commit()?;
    answer::declare(&report.caveats);
    Ok(())
}
