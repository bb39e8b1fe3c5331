//! Running `programs/costs.hip` with each profiler, and with none.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Instant, SystemTime};
use std::{env, fs};

use wavescope_testkit::{Build, Run, TempDir, bench, installation, temp_dir, wavescope_path};

/// What is to be recorded: our `--trace` list, and the flags that ask the same of `rocprofv3`.
pub type Topics = (&'static str, &'static [&'static str]);

pub const DEFAULT: Topics = (
    "kernel,copy,memory,marker,api",
    &["--kernel-trace", "--memory-copy-trace", "--marker-trace"],
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profiler {
    None,
    /// With any further flags.
    Ours(&'static [&'static str]),
    Amd,
    /// A queue interceptor that only forwards.
    Forwarder,
    /// A callback of HIP's that declines every call.
    Decliner,
}

pub const RECORDED: Profiler = Profiler::Ours(&[]);

/// What one run showed.
pub struct Outcome {
    /// For each operation.
    pub nanoseconds: f64,
    pub peak_mebibytes: f64,
    /// From the end of `main` to the end of the command.
    pub exit_milliseconds: f64,
    /// What the profiler wrote.
    pub folder: TempDir,
}

impl Outcome {
    pub fn bytes(&self) -> u64 {
        let files = fs::read_dir(&self.folder).unwrap().flatten();
        files.map(|file| file.metadata().unwrap().len()).sum()
    }
}

/// A name, and what takes one measurement.
pub type Variant<'a> = (String, Box<dyn FnMut() -> f64 + 'a>);

pub fn compare(title: &str, unit: &str, rounds: usize, mut variants: Vec<Variant>) -> Vec<f64> {
    let mut borrowed: Vec<bench::Variant> = Vec::new();
    for (name, measure) in &mut variants {
        borrowed.push((name, measure));
    }
    bench::compare(title, unit, rounds, &mut borrowed)
}

pub struct Costs {
    program: PathBuf,
    with_roctx: PathBuf,
    forwarder: PathBuf,
    rocprofv3: Option<PathBuf>,
}

/// The first on `PATH` that is not Wavescope under that name.
fn amds_rocprofv3() -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    let mut found = env::split_paths(&folders).map(|folder| folder.join("rocprofv3"));
    found.find(|path| {
        path.is_file() && {
            let version = Run::new(path).arg("--version").output();
            !version.stdout.to_lowercase().contains("wavescope")
        }
    })
}

impl Costs {
    pub fn build() -> Self {
        let build = || Build::hip("benches/programs/costs.hip").link("hsa-runtime64");
        let rocprofv3 = amds_rocprofv3();
        match &rocprofv3 {
            Some(path) => println!("Beside {}", path.display()),
            None => println!("PATH has no rocprofv3 of AMD's to measure beside Wavescope"),
        }
        Self {
            program: build().program(),
            with_roctx: (build().flag("-DWITH_ROCTX").link_installed("roctx64")).program(),
            forwarder: Build::hsa("benches/programs/forwarder.cpp").library(),
            rocprofv3,
        }
    }

    /// No profiler, ours, and AMD's if there is one.
    pub fn profilers(&self) -> Vec<(&'static str, Profiler)> {
        let amd = self
            .rocprofv3
            .is_some()
            .then_some(("rocprofv3", Profiler::Amd));
        let both = [("no profiler", Profiler::None), ("recorded", RECORDED)];
        both.into_iter().chain(amd).collect()
    }

    /// The command that runs `program` on the virtual GPU, and leaves its files in `folder`.
    fn command(&self, profiler: Profiler, topics: Topics, folder: &TempDir) -> Command {
        let mut command = Command::new(wavescope_path());
        match profiler {
            Profiler::None => command.arg("vgpu"),
            Profiler::Decliner => command.arg("vgpu").env("DECLINE", "1"),
            Profiler::Forwarder => {
                command.arg("vgpu").env("HSA_TOOLS_LIB", &self.forwarder);
                command.env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1")
            }
            Profiler::Ours(flags @ ["--dormant"]) => {
                command.args(["record", "--virtual-gpu"]).args(flags)
            }
            Profiler::Ours(flags) => {
                command.args(["record", "--virtual-gpu", "--trace", topics.0]);
                command.args(flags)
            }
            Profiler::Amd => {
                command.args(["vgpu", "--"]).args(&self.rocprofv3);
                command
                    .args(topics.1)
                    .args(["-f", "csv", "-d", ".", "-o", "run"])
            }
        };
        command.env(
            "LD_LIBRARY_PATH",
            installation().join("lib/wavescope-roctx"),
        );
        command.current_dir(folder).arg("--");
        command
    }

    /// `operation` is the program's arguments.
    pub fn run(&self, profiler: Profiler, topics: Topics, operation: &[&str]) -> Outcome {
        let folder = temp_dir();
        let mut command = self.command(profiler, topics, &folder);
        let program = match operation[0] {
            "range" => &self.with_roctx,
            _ => &self.program,
        };
        let output = command.arg(program).args(operation).output().unwrap();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap();
        assert!(output.status.success(), "{output:?}");
        let has_lost = String::from_utf8_lossy(&output.stderr).contains("lost");
        assert!(profiler == Profiler::Amd || !has_lost, "{output:?}");
        let stdout = String::from_utf8_lossy(&output.stdout);
        let line = stdout.lines().find_map(|line| line.strip_prefix("costs "));
        let numbers = line.expect("a result").split(' ').flat_map(str::parse);
        let [nanoseconds, peak_kibibytes, ended]: [f64; 3] =
            Vec::from_iter(numbers).try_into().expect("three numbers");
        Outcome {
            nanoseconds,
            peak_mebibytes: peak_kibibytes / 1024.0,
            exit_milliseconds: now.as_secs_f64() * 1e3 - ended / 1e6,
            folder,
        }
    }

    /// The milliseconds that `true` takes, with no virtual GPU to set up.
    pub fn time_nothing(&self, profiler: Profiler) -> f64 {
        let (program, arguments) = match (profiler, &self.rocprofv3) {
            (Profiler::Ours(_), _) => (wavescope_path(), &["record", "--", "true"][..]),
            (Profiler::Amd, Some(path)) => (path.clone(), &["--kernel-trace", "--", "true"][..]),
            _ => ("true".into(), &[][..]),
        };
        let folder = temp_dir();
        let mut command = Command::new(program);
        command.args(arguments).env_remove("LD_LIBRARY_PATH");
        milliseconds(command.current_dir(&folder))
    }
}

pub fn milliseconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    assert!(command.output().unwrap().status.success(), "{command:?}");
    start.elapsed().as_secs_f64() * 1e3
}
