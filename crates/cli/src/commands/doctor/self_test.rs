//! `wavescope doctor --self-test`

mod facts;
mod runner;
mod vendor;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;
use wavescope_analysis::terminal::wrap;
use wavescope_cuda::driver;
use wavescope_selftest::program::Task;
use wavescope_selftest::{Check, Section, Vendor, Verdict};

use super::loader::Loader;
use super::runtimes;
use crate::error::{self, Remedy};
use crate::virtual_gpu::VirtualGpuArgs;
use crate::{gpus, launch, quantity};
use runner::Runner;

const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Self-test")]
#[command(mut_arg("virtual_gpu", |arg| arg.requires("self_test")))]
pub struct Args {
    /// Record known work on each GPU, check the trace, and print a result for a bug report
    ///
    /// Exits with 0 only if something was checked and nothing failed.
    #[arg(long)]
    self_test: bool,

    /// Keep the traces, also if nothing fails
    #[arg(long, requires = "self_test")]
    keep: bool,

    /// Take a step that lasts this long for a hang [default: 30s]
    #[arg(long, value_name = "TIME", requires = "self_test", value_parser = quantity::duration)]
    time_limit: Option<Duration>,

    #[command(flatten)]
    virtual_gpu: VirtualGpuArgs,

    /// Be the program that the self-test records.
    #[arg(long, hide = true, num_args = 4)]
    known_work: Vec<OsString>,
}

impl Args {
    pub fn is_asked_for(&self) -> bool {
        self.self_test || !self.known_work.is_empty()
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if !args.self_test {
        Task::from_words(&args.known_work)?.run()?;
        return Ok(ExitCode::SUCCESS);
    }
    launch::catch_stop_requests()?;
    let machine = args.virtual_gpu.machine()?;
    let dir = TempDir::with_prefix("wavescope-self-test-")
        .context("cannot make a directory for the traces")
        .remedy("set TMPDIR to one that you may write to")?;
    let time_limit = args.time_limit.unwrap_or(TIME_LIMIT);
    let runner = Runner::new(machine.as_ref(), dir.path(), time_limit)?;

    let mut verdict = Verdict::default();
    let mut print = |sections: Vec<Section>| {
        sections.iter().try_for_each(|section| {
            verdict.add(section);
            writeln!(io::stdout(), "{section}")
        })
    };
    print(vec![facts::system()])?;
    let nodes = gpus::amd(machine.as_ref());
    if let Some(node) = nodes.first() {
        let loader = Loader::new();
        print(match runtimes::first_hip(&loader) {
            Some(hip) => vendor::test(&runner, Vendor::Amd, &hip, facts::amd(node, &hip, &loader))?,
            None => vec![without_hip()],
        })?;
    }
    // Only the program starts CUDA, since it has a time limit.
    let has_cuda = machine.is_none() && driver::Driver::open().is_ok();
    if has_cuda {
        let library = Path::new(driver::LIBRARY);
        print(vendor::test(
            &runner,
            Vendor::Nvidia,
            library,
            facts::nvidia(),
        )?)?;
    }

    let is_empty = !verdict.has_passed() && !verdict.has_failed();
    let remark = match (is_empty, nodes.iter().any(|node| node.device.is_virtual)) {
        (true, false) => {
            " No GPU could be used: `wavescope doctor` says why. With --virtual-gpu the self-test needs none."
        }
        (false, true) => " The GPU is virtual, so this proves nothing about hardware.",
        _ => "",
    };
    writeln!(io::stdout(), "{}", wrap("", &format!("{verdict}{remark}")))?;
    if args.keep || verdict.has_failed() {
        // Not a part of the report, since the path may hold the user's name.
        error::say(format_args!(
            "the traces and logs are in {}\n  unlike the report, they hold this machine's name and paths",
            dir.keep().display()
        ));
    }
    Ok(ExitCode::from(u8::from(!verdict.has_passed())))
}

fn without_hip() -> Section {
    let cause = format!(
        "there is no HIP runtime in the usual places; put the directory of one, such as PyTorch's \
         torch/lib, on LD_LIBRARY_PATH, or {}",
        runtimes::INSTALL
    );
    Section {
        checks: vec![Check::skipped("timed run", &cause)],
        ..Section::new(Vendor::Amd.name())
    }
}
