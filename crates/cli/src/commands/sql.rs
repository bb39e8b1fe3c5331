//! `wavescope sql`

use std::io::{self, IsTerminal};

use anyhow::Result;
use wavescope_analysis::sql;

use crate::answer;
use crate::traces::Traces;

/// Answer an SQL query about a trace
///
/// The dialect is SQLite's, and queries only read. The main tables are kernels, calls, copies,
/// fills, ranges, marks, allocations and devices; a wrong or empty query lists all tables with
/// their columns. Times are nanoseconds, and NULL when unknown.
#[derive(clap::Args)]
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
    /// Columns, for reading
    Table,
    /// With a line of headings
    Csv,
    /// An array with an object for each row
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
    let caveats = answer::print(|output| sql::query(&mut sources, &args.query, format, output))?;
    answer::declare(&caveats);
    Ok(())
}
