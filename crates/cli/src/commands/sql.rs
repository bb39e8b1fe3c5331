//! `wavescope sql`

use std::io::{self, IsTerminal};

use anyhow::Result;
use wavescope_analysis::sql;

use crate::traces::{self, Traces};

/// Answer an SQL query about a trace
///
/// The dialect is SQLite's, and queries only read. The main tables are kernels, calls, copies,
/// fills, ranges, marks, allocations and devices; a wrong or empty query lists all tables with
/// their columns. Times are nanoseconds, and NULL when unknown.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavescope sql run.wscope -q \
    'SELECT short_name, count(*), avg(end_ns - start_ns) FROM kernels GROUP BY 1'")]
pub struct Args {
    #[command(flatten)]
    traces: Traces,

    /// One SELECT statement
    #[arg(short, long, allow_hyphen_values = true)]
    query: String,

    /// How to write the rows
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,

    /// In CSV, put no apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    verbatim: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

pub fn run(args: Args) -> Result<()> {
    let format = match args.format {
        Format::Table => sql::Format::Table,
        Format::Json => sql::Format::Json,
        Format::Csv => sql::Format::Csv {
            guard_formulas: !args.verbatim,
            escape_controls: io::stdout().is_terminal(),
        },
    };
    let mut sources = args.traces.open()?;
    let caveats = traces::print(|output| sql::query(&mut sources, &args.query, format, output))?;
    traces::declare(&caveats);
    Ok(())
}
