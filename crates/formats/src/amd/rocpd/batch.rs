//! Inserting rows many at a time, which is several times faster than one by one.

use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, Result, params_from_iter};

const ROWS: usize = 64;

pub enum Cell {
    Null,
    Number(u64),
    Real(f64),
    Word(&'static str),
    Text(String),
}

impl ToSql for Cell {
    #[inline]
    fn to_sql(&self, to: Assign) -> Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Number(number) => ValueRef::Integer(number.cast_signed()),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Word(text) => ValueRef::Text(text.as_bytes()),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
        };
        value.to_sql(to)
    }
}

/// The rows that wait for one table.
pub struct Batch {
    /// The statement, up to its rows.
    head: String,
    row: String,
    width: usize,
    cells: Vec<Cell>,
    whole: String,
}

impl Batch {
    /// `columns` are separated by spaces. One that is the same in every row is `name=value`.
    pub fn new(table: &str, columns: &str) -> Self {
        let columns = columns
            .split(' ')
            .map(|column| column.split_once('=').unwrap_or((column, "?")));
        let (names, values): (Vec<_>, Vec<_>) = columns.unzip();
        let mut batch = Self {
            head: format!(
                "INSERT OR FAIL INTO {table} (\"{}\") VALUES ",
                names.join("\",\"")
            ),
            row: format!("({})", values.join(",")),
            width: values.iter().filter(|&&value| value == "?").count(),
            cells: Vec::new(),
            whole: String::new(),
        };
        batch.whole = batch.statement(ROWS);
        batch
    }

    fn statement(&self, rows: usize) -> String {
        self.head.clone() + &vec![self.row.as_str(); rows].join(",")
    }

    #[inline]
    pub fn add(
        &mut self,
        database: &Connection,
        row: impl IntoIterator<Item = Cell>,
    ) -> Result<()> {
        self.cells.extend(row);
        if self.cells.len() == ROWS * self.width {
            database
                .prepare_cached(&self.whole)?
                .execute(params_from_iter(&self.cells))?;
            self.cells.clear();
        }
        Ok(())
    }

    pub fn finish(self, database: &Connection) -> Result<()> {
        if !self.cells.is_empty() {
            let statement = self.statement(self.cells.len() / self.width);
            database.execute(&statement, params_from_iter(&self.cells))?;
        }
        Ok(())
    }
}
