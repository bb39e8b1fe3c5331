//! Tools that are written with `wavescope-tool`, and `record --tool`.

use std::path::PathBuf;

use wavescope_testkit::{Build, Output, Run, record, wavescope};

use crate::{alone, collectives, domains, program};

const MARKERS: &str = "mark first\nrange inner Some(1)\nrange outer Some(0)\nmark second\n\
                       range loose None\nfinish\n";

/// A library that Cargo has built for these tests.
pub fn built(name: &str) -> PathBuf {
    let tests = std::env::current_exe().unwrap();
    tests.with_file_name(format!("lib{name}.so"))
}

fn log() -> PathBuf {
    built("wavescope_record_log")
}

fn nested() -> PathBuf {
    let build = Build::host(program("nested.c"));
    build.link_installed("rocprofiler-sdk-roctx").program()
}

fn record_with_log() -> Run {
    let command = wavescope().args(["record", "--tool"]);
    command.arg(log()).arg("--")
}

/// The rest of each line that begins with `prefix`.
fn lines<'a>(output: &'a Output, prefix: &str) -> Vec<&'a str> {
    let lines = output.stdout.lines();
    lines.filter_map(|line| line.strip_prefix(prefix)).collect()
}

#[test]
fn a_tool_needs_no_launcher_and_runs_once_however_often_it_is_listed() {
    let list = std::env::join_paths([log(), log()]).unwrap();
    let output = alone(nested()).env("WAVESCOPE_TOOLS", list).succeed();
    assert_eq!((&*output.stdout, &*output.stderr), (MARKERS, ""));
}

#[test]
fn a_tool_starts_only_in_a_process_that_has_something_to_report() {
    let script = record_with_log().args(["sh", "-c", "env true; cd /; \"$0\"; env true"]);
    let recording = script.arg(nested()).trace();
    assert_eq!(recording.output.stdout, MARKERS);
    assert_eq!(recording.int("SELECT count(*) FROM ranges"), 3);
}

#[test]
fn a_tool_has_topics_of_its_own() {
    let recording = record_with_log().arg(collectives::caller()).trace();
    let collectives = lines(&recording.output, "collective ");
    assert_eq!(
        collectives[..2],
        ["AllReduce Some(12000000000)", "AllGather Some(1024)"]
    );
    assert_eq!(recording.int("SELECT count(*) FROM collectives"), 0);
}

#[test]
fn a_panic_ends_the_tool_alone() {
    let run = record_with_log().arg(nested());
    let recording = run.env("PANIC_AT", "first").trace();
    assert_eq!(recording.output.stdout, "");
    (recording.output).assert_stderr_has("tool wavescope_record_log::Log: it panicked");
    assert_eq!(recording.int("SELECT count(end_ns) FROM ranges"), 3);
}

#[test]
fn a_file_that_is_no_tool_is_refused_before_the_program_starts() {
    for (file, cause) in [
        ("/absent/tool.so", "No such file or directory"),
        ("/bin/sh", "it is not a shared library that exports a tool"),
    ] {
        let command = wavescope().args(["record", "--tool", file, "--", "echo", "ran"]);
        let output = command.exit_with(1);
        output.assert_stderr_has(&format!("cannot use the tool {file}: {cause}\n  help: "));
        assert_eq!(output.stdout, "");
    }
}

#[test]
fn a_listed_file_that_is_no_tool_is_explained() {
    let run = alone(nested()).env("WAVESCOPE_TOOLS", "/absent/tool.so:libm.so.6");
    let output = run.succeed();
    output.assert_stderr_has("the tool /absent/tool.so is not run: ");
    output.assert_stderr_has("libm.so.6 is not run: it does not use `wavescope_tool::export!`");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_tool_gets_the_work_of_a_gpu_whole() {
    let run = record(domains::work()).option("--tool").option(log());
    let output = run.trace().output;
    assert_eq!(lines(&output, "device "), ["gfx90a"]);
    let launches = lines(&output, "call hipLaunchKernel is ");
    let shapes = ["reverse [2, 1, 1]"; 3]
        .into_iter()
        .chain(["spill [1, 1, 1]"]);
    let expected = shapes
        .zip(launches)
        .map(|(shape, call)| format!("{shape} from {call}"));
    let mut kernels = lines(&output, "kernel ");
    kernels.retain(|line| !line.starts_with("__amd_rocclr"));
    assert_eq!(kernels, Vec::from_iter(expected));
    let mut transfers = lines(&output, "transfer ");
    transfers.sort_unstable();
    assert_eq!(transfers, ["d2h 3145728", "h2d 3145728"]);
    assert_eq!(
        lines(&output, "memory ")[..3],
        [
            "allocate pinned 3145728",
            "allocate device 3145728",
            "free device 3145728"
        ]
    );
    assert_eq!(lines(&output, "finish"), [""]);
}
