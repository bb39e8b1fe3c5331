//! `wavescope diff`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use wavescope_analysis::Error;
use wavescope_analysis::diff::{DEFAULT_DRIFT, Diff, Outcome, Run};
use wavescope_analysis::terminal::escape_path;

use crate::answer::AnswerArgs;
use crate::traces::{self, Cutting};
use crate::{error, quantity};

/// Compare two runs: did it get faster, by how much, and why
#[derive(clap::Args)]
#[command(after_help = "Exit status:\n  \
    0  the runs were compared, and any gate passed\n  \
    1  a trace could not be read\n  \
    2  the command line is wrong\n  \
    3  with --fail-above: the later run is slower\n  \
    4  with --fail-above: a trace is empty or incomplete, so there is no telling")]
pub struct Args {
    /// The earlier run: a trace file, or a folder of them
    before: PathBuf,

    /// The later run
    after: PathBuf,

    /// Exit with status 3 if wall time or GPU busy time rose by more than this, and beyond noise
    #[arg(long, value_name = "PERCENT", value_parser = quantity::percentage)]
    #[arg(allow_negative_numbers = true)]
    fail_above: Option<f64>,

    /// How much two runs of one program differ on your machine by chance [default: 3]
    #[arg(long, value_name = "PERCENT", value_parser = quantity::percentage)]
    drift: Option<f64>,

    #[command(flatten)]
    answer: AnswerArgs,

    #[command(flatten)]
    cutting: Cutting,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let [before, after] = [&args.before, &args.after];
    let (before, after) = (read(&args.cutting, before)?, read(&args.cutting, after)?);
    let drift = args.drift.unwrap_or(DEFAULT_DRIFT);
    let diff = Diff::new([&before, &after], drift, args.fail_above);
    let printed = args.answer.print(&diff, Diff::text, &diff.caveats);
    if !io::stdout().is_terminal() {
        diff.gate.iter().for_each(|gate| error::say(&gate.message));
    }
    // A reader that leaves early, as `head` does, must not open the gate.
    match diff.gate.map(|gate| gate.outcome) {
        Some(Outcome::Failed) => Ok(3.into()),
        Some(Outcome::Undecided) => Ok(4.into()),
        Some(Outcome::Passed) | None => printed.map(|()| ExitCode::SUCCESS),
    }
}

fn read(cutting: &Cutting, path: &Path) -> Result<Run> {
    let run = cutting
        .open(&[path])
        .and_then(|mut sources| Run::read(&mut sources));
    match run {
        // A cut's error does not say which of the runs it is about.
        Err(error @ Error::Query { .. }) => {
            Err(traces::with_remedy(error)).context(format!("in {}", escape_path(path)))
        }
        run => run.map_err(traces::with_remedy),
    }
}
