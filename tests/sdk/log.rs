//! What `log_tool.c` prints.

use std::path::PathBuf;

use serde_json::Value;
use wavescope_testkit::{Output, Row};

pub const ENTER: i64 = 1;
pub const EXIT: i64 = 2;

pub fn library() -> PathBuf {
    crate::tool("log_tool.c").library()
}

pub struct Log(pub Vec<Row>);

impl Log {
    pub fn of(output: &Output) -> Self {
        let lines = output.stdout.lines().filter(|line| line.starts_with('{'));
        Self(
            lines
                .map(|line| Row(serde_json::from_str(line).expect(line)))
                .collect(),
        )
    }

    /// The lines that have all the fields of the JSON object `wanted`.
    pub fn all(&self, wanted: Value) -> Vec<&Row> {
        let wanted = wanted.as_object().expect("an object");
        let matches = |row: &&Row| {
            wanted
                .iter()
                .all(|(key, value)| row.0.get(key) == Some(value))
        };
        self.0.iter().filter(matches).collect()
    }

    #[track_caller]
    pub fn one(&self, wanted: Value) -> &Row {
        let rows = self.all(wanted.clone());
        assert_eq!(rows.len(), 1, "{wanted}: {rows:#?}");
        rows[0]
    }

    pub fn position(&self, row: &Row) -> usize {
        self.0
            .iter()
            .position(|other| std::ptr::eq(other, row))
            .expect("a line of this log")
    }

    /// The name of each kernel that ran, in the order of dispatch, without the runtime's own.
    pub fn kernels(&self) -> Vec<String> {
        let mut records = self.all(serde_json::json!({"what": "kernel_dispatch"}));
        records.sort_by_key(|record| record.int("dispatch_id"));
        let names = records
            .into_iter()
            .map(|record| self.symbol_of(record).text("name"));
        names
            .filter(|name| !name.starts_with("__amd_rocclr"))
            .collect()
    }

    #[track_caller]
    pub fn symbol_of(&self, dispatch: &Row) -> &Row {
        let op = "CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER";
        self.one(
            serde_json::json!({"op": op, "phase": ENTER, "kernel_id": dispatch.int("kernel_id")}),
        )
    }
}

pub fn span(row: &Row) -> (i64, i64) {
    (row.int("start_timestamp"), row.int("end_timestamp"))
}
