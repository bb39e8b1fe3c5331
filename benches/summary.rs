//! How fast `summary` reads, beside decoding the same file and doing nothing with it.
//!
//! The targets: 20 million events a second on one core, which is 50 ns for each; more speed from
//! more cores; under 256 MiB for 100 million events; and for 1,024 ranks, a time in step with their size.

#[path = "summary/traces.rs"]
mod traces;

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use rustix::time::{ClockId, clock_gettime};
use traces::{Workload, write};
use wavescope_analysis::summary::Summary;
use wavescope_testkit::{Trace, bench, temp_dir};
use wavescope_trace::Reader;

const EVENTS: u64 = 10_000_000;
const ONE: NonZeroUsize = NonZeroUsize::MIN;

/// Names a trace to a copy of this program, which reads it and says how much memory that took.
const CHILD: &str = "WAVESCOPE_BENCH_SUMMARY";

/// Other programs disturb processor time less than they do the wall clock.
const CPU: ClockId = ClockId::ProcessCPUTime;

fn nanoseconds_for_each(clock: ClockId, events: u64, read: impl FnOnce()) -> f64 {
    let start = clock_gettime(clock);
    read();
    let spent = clock_gettime(clock) - start;
    (spent.tv_sec as f64 * 1e9 + spent.tv_nsec as f64) / events as f64
}

fn decode(path: &Path) -> f64 {
    let reader = Reader::open(path).unwrap();
    let read = || drop(reader.for_each(|_, event| _ = black_box(&event)).unwrap());
    nanoseconds_for_each(CPU, EVENTS, read)
}

/// Checks that all `events` were counted, and that each kernel's launch was found.
fn check(summary: &Summary, events: u64) {
    let kernels = summary.kernels.iter().map(|row| row.statistics.count);
    let others = summary.calls.iter().chain(&summary.ranges);
    let counts = kernels.chain(others.map(|row| row.statistics.count));
    assert_eq!(counts.sum::<u64>(), events);
    let steps = summary.range_tree.iter().filter(|row| row.depth == 0);
    let credited: u64 = steps.map(|row| row.launched.operations).sum();
    assert_eq!(
        credited + summary.outside_ranges.operations,
        summary.launched.operations
    );
}

fn summarise(path: &Path, events: u64, jobs: NonZeroUsize, clock: ClockId) -> f64 {
    nanoseconds_for_each(clock, events, || {
        let mut sources = wavescope_formats::open(&[path]).unwrap();
        let summary = Summary::read_with_jobs(&mut sources, jobs).unwrap();
        black_box(summary.text(10));
        check(&summary, events);
    })
}

fn one_core() {
    let workloads: [(_, Workload); 4] = [
        ("a mix of calls, kernels and ranges", traces::mix),
        ("kernels", traces::kernel),
        ("calls", traces::call),
        ("nested ranges", traces::range),
    ];
    for (name, event) in workloads {
        let trace = Trace::temporary();
        write(trace.path(), event, EVENTS, 0);
        let medians = bench::compare(
            &format!("One core, {} million events: {name}", EVENTS / 1_000_000),
            "ns of processor time an event",
            5,
            &mut [
                ("decoding", &mut || decode(trace.path())),
                ("summary", &mut || summarise(trace.path(), EVENTS, ONE, CPU)),
            ],
        );
        println!("  {:.1} million events a second", 1e3 / medians[1]);
    }
}

fn all_cores(title: &str, path: &Path, events: u64) {
    let cores = thread::available_parallelism().unwrap();
    let read = |jobs| summarise(path, events, jobs, ClockId::Monotonic);
    let medians = bench::compare(
        title,
        "ns of wall time an event",
        3,
        &mut [
            ("1 core", &mut || read(ONE)),
            (&format!("{cores} cores"), &mut || read(cores)),
        ],
    );
    println!("  {:.2} times as fast", medians[0] / medians[1]);
}

fn peak_mebibytes(path: &Path) -> f64 {
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.env(CHILD, path).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let status = String::from_utf8(output.stdout).unwrap();
    let mut words = status.split_whitespace();
    words.find(|&word| word == "VmHWM:");
    words.next().unwrap().parse::<f64>().unwrap() / 1024.0
}

fn long_trace() {
    let [short, long] = [EVENTS, 10 * EVENTS].map(|events| {
        let trace = Trace::temporary();
        write(trace.path(), traces::mix, events, 0);
        trace
    });
    all_cores("One file of 100 million events", long.path(), 10 * EVENTS);
    bench::compare(
        "Peak resident memory, on all cores",
        "MiB",
        1,
        &mut [
            ("10 million events", &mut || peak_mebibytes(short.path())),
            ("100 million events", &mut || peak_mebibytes(long.path())),
        ],
    );
}

fn many_ranks() {
    const EACH: u64 = 30_000;
    let [few, many] = [64, 1024].map(|ranks| {
        let folder = temp_dir();
        for rank in 0..ranks {
            write(
                &folder.path().join(rank.to_string()),
                traces::mix,
                EACH,
                rank,
            );
        }
        folder
    });
    bench::compare(
        "One core, ranks of 30,000 events each",
        "ns of processor time an event",
        3,
        &mut [
            ("64 ranks", &mut || {
                summarise(few.path(), 64 * EACH, ONE, CPU)
            }),
            ("1,024 ranks", &mut || {
                summarise(many.path(), 1024 * EACH, ONE, CPU)
            }),
        ],
    );
    println!("  {:.0} MiB for 1,024 ranks", peak_mebibytes(many.path()));
    all_cores("1,024 files", many.path(), 1024 * EACH);
}

fn main() {
    if let Some(path) = env::var_os(CHILD) {
        Summary::read(&mut wavescope_formats::open(&[path]).unwrap()).unwrap();
        return print!("{}", fs::read_to_string("/proc/self/status").unwrap());
    }
    one_core();
    long_trace();
    many_ranks();
}
