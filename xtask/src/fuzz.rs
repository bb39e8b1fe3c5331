//! `cargo xtask fuzz`: libFuzzer on the targets in `fuzz/`, with the stable compiler.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use rustix::process::{Pid, Signal, kill_process};
use wavescope_testkit::repository;

use crate::shell::{Shell, cargo, say};

pub const MANIFEST: &str = "--manifest-path=fuzz/Cargo.toml";

/// Each target, and the longest input that it gets.
const TARGETS: [(&str, usize); 10] = [
    ("channel", 4 << 10),
    ("code", 8 << 10),
    ("counters", 2 << 10),
    ("databases", 128 << 10),
    ("file", 8 << 10),
    ("import", 32 << 10),
    ("queues", 1 << 9),
    ("reports", 8 << 10),
    ("settings", 1 << 10),
    ("system", 1 << 10),
];

/// Naming it keeps the flags below from build scripts.
const PLATFORM: &str = "x86_64-unknown-linux-gnu";

const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// What one input may take before it counts as a failure.
const LIMITS: [&str; 2] = ["-timeout=60", "-rss_limit_mb=1500"];

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Args {
    /// The targets to run, as many at once as there are cores [default: all]
    #[arg(value_parser = PossibleValuesParser::new(TARGETS.map(|target| target.0)))]
    target: Vec<String>,

    /// The processor time that each gets
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
}

/// Makes the fuzz targets use the same versions of libraries as the product.
pub fn share_versions() -> Result<()> {
    let [from, to] = ["Cargo.lock", "fuzz/Cargo.lock"].map(|name| repository().join(name));
    Ok(fs::copy(from, to).map(drop)?)
}

pub fn run(args: &Args) -> Result<()> {
    say("Building the fuzz targets");
    share_versions()?;
    let mut build = cargo("build");
    build.args([MANIFEST, "--features=link", "--target-dir=target/fuzz"]);
    (build
        .args(["--target", PLATFORM])
        .env("RUSTFLAGS", COVERAGE))
    .run()?;

    say(format!(
        "Fuzzing each for {} s of processor time",
        args.seconds
    ));
    println!("target      executions  coverage  processor time");
    outlive_interruptions();
    let is_chosen = |name: &str| args.target.is_empty() || args.target.iter().any(|it| it == name);
    let waiting = Mutex::new(TARGETS.iter().filter(|target| is_chosen(target.0)));
    let next = || (waiting.lock().unwrap().next()).filter(|_| !IS_INTERRUPTED.load(Relaxed));
    let work = || -> Vec<_> {
        let run = |&(name, bytes)| fuzz(name, bytes, Duration::from_secs(args.seconds));
        std::iter::from_fn(next).map(run).collect()
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let outcomes: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        let outcomes = workers.into_iter().map(|worker| worker.join().unwrap());
        outcomes.flatten().collect()
    });
    let failures = outcomes.into_iter().collect::<Result<Vec<_>>>()?.concat();
    (failures.iter()).for_each(|path| println!("FAILED {}", path.display()));
    ensure!(
        failures.is_empty(),
        "some inputs failed; the file `log` in each target's folder says how"
    );
    ensure!(
        !IS_INTERRUPTED.load(Relaxed),
        "interrupted; the next run goes on from the inputs found so far"
    );
    Ok(())
}

/// Ctrl-C and SIGTERM end the targets, and we stay to say how far they came.
fn outlive_interruptions() {
    extern "C" fn note(_: libc::c_int) {
        IS_INTERRUPTED.store(true, Relaxed);
    }
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(signal, note as *const () as libc::sighandler_t) };
    }
}

/// Prints a line of figures, and returns the inputs that failed.
fn fuzz(name: &str, most_bytes: usize, allowed: Duration) -> Result<Vec<PathBuf>> {
    let root = repository().join("target/fuzz");
    let folder = root.join("runs").join(name);
    let [corpus, found, log] = ["corpus", "found", "log"].map(|name| folder.join(name));
    fs::create_dir_all(&corpus)?;
    fs::create_dir_all(&found)?;
    // What failed last time is tried again first.
    for path in files(&found)? {
        fs::rename(&path, corpus.join(path.file_name().unwrap_or_default()))?;
    }
    let mut command = Command::new(root.join(PLATFORM).join("debug/wavescope-fuzz"));
    command.current_dir(&folder).arg("corpus").args(LIMITS);
    command.args(["-artifact_prefix=found/", "-report_slow_units=60"]);
    command.arg(format!("-max_len={most_bytes}"));
    command.arg("-print_final_stats=1");
    let mut child = command.stderr(File::create(&log)?).spawn()?;

    let read_log = || Ok::<_, anyhow::Error>(String::from_utf8_lossy(&fs::read(&log)?).to_string());
    let (status, used) = loop {
        thread::sleep(Duration::from_millis(200));
        let used = processor_time(&child).unwrap_or_default();
        if let Some(status) = child.try_wait()? {
            break (status, used);
        }
        // After SIGUSR1 libFuzzer finishes its input first. It listens once it has started.
        if IS_INTERRUPTED.load(Relaxed) {
            kill_process(Pid::from_child(&child), Signal::TERM)?;
        } else if used >= allowed && read_log()?.contains("INITED") {
            kill_process(Pid::from_child(&child), Signal::USR1)?;
        }
    };

    let text = read_log()?;
    let last = |label| text.rsplit_once(label)?.1.split_whitespace().next();
    let [executions, coverage] = ["number_of_executed_units:", " cov:"].map(last);
    let [executions, coverage] = [executions, coverage].map(|it| it.unwrap_or("unknown"));
    let seconds = used.as_secs();
    println!("{name:<10} {executions:>11} {coverage:>9} {seconds:>13} s");
    let failures = files(&found)?;
    let is_explained = status.success() || !failures.is_empty() || IS_INTERRUPTED.load(Relaxed);
    ensure!(is_explained, "{name} did not run; see {}", log.display());
    Ok(failures)
}

/// What all its threads have used. That can be read until it has been waited for.
fn processor_time(child: &Child) -> Option<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{}/stat", child.id())).ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    (user_and_system.map(|ticks| Some(TICK * ticks.parse().ok()?))).sum()
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?;
    entries.map(|entry| Ok(entry?.path())).collect()
}
