//! Runs the self-test's program, under `wavescope record` or alone, and ends it if it hangs.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use wavescope_analysis::terminal::duration;
use wavescope_collector::signal_name;
use wavescope_selftest::program::Task;
use wavescope_selftest::{Diary, Vendor, checks};
use wavescope_vgpu::Machine;

use crate::launch::{self, Launch, ProgramArgs};
use crate::libraries::Libraries;
use crate::recording::output;
use crate::virtual_gpu;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long `record` is given to finish its trace, once it has been told to stop.
const GRACE: Duration = Duration::from_secs(5);
/// How many of a log's last lines are quoted.
const QUOTED_LINES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Timed,
    Counted,
    /// With no recording, to learn whether a failure is Wavescope's.
    Alone,
}

pub struct Runner<'a> {
    executable: PathBuf,
    /// What puts a process on the virtual GPU, so that `record` meets that as it meets hardware.
    environment: Vec<(OsString, OsString)>,
    dir: &'a Path,
    time_limit: Duration,
}

/// How a run went.
pub struct Run {
    pub diary: Diary,
    pub trace: PathBuf,
    /// Whether `record` would not start the program, and said why.
    pub is_refused: bool,
    /// How and where it ended, unless it succeeded.
    pub failure: Option<String>,
    /// The end of what it printed, without `record`'s warnings, which the trace has too.
    pub last_words: String,
}

impl<'a> Runner<'a> {
    pub fn new(machine: Option<&Machine>, dir: &'a Path, time_limit: Duration) -> Result<Self> {
        let executable = env::current_exe().context("cannot find this executable")?;
        let command = vec![executable.clone().into()];
        let mut launch = Launch::new(&ProgramArgs { command })?;
        if let Some(machine) = machine {
            virtual_gpu::attach(&mut launch, machine, &Libraries::locate()?);
        }
        let changes = launch.changes();
        Ok(Self {
            environment: changes
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            executable,
            dir,
            time_limit,
        })
    }

    pub fn run(&self, vendor: Vendor, library: &Path, mode: Mode) -> Result<Run> {
        let name = match mode {
            Mode::Timed => "timed",
            Mode::Counted => "counted",
            Mode::Alone => "alone",
        };
        let stem = self
            .dir
            .join(format!("{}-{name}", vendor.name().to_lowercase()));
        let [diary, trace, log] = ["json", "wscope", "log"].map(|end| stem.with_extension(end));
        let task = Task {
            vendor,
            library: library.into(),
            is_counted: mode == Mode::Counted,
            diary,
        };
        let mut command = Command::new(&self.executable);
        if mode != Mode::Alone {
            command.args(["record", "--quiet", "-o"]).arg(&trace);
            command.args(
                task.is_counted
                    .then(|| format!("--counters={}", checks::COUNTER)),
            );
            command.arg("--").arg(&self.executable);
        }
        command
            .args(["doctor", "--known-work"])
            .args(task.to_words());
        let output = File::create(&log).context("cannot write a log")?;
        command.stdout(output.try_clone()?).stderr(output);
        command.stdin(Stdio::null()).envs(self.environment.clone());
        let mut child = command.spawn().context("cannot start this executable")?;

        let status = self.watch(&mut child, &task.diary)?;
        ensure!(launch::stop_requests() == 0, "the self-test was stopped");
        let diary = Diary::read(&task.diary);
        let step = if diary.step.is_empty() {
            "starting"
        } else {
            &diary.step
        };
        let ending = match status.map(|status| (status.code(), status.signal())) {
            Some((Some(0), _)) => None,
            Some((_, Some(signal))) => Some(signal_name(signal)),
            Some((code, _)) => Some(format!("status {}", code.unwrap_or(1))),
            None => Some(format!(
                "a hang of {}",
                duration(self.time_limit.as_nanos() as f64)
            )),
        };
        let trace = output::resolve(Some(&trace));
        Ok(Run {
            is_refused: status.and_then(|status| status.code()) == Some(1) && !trace.exists(),
            failure: ending.map(|ending| format!("{ending} while {step}")),
            diary,
            trace,
            last_words: last_words(&log),
        })
    }

    /// Waits for as long as the diary keeps changing. Gives no status if the child had to be ended.
    fn watch(&self, child: &mut Child, path: &Path) -> Result<Option<ExitStatus>> {
        let (mut diary, mut since) = (Diary::default(), Instant::now());
        while since.elapsed() < self.time_limit && launch::stop_requests() == 0 {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            thread::sleep(POLL_INTERVAL);
            let latest = Diary::read(path);
            if latest != diary {
                (diary, since) = (latest, Instant::now());
            }
        }
        // `record` passes the first on. The program ends with it on the second, unless it is stuck
        // in the driver, which is why no wait here is without a limit.
        for signal in [Signal::TERM, Signal::KILL] {
            kill_process(Pid::from_child(child), signal)?;
            let since = Instant::now();
            while since.elapsed() < GRACE {
                if child.try_wait()?.is_some() {
                    return Ok(None);
                }
                thread::sleep(POLL_INTERVAL);
            }
        }
        Ok(None)
    }
}

fn last_words(log: &Path) -> String {
    let log = fs::read(log).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let lines = log
        .lines()
        .map(|line| line.trim().trim_start_matches("wavescope: error: "));
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("wavescope: "));
    let lines: Vec<_> = lines.collect();
    lines[lines.len().saturating_sub(QUOTED_LINES)..].join("; ")
}
