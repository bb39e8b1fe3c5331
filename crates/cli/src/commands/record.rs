//! `wavescope record`

mod counters;
mod environment;
mod join;
mod nvidia;
mod passes;
mod timing;
mod tools;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use wavescope_probe::Topics;
use wavescope_vgpu::Machine;

use crate::error;
use crate::launch::{self, Exit, Launch, ProgramArgs};
use crate::libraries::Libraries;
use crate::recording::closing::{self, Follower};
use crate::recording::output;
use crate::recording::{self, RecordingArgs};
use crate::virtual_gpu::{self, VirtualGpuArgs};
use passes::Pass;
pub use passes::VARIABLE as NEXT_PASS;

/// Run a program, and record what it does on its GPUs
///
/// The program keeps its arguments, streams and signals, and this command exits as it did. Every
/// process that it starts is recorded too, in the same file.
#[derive(clap::Args)]
#[command(override_usage = "wavescope record [OPTIONS] -- PROGRAM [ARGS]...")]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,

    #[command(flatten)]
    recording: RecordingArgs,

    #[command(flatten)]
    timing: timing::Args,

    /// Record nothing now, and let `wavescope attach` do so at any time
    #[arg(long, conflicts_with_all = [
        "output", "force", "trace", "last", "buffer", "delay", "duration", "windows", "ranges",
        "counters", "device_counters", "pc_sampling",
    ])]
    dormant: bool,

    #[command(flatten)]
    counters: counters::Args,

    #[command(flatten, next_help_heading = "Inside the program")]
    nvidia: nvidia::Args,

    /// Make a range of each Kokkos kernel, region and fence, with its name
    #[arg(long)]
    kokkos: bool,

    #[command(flatten)]
    tools: tools::Args,

    /// Preload this library into the program, and not into Wavescope; may be repeated
    #[arg(long, value_name = "LIBRARY")]
    preload: Vec<PathBuf>,

    #[command(flatten, next_help_heading = "Without a GPU")]
    virtual_gpu: VirtualGpuArgs,
}

impl Args {
    /// Finds what is wrong with the program and the counters, without running anything.
    pub fn check(&self) -> Result<()> {
        Launch::new(&self.program)?;
        let machine = self.virtual_gpu.machine()?;
        self.counters.passes(machine.as_ref()).map(drop)
    }

    /// Brings our library, and whatever else was asked for, into the program.
    fn inject(&self, launch: &mut Launch, libraries: &Libraries, machine: Option<&Machine>) {
        if let Some(machine) = machine {
            virtual_gpu::attach(launch, machine, libraries);
        }
        environment::inject(launch, libraries);
        for library in self.preload.iter().rev() {
            launch.preload(library);
        }
        if self.kokkos {
            launch.env("KOKKOS_TOOLS_LIBS", libraries.kokkos());
        }
        self.nvidia.inject(launch, &libraries.inject());
        launch.unset(NEXT_PASS).unset(crate::amd::VARIABLE);
        self.timing.inject(launch);
    }
}

/// The variables with which a program can be attached to.
pub(super) fn dormant_environment() -> Result<Vec<(OsString, OsString)>> {
    let command = vec![std::env::current_exe()?.into()];
    let (mut launch, libraries) = (Launch::new(&ProgramArgs { command })?, Libraries::locate()?);
    environment::inject(&mut launch, &libraries);
    nvidia::Args::default().inject(&mut launch, &libraries.inject());
    environment::make_dormant(&mut launch);
    let owned = launch
        .changes()
        .map(|(name, value)| (name.into(), value.into()));
    Ok(owned.collect())
}

fn run_dormant(args: &Args) -> Result<Exit> {
    let mut launch = Launch::new(&args.program)?;
    args.tools.inject(&mut launch)?;
    let machine = args.virtual_gpu.machine()?;
    args.inject(&mut launch, &Libraries::locate()?, machine.as_ref());
    environment::make_dormant(&mut launch);
    let child = launch.spawn()?;
    if !args.recording.output.quiet {
        let pid = child.id();
        error::say(format_args!(
            "process {pid} is dormant; `wavescope attach {pid}` records it"
        ));
    }
    Ok(child.wait()?)
}

pub fn run(args: Args) -> Result<Exit> {
    if args.dormant {
        return run_dormant(&args);
    }
    let (mut follower, quiet) = (None, args.recording.output.quiet);
    let (exit, trace) = record_with(&args, |path| follower = Follower::start(path))?;
    if !quiet {
        closing::tell_failure(exit);
    }
    closing::report(&trace, follower, quiet);
    Ok(exit)
}

/// Runs the program, as often as its counters need. Gives how it ended, and the trace.
pub fn record(args: &Args) -> Result<(Exit, PathBuf)> {
    record_with(args, |_| {})
}

/// `follow` is told the trace once the program runs, if that will only be appended to.
fn record_with(args: &Args, follow: impl FnOnce(&Path)) -> Result<(Exit, PathBuf)> {
    crate::job::check_is_local(&args.program.command)?;
    let mut launch = Launch::new(&args.program)?;
    let mut topics = args.recording.topics();
    let settings = args.recording.settings()?;
    args.tools.inject(&mut launch)?;
    let libraries = Libraries::locate()?;
    let machine = args.virtual_gpu.machine()?;

    let passes = args.counters.passes(machine.as_ref())?;
    let plan = counters::describe(&passes);
    let chosen = args.recording.output.path("run");
    let pass = Pass::choose(passes, args.counters.pass, &chosen)?;
    if plan.is_some() {
        topics = topics | Topics::KERNEL;
    }
    let words = args.program.command.iter().map(|word| word.as_bytes());
    let run = recording::describe_run(&Vec::from_iter(words).join(&0), topics);
    let first = pass.trace.as_ref().map(|trace| {
        join::Run::first(trace, &run.command, plan.as_ref(), &pass.request.per_kernel)
    });
    let first = first.transpose()?;
    output::check_is_not(&chosen, &launch::find_program(&args.program.command[0])?)?;
    let (mut output, file) = pass.create_output(&args.recording.output)?;
    let collector = output.start_collector(file, run, settings)?;
    environment::connect(&mut launch, &collector, topics);
    for (name, value) in pass.request.environment() {
        match value {
            Some(value) => launch.env(name, value),
            None => launch.unset(name),
        };
    }
    (args.timing.notice().into_iter()).for_each(|notice| collector.note(notice));
    plan.into_iter().for_each(|plan| collector.note(plan));
    args.inject(&mut launch, &libraries, machine.as_ref());
    let child = launch.spawn().inspect_err(|_| output.discard())?;
    output.commit();
    if settings.keep.is_none() && pass.trace.is_none() {
        follow(output.path());
    }
    crate::kfd::describe(machine.as_ref()).for_each(|node| collector.note(node));
    let exit = child.wait_unreaped()?;

    output.warn_unless_written(collector.finish(exit.0.code(), exit.0.signal()));
    child.wait()?;
    let trace = pass.trace.as_deref().unwrap_or(output.path());
    let is_stopped = exit.0.signal().is_some() || launch::stop_requests() > 0;
    match first {
        Some(_) if is_stopped => pass.leave_out(&output),
        Some(first) => pass.add(&output, first, trace),
        None => {}
    }
    if !pass.is_last() {
        drop(machine);
        pass.go_on(trace, exit.0.success() && !is_stopped);
    }
    Ok((exit, trace.into()))
}
