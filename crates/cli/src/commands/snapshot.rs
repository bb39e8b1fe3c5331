//! `wavescope snapshot`

use std::io::{self, BufRead, BufReader};

use anyhow::{Context, Result, anyhow};
use wavescope_channel::socket;

use crate::error::Remedy;
use crate::processes;
use crate::recording::{closing, output::OutputArgs};

const REMEDY: &str = "start the program with `wavescope record --last 30s`; without --last, its \
                      trace can be read while it is being written";

const OUTPUT_HELP: &str =
    "Where to write the trace [default: snapshot.wscope, or snapshot.2.wscope and so on]";

/// Write what `record --last` holds now, and leave it running
#[derive(clap::Args)]
#[command(mut_arg("output", |arg| arg.help(OUTPUT_HELP).long_help(None)))]
pub struct Args {
    /// The process id of `wavescope record` or `wavescope attach`, or of any process that `record` started
    pid: u32,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<()> {
    let pid = args.pid;
    processes::check_is_ours(pid)?;
    let collector = processes::lineage(pid).find_map(socket::name_of_collector);
    let collector = collector.with_context(|| format!("process {pid} is not being recorded"));
    let mut trace = socket::ask_for_snapshot(&collector.remedy(REMEDY)?)
        .map(BufReader::new)
        .and_then(|mut trace| trace.fill_buf().map(drop).map(|()| trace))
        .with_context(|| format!("the recorder of process {pid} does not answer"))
        .remedy("if it has been stopped, continue it with `kill -CONT`")?;
    if trace.buffer().is_empty() {
        return Err(anyhow!("process {pid} has no flight recorder")).remedy(REMEDY);
    }
    let (mut output, mut file) = args.output.create("snapshot")?;
    io::copy(&mut trace, &mut file).map_err(|cause| output.explain(cause))?;
    output.commit();
    closing::report(output.path(), None, args.output.quiet);
    Ok(())
}
