//! `cargo xtask test`: every test, with those that need ROCm repeated on each stack.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use wavescope_testkit::{STACK_VARIABLE, STRESS_VARIABLE};

use crate::setup::{stacks, tools};
use crate::shell::{Shell, cargo, say};

/// Ignored tests in a module of this name need a tool but no particular stack.
const ONCE: &str = "once";
/// Ignored tests in a module of this name need too large a download to run unasked.
pub const OPT_IN: &str = "opt_in";
/// Ignored tests in a module of this name are left to `cargo xtask nvidia`.
pub const ON_GPU: &str = "on_gpu";
/// Ignored tests in a module of this name need files that cannot be installed. They are run once,
/// if [`REAL_TRACES`] says where those are.
const ON_REQUEST: &str = "on_request";
const REAL_TRACES: &str = "WAVESCOPE_REAL_TRACES";

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose names contain this
    filter: Option<String>,

    /// Use only this ROCm stack (may be repeated)
    #[arg(long, value_name = "NAME")]
    rocm: Vec<String>,

    /// Run only the end-to-end tests in tests/AREA
    #[arg(long)]
    area: Option<String>,

    /// Also run the tests that need large programs, such as Blender, and install those
    #[arg(long)]
    opt_in: bool,

    /// Repeat the tests of races many times
    #[arg(long)]
    stress: bool,
}

#[derive(Default)]
struct Outcome {
    title: String,
    passed: usize,
    failed: Vec<String>,
    seconds: u64,
}

pub fn run(args: &Args) -> Result<()> {
    let stacks = stacks::ensure_all(&args.rocm)?;
    tools::ensure_all()?;
    if args.opt_in {
        tools::ensure_opt_in()?;
    }
    say("Building the tests");
    args.cargo_test().arg("--no-run").run()?;

    let mut ignored = args.list_ignored()?;
    let is_in = |name: &String, module| name.split("::").any(|part| part == module);
    let has_real_traces = std::env::var_os(REAL_TRACES).is_some();
    ignored.retain(|name| !is_in(name, ON_GPU) && (has_real_traces || !is_in(name, ON_REQUEST)));
    ignored.retain(|name| args.opt_in || !is_in(name, OPT_IN));
    let (once, per_stack): (Vec<_>, Vec<_>) = (ignored.into_iter())
        .partition(|name| [ONCE, OPT_IN, ON_REQUEST].iter().any(|&it| is_in(name, it)));

    let mut plain = args.cargo_test();
    let mut outcomes = vec![execute("no ROCm", plain.arg("--").args(&args.filter))?];
    let mut rounds = vec![("tools".to_string(), &stacks[0], &once)];
    rounds.extend((stacks.iter()).map(|stack| (format!("ROCm {}", stack.name), stack, &per_stack)));
    for (title, stack, names) in rounds {
        if !names.is_empty() {
            let mut command = args.cargo_test();
            command.args(["--", "--ignored", "--exact"]).args(names);
            outcomes.push(execute(&title, command.env(STACK_VARIABLE, &stack.name))?);
        }
    }
    conclude(&outcomes)
}

impl Args {
    fn cargo_test(&self) -> Command {
        let mut command = cargo("test");
        match &self.area {
            Some(area) => command.args(["--package=wavescope", "--test", area]),
            None => command.arg("--workspace"),
        };
        command.envs(self.stress.then_some((STRESS_VARIABLE, "1")));
        command.arg("--no-fail-fast").env_remove(STACK_VARIABLE);
        command
    }

    fn list_ignored(&self) -> Result<BTreeSet<String>> {
        let mut command = self.cargo_test();
        command.args(["--", "--ignored", "--list"]);
        let listing = command.args(&self.filter).read()?;
        let names = listing.lines().filter_map(|l| l.strip_suffix(": test"));
        // An example in the documentation has spaces in its name, and is ignored for good.
        let names = names.filter(|name| !name.contains(' '));
        Ok(names.map(Into::into).collect())
    }
}

/// Runs `cargo test`, and shows its output without the test binaries that had nothing to run.
fn execute(title: &str, command: &mut Command) -> Result<Outcome> {
    say(format!("Testing with {title}"));
    let start = Instant::now();
    let (reader, writer) = io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds the pipe's ends, which would keep it from ever closing.
    command.stdout(io::stdout()).stderr(io::stderr());

    let mut outcome = Outcome {
        title: title.into(),
        ..Outcome::default()
    };
    let (mut heading, mut is_shown) = (String::new(), true);
    for line in BufReader::new(reader).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        if line.starts_with("     Running ") || line.starts_with("   Doc-tests ") {
            (heading, is_shown) = (line, false);
            continue;
        }
        let is_idle = line == "running 0 tests" || line.starts_with("test result: ok. 0 passed");
        if !is_shown && !is_idle && !line.is_empty() {
            println!("{heading}");
            is_shown = true;
        }
        if is_shown && !line.contains(" ... ignored") {
            println!("{line}");
        }
        outcome.count(&line);
    }
    if !child.wait()?.success() && outcome.failed.is_empty() {
        outcome.failed.push("a test binary crashed".into());
    }
    outcome.seconds = start.elapsed().as_secs();
    Ok(outcome)
}

impl Outcome {
    fn count(&mut self, line: &str) {
        if let Some(totals) = line.strip_prefix("test result: ") {
            let passed = totals.split(' ').nth(1).and_then(|n| n.parse().ok());
            self.passed += passed.unwrap_or(0);
        } else if let Some(result) = line.strip_prefix("test ") {
            let failed = result.strip_suffix(" ... FAILED");
            self.failed.extend(failed.map(Into::into));
        }
    }
}

fn conclude(outcomes: &[Outcome]) -> Result<()> {
    let (mut all_passed, mut all_failed) = (0, 0);
    for outcome in outcomes {
        let (title, passed, failed) = (&outcome.title, outcome.passed, outcome.failed.len());
        let seconds = outcome.seconds;
        println!("{title:<10} {passed:4} passed {failed:4} failed {seconds:5} s");
        for name in &outcome.failed {
            println!("    FAILED {name}");
        }
        all_passed += passed;
        all_failed += failed;
    }
    println!("{all_passed} passed, {all_failed} failed");
    ensure!(all_failed == 0, "some tests failed");
    ensure!(all_passed > 0, "no test has such a name");
    Ok(())
}
