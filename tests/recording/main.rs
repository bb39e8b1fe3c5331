//! `wavescope record` on the real ROCm runtimes, over the virtual GPU.

mod command;
mod founding_faults;
mod graphs;
mod hsa;
mod kernels;
mod markers;
mod memory;
mod ways_in;
mod windows;

use std::path::PathBuf;
use std::str::FromStr;

use wavescope_testkit::{Build, Recording, Run, record};

/// Every kernel, copy and fill.
const WORK: &str = "(SELECT pid, tid, correlation, start_ns, end_ns, device, stream FROM kernels
    UNION ALL SELECT pid, tid, correlation, start_ns, end_ns, device, stream FROM copies
    UNION ALL SELECT pid, tid, correlation, start_ns, end_ns, device, stream FROM fills)";

fn program(name: &str) -> String {
    format!("tests/recording/programs/{name}")
}

/// A code object whose first kernel has this name.
fn module(kernel: &str) -> PathBuf {
    let build = Build::hip(program("module.hip"));
    build.flag(format!("-DKERNEL={kernel}")).code_object()
}

fn work_program() -> PathBuf {
    let build = Build::hip(program("work.hip"));
    build.link_installed("roctx64").program()
}

fn with_modules(command: Run) -> Run {
    command
        .env("CODE_OBJECT", module("increment"))
        .env("OTHER_CODE_OBJECT", module("successor"))
}

/// The command that records a scenario of `work.hip`.
fn work(scenario: &str) -> Run {
    with_modules(record(work_program())).arg(scenario)
}

/// Runs a `record` command, and asserts what holds for every healthy program: nothing is missing or
/// doubtful, and each GPU operation has its call, which began no later than it did.
#[track_caller]
fn sound(command: Run) -> Recording {
    let recording = command.trace();
    let faults = recording.texts(&format!(
        "SELECT 'no call on its thread: ' || ifnull(w.correlation, '?') FROM {WORK} w
             LEFT JOIN calls c USING (pid, tid, correlation) WHERE c.name IS NULL
         UNION ALL SELECT 'out of order: ' || c.name FROM {WORK} w JOIN calls c USING (pid, correlation)
             WHERE (c.start_ns <= w.start_ns AND w.start_ns <= w.end_ns) IS NOT 1
         UNION ALL SELECT 'no device or stream' FROM {WORK} JOIN calls USING (pid, correlation)
             WHERE device IS NULL OR domain = 'hip' AND stream IS NULL
         UNION ALL SELECT 'no end: ' || name FROM calls WHERE (start_ns <= end_ns) IS NOT 1
         UNION ALL SELECT 'shared id: ' || name FROM calls GROUP BY pid, correlation HAVING count(*) > 1
         UNION ALL SELECT 'no name' FROM kernels WHERE name IS NULL
         UNION ALL SELECT 'lost: ' || cause FROM losses
         UNION ALL SELECT message FROM notices WHERE severity = 'warning'
         LIMIT 10"
    ));
    assert_eq!(faults, [""; 0], "{}", recording.output);
    recording
}

/// The lines of numbers that a program printed.
fn printed<T: FromStr>(recording: &Recording) -> Vec<Vec<T>> {
    let numbers = |line: &str| line.split(' ').map(|word| word.parse().ok()).collect();
    recording
        .output
        .stdout
        .lines()
        .filter_map(numbers)
        .collect()
}
