//! Writes a query's rows as they come.

use std::borrow::Cow;
use std::io::{self, Write};

use rusqlite::Statement;
use rusqlite::types::ValueRef;

use super::failed;
use crate::spreadsheet::is_formula;
use crate::terminal::{self, Align, counted};
use crate::{Caveat, Error, json};

/// A table's columns are sized to fit this many rows. Later rows may stick out.
const MEASURED_ROWS: usize = 1000;

/// A longer value does not widen its column for the other rows.
const WIDEST_COLUMN: usize = 100;

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns, for people.
    Table,
    /// RFC 4180, with a header.
    Csv {
        /// Put an apostrophe before text that a spreadsheet would take for a formula.
        guard_formulas: bool,
        /// Spell out control characters, for a terminal.
        escape_controls: bool,
    },
    /// An array of objects with the keys in column order.
    Json,
}

/// Runs the statement. Returns a caveat if the format had to change any value.
pub fn write(
    statement: &mut Statement<'_>,
    format: Format,
    output: &mut impl Write,
) -> Result<Option<Caveat>, Error> {
    match format {
        Format::Table => write_with(statement, Table::default(), output),
        Format::Json => write_with(statement, Json::default(), output),
        Format::Csv {
            guard_formulas,
            escape_controls,
        } => {
            let csv = Csv {
                guard_formulas,
                escape_controls,
                guarded: 0,
            };
            write_with(statement, csv, output)
        }
    }
}

trait Printer {
    fn header(&mut self, names: &[String], output: &mut impl Write) -> io::Result<()>;
    fn row(&mut self, values: &[ValueRef<'_>], output: &mut impl Write) -> io::Result<()>;
    fn finish(self, output: &mut impl Write) -> io::Result<Option<Caveat>>;
}

fn write_with(
    statement: &mut Statement<'_>,
    mut printer: impl Printer,
    output: &mut impl Write,
) -> Result<Option<Caveat>, Error> {
    let names = distinct(statement.column_names());
    let mut rows = statement.query([]).map_err(failed)?;
    // Most queries that fail do so at their first step, and then nothing has been written.
    let mut next = rows.next().map_err(failed)?;
    printer.header(&names, output).map_err(Error::Output)?;
    while let Some(row) = next {
        let values: Result<Vec<_>, _> = (0..names.len()).map(|index| row.get_ref(index)).collect();
        printer
            .row(&values.map_err(failed)?, output)
            .map_err(Error::Output)?;
        next = rows.next().map_err(failed)?;
    }
    printer.finish(output).map_err(Error::Output)
}

/// Renames repeated columns to `name_2` and so on, since parsers keep only one of equal keys.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut distinct = Vec::new();
    for name in names {
        let mut candidate = name.to_owned();
        for number in 2.. {
            if !distinct.contains(&candidate) {
                break;
            }
            candidate = format!("{name}_{number}");
        }
        distinct.push(candidate);
    }
    distinct
}

/// A value as text. NULL is empty, and a blob is hexadecimal.
fn plain(value: ValueRef<'_>) -> Cow<'_, str> {
    match value {
        ValueRef::Null => "".into(),
        ValueRef::Integer(number) => number.to_string().into(),
        ValueRef::Real(number) => format!("{number:?}").into(),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes),
        ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    }
}

#[derive(Default)]
struct Json {
    /// Each key with the punctuation around it.
    keys: Vec<Vec<u8>>,
    has_rows: bool,
}

impl Printer for Json {
    fn header(&mut self, names: &[String], output: &mut impl Write) -> io::Result<()> {
        for name in names {
            let mut key = if self.keys.is_empty() { b"{" } else { b"," }.to_vec();
            json::write(&mut key, name)?;
            key.push(b':');
            self.keys.push(key);
        }
        output.write_all(b"[")
    }

