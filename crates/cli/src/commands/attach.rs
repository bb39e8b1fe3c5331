//! `wavescope attach`

mod sleepers;

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use wavescope_channel::doorbell::{self, Order};
use wavescope_channel::socket;
use wavescope_collector::Collector;
use wavescope_trace::{Notice, Run, Severity};

use super::record;
use crate::error::{self, Remedy};
use crate::recording::{self, RecordingArgs, closing};
use crate::{launch, processes, quantity};
use sleepers::Sleepers;

/// How often new processes are looked for.
const SEARCH_PERIOD: Duration = Duration::from_millis(50);

/// How long work that has been launched is given to finish. CUPTI is read four times a second.
const GRACE: Duration = Duration::from_millis(750);

/// Record a running program that was started dormant, and its children
///
/// Start the program with `wavescope record --dormant`, or with the variables that --environment
/// prints. Recording ends with Ctrl-C, after --duration, or with the program. The program runs on,
/// and can be attached to again.
#[derive(clap::Args)]
pub struct Args {
    /// The id of the process, which `wavescope record --dormant` prints
    #[arg(required_unless_present = "environment")]
    pid: Option<u32>,

    /// Print the variables that make a program dormant, as NAME=VALUE lines, and do nothing else
    #[arg(long, exclusive = true)]
    environment: bool,

    /// Detach after this long, such as 5s
    #[arg(long, value_name = "TIME", value_parser = quantity::duration)]
    duration: Option<Duration>,

    #[command(flatten)]
    recording: RecordingArgs,
}

pub fn run(args: Args) -> Result<()> {
    let Some(pid) = args.pid else {
        return print_environment();
    };
    processes::check_is_ours(pid)?;
    let mut sleepers = Sleepers::below(pid)?;
    if sleepers.count() == 0 {
        check_is_dormant(pid)?;
    }
    launch::catch_stop_requests().context("cannot prepare for signals")?;
    let (topics, quiet) = (args.recording.topics(), args.recording.output.quiet);
    let run = Run {
        rank: None,
        ..recording::describe_run(&wavescope_system::process::command(pid), topics)
    };
    let settings = args.recording.settings()?;
    let (mut output, file) = args.recording.output.create("run")?;
    let collector = output.start_collector(file, run, settings)?;
    output.commit();
    let follower = (settings.keep.is_none()).then(|| closing::Follower::start(output.path()));
    crate::kfd::describe(None).for_each(|node| collector.note(node));

    let order = Order::Record {
        collector: collector.name().into(),
        topics: topics.to_string(),
    };
    sleepers.tell_all(&order);
    if !quiet {
        error::say(format_args!("attached to process {pid}; Ctrl-C detaches"));
    }
    let started = Instant::now();
    let left = || (args.duration.unwrap_or(Duration::MAX)).saturating_sub(started.elapsed());
    while launch::stop_requests() == 0 && !left().is_zero() {
        thread::sleep(left().min(SEARCH_PERIOD));
        if !sleepers.follow(&order) {
            break;
        }
    }
    if sleepers.tell_all(&Order::Rest) {
        thread::sleep(GRACE);
    }
    declare_missed(&collector, sleepers.missed(), pid);
    output.warn_unless_written(collector.detach());
    closing::report(output.path(), follower.flatten(), quiet);
    Ok(())
}

/// A program that has not touched a GPU yet has no doorbell, and its environment has to tell.
fn check_is_dormant(pid: u32) -> Result<()> {
    if processes::any_has_variable(pid, socket::VARIABLE) {
        return Err(anyhow!("process {pid} is being recorded already")).remedy(
            "read its trace, which can be done while it is written, or use `wavescope snapshot`",
        );
    }
    if !processes::any_has_variable(pid, doorbell::VARIABLE) {
        return Err(anyhow!(
            "process {pid} was not started dormant, and nothing can be added to it"
        ))
        .remedy(
            "start it again with `wavescope record --dormant -- PROGRAM`, or with the variables \
                 that `wavescope attach --environment` prints",
        );
    }
    let space = |pid: &str, kind: &str| std::fs::read_link(format!("/proc/{pid}/ns/{kind}")).ok();
    match ["ipc", "net"].map(|kind| space("self", kind) == space(&pid.to_string(), kind)) {
        [true, true] => Ok(()),
        _ => Err(anyhow!("process {pid} runs in another container"))
            .remedy("attach from inside it, as with `docker exec` or `kubectl exec`"),
    }
}

fn declare_missed(collector: &Collector, missed: Vec<String>, pid: u32) {
    let note = |severity, topic: &str, message: String| {
        let (topic, message) = (topic.into(), message.into());
        collector.note(Notice {
            severity,
            topic,
            message,
        });
    };
    let message = format!("process {pid} was attached to, so this is only a part of its run");
    note(Severity::Note, "attached", message);
    (missed.into_iter()).for_each(|message| note(Severity::Warning, "process-missed", message));
}

fn print_environment() -> Result<()> {
    let mut output = io::stdout().lock();
    for (name, value) in record::dormant_environment()? {
        output.write_all(&[name.as_bytes(), b"=", value.as_bytes(), b"\n"].concat())?;
    }
    Ok(())
}
