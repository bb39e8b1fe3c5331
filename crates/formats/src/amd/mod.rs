//! The files of AMD's profilers, and Chrome's trace format, written from any trace.
//!
//! `run` turns a trace into rows as rocprofv3 sees them. Each format is a `Sink` for the rows of
//! one process.

mod agents;
mod chrome;
mod csv;
mod domain;
mod files;
mod json;
mod kernel_names;
mod kinds;
mod lanes;
mod legacy;
mod otf2;
mod pftrace;
mod rocpd;
mod run;
mod samples;
mod statistics;
mod summary;
mod text;

use std::io;
use std::path::{Path, PathBuf};

use wavescope_analysis::{Caveat, Error, Source};

pub use domain::Domain;
pub use kernel_names::demangle;
pub use summary::{SummaryOptions, Unit, summary};

use files::Files;
use run::{Row, Run, Scope, View};
use statistics::Statistics;

/// In a prefix, this stands for the id of each process.
pub const PID: &str = "%pid%";

/// What to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// rocprofv3's `PREFIX_kernel_trace.csv` and its like.
    Csv,
    /// `PREFIX_results.json`
    Json,
    /// `PREFIX_results.db`
    Rocpd,
    /// `PREFIX_results.pftrace`
    Pftrace,
    /// `PREFIX_results.otf2`, with a file of definitions and a folder beside it.
    Otf2,
    /// `PREFIX.json`, in Chrome's trace format as PyTorch's Kineto writes it.
    Chrome,
    /// `rocprof`'s `PREFIX.csv`. Statistics add `PREFIX.stats.csv` and its like, and `PREFIX.json`.
    V1,
    /// For the prefix `DIR/X`, `rocprofv2`'s `DIR/results_X.csv` and its like. GPU work is also
    /// listed as HIP's activity if [`Domain::HipRuntime`] is chosen, and copies as HSA's if
    /// [`Domain::HsaCore`] is.
    V2,
}

/// The form of kernels' names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KernelNames {
    /// `void blas::scale<float>(float*)`
    #[default]
    Demangled,
    /// `_ZN4blas5scaleIfEEvPT_.kd`
    Mangled,
    /// `scale`
    Truncated,
}

/// How CSV files number CPUs and GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AgentIndex {
    /// `Agent 3`, by the driver's node number.
    Absolute,
    /// `Agent 1`, counting only the nodes that the job may use.
    #[default]
    Relative,
    /// `GPU 0`
    TypeRelative,
}

/// What rocprofv3's flags choose.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The domains to write; `None` for all that the trace holds.
    pub domains: Option<Vec<Domain>>,
    /// Add statistics by name.
    pub stats: bool,
    /// The form of kernels' names.
    pub kernel_names: KernelNames,
    /// Call each kernel by the innermost pushed range around its launch, or else by the latest mark.
    pub kernel_rename: bool,
    /// How CSV files number agents.
    pub agent_index: AgentIndex,
    /// Give GPU work a track for each hardware queue, not for each stream.
    pub group_by_queue: bool,
    /// Give the kernel file of `rocprof` its columns of times.
    pub timestamps: bool,
    /// Write text to CSV as it is, even if a spreadsheet would run it as a formula.
    pub verbatim: bool,
    /// Fail rather than replace a file.
    pub keep_existing: bool,
    /// For a format of one file: the prefix is that file's whole name.
    pub whole_name: bool,
    /// Replaces defaults in the JSON file's `metadata.config`, which tells what the command line was.
    pub config: serde_json::Map<String, serde_json::Value>,
}

impl Options {
    fn wants(&self, domain: Domain) -> bool {
        (self.domains.as_ref()).is_none_or(|domains| domains.contains(&domain))
    }
}

/// What came of an export.
#[derive(Debug, Default)]
pub struct Written {
    /// The new files.
    pub files: Vec<PathBuf>,
    /// What is missing from them, or doubtful in them.
    pub caveats: Vec<Caveat>,
}

