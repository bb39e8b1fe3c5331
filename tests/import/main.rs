//! Other tools' traces, read by `wavescope sql` and `wavescope summary`.

#[allow(dead_code, reason = "the tests of reports use the rest")]
#[path = "../reports/fixture.rs"]
mod fixture;

mod bad_input;
mod databases;
mod folders;
mod json;
mod on_request;
mod round_trip;
mod tables;

use std::fs;
use std::io::Write;

use serde_json::Value;
use wavescope_testkit::{Output, TempDir, Trace, temp_dir, wavescope};

const KERNELS: &str = include_str!("files/app_kernel_trace.csv");
const CALLS: &str = include_str!("files/app_hip_api_trace.csv");
const KINETO: &str = include_str!("files/kineto.json");
const STATISTICS: &str = "Name,Calls,TotalDurationNs,AverageNs,Percentage\nsaxpy,2,10,5,100\n";

/// Some files in a folder of their own. A single one is read by its own path.
struct Files {
    folder: TempDir,
    trace: Trace,
}

impl Files {
    fn new(files: &[(&str, impl AsRef<[u8]>)]) -> Self {
        let folder = temp_dir();
        for (name, content) in files {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let trace = match files {
            [(name, _)] => Trace::at(folder.path().join(name)),
            _ => Trace::at(folder.path()),
        };
        Self { folder, trace }
    }

    /// A file whose name says nothing of its format.
    fn one(content: impl AsRef<[u8]>) -> Self {
        Self::new(&[("input", content)])
    }

    #[track_caller]
    fn table(&self, query: &str) -> Value {
        self.trace.table(query)
    }

    /// What is said on standard error.
    #[track_caller]
    fn remarks(&self) -> Output {
        let sql = fixture::command("sql", &self.trace);
        sql.args(["-q", "SELECT 1"]).succeed()
    }

    #[track_caller]
    fn is_refused(&self, cause: &str) {
        let output = wavescope().arg("summary").arg(self.trace.path());
        let output = output.exit_with(1);
        output.assert_stderr_has(cause).assert_stderr_has("help: ");
    }
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
