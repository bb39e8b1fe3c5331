//! `wavescope export` in other profilers' formats, read back by programs that are not ours.

#[allow(dead_code, reason = "the tests of reports use the rest")]
#[path = "../reports/fixture.rs"]
mod fixture;

mod demo;
mod destinations;
mod once;
mod rows;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use wavescope_testkit::{Output, Perfetto, Run, TempDir, Trace, repository, temp_dir, wavescope};

/// The files of one export. They are, or begin with, `x`.
struct Export {
    format: &'static str,
    folder: TempDir,
    output: Output,
}

/// A name, a start and an end.
type Slice = (String, u64, u64);

impl Export {
    #[track_caller]
    fn new(trace: &Trace, format: &'static str, options: &[&str]) -> Self {
        let folder = temp_dir();
        let export = wavescope().arg("export").arg(trace.path()).args(options);
        let export = export
            .args(["--format", format, "-o"])
            .arg(folder.path().join("x"));
        Self {
            format,
            output: export.succeed(),
            folder,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        names_in(&self.folder)
    }

    #[track_caller]
    fn read(&self, what: &str, name: &str, more: &str) -> Value {
        let reader = Run::new("python3").arg(repository().join("tests/exports/read.py"));
        reader
            .arg(what)
            .arg(self.path(name))
            .arg(more)
            .succeed()
            .json()
    }

    /// Some columns of a CSV file, as text.
    #[track_caller]
    fn columns(&self, name: &str, columns: &str) -> Value {
        self.read("columns", name, columns)
    }

    #[track_caller]
    fn query(&self, query: &str) -> Value {
        self.read("query", "x", query)
    }

    /// The `ranges` or the `kernels`, sorted. Every file has to be well formed.
    #[track_caller]
    fn slices(&self, sort: &str) -> Vec<Slice> {
        let mut slices: Vec<Slice> = if self.format == "pftrace" {
            let category = if sort == "ranges" {
                "marker_api"
            } else {
                "kernel_dispatch"
            };
            let query = format!(
                "SELECT name, ts, ts + dur FROM slice WHERE category = '{category}' AND dur > 0"
            );
            Perfetto::at(self.path("x")).rows(&query)
        } else {
            serde_json::from_value(self.read(self.format, "x", sort)).unwrap()
        };
        slices.sort();
        slices
    }
}

fn names_in(folder: &TempDir) -> Vec<String> {
    let entries = fs::read_dir(folder.path()).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}
