//! What Wavescope costs on an NVIDIA GPU, beside no profiler, CUPTI's floor and other profilers.
//!
//! Each variant is a live process that does a burst of work when asked, and they are asked in
//! turn. All are started afresh several times, since a process keeps its luck in memory and cores.
//! Arguments choose workloads by their letters.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use wavescope_testkit::{Build, TempDir, Trace, bench, repository, temp_dir, wavescope_path};

const BURSTS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Nothing,
    /// With the value of `FLOOR`.
    Floor(&'static str),
    /// With the value of `--graphs`.
    Wavescope(&'static str),
    /// With the copy of CUPTI that `BENCH_CUPTI` names.
    OtherCupti,
    /// With the value of `--cuda-graph-trace`.
    Nsys(&'static str),
    /// With the name that `worker.py` knows it by.
    InPython(&'static str),
}

use Tool::{Floor, InPython, Nothing, Nsys, OtherCupti, Wavescope};

const TOOLS: &[(&str, Tool)] = &[
    ("no profiler", Nothing),
    ("floor without calls", Floor("kernels")),
    ("floor", Floor("calls")),
    ("Wavescope", Wavescope("nodes")),
    ("Wavescope, BENCH_CUPTI", OtherCupti),
    ("Nsight Systems", Nsys("node")),
    ("torch.profiler", InPython("torch")),
    ("Proton", InPython("proton")),
];

const WHOLE_GRAPH_TOOLS: &[(&str, Tool)] = &[
    ("floor, whole", Floor("whole")),
    ("Wavescope, whole", Wavescope("whole")),
    ("Nsight Systems, whole", Nsys("graph")),
];

const NVTX_TOOLS: &[(&str, Tool)] = &[
    ("no profiler", Nothing),
    ("floor", Floor("nvtx")),
    ("Wavescope", Wavescope("nodes")),
    ("Nsight Systems", Nsys("node")),
];

struct Workload {
    title: &'static str,
    name: &'static str,
    /// Small enough that torch.profiler, which stops at 128 MB of records, sees every burst.
    burst: u64,
    unit: (&'static str, f64),
    tools: Vec<(&'static str, Tool)>,
    /// Whether each process has the GPU to itself. Otherwise they all live at once, which is
    /// quicker, but then each gets other memory, and that alone changes a replay's time by 6%.
    is_alone: bool,
}

fn workloads() -> [Workload; 4] {
    let workload = |title, name, burst, unit, tools: &[_]| Workload {
        title,
        name,
        burst,
        unit,
        tools: tools.to_vec(),
        is_alone: name == "graph",
    };
    let graph_tools = [TOOLS, WHOLE_GRAPH_TOOLS].concat();
    [
        workload("A: empty launches", "launch", 80_000, ("ns", 1.0), TOOLS),
        workload("B: PyTorch step", "step", 40, ("ms", 1e6), TOOLS),
        workload("C: graph replay", "graph", 1000, ("µs", 1e3), &graph_tools),
        workload("D: NVTX pair", "nvtx", 500_000, ("ns", 1.0), NVTX_TOOLS),
    ]
}

struct Programs {
    workloads: PathBuf,
    library: PathBuf,
    floor: PathBuf,
    nsys: OsString,
    other_cupti: Option<OsString>,
}

impl Programs {
    /// `output` is where the tool is to write, less any extension.
    fn command(&self, workload: &str, tool: Tool, output: &Path) -> Command {
        let mut command = Command::new("env");
        match tool {
            Nothing | InPython(_) => {}
            Floor(mode) => {
                command.env("CUDA_INJECTION64_PATH", &self.floor);
                command.envs((mode == "nvtx").then_some(("NVTX_INJECTION64_PATH", &self.floor)));
                command.env("FLOOR", mode);
            }
            Wavescope(_) | OtherCupti => {
                command.arg(wavescope_path()).args(["record", "-q", "-o"]);
                command.arg(output);
                match tool {
                    Wavescope(graphs) => command.args(["--graphs", graphs]),
                    _ => command.envs(self.other_cupti.iter().map(|v| ("WAVESCOPE_CUPTI", v))),
                };
                command.arg("--");
            }
            Nsys(graphs) => {
                command
                    .arg(&self.nsys)
                    .args(["profile", "--trace=cuda,nvtx"]);
                command.args(["--sample=none", "--cpuctxsw=none"]);
                command.arg(format!("--cuda-graph-trace={graphs}"));
                command.arg("-o").arg(output);
            }
        }
        let profiler = match tool {
            InPython(profiler) => Some(profiler),
            _ => (workload == "step").then_some("none"),
        };
        if let Some(profiler) = profiler {
            let worker = repository().join("benches/nvidia/worker.py");
            command.args(["python3", "-B"]).arg(worker);
            command
                .args([workload, profiler])
                .args([output, &self.library]);
        } else {
            command.arg(&self.workloads).arg(workload);
        }
        command
    }
}

struct Worker {
    child: Child,
    answers: BufReader<ChildStdout>,
    /// Holds the tool's output, and `errors`.
    dir: TempDir,
}

impl Worker {
    fn start(programs: &Programs, workload: &str, tool: Tool) -> Self {
        let dir = temp_dir();
        let mut command = programs.command(workload, tool, &dir.path().join("trace"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(fs::File::create(dir.path().join("errors")).unwrap());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self {
            child,
            answers,
            dir,
        }
    }

    /// If the process has gone, [`Worker::answer`] says so.
    fn ask(&mut self, times: u64) {
        let _ = writeln!(self.child.stdin.as_ref().unwrap(), "{times}");
    }

    /// In nanoseconds, or what the process said as it failed.
    fn answer(&mut self) -> Result<f64, String> {
        let mut lines = (&mut self.answers).lines().map_while(Result::ok);
        let took = lines.find_map(|line| line.strip_prefix("took ")?.parse().ok());
        took.ok_or_else(|| fs::read_to_string(self.dir.path().join("errors")).unwrap())
    }

    /// Waits for the end of a process whose input is closed, and gives the size of its output.
    fn finish(&mut self) -> u64 {
        std::io::copy(&mut self.answers, &mut std::io::sink()).unwrap();
        self.child.wait().unwrap();
        let files = fs::read_dir(self.dir.path()).unwrap().flatten();
        let outputs = files.filter(|file| file.file_name() != "errors");
        outputs.map(|file| file.metadata().unwrap().len()).sum()
    }
}

/// A cheap trace that lacks records would prove nothing.
fn assert_complete(worker: &Worker, workload: &str, tool: Tool, times: u64) {
    let trace = Trace::at(worker.dir.path().join("trace"));
    let (table, expected) = match (workload, tool) {
        ("nvtx", _) => ("ranges", times),
        ("launch", _) | ("graph", Wavescope("whole")) => ("kernels", times),
        ("graph", _) => ("kernels", 100 * times),
        _ => (
            "kernels",
            trace.value("SELECT count(*) FROM calls WHERE role = 'launch'"),
        ),
    };
    let found = trace.value::<u64>(&format!("SELECT count(end_ns) FROM {table}"));
    assert_eq!(found, expected, "{table} of {workload}");
}

/// What is known of one tool on one workload.
struct Results {
    label: &'static str,
    tool: Tool,
    samples: Vec<f64>,
    failure: Option<String>,
    bytes_each: f64,
}

/// Starts a process for each of `rows`, and asks them in turn.
fn run_together(programs: &Programs, workload: &Workload, rows: &mut [Results], is_last: bool) {
    let Workload { name, burst, .. } = *workload;
    let (warm_up, times) = (burst / 2, burst / 2 + BURSTS as u64 * burst);
    let start = |row: &Results| Worker::start(programs, name, row.tool);
    let mut workers: Vec<_> = rows.iter().map(start).collect();
    workers.iter_mut().for_each(|worker| worker.ask(warm_up));
    workers.iter_mut().for_each(|worker| drop(worker.answer()));
    for index in (0..rows.len()).cycle().take(BURSTS * rows.len()) {
        let (worker, row) = (&mut workers[index], &mut rows[index]);
        worker.ask(burst);
        match worker.answer() {
            Ok(took) => row.samples.push(took / burst as f64 / workload.unit.1),
            Err(said) => row.failure = Some(said),
        }
    }
    for (worker, row) in workers.iter_mut().zip(&*rows) {
        // These take seconds to write their output, which is needed only once.
        if matches!(row.tool, InPython(_)) && !(is_last && name == "launch") {
            worker.child.kill().unwrap();
        }
        worker.child.stdin = None;
    }
    for (worker, row) in workers.iter_mut().zip(rows) {
        row.bytes_each = worker.finish() as f64 / times as f64;
        if is_last && matches!(row.tool, Wavescope(_) | OtherCupti) {
            assert_complete(worker, name, row.tool, times);
        }
    }
}

fn measure(programs: &Programs, workload: &Workload, generations: usize) {
    let tools = workload.tools.iter();
    let tools = tools.filter(|(_, tool)| *tool != OtherCupti || programs.other_cupti.is_some());
    let mut rows = Vec::from_iter(tools.map(|&(label, tool)| Results {
        label,
        tool,
        samples: Vec::new(),
        failure: None,
        bytes_each: 0.0,
    }));
    let count = rows.len();
    for generation in 0..generations {
        // Each generation has another tool go first.
        rows.rotate_left(generation % count);
        for group in rows.chunks_mut(if workload.is_alone { 1 } else { count }) {
            run_together(programs, workload, group, generation + 1 == generations);
        }
        rows.rotate_right(generation % count);
    }

    let measured = rows.iter().filter(|row| !row.samples.is_empty());
    let measured = measured.map(|row| (row.label, row.samples.clone()));
    bench::report(workload.title, workload.unit.0, measured.collect());
    for row in rows {
        let label = row.label;
        if let Some(said) = row.failure {
            println!("  {label} failed: {}", said.trim_end());
        } else if workload.name == "launch" && row.bytes_each > 0.0 {
            println!("  {label} wrote {:.1} bytes a launch", row.bytes_each);
        }
    }
}

fn main() {
    let mut describe = Command::new("nvidia-smi");
    describe.args(["--query-gpu=name,driver_version", "--format=csv,noheader"]);
    if !describe.status().is_ok_and(|status| status.success()) {
        return println!("The NVIDIA benchmark measured nothing: nvidia-smi finds no GPU.");
    }
    let source = || Build::cuda("benches/nvidia/workloads.cu");
    let floor = Build::cuda("benches/nvidia/floor.cpp").link_cupti();
    let programs = Programs {
        workloads: source().program(),
        library: source().library(),
        floor: floor.library(),
        nsys: env::var_os("BENCH_NSYS").unwrap_or("nsys".into()),
        other_cupti: env::var_os("BENCH_CUPTI"),
    };
    let generations = env::var("BENCH_GENERATIONS").map_or(5, |text| text.parse().unwrap());
    let chosen: Vec<_> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    for workload in workloads() {
        if chosen.is_empty()
            || chosen
                .iter()
                .any(|letter| workload.title.starts_with(letter))
        {
            measure(&programs, &workload, generations);
        }
    }
}
