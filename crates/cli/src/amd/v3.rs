//! `rocprofv3`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use wavescope_formats::amd::{
    AgentIndex, Domain, Format, KernelNames, Options, SummaryOptions, Unit,
};

use super::flags::Settings;
use super::input::{self, Input};
use super::job::{self, Job, Progress};
use super::v3_flags::FLAGS;
use super::{Program, avail, placeholders};
use crate::error::{self, mistake};

pub const PROGRAM: Program = Program {
    name: "rocprofv3",
    about: "Record with the flags of AMD's rocprofv3, and write its files",
    usage: "[FLAGS] -- PROGRAM [ARGS]",
    flags: FLAGS,
    act: run,
};

/// Each domain, with its own flag and then the wider ones that include it.
#[rustfmt::skip]
const DOMAINS: [(Domain, &[&str]); 11] = [
    (Domain::HipRuntime, &["--hip-runtime-trace", "--hip-trace", "--runtime-trace", "--sys-trace"]),
    (Domain::HipCompiler, &["--hip-compiler-trace", "--hip-trace", "--sys-trace"]),
    (Domain::HsaCore, &["--hsa-core-trace", "--hsa-trace", "--sys-trace"]),
    (Domain::HsaAmd, &["--hsa-amd-trace", "--hsa-trace", "--sys-trace"]),
    (Domain::HsaImage, &["--hsa-image-trace", "--hsa-trace", "--sys-trace"]),
    (Domain::HsaFinalizer, &["--hsa-finalizer-trace", "--hsa-trace", "--sys-trace"]),
    (Domain::Marker, &["--marker-trace", "--kokkos-trace", "--runtime-trace", "--sys-trace"]),
    (Domain::Kernel, &["--kernel-trace", "--runtime-trace", "--sys-trace"]),
    (Domain::MemoryCopy, &["--memory-copy-trace", "--runtime-trace", "--sys-trace"]),
    (Domain::MemoryAllocation, &["--memory-allocation-trace", "--runtime-trace", "--sys-trace"]),
    (Domain::Rccl, &["--rccl-trace", "--runtime-trace", "--sys-trace"]),
];

const FORMATS: [(&str, Format); 5] = [
    ("csv", Format::Csv),
    ("json", Format::Json),
    ("pftrace", Format::Pftrace),
    ("otf2", Format::Otf2),
    ("rocpd", Format::Rocpd),
];

/// One run, as it was asked for.
struct Run {
    settings: Settings,
    counters: Vec<String>,
    origin: Option<String>,
    subdirectory: String,
}

fn run(settings: Settings, program: &[OsString]) -> Result<ExitCode> {
    if settings.is_on("--list-avail") {
        return avail::list_all(&settings, &settings.all("--extra-counters"));
    }
    let progress = Progress::resume();
    let to_job = |run: &Run| {
        let job = job(run, program, &progress);
        match &run.origin {
            Some(origin) => job.context(origin.clone()),
            None => job,
        }
    };
    let jobs = runs(settings)?
        .iter()
        .map(to_job)
        .collect::<Result<Vec<_>>>()?;
    job::run(&jobs, program, &progress)
}

fn runs(settings: Settings) -> Result<Vec<Run>> {
    let run = |settings: Settings, counters, origin| Run {
        settings,
        counters,
        origin,
        subdirectory: String::new(),
    };
    let input = settings
        .one("--input")
        .map(|path| input::read(Path::new(path), FLAGS));
    let (stem, mut runs) = match input.transpose()? {
        None if settings.uses("--pmc").len() < 2 => {
            return Ok(vec![run(settings.clone(), settings.all("--pmc"), None)]);
        }
        None => {
            let each = |names: &Vec<_>| run(settings.clone(), names.clone(), None);
            ("pass", settings.uses("--pmc").iter().map(each).collect())
        }
        Some(Input::Lines(_)) if settings.is_on("--pmc") => {
            let cause = "the input file and the command line disagree on --pmc";
            return Err(mistake(cause, "give it in one of them only"));
        }
        Some(Input::Lines(lines)) => {
            let (counters, filters): (Vec<_>, Vec<_>) =
                lines.into_iter().partition(|line| line.key == "pmc");
            for line in filters {
                error::warn(format!(
                    "{}: rocprofv3 does not apply `{}:`; use --kernel-include-regex or --kernel-iteration-range",
                    line.origin, line.key
                ));
            }
            let each = |line: input::Line| run(settings.clone(), line.words, Some(line.origin));
            ("pmc", Vec::from_iter(counters.into_iter().map(each)))
        }
        Some(Input::Jobs(jobs)) => {
            let each = |(origin, own): (String, Settings)| {
                let both = settings.clone().with(&own).context(origin.clone())?;
                Ok(run(both.clone(), both.all("--pmc"), Some(origin)))
            };
            ("pass", jobs.into_iter().map(each).collect::<Result<_>>()?)
        }
    };
    if runs.is_empty() {
        return Err(mistake(
            "the input file names no counter",
            "give it a line such as `pmc: SQ_WAVES`",
        ));
    }
    if runs.len() > 1 || !runs[0].counters.is_empty() {
        for (number, run) in (1..).zip(&mut runs) {
            run.subdirectory = format!("{stem}_{number}");
        }
    }
    Ok(runs)
}