/// The writer of one process's files.
trait Sink {
    /// Rows come in order of their start, or for GPU work, of its launch.
    fn row(&mut self, row: &Row<'_>) -> io::Result<()>;

    /// `statistics` is empty unless it was asked for.
    fn finish(self: Box<Self>, statistics: &Statistics) -> io::Result<()>;
}

/// Writes a run. `prefix` is a folder, which is made if need be, and the start of each file's name.
///
/// Each process that did something gets its own files. Its id takes the place of [`PID`], or
/// else, if there are several processes, follows the prefix. No file appears until all are whole.
pub fn write(
    sources: &mut [Box<dyn Source>],
    format: Format,
    prefix: &Path,
    options: &Options,
) -> Result<Written, Error> {
    check(format)?;
    let files = Files::new(prefix, options, sources);
    // A command that prints a summary puts it in its JSON too.
    let has_summary = options.config.get("summary_output") == Some(&true.into());
    let keeps_statistics = options.stats || has_summary && format == Format::Json;
    let view = if format == Format::Chrome {
        View::Program
    } else {
        View::Runtime
    };
    let (run, activity) = Run::read(sources, options, view)?;
    let mut statistics = Statistics::default();
    let mut sink: Option<Box<dyn Sink>> = None;
    run.replay(activity, |step| match step {
        run::Step::Begin(scope) => {
            files.begin_process(scope.pid, run.process_count());
            sink = Some(open(format, scope, &files)?);
            Ok(())
        }
        run::Step::Row(row) => {
            if keeps_statistics {
                statistics.add(row);
            }
            sink.as_mut().map_or(Ok(()), |sink| sink.row(row))
        }
        run::Step::End => {
            let statistics = std::mem::take(&mut statistics);
            sink.take().map_or(Ok(()), |sink| sink.finish(&statistics))
        }
    })?;
    drop(sink);
    files.commit(run.caveats.to_vec())
}

fn open<'a>(format: Format, scope: &'a Scope, files: &'a Files) -> io::Result<Box<dyn Sink + 'a>> {
    Ok(match format {
        Format::Csv => Box::new(csv::Csv::new(scope, files)),
        Format::Json => Box::new(json::Json::new(scope, files)?),
        Format::Rocpd => Box::new(rocpd::Rocpd::new(scope, files)?),
        Format::Pftrace => Box::new(pftrace::Pftrace::new(scope, files)?),
        Format::Otf2 => Box::new(otf2::Otf2::new(scope, files)?),
        Format::Chrome => Box::new(chrome::Chrome::new(scope, files.create(".json")?)),
        Format::V1 => Box::new(legacy::v1::V1::new(scope, files)?),
        Format::V2 => Box::new(legacy::v2::V2::new(scope, files)),
    })
}

/// Fails if this machine cannot write the format, so that a command can say so before a long run.
pub fn check(format: Format) -> Result<(), Error> {
    if format != Format::Otf2 || otf2::library::is_present() {
        return Ok(());
    }
    Err(Error::Query {
        cause: "cannot load version 3 of the OTF2 library".into(),
        remedy: format!(
            "install it (on Debian, `apt install otf2-tools`), or set {} to its file",
            otf2::library::VARIABLE
        ),
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::Value;
    use tempfile::TempDir;

    use super::*;

    /// Exports rows of rocprofv3's table of calls and markers, with the prefix `out`.
    fn export(rows: &str, format: Format) -> TempDir {
        let folder = TempDir::new().unwrap();
        let [input, prefix] = ["in.csv", "out"].map(|name| folder.path().join(name));
        let header = "Domain,Function,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
        fs::write(&input, format!("{header}\n{rows}")).unwrap();
        let mut sources = crate::open(&[input]).unwrap();
        write(&mut sources, format, &prefix, &Options::default()).unwrap();
        folder
    }

    #[test]
    fn a_call_without_times_encloses_nothing() {
        let rows = "HIP_RUNTIME_API,hipFree,7,1,,\nHIP_RUNTIME_API,hipInit,7,2,10,20\n";
        let folder = export(rows, Format::Json);
        let text = fs::read(folder.path().join("out_results.json")).unwrap();
        let json: Value = serde_json::from_slice(&text).unwrap();
        let call = &json["rocprofiler-sdk-tool"][0]["buffer_records"]["hip_api"][0];
        assert_eq!(call["start_timestamp"], 10);
        assert_eq!(call["correlation_id"]["ancestor"], 0);
    }

    mod once {
        use super::*;

        #[test]
        #[ignore = "needs OTF2: run `cargo xtask test`"]
        fn an_archive_of_nothing_but_marks_has_a_location() {
            let folder = export("MARKER_CORE_API,here,7,1,10,10\n", Format::Otf2);
            let mut print = std::process::Command::new("otf2-print");
            print.args(["--warnings-as-errors", "--show-global-defs"]);
            let output = print.arg(folder.path().join("out_results.otf2")).output();
            let output = output.unwrap();
            assert!(output.status.success(), "{output:?}");
            let text = String::from_utf8_lossy(&output.stdout);
            let locations = text.lines().filter(|line| line.starts_with("LOCATION "));
            assert_eq!(locations.count(), 1);
        }
    }
}
