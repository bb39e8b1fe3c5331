//! `wavescope advise`

use anyhow::Result;
use wavescope_analysis::advice::Advice;

use crate::answer::AnswerArgs;
use crate::traces::{self, Traces};

/// Say why the GPU was idle or slow, and what to change, the greatest saving first
#[derive(clap::Args)]
#[command(mut_arg("top", |top| top.default_value("5").help("How many findings to show")))]
pub struct Args {
    #[command(flatten)]
    traces: Traces,

    #[command(flatten)]
    answer: AnswerArgs,
}

pub fn run(args: Args) -> Result<()> {
    let advice = Advice::read(&mut args.traces.open()?).map_err(traces::with_remedy)?;
    args.answer.print(&advice, Advice::text, &advice.caveats)
}
