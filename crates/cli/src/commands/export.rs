//! `wavescope export`

mod destination;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use wavescope_analysis::Error;
use wavescope_formats::perfetto;

use crate::traces::{self, Traces};
use destination::Destination;

/// Write a trace in another tool's format
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    traces: Traces,

    /// The format to write
    #[arg(long, value_enum, default_value_t = Format::Perfetto)]
    format: Format,

    /// Where to write
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// Overwrite the file if it exists
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A timeline to open at ui.perfetto.dev
    Perfetto,
}

pub fn run(args: Args) -> Result<()> {
    let mut sources = args.traces.open()?;
    let inputs = sources.iter().map(|source| source.path());
    let destination = Destination::prepare(&args.output, args.force, inputs)?;
    let mut output = BufWriter::with_capacity(1 << 16, destination.file());
    let written = match args.format {
        Format::Perfetto => perfetto::write(&mut sources, &mut output),
    };
    let flushed =
        written.and_then(|caveats| output.flush().map(|()| caveats).map_err(Error::Output));
    drop(output);
    let caveats = flushed.map_err(|error| match error {
        Error::Output(cause) => destination::unwritable(&args.output, cause),
        _ => traces::with_remedy(error),
    })?;
    destination.commit()?;
    traces::declare(&caveats);
    Ok(())
}
