//! Asking questions of a trace, through `wavescope sql`.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Output, TempDir, temp_dir, wavescope};

/// A finished `wavescope record`. It dereferences to its trace.
#[derive(Debug)]
pub struct Recording {
    /// The program's status and streams. Standard error also holds `record`'s own messages.
    pub output: Output,
    /// What was recorded.
    pub trace: Trace,
}

impl Deref for Recording {
    type Target = Trace;

    fn deref(&self) -> &Trace {
        &self.trace
    }
}

/// A trace file.
#[derive(Debug)]
pub struct Trace {
    path: PathBuf,
    _owner: Option<TempDir>,
}

impl Trace {
    /// The trace at `path`.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            _owner: None,
        }
    }

    /// A place for a new trace, in a directory of its own that is removed on drop.
    pub fn temporary() -> Self {
        let dir = temp_dir();
        Self {
            path: dir.path().join("run.wscope"),
            _owner: Some(dir),
        }
    }

    /// Where the trace is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The rows of a query.
    #[track_caller]
    pub fn sql(&self, query: &str) -> Vec<Row> {
        let command = wavescope().arg("sql").arg(&self.path);
        let output = command.args(["-q", query, "--format", "json"]).succeed();
        let rows: Vec<Map<_, _>> = convert(output.json(), query);
        rows.into_iter().map(Row).collect()
    }

    /// The rows of a query as tuples, such as `(String, i64, Option<i64>)`.
    #[track_caller]
    pub fn rows<T: DeserializeOwned>(&self, query: &str) -> Vec<T> {
        let values = |row: Row| Value::from_iter(row.0.into_iter().map(|(_, value)| value));
        convert(self.sql(query).into_iter().map(values).collect(), query)
    }

    /// The rows of a query as an array of arrays, to compare with a `json!` literal.
    #[track_caller]
    pub fn table(&self, query: &str) -> Value {
        self.rows::<Value>(query).into()
    }

    /// What `wavescope summary --json` says.
    #[track_caller]
    pub fn summary(&self) -> Value {
        let command = wavescope().args(["summary", "--json"]).arg(&self.path);
        command.succeed().json()
    }

    /// The values of a query that has one column.
    #[track_caller]
    pub fn column<T: DeserializeOwned>(&self, query: &str) -> Vec<T> {
        let rows = self.rows::<(T,)>(query);
        rows.into_iter().map(|(value,)| value).collect()
    }

    /// The row of a query that has exactly one.
    #[track_caller]
    pub fn row(&self, query: &str) -> Row {
        let mut rows = self.sql(query);
        assert_eq!(rows.len(), 1, "{query}: {rows:#?}");
        rows.remove(0)
    }

    /// The value of a query that has one row and one column.
    #[track_caller]
    pub fn value<T: DeserializeOwned>(&self, query: &str) -> T {
        let values = self.row(query).0.into_iter().map(|(_, value)| value);
        convert::<(T,)>(values.collect(), query).0
    }

    /// The integer that a query gives.
    #[track_caller]
    pub fn int(&self, query: &str) -> i64 {
        self.value(query)
    }

    /// The strings of a query that has one column.
    #[track_caller]
    pub fn texts(&self, query: &str) -> Vec<String> {
        self.column(query)
    }
}

/// One row of a query's result.
#[derive(Clone, Debug, PartialEq)]
pub struct Row(pub Map<String, Value>);

impl Row {
    /// A column's value. Ask for an `Option` if it can be NULL.
    #[track_caller]
    pub fn get<T: DeserializeOwned>(&self, column: &str) -> T {
        match self.0.get(column) {
            Some(value) => convert(value.clone(), column),
            None => panic!("no column {column} in {self:?}"),
        }
    }

    /// An integer column's value.
    #[track_caller]
    pub fn int(&self, column: &str) -> i64 {
        self.get(column)
    }

    /// A text column's value.
    #[track_caller]
    pub fn text(&self, column: &str) -> String {
        self.get(column)
    }
}

#[track_caller]
fn convert<T: DeserializeOwned>(value: Value, origin: &str) -> T {
    match T::deserialize(&value) {
        Ok(converted) => converted,
        Err(error) => panic!("{origin}: {error} in {value}"),
    }
}