fn job(run: &Run, program: &[OsString], progress: &Progress) -> Result<Job> {
    let settings = &run.settings;
    let place = |flag, default| {
        placeholders::expand(
            settings.one(flag).unwrap_or(default),
            program,
            progress.started,
        )
    };
    let directory = PathBuf::from(place("--output-directory", "")).join(&run.subdirectory);
    let mut formats = settings.choices("--output-format", &FORMATS)?;
    formats.extend(formats.is_empty().then_some(Format::Rocpd));
    settings.choices("--perfetto-backend", &[("inprocess", ())])?;
    Ok(Job {
        record: record_options(run)?,
        origin: run.origin.clone(),
        prefix: directory.join(place("--output-file", "%hostname%/%pid%")),
        formats,
        options: file_options(run)?,
        summary: summary(settings)?,
    })
}

fn record_options(run: &Run) -> Result<Vec<String>> {
    let settings = &run.settings;
    let mut options = settings.virtual_gpu();
    let mut pass_on = |theirs, ours: &str| {
        options.extend(
            settings
                .all(theirs)
                .iter()
                .map(|value| format!("{ours}={value}")),
        );
    };
    pass_on("--preload", "--preload");
    pass_on("--extra-counters", "--counter-file");
    // As in rocprofv3, the filters choose among counted kernels, and leave traces whole.
    if !run.counters.is_empty() {
        pass_on("--kernel-include-regex", "--kernels");
        pass_on("--kernel-exclude-regex", "--skip-kernels");
        let launches = settings.all("--kernel-iteration-range").join(",");
        options.extend((!launches.is_empty()).then(|| format!("--launches={launches}")));
        options.push(format!("--counters={}", run.counters.join(",")));
    }
    for (theirs, ours) in [
        ("--selected-regions", "--start-paused"),
        ("--kokkos-trace", "--kokkos"),
        ("--pc-sampling-beta-enabled", "--pc-sampling"),
    ] {
        options.extend(settings.is_on(theirs).then(|| ours.into()));
    }
    settings.choices("--pc-sampling-unit", &[("time", ())])?;
    settings.choices("--pc-sampling-method", &[("host_trap", ())])?;
    let interval = settings.one("--pc-sampling-interval");
    options.extend(interval.map(|interval| format!("--pc-sampling-interval={interval}")));

    let units = [
        ("hour", "h"),
        ("min", "min"),
        ("sec", "s"),
        ("msec", "ms"),
        ("usec", "us"),
        ("nsec", "ns"),
    ];
    let unit = settings
        .choices("--collection-period-unit", &units)?
        .pop()
        .unwrap_or("s");
    for period in settings.all("--collection-period") {
        let [delay, length, count] = period.split(':').collect::<Vec<_>>()[..] else {
            let cause = format!("{period} is no collection period");
            return Err(mistake(cause, "write DELAY:LENGTH:REPEAT, such as 5:10:1"));
        };
        options.push(format!("--window={delay}{unit}:{length}{unit}:{count}"));
    }
    Ok(options)
}

fn file_options(run: &Run) -> Result<Options> {
    let settings = &run.settings;
    let is_wanted =
        |flags: &[&str]| flags.iter().find_map(|flag| settings.switch(flag)) == Some(true);
    let traced = DOMAINS.into_iter().filter(|(_, flags)| is_wanted(flags));
    let mut domains: Vec<_> = traced.map(|(domain, _)| domain).collect();
    domains.extend((!run.counters.is_empty()).then_some(Domain::Counters));
    domains.extend(
        settings
            .is_on("--pc-sampling-beta-enabled")
            .then_some(Domain::PcSampling),
    );
    if domains.is_empty() {
        let remedy = "add a flag such as --kernel-trace, --sys-trace or --pmc";
        return Err(mistake("nothing was asked to be collected", remedy));
    }
    let indices = [
        ("absolute", AgentIndex::Absolute),
        ("relative", AgentIndex::Relative),
        ("type-relative", AgentIndex::TypeRelative),
    ];
    Ok(Options {
        domains: Some(domains),
        stats: settings.is_on("--stats"),
        kernel_names: match ["--truncate-kernels", "--mangled-kernels"]
            .map(|flag| settings.is_on(flag))
        {
            [true, _] => KernelNames::Truncated,
            [_, true] => KernelNames::Mangled,
            _ => KernelNames::Demangled,
        },
        kernel_rename: is_wanted(&["--kernel-rename", "--kokkos-trace"]),
        agent_index: settings
            .choices("--agent-index", &indices)?
            .pop()
            .unwrap_or_default(),
        group_by_queue: settings.is_on("--group-by-queue"),
        ..Options::default()
    })
}

fn summary(settings: &Settings) -> Result<Option<(SummaryOptions, String)>> {
    let units = [
        ("sec", Unit::Sec),
        ("msec", Unit::Msec),
        ("usec", Unit::Usec),
        ("nsec", Unit::Nsec),
    ];
    let tables = SummaryOptions {
        overall: settings.is_on("--summary"),
        per_domain: settings.is_on("--summary-per-domain"),
        groups: settings.all("--summary-groups"),
        unit: settings
            .choices("--summary-units", &units)?
            .pop()
            .unwrap_or_default(),
    };
    let place = settings.one("--summary-output-file").unwrap_or("stderr");
    let is_wanted = tables.overall || tables.per_domain || !tables.groups.is_empty();
    Ok(is_wanted.then(|| (tables, place.into())))
}
