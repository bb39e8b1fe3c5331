//! Runs the program once for each job, and writes that job's files.
//!
//! As for passes of counters, the process replaces itself between jobs.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Termination};
use std::time::SystemTime;

use anyhow::{Context, Result};
use clap::{Args, FromArgMatches};
use wavescope_formats::amd::{self, Domain, Format, Options, SummaryOptions};

use crate::commands::record;
use crate::error::{self, Remedy, mistake};
use crate::{answer, launch, traces};

/// The next job, the status so far, and when the first job started.
pub const VARIABLE: &str = "WAVESCOPE_NEXT_JOB";

#[derive(Default)]
pub struct Job {
    /// The options for `wavescope record`, apart from the file and what `options` calls for.
    pub record: Vec<String>,
    /// Where it was written, if in a file.
    pub origin: Option<String>,
    /// The directory, and the start of each file's name.
    pub prefix: PathBuf,
    pub formats: Vec<Format>,
    pub options: Options,
    /// With `stdout`, `stderr` or a word for the file's name.
    pub summary: Option<(SummaryOptions, String)>,
}

/// Where this process has got to.
pub struct Progress {
    next: usize,
    status: u8,
    /// Seconds since the Unix epoch.
    pub started: u64,
}

impl Progress {
    pub fn resume() -> Self {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let resumed = launch::progress::decode(&text).map(|(numbers, _)| numbers);
        let [next, status, started] = resumed.unwrap_or([0, 0, now.as_secs()]);
        Self {
            next: next as usize,
            status: status as u8,
            started,
        }
    }
}

/// Reads some of `wavescope`'s own options.
pub fn parse<A: Args + FromArgMatches>(words: impl IntoIterator<Item = OsString>) -> Result<A> {
    let command = A::augment_args(clap::Command::new("wavescope")).no_binary_name(true);
    let parsed = command.try_get_matches_from(words);
    parsed
        .and_then(|found| A::from_arg_matches(&found))
        .map_err(|error| {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default();
            let cause: Vec<_> = cause
                .trim_start_matches("error: ")
                .split_whitespace()
                .collect();
            mistake(cause.join(" "), "--help lists the flags")
        })
}

impl Job {
    /// The recording itself, which is kept beside the files that are made from it.
    fn trace(&self) -> PathBuf {
        let pid = std::process::id().to_string();
        let prefix = self.prefix.to_string_lossy().replace(amd::PID, &pid);
        format!("{prefix}.wscope").into()
    }

    fn topics(&self) -> String {
        let topic = |domain: &Domain| match domain {
            Domain::HipRuntime | Domain::HipCompiler => "hip,cuda",
            Domain::HsaCore | Domain::HsaAmd | Domain::HsaImage | Domain::HsaFinalizer => "hsa",
            Domain::Marker => "marker",
            Domain::MemoryCopy => "copy",
            // An allocation has the times of its call.
            Domain::MemoryAllocation => "memory,api",
            Domain::Rccl => "rccl",
            _ => "kernel",
        };
        let domains = self.options.domains.iter().flatten().map(topic);
        let for_names = self.options.kernel_rename.then_some("marker");
        Vec::from_iter(domains.chain(for_names)).join(",")
    }

    fn arguments(&self, program: &[OsString]) -> Result<record::Args> {
        let own = ["--force".into(), format!("--trace={}", self.topics())];
        let words = self.record.iter().chain(&own).map(OsString::from);
        let mut output = OsString::from("--output=");
        output.push(self.trace());
        parse(
            words
                .chain([output, "--".into()])
                .chain(program.iter().cloned()),
        )
    }

    /// Finds what would fail, before anything has run.
    pub fn check(&self, program: &[OsString]) -> Result<()> {
        let checked = || {
            self.arguments(program)?.check()?;
            let summary = self.summary.as_ref().map(|(summary, _)| summary.check());
            let formats = self.formats.iter().map(|&format| amd::check(format));
            formats
                .chain(summary)
                .try_for_each(|result| result.map_err(traces::with_remedy))
        };
        match &self.origin {
            Some(origin) => checked().context(origin.clone()),
            None => checked(),
        }
    }

