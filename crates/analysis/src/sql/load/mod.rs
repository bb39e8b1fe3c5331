//! Fills the tables of `schema.sql`. Each row lists its values in the order of the columns there.

mod activity;
mod state;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, Result, Statement};
use wavescope_trace::{Text, ThreadId};

use super::cell::Cell;
use crate::{Catalog, Error, Source, TracedProcess};
use activity::Activity;

/// Reads the sources into those tables that are `wanted`, or into all.
pub fn load(
    database: &Connection,
    wanted: Option<&BTreeSet<String>>,
    sources: &mut [Box<dyn Source>],
) -> Result<Catalog, Error> {
    let tables = Tables { database, wanted };
    database.execute_batch("BEGIN").map_err(Error::temporary)?;
    let mut activity = Activity::new(&tables).map_err(Error::temporary)?;
    let catalog = Catalog::read(sources, |process, event| {
        activity.add(process, event).map_err(Error::temporary)
    })?;
    let threads = activity.threads.unwrap_or_default();
    tables
        .fill_state(&catalog, threads)
        .map_err(Error::temporary)?;
    database
        .execute_batch("COMMIT; PRAGMA query_only = ON")
        .map_err(Error::temporary)?;
    Ok(catalog)
}

struct Tables<'a> {
    database: &'a Connection,
    wanted: Option<&'a BTreeSet<String>>,
}

/// Adds rows to one table, unless the query has no use for it.
struct Table<'a>(Option<Statement<'a>>);

/// Adds a row to a [`Table`]. The values are worked out only if it is wanted.
macro_rules! insert {
    ($table:expr, $($cell:expr),* $(,)?) => {
        match &mut $table.0 {
            Some(statement) => execute(statement, &[], &[$(&$cell),*]),
            None => Ok(()),
        }
    };
}
use insert;

fn execute(statement: &mut Statement<'_>, first: &[&dyn Cell], rest: &[&dyn Cell]) -> Result<()> {
    let values = first.iter().chain(rest).map(|cell| cell.value());
    statement
        .execute(rusqlite::params_from_iter(values))
        .map(drop)
}

impl<'a> Tables<'a> {
    fn wants(&self, name: &str) -> bool {
        self.wanted.is_none_or(|wanted| wanted.contains(name))
    }

    fn table(&self, name: &str) -> Result<Table<'a>> {
        if !self.wants(name) {
            return Ok(Table(None));
        }
        let columns = self
            .database
            .prepare(&format!("SELECT * FROM {name}"))?
            .column_count();
        let insert = format!(
            "INSERT INTO {name} VALUES ({})",
            vec!["?"; columns].join(", ")
        );
        Ok(Table(Some(self.database.prepare(&insert)?)))
    }
}

fn known(text: &Text) -> Option<&Text> {
    (!text.is_empty()).then_some(text)
}

/// For numbers that cannot be zero, which other tools' traces may lack.
fn nonzero<T: Default + PartialEq>(number: T) -> Option<T> {
    (number != T::default()).then_some(number)
}

fn pid(process: &TracedProcess) -> Option<u32> {
    process.pid().and_then(nonzero)
}

/// The threads that were active, by process number.
type Threads = HashMap<usize, HashSet<ThreadId>>;
