//! `rocprof` and `rocprofv2`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use wavescope_formats::amd::{self, Domain, Format, KernelNames, Options, SummaryOptions};

use super::flags::Settings;
use super::input::{self, Input, Line};
use super::job::{self, Job, Progress};
use super::{Program, avail, legacy_flags};
use crate::error::mistake;
use crate::quantity::{duration, launches_from_zero};

pub const V1: Program = Program {
    name: "rocprof",
    about: "Record with the flags of AMD's rocprof, and write its files",
    usage: "[FLAGS] PROGRAM [ARGS]",
    flags: legacy_flags::V1,
    act: run_v1,
};

pub const V2: Program = Program {
    name: "rocprofv2",
    about: "Record with the flags of AMD's rocprofv2, and write its files",
    flags: legacy_flags::V2,
    act: run_v2,
    ..V1
};

const HIP: [Domain; 2] = [Domain::HipRuntime, Domain::HipCompiler];
const HSA: [Domain; 4] = [
    Domain::HsaCore,
    Domain::HsaAmd,
    Domain::HsaImage,
    Domain::HsaFinalizer,
];
const WORK: [Domain; 2] = [Domain::Kernel, Domain::MemoryCopy];

/// What an input file asks for.
#[derive(Default)]
struct Counting {
    /// Each `pmc:` line.
    groups: Vec<Line>,
    /// Its other lines, as options of `wavescope record`.
    filters: Vec<String>,
}

impl Counting {
    fn read(path: Option<&str>) -> Result<Self> {
        let mut counting = Self::default();
        let lines = match path
            .map(|path| input::read(Path::new(path), &[]))
            .transpose()?
        {
            None => Vec::new(),
            Some(Input::Lines(lines)) => lines,
            Some(Input::Jobs(_)) => {
                return Err(mistake(
                    "that input file is rocprofv3's",
                    "give it to rocprofv3",
                ));
            }
        };
        for line in lines {
            let filter = match line.key {
                "gpu" => format!("--count-gpus={}", line.words.join(",")),
                "kernel" => {
                    let literal = line.words.iter().map(|word| regex_lite::escape(word));
                    format!("--kernels={}", Vec::from_iter(literal).join("|"))
                }
                "range" => format!(
                    "--count-dispatches={}",
                    range(&line.words[0]).context(line.origin)?
                ),
                _ => {
                    counting.groups.push(line);
                    continue;
                }
            };
            // A later line replaces an earlier one.
            let name = |option: &String| option.split('=').next().map(String::from);
            counting
                .filters
                .retain(|other| name(other) != name(&filter));
            counting.filters.push(filter);
        }
        Ok(counting)
    }

    /// Makes a job read these groups of counters.
    fn apply(&self, groups: &[Line], mut job: Job) -> Job {
        if let [first, ..] = groups {
            job.record.extend(
                groups
                    .iter()
                    .map(|line| format!("--counters={}", line.words.join(","))),
            );
            job.record.extend_from_slice(&self.filters);
            job.options
                .domains
                .get_or_insert_default()
                .extend([Domain::Counters, Domain::Kernel]);
            job.origin = Some(first.origin.clone()).filter(|_| groups.len() == 1);
        }
        job
    }
}

fn range(text: &str) -> Result<String> {
    launches_from_zero(text)
        .ok_or_else(|| mistake(format!("{text} is no range"), "write it as 3:9, 3: or 3"))
}

/// The domains of the flags that are on.
fn domains(settings: &Settings, choices: &[(&str, &[Domain])]) -> Vec<Domain> {
    let chosen = choices.iter().filter(|(flag, _)| settings.is_on(flag));
    chosen
        .flat_map(|(_, domains)| domains.iter().copied())
        .collect()
}

fn base_job(settings: &Settings, domains: Vec<Domain>, windows: &[String]) -> Job {
    let mut record = settings.virtual_gpu();
    record.extend(
        settings
            .all("-m")
            .iter()
            .map(|file| format!("--counter-file={file}")),
    );
    record.extend(windows.iter().map(|window| format!("--window={window}")));
    Job {
        record,
        options: Options {
            domains: Some(domains),
            kernel_names: match settings.is_on("--basenames") {
                true => KernelNames::Truncated,
                false => KernelNames::Demangled,
            },
            ..Options::default()
        },
        ..Job::default()
    }
}

/// A delay, a length and a third time, as windows. `pause` makes the gap between two of them.
fn windows(
    period: Option<&str>,
    unit: &str,
    pause: fn(u128, u128) -> Option<u128>,
) -> Result<Vec<String>> {
    let Some(period) = period else {
        return Ok(Vec::new());
    };
    let time = |word: &str| Some(duration(&format!("{word}{unit}")).ok()?.as_nanos());
    let times: Option<Vec<_>> = period.split(':').map(time).collect();
    match times.as_deref() {
        Some(&[delay, length]) => Ok(vec![format!("{delay}ns:{length}ns:1")]),
        Some(&[delay, length, third]) if let Some(pause) = pause(length, third) => Ok(vec![
            format!("{delay}ns:{length}ns:1"),
            format!("{pause}ns:{length}ns"),
        ]),
        _ => Err(mistake(
            format!("{period} is no trace period"),
            "--help gives its form",
        )),
    }
}