    fn row(&mut self, values: &[ValueRef<'_>], output: &mut impl Write) -> io::Result<()> {
        output.write_all(if self.has_rows { b",\n" } else { b"\n" })?;
        self.has_rows = true;
        for (key, &value) in self.keys.iter().zip(values) {
            output.write_all(key)?;
            match value {
                ValueRef::Null => output.write_all(b"null")?,
                ValueRef::Integer(number) => write!(output, "{number}")?,
                ValueRef::Real(number) => json::write(output, &number)?,
                ValueRef::Text(_) | ValueRef::Blob(_) => json::write(output, &plain(value))?,
            }
        }
        output.write_all(b"}")
    }

    fn finish(self, output: &mut impl Write) -> io::Result<Option<Caveat>> {
        output.write_all(if self.has_rows { b"\n]\n" } else { b"]\n" })?;
        Ok(None)
    }
}

struct Csv {
    guard_formulas: bool,
    escape_controls: bool,
    guarded: u64,
}

impl Csv {
    fn text(&mut self, text: &str, output: &mut impl Write) -> io::Result<()> {
        let guard = if self.guard_formulas && is_formula(text) {
            "'"
        } else {
            ""
        };
        self.guarded += guard.len() as u64;
        let text = if self.escape_controls {
            terminal::escape(text)
        } else {
            text.into()
        };
        // Always quoted, so that empty text differs from NULL, and so that a spreadsheet that
        // splits at semicolons or tabs is less likely to split text.
        write!(output, "\"{guard}{}\"", text.replace('"', "\"\""))
    }
}

impl Printer for Csv {
    fn header(&mut self, names: &[String], output: &mut impl Write) -> io::Result<()> {
        let names: Vec<_> = names
            .iter()
            .map(|name| ValueRef::Text(name.as_bytes()))
            .collect();
        self.row(&names, output)
    }

    fn row(&mut self, values: &[ValueRef<'_>], output: &mut impl Write) -> io::Result<()> {
        for (index, &value) in values.iter().enumerate() {
            if index > 0 {
                output.write_all(b",")?;
            }
            match value {
                ValueRef::Text(_) | ValueRef::Blob(_) => self.text(&plain(value), output)?,
                // Parsers skip an empty line.
                ValueRef::Null if values.len() == 1 => output.write_all(b"\"\"")?,
                _ => output.write_all(plain(value).as_bytes())?,
            }
        }
        output.write_all(b"\r\n")
    }

    fn finish(self, _: &mut impl Write) -> io::Result<Option<Caveat>> {
        Ok((self.guarded > 0).then(|| {
            let message = format!(
                "put an apostrophe before {} that a spreadsheet would run as a formula; \
                 --verbatim leaves text as it is",
                counted(self.guarded, "cell", "cells")
            );
            Caveat::note("guarded-cells", message)
        }))
    }
}

#[derive(Default)]
struct Table {
    columns: Vec<(usize, Align)>,
    /// The header and the first rows, until the columns are sized.
    waiting: Vec<Vec<String>>,
    is_sized: bool,
}

impl Table {
    fn size_and_flush(&mut self, output: &mut impl Write) -> io::Result<()> {
        self.is_sized = true;
        for cells in &self.waiting {
            for ((width, _), cell) in self.columns.iter_mut().zip(cells) {
                *width = terminal::width(cell).min(WIDEST_COLUMN).max(*width);
            }
        }
        let rule = self.columns.iter().map(|&(width, _)| "-".repeat(width));
        self.waiting.insert(1, rule.collect());
        let mut lines = self.waiting.drain(..);
        lines.try_for_each(|cells| {
            writeln!(output, "{}", terminal::table_line(&cells, &self.columns))
        })
    }
}

impl Printer for Table {
    fn header(&mut self, names: &[String], _: &mut impl Write) -> io::Result<()> {
        self.columns = vec![(0, Align::Left); names.len()];
        self.waiting.push(
            names
                .iter()
                .map(|name| terminal::escape(name).into())
                .collect(),
        );
        Ok(())
    }

    fn row(&mut self, values: &[ValueRef<'_>], output: &mut impl Write) -> io::Result<()> {
        let cells = values.iter().map(|&value| match value {
            ValueRef::Null => "NULL".into(),
            ValueRef::Text(bytes) => terminal::escape_bytes(bytes),
            _ => plain(value).into_owned(),
        });
        let cells: Vec<_> = cells.collect();
        if self.is_sized {
            return writeln!(output, "{}", terminal::table_line(&cells, &self.columns));
        }
        for ((_, align), value) in self.columns.iter_mut().zip(values) {
            if matches!(value, ValueRef::Integer(_) | ValueRef::Real(_)) {
                *align = Align::Right;
            }
        }
        self.waiting.push(cells);
        if self.waiting.len() > MEASURED_ROWS {
            self.size_and_flush(output)?;
        }
        Ok(())
    }

    fn finish(mut self, output: &mut impl Write) -> io::Result<Option<Caveat>> {
        if !self.is_sized {
            self.size_and_flush(output)?;
        }
        Ok(None)
    }
}
