//! Printing what a command has found in a trace.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use anyhow::Result;
use wavescope_analysis::{Caveat, Error, json};

use crate::traces::with_remedy;

/// The form of a report.
#[derive(clap::Args)]
pub struct AnswerArgs {
    /// Print all of it as JSON, in place of the text
    #[arg(long)]
    json: bool,

    /// How many rows to show of each list
    #[arg(long, value_name = "N", default_value_t = 10, conflicts_with = "json")]
    top: usize,
}

impl AnswerArgs {
    /// Prints a report as JSON, or as the `text` with that many rows. Both hold the caveats.
    pub fn print<R: serde::Serialize>(
        &self,
        report: &R,
        text: impl FnOnce(&R, usize) -> String,
        caveats: &[Caveat],
    ) -> Result<()> {
        print(|output| {
            let written = match self.json {
                true => json::write_document(output, report),
                false => output.write_all(text(report, self.top).as_bytes()),
            };
            written.map_err(Error::Output)
        })?;
        // Whoever sends the report to a file or a program may never look at them.
        if !io::stdout().is_terminal() {
            declare(caveats);
        }
        Ok(())
    }
}

/// Lets `report` write to standard output.
pub fn print<T>(
    report: impl FnOnce(&mut BufWriter<StdoutLock<'_>>) -> Result<T, Error>,
) -> Result<T> {
    let mut output = BufWriter::new(io::stdout().lock());
    let result = report(&mut output).map_err(with_remedy)?;
    output
        .flush()
        .map_err(|error| with_remedy(Error::Output(error)))?;
    Ok(result)
}

/// Says on standard error what is missing from a report, or doubtful in it.
pub fn declare(caveats: &[Caveat]) {
    let lines = caveats
        .iter()
        .map(|caveat| format!("wavescope: {caveat}\n"));
    // A failure has nowhere to go.
    let _ = io::stderr().write_all(lines.collect::<String>().as_bytes());
}