fn run_v1(settings: Settings, program: &[OsString]) -> Result<ExitCode> {
    let lists = ["--list-basic", "--list-derived"].map(|flag| settings.is_on(flag));
    if lists.contains(&true) {
        return avail::list_legacy(&settings, &settings.all("-m"), lists);
    }
    let default = Path::new(settings.one("-i").unwrap_or("results"));
    let prefix = match settings.one("-o") {
        None => default.with_extension(""),
        Some(file) => (file.strip_suffix(".csv").map(PathBuf::from))
            .ok_or_else(|| mistake(format!("-o {file} does not end in .csv"), "add that"))?,
    };
    let mut domains = domains(
        &settings,
        &[
            ("--hip-trace", &[&HIP[..], &WORK].concat()),
            ("--hsa-trace", &[&HSA[..], &WORK].concat()),
            ("--sys-trace", &[&HIP[..], &HSA, &WORK].concat()),
            ("--roctx-trace", &[Domain::Marker]),
        ],
    );
    let stats = settings.is_on("--stats") || !domains.is_empty();
    domains.push(Domain::Kernel);
    let windows = windows(settings.one("--trace-period"), "", |length, rate| {
        rate.checked_sub(length)
    })?;
    let base = || {
        let mut job = base_job(&settings, domains.clone(), &windows);
        job.record.extend(
            (settings.switch("--trace-start") == Some(false)).then(|| "--start-paused".into()),
        );
        job.options.kernel_rename = settings.is_on("--roctx-rename");
        (job.options.stats, job.options.timestamps) =
            (stats, stats || settings.is_on("--timestamp"));
        (job.prefix, job.formats) = (prefix.clone(), vec![Format::V1]);
        job
    };
    // All lines end in one file, so their counters are planned together. Each is checked alone first,
    // so that a mistake is given with its line.
    let counting = Counting::read(settings.one("-i"))?;
    for group in counting.groups.chunks(1).filter(|_| !program.is_empty()) {
        counting.apply(group, base()).check(program)?;
    }
    job::run(
        &[counting.apply(&counting.groups, base())],
        program,
        &Progress::resume(),
    )
}

fn run_v2(settings: Settings, program: &[OsString]) -> Result<ExitCode> {
    if settings.is_on("--list-counters") {
        return avail::list_legacy(&settings, &settings.all("-m"), [true; 2]);
    }
    let domains = domains(
        &settings,
        &[
            ("--kernel-trace", &[Domain::Kernel]),
            ("--hip-api", &HIP),
            ("--hip-activity", &[&HIP[..], &WORK].concat()),
            ("--hsa-api", &HSA),
            (
                "--hsa-activity",
                &[&HSA[..], &[Domain::MemoryCopy]].concat(),
            ),
            (
                "--sys-trace",
                &[&HIP[..], &HSA, &WORK, &[Domain::Marker]].concat(),
            ),
            ("--roctx-trace", &[Domain::Marker]),
        ],
    );
    let (name, directory) = (
        settings.one("--output-file-name"),
        settings.one("--output-directory"),
    );
    let plugins = [
        ("file", (Format::V2, false)),
        ("cli", (Format::V2, true)),
        ("perfetto", (Format::Pftrace, false)),
        ("json", (Format::Chrome, false)),
    ];
    let plugin = settings.choices("--plugin", &plugins)?.pop();
    let (format, prints) = plugin.unwrap_or((Format::V2, name.or(directory).is_none()));
    let windows = windows(settings.one("--trace-period"), "ms", |_, pause| Some(pause))?;
    let base = |subdirectory: String| {
        let tables = SummaryOptions {
            per_domain: true,
            ..SummaryOptions::default()
        };
        Job {
            prefix: [
                directory.unwrap_or_default(),
                &subdirectory,
                name.unwrap_or(amd::PID),
            ]
            .iter()
            .collect(),
            formats: vec![format],
            summary: prints.then(|| (tables, "stdout".into())),
            ..base_job(&settings, domains.clone(), &windows)
        }
    };
    let counting = Counting::read(settings.one("--input"))?;
    let groups = (1..).zip(counting.groups.chunks(1));
    let mut jobs: Vec<_> = groups
        .map(|(n, group)| counting.apply(group, base(format!("pmc_{n}"))))
        .collect();
    if jobs.is_empty() && domains.is_empty() {
        let remedy = "add a flag such as --kernel-trace or --hip-trace, or counters with -i";
        return Err(mistake("nothing was asked to be collected", remedy));
    }
    jobs.extend(jobs.is_empty().then(|| base(String::new())));
    job::run(&jobs, program, &Progress::resume())
}
