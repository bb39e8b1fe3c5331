//! Samples of the program counter.

use wavescope_testkit::{Build, Recording, Run, Trace, record, stack, wavescope};

use crate::WARNINGS;

const SOURCE: &str = "tests/counters/programs/hot.hip";

/// What one launch comes to: 2,560,000 instructions, of which every 3,200th is sampled.
const SAMPLES: f64 = 800.0;

fn build(architecture: &str) -> Build {
    Build::hip(SOURCE).arch(architecture).link("hsa-runtime64")
}

fn sampled(build: Build) -> Run {
    record(build.program()).option("--pc-sampling")
}

/// Records, and gives the trace if the runtime can sample. If not, the trace must say so.
#[track_caller]
fn trace(command: Run) -> Option<Recording> {
    let recording = command.trace();
    if stack().at_least(6, 2) {
        assert_eq!(recording.texts(WARNINGS), [""; 0], "{}", recording.output);
        assert_eq!(recording.int("SELECT count(*) FROM losses"), 0);
        return Some(recording);
    }
    assert_eq!(recording.texts(WARNINGS), ["pc-sampling-unavailable"]);
    recording.output.assert_stderr_has("use ROCm 6.2 or later");
    assert_eq!(recording.int("SELECT count(*) FROM samples"), 0);
    assert!(recording.int("SELECT count(end_ns) FROM kernels") > 0);
    None
}

/// Asserts that the samples that meet a condition are those of this many launches.
#[track_caller]
fn assert_launches(trace: &Trace, condition: &str, launches: f64) {
    let count = trace.int(&format!(
        "SELECT ifnull(sum(count), 0) FROM samples WHERE {condition}"
    ));
    let expected = launches * SAMPLES;
    assert!(
        (count as f64 - expected).abs() < 0.1 * expected,
        "{count} with {condition}"
    );
}

/// Asserts that a kernel's two loops have their shares of a launch.
#[track_caller]
fn assert_on_their_lines(trace: &Trace, kernel: &str) {
    for (mark, share) in [("// hottest", 0.75), ("// warm", 0.25)] {
        let mut lines = include_str!("programs/hot.hip").lines();
        let line = 1 + lines.position(|line| line.ends_with(mark)).unwrap();
        let place = format!("function = '{kernel}' AND file LIKE '%hot.hip' AND line = {line}");
        assert_launches(trace, &place, share);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn samples_land_on_the_lines_of_the_hot_loops() {
    let mut models = vec![("gfx90a", "model=mi210")];
    models.extend(stack().at_least(6, 3).then_some(("gfx942", "model=mi300x")));
    for (architecture, model) in models {
        let command = sampled(build(architecture).flag("-g")).vgpu_set(model);
        let Some(recording) = trace(command.vgpu_set("gpus=2").arg("on_second_device")) else {
            continue;
        };
        assert_on_their_lines(&recording, "hot");
        let during = "EXISTS (SELECT 1 FROM kernels k WHERE k.device = samples.device
                      AND k.name = 'hot' AND time_ns BETWEEN k.start_ns AND k.end_ns)";
        assert_launches(&recording, &format!("device = 1 AND {during}"), 1.0);
        let summary = wavescope().arg("summary").arg(recording.path()).succeed();
        summary.assert_stdout_has("hot.hip:14");
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn without_debug_information_they_land_on_instructions() {
    if let Some(recording) = trace(sampled(build("gfx90a")).arg("linked")) {
        let busy =
            "SELECT function, line FROM samples GROUP BY mangled, offset HAVING sum(count) > 20";
        let expected = vec![("hot".to_string(), None); 8];
        assert_eq!(recording.rows::<(String, Option<u32>)>(busy), expected);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn samples_keep_their_names_when_an_address_is_used_again() {
    let mut command = sampled(build("gfx90a")).arg("modules");
    for name in ["first", "second"] {
        let module = Build::hip(SOURCE).flags(["-g", &format!("-DKERNEL={name}")]);
        command = command.env(name, module.code_object());
    }
    if let Some(recording) = trace(command) {
        assert_on_their_lines(&recording, "first");
        assert_on_their_lines(&recording, "second");
    }
}

/// Each `hsa_shut_down` closes the sessions, and the runtime overruns a new one's buffer.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_new_session_loses_no_samples_and_spoils_no_memory() {
    let scenarios = ["linked", "hsa_guest", "linked", "hsa_guest", "linked"];
    if let Some(recording) = trace(sampled(build("gfx90a")).vgpu_set("gpus=2").args(scenarios)) {
        assert_launches(&recording, "function = 'hot'", 3.0);
    }
}