    /// The options, with what the files say of the command line.
    fn described_options(&self) -> Options {
        let mut options = self.options.clone();
        let config = &mut options.config;
        for (key, format) in [
            ("csv_output", Format::Csv),
            ("json_output", Format::Json),
            ("pftrace_output", Format::Pftrace),
            ("otf2_output", Format::Otf2),
            ("rocpd_output", Format::Rocpd),
        ] {
            config.insert(key.into(), self.formats.contains(&format).into());
        }
        let name = self.prefix.file_name().map(Path::new);
        for (key, part) in [("output_path", self.prefix.parent()), ("output_file", name)] {
            config.extend(part.map(|part| (key.into(), part.to_string_lossy().into())));
        }
        if let Some((tables, place)) = &self.summary {
            config.extend([
                ("summary_output".into(), true.into()),
                ("summary".into(), tables.overall.into()),
                ("summary_per_domain".into(), tables.per_domain.into()),
                ("summary_groups".into(), tables.groups.clone().into()),
                (
                    "summary_unit".into(),
                    format!("{:?}", tables.unit).to_lowercase().into(),
                ),
                ("summary_file".into(), place.as_str().into()),
            ]);
        }
        options
    }

    fn export(&self, trace: &Path) -> Result<(), wavescope_analysis::Error> {
        let open = || wavescope_formats::open(&[trace]);
        let (options, mut caveats) = (self.described_options(), Vec::new());
        for &format in &self.formats {
            let written = amd::write(&mut open()?, format, &self.prefix, &options)?;
            let is_new = |caveat: &_| !caveats.contains(caveat);
            let new: Vec<_> = written.caveats.into_iter().filter(is_new).collect();
            caveats.extend(new);
            for file in written.files {
                error::say(format!("wrote {}", file.display()));
            }
        }
        if let Some((tables, place)) = &self.summary {
            for (pid, text) in amd::summary(&mut open()?, &self.options, tables)? {
                let prefix = self
                    .prefix
                    .to_string_lossy()
                    .replace(amd::PID, &pid.to_string());
                match &*place.to_lowercase() {
                    "stdout" => io::stdout().write_all(text.as_bytes()),
                    "stderr" => io::stderr().write_all(text.as_bytes()),
                    _ => std::fs::write(format!("{prefix}_{place}.txt"), text),
                }
                .map_err(wavescope_analysis::Error::Output)?;
            }
        }
        // Work that nobody asked for is not missed.
        let wants_work = ["kernel", "copy"].iter().any(|t| self.topics().contains(t));
        caveats.retain(|caveat| wants_work || caveat.topic != "no-gpu-work");
        answer::declare(&caveats);
        Ok(())
    }
}

/// Runs the next of `jobs`, and then the rest. The status is that of the last run that failed.
pub fn run(jobs: &[Job], program: &[OsString], progress: &Progress) -> Result<ExitCode> {
    if program.is_empty() {
        return Err(mistake(
            "there is no program to run",
            "put it last, after --",
        ));
    }
    if progress.next == 0 {
        jobs.iter().try_for_each(|job| job.check(program))?;
    }
    if jobs.len() > 1 && crate::job::rank().is_some() {
        let cause = format!(
            "{} runs were asked for, and a rank that ran again would hang its job",
            jobs.len()
        );
        return Err(mistake(
            cause,
            "start the job once for each group of counters",
        ));
    }
    let job = jobs
        .get(progress.next)
        .context("the input file changed between runs")?;
    if let Some(directory) = job.trace().parent() {
        let made = std::fs::create_dir_all(directory);
        made.with_context(|| format!("cannot make {}", directory.display()))
            .remedy("choose a place that you may write to, with -d")?;
    }
    let (exit, trace) = record::record(&job.arguments(program)?)?;
    let mut status = exit
        .0
        .code()
        .filter(|&code| code != 0)
        .map_or(progress.status, |code| code as u8);
    if let Err(cause) = job.export(&trace) {
        let (remedy, trace) = (cause.remedy(), trace.display());
        error::warn(format!(
            "{cause}; {remedy}. The recording is safe in {trace}, for `wavescope export`"
        ));
        status = status.max(1);
    }
    if exit.0.code().is_none() {
        return Ok(exit.report());
    }
    if progress.next + 1 < jobs.len() && launch::stop_requests() == 0 {
        let numbers = [progress.next as u64 + 1, status.into(), progress.started];
        let state = launch::progress::encode(numbers, "".as_ref());
        let changes = [(VARIABLE, Some(state)), (record::NEXT_PASS, None)];
        return Err(launch::restart(&changes)).context("cannot start the next run");
    }
    Ok(status.into())
}
