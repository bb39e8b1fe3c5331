//! `wavescope doctor`

mod binary;
mod driver;
pub(super) mod loader;
mod nvidia;
mod program;
mod runtimes;
mod self_test;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use wavescope_analysis::terminal::{counted, escape, wrap};
use wavescope_channel::clock;

use crate::error::explain;
use crate::libraries::{Libraries, OVERRIDE_VARIABLE, Origin};
use crate::recording::use_counter;
use loader::Loader;

/// Say what this machine has, what is missing, and how to fix it
///
/// Exits with 1 if it finds a problem that would spoil a recording. Files that you name are read,
/// never run.
#[derive(clap::Args)]
pub struct Args {
    /// Check these programs or tool libraries, and the libraries that they would load
    #[arg(value_name = "FILE", conflicts_with = "self_test")]
    files: Vec<OsString>,

    #[command(flatten)]
    self_test: self_test::Args,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Ok,
    /// Worth knowing, though recording may still work.
    Note,
    Problem,
}

#[derive(Debug)]
struct Finding {
    level: Level,
    fact: String,
    remedy: Option<String>,
}

impl Level {
    fn finding(self, fact: impl Into<String>) -> Finding {
        Finding {
            level: self,
            fact: fact.into(),
            remedy: None,
        }
    }
}

impl Finding {
    fn help(self, remedy: impl Into<String>) -> Self {
        let remedy = Some(remedy.into());
        Self { remedy, ..self }
    }

    fn from_error(error: &anyhow::Error) -> Self {
        let (cause, remedy) = explain(error);
        Self {
            remedy: remedy.map(Into::into),
            ..Level::Problem.finding(cause.replace("\n ", ""))
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.self_test.is_asked_for() {
        return self_test::run(&args.self_test);
    }
    let loader = Loader::new();
    let version = concat!("Wavescope ", env!("CARGO_PKG_VERSION"));
    let mut sections = vec![
        (version.to_string(), vec![libraries(), clock()]),
        ("AMD driver".into(), driver::examine(Path::new("/"))),
    ];
    if args.files.is_empty() {
        sections.push(("ROCm".into(), runtimes::installed(&loader)));
    }
    sections.push(("NVIDIA".into(), nvidia::examine(Path::new("/"))));
    for file in &args.files {
        sections.push((file.display().to_string(), program::examine(file, &loader)));
    }

    let mut out = io::stdout().lock();
    let mut problems = 0;
    for (title, findings) in &sections {
        writeln!(out, "{}", escape(title))?;
        for finding in findings {
            let label = match finding.level {
                Level::Ok => "  ok       ",
                Level::Note => "  note     ",
                Level::Problem => "  PROBLEM  ",
            };
            writeln!(out, "{}", wrap(label, &escape(&finding.fact)).trim_end())?;
            if let Some(remedy) = &finding.remedy {
                let help = wrap("           help: ", &escape(remedy));
                writeln!(out, "{}", help.trim_end())?;
            }
            problems += u64::from(finding.level == Level::Problem);
        }
        writeln!(out)?;
    }
    match problems {
        0 => writeln!(out, "No problem found.")?,
        _ => writeln!(out, "{} found.", counted(problems, "problem", "problems"))?,
    }
    Ok(ExitCode::from(u8::from(problems > 0)))
}

fn libraries() -> Finding {
    let libraries = match Libraries::locate() {
        Ok(libraries) => libraries,
        Err(error) => return Finding::from_error(&error),
    };
    let origin = match libraries.origin() {
        Origin::Override => format!("set by {OVERRIDE_VARIABLE}"),
        Origin::Installation => "installed".into(),
        Origin::Cache => "unpacked".into(),
    };
    Level::Ok.finding(format!("libraries {origin}: {}", libraries.dir().display()))
}

fn clock() -> Finding {
    let variable = clock::VARIABLE;
    match (use_counter(), clock::counter_is_reliable()) {
        (Err(error), _) => Finding::from_error(&error),
        (Ok(true), true) => Level::Ok.finding("clock: the processor's time-stamp counter"),
        (Ok(true), false) => Level::Note
            .finding("clock: the time-stamp counter, though it may drift or differ between cores")
            .help(format!("unset {variable} if times look wrong")),
        (Ok(false), true) => Level::Ok.finding(format!("clock: CLOCK_BOOTTIME, set by {variable}")),
        (Ok(false), false) => Level::Note.finding(
            "clock: CLOCK_BOOTTIME, since the time-stamp counter cannot be trusted here; times are \
             right, but each event costs a little more",
        ),
    }
}
