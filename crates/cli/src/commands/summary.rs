//! `wavescope summary`

use std::num::NonZeroUsize;

use anyhow::Result;
use wavescope_analysis::summary::Summary;

use crate::answer::AnswerArgs;
use crate::traces::{self, Traces};

/// Show where the time went
///
/// It gives what each GPU and rank did, and the top kernels, copies, calls and ranges. The JSON has
/// every row, with full, short and mangled names.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    traces: Traces,

    #[command(flatten)]
    answer: AnswerArgs,

    /// How many cores to use; the result is the same [default: all, up to 16]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub fn run(args: Args) -> Result<()> {
    let mut sources = args.traces.open()?;
    let summary = match args.jobs {
        Some(jobs) => Summary::read_with_jobs(&mut sources, jobs),
        None => Summary::read(&mut sources),
    };
    let summary = summary.map_err(traces::with_remedy)?;
    args.answer.print(&summary, Summary::text, &summary.caveats)
}
