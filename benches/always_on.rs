//! What it costs PyTorch on an NVIDIA GPU to leave Wavescope on: as a flight recorder with short
//! windows, dormant, and dormant again after an attachment.
//!
//! Several processes of each variant live at once, since a process keeps its luck in memory, and they
//! are asked in turn. A turn lasts as long as the windows' cycle, so it holds one window.
//! They inherit `WAVESCOPE_CUPTI_RESTARTS`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use wavescope_testkit::{Trace, bench, repository, temp_dir, wavescope, wavescope_path};

const CYCLE_SECONDS: f64 = 2.0;
const ALWAYS_ON: [&str; 3] = ["--last=10min", "--window=1980ms:20ms", "-o"];
const VARIANTS: [&str; 4] = ["no profiler", "always on", "dormant", "after attach"];

struct Worker {
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Worker {
    fn start(workload: &str, variant: &str, trace: &Path) -> Self {
        let mut command = Command::new("env");
        if variant != VARIANTS[0] {
            command.arg(wavescope_path()).args(["record", "-q"]);
            match variant {
                "always on" => command.args(ALWAYS_ON).arg(trace),
                _ => command.arg("--dormant"),
            };
        }
        command.args(["python3", "-B"]);
        command.arg(repository().join("benches/nvidia/loop.py"));
        command.arg(workload).env("PYTHONHASHSEED", "0");
        let pipes = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = pipes.spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, answers }
    }

    fn ask(&mut self, seconds: f64) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{seconds}").unwrap();
    }

    fn answer(&mut self) -> f64 {
        self.answers.next().unwrap().unwrap().parse().unwrap()
    }
}

/// Attaches to all of `workers` for a moment, while they train.
fn attach_once<'a>(workers: impl Iterator<Item = &'a mut Worker>) {
    std::thread::scope(|scope| {
        for worker in workers {
            scope.spawn(|| {
                worker.ask(CYCLE_SECONDS);
                let (trace, pid) = (Trace::temporary(), worker.process.id().to_string());
                let attach = wavescope().args(["attach", &pid, "--duration=500ms", "-o"]);
                attach.arg(trace.path()).succeed();
                worker.answer();
                assert!(trace.int("SELECT count(*) FROM kernels") > 0);
            });
        }
    });
}

fn measure(workload: &str, processes: usize, rounds: usize) {
    let dir = temp_dir();
    let mut workers = Vec::from_iter((0..processes * VARIANTS.len()).map(|index| {
        let trace = dir.path().join(index.to_string());
        Worker::start(workload, VARIANTS[index % VARIANTS.len()], &trace)
    }));
    workers.iter_mut().for_each(|worker| worker.ask(0.0));
    workers.iter_mut().for_each(|worker| _ = worker.answer());
    let kinds = VARIANTS.len();
    attach_once(workers.iter_mut().skip(kinds - 1).step_by(kinds));
    let mut rows = VARIANTS.map(|name| (name, Vec::new()));
    for _ in 0..rounds {
        for (index, worker) in workers.iter_mut().enumerate() {
            worker.ask(CYCLE_SECONDS);
            rows[index % VARIANTS.len()].1.push(worker.answer() * 1e3);
        }
    }
    let mean = |samples: &[f64]| samples.iter().sum::<f64>() / samples.len() as f64;
    // A process's turns are not independent of each other, so the error is that of processes' means.
    let figures = rows.each_ref().map(|(_, samples)| {
        let of_process =
            |first| Vec::from_iter(samples[first..].iter().copied().step_by(processes));
        let means = (0..processes).map(|first| mean(&of_process(first)));
        let squares: f64 = means.map(|it| (it - mean(samples)).powi(2)).sum();
        (
            mean(samples),
            squares / (processes * (processes - 1)) as f64,
        )
    });
    bench::report(workload, "µs a step", rows.into());
    let (base, base_variance) = figures[0];
    for (name, (mean, variance)) in VARIANTS.iter().zip(figures).skip(1) {
        let percent = |amount: f64| amount / base * 100.0;
        let (added, error) = (
            percent(mean - base),
            percent((variance + base_variance).sqrt()),
        );
        println!("  {name}: {added:+.2}% of the mean, with a standard error of {error:.2}%");
    }
    for worker in &mut workers {
        worker.process.stdin = None;
    }
    for mut worker in workers {
        assert!(worker.process.wait().unwrap().success());
    }
    let trace = Trace::at(dir.path());
    let kernels = trace.int("SELECT count(end_ns) FROM kernels");
    assert!(kernels > 0, "the windows held no kernels");
    println!("  the windows held {kernels} kernels");
    for notice in trace.texts("SELECT DISTINCT message FROM notices WHERE topic LIKE 'cupti%'") {
        println!("  {notice}");
    }
}

fn main() {
    measure("launch-bound", 8, 2);
    measure("gpu-bound", 3, 2);
}
