//! What is added to a whole run: its start, its end, its memory, and reading its summary.

use std::process::Command;

use wavescope_testkit::wavescope_path;

use crate::costs::{Costs, DEFAULT, Outcome, Profiler, RECORDED, Variant, compare, milliseconds};

/// A short and a long run of each operation.
const LENGTHS: [(&str, &str, [&str; 2]); 2] = [
    ("ranges", "range", ["10000", "5000000"]),
    ("launches", "launch", ["10000", "500000"]),
];

pub fn start_up(costs: &Costs) {
    let mut variants: Vec<Variant> = Vec::new();
    for (name, profiler) in costs.profilers() {
        variants.push((name.into(), Box::new(move || costs.time_nothing(profiler))));
    }
    compare("From start to exit of `true`", "ms", 51, variants);
}

fn by_length(costs: &Costs, title: &str, unit: &str, rounds: usize, figure: fn(Outcome) -> f64) {
    for (things, operation, counts) in LENGTHS {
        let mut variants: Vec<Variant> = Vec::new();
        for (name, profiler) in costs.profilers() {
            for count in &counts[usize::from(profiler == Profiler::None)..] {
                let arguments = [operation, count];
                let measure = move || figure(costs.run(profiler, DEFAULT, &arguments));
                variants.push((format!("{count}, {name}"), Box::new(measure)));
            }
        }
        compare(
            &format!("{title}, after so many {things}"),
            unit,
            rounds,
            variants,
        );
    }
}

pub fn exits(costs: &Costs) {
    let title = "From the end of `main` to the exit";
    by_length(costs, title, "ms", 5, |run| run.exit_milliseconds);
}

pub fn memory(costs: &Costs) {
    let title = "The program's peak resident memory";
    by_length(costs, title, "MiB", 3, |run| run.peak_mebibytes);
}

pub fn summary(costs: &Costs) {
    let operation = ["range", "10000000"];
    let recording = costs.run(RECORDED, DEFAULT, &operation);
    let cost = |profiler| costs.run(profiler, DEFAULT, &operation).nanoseconds;
    let read = |flags: &[&str]| {
        let mut command = Command::new(wavescope_path());
        command
            .arg("summary")
            .arg(recording.folder.path())
            .args(flags);
        milliseconds(&mut command) / 10.0
    };
    let variants: Vec<Variant> = vec![
        (
            "recording".into(),
            Box::new(|| cost(RECORDED) - cost(Profiler::None)),
        ),
        ("summary".into(), Box::new(|| read(&[]))),
        (
            "summary --jobs 1".into(),
            Box::new(|| read(&["--jobs", "1"])),
        ),
    ];
    compare("Each of ten million ranges", "ns", 5, variants);
}
