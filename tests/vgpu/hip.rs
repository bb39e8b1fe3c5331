//! HIP programs.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use wavescope_testkit::{Build, Output, Run, Signal, record, stack, vgpu};

use crate::dispatches::record_exactly;
use crate::{pass, scenarios};

const SOURCE: &str = "tests/vgpu/programs/runtime.hip";

pub fn program() -> PathBuf {
    Build::hip(SOURCE).program()
}

fn hip() -> Run {
    vgpu(program())
}

scenarios!(hip() =>
    kernels, copies, rectangles, host_memory, out_of_memory, graphs, cooperative, scratch, streams,
    two_queues, kernel_waits_for_host, workgroups_wait_for_each_other, forks,
);

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn device_printf() {
    pass(hip(), &["device_printf"]).assert_stdout_has("thread 2 has 42 and 2.5\n");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn memory_gets_its_address_after_it_is_allocated() {
    // HIP 5 cannot map memory, and 5.2 has no allocations in graphs.
    let scenarios = [("graph_memory", (5, 7)), ("mapped_twice", (6, 3))];
    let known = scenarios
        .into_iter()
        .filter(|&(_, since)| stack().version >= since);
    let names: Vec<_> = known.map(|(name, _)| name).chain(["kernels"]).collect();
    pass(hip().vgpu_set("gpus=2"), &names);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn peers() {
    for gpus in ["gpus=2", "gpus=8"] {
        pass(hip().vgpu_set(gpus), &["peers"]);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn kernels_do_the_copies_without_sdma() {
    pass(
        hip().env("HSA_ENABLE_SDMA", "0"),
        &["kernels", "rectangles"],
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn progress_does_not_depend_on_the_number_of_threads() {
    let waits = [
        "two_queues",
        "kernel_waits_for_host",
        "workgroups_wait_for_each_other",
        "cooperative",
    ];
    for threads in ["threads=1", "threads=5"] {
        for scenario in waits {
            pass(hip().vgpu_set(threads), &[scenario]);
        }
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn units_can_be_disabled() {
    let output = pass(
        hip().vgpu_set("units=61"),
        &["describe", "placement", "scratch", "cooperative"],
    );
    output
        .assert_stdout_has("gfx90a bus 10, 61 units, 64 GiB\n")
        .assert_stdout_has("ran on 61 units of 1 dies\n");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_clock_drifts_on_request() {
    for (drift, hertz) in [(-100_000, 22_500_000), (60_000, 26_500_000)] {
        let output = pass(
            hip().vgpu_set(&format!("drift-ppm={drift}")),
            &["clock_rate"],
        );
        let mut bounds = output.stdout.split_whitespace().map(str::parse::<u64>);
        let mut next = || bounds.next().unwrap().unwrap();
        assert!((next()..=next()).contains(&hertz), "{output}");
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn mi300x_whole_and_partitioned() {
    if !stack().at_least(5, 7) {
        return println!("this stack's compiler and runtimes are older than gfx942");
    }
    let program = Build::hip(SOURCE).arch("gfx942").program();
    let work = ["describe", "placement", "kernels", "scratch", "cooperative"];
    for (setting, devices, description, places) in [
        ("partitions=1", 1, "304 units, 192 GiB", "304 units of 8"),
        ("units=240", 1, "240 units, 192 GiB", "240 units of 8"),
        ("partitions=2", 2, "152 units, 96 GiB", "152 units of 4"),
        ("partitions=8", 8, "38 units, 24 GiB", "38 units of 1"),
    ] {
        let command = record(&program).vgpu_set("model=mi300x").vgpu_set(setting);
        let rest: &[_] = match devices {
            1 => &["copies", "device_printf"],
            _ => &["peers"],
        };
        let recording = record_exactly(command.args(work).args(rest));
        let lines = format!("gfx942 bus 10, {description}\n").repeat(devices);
        let start = format!("{lines}describe passed\nran on {places} dies\n");
        let output = &recording.output;
        assert!(output.stdout.starts_with(&start), "{output}");
        let used = recording.int("SELECT count(DISTINCT device) FROM kernels");
        assert_eq!(used, devices as i64);
    }
}

/// Runs a scenario that the runtime must end by aborting.
#[track_caller]
fn abort(command: Run, scenario: &str) -> Output {
    let output = command.arg(scenario).output();
    assert_eq!(
        output.status.signal(),
        Some(Signal::ABORT.as_raw()),
        "{output}"
    );
    output
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_bad_address_gets_the_runtimes_own_report() {
    abort(hip(), "bad_address")
        .assert_stderr_has("kernel _Z3addPimi: bad address 0x123456000 at offset 0x")
        .assert_stderr_has("Memory access fault by GPU node-1")
        .assert_stderr_has("on address 0x123456000");
    abort(hip(), "use_after_free").assert_stderr_has("Memory access fault by GPU node-1");
    abort(hip().vgpu_set("gpus=2"), "peer_without_access")
        .assert_stderr_has("Memory access fault by GPU node-2");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_kernel_faults_on_request() {
    let output = abort(hip().vgpu_set("fault=add").arg("scratch"), "kernels");
    output
        .assert_stdout_has("scratch passed")
        .assert_stderr_has("Memory access fault by GPU");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn an_unknown_opcode_stops_the_queue_and_is_named() {
    abort(hip(), "illegal_instruction")
        .assert_stderr_has("kernel illegal: unsupported instruction")
        .assert_stderr_has("be80fe00")
        .assert_stderr_has("at offset 0x0\n")
        .assert_stderr_has("HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_trap_stops_the_queue() {
    abort(hip(), "trap")
        .assert_stderr_has("kernel trapping: trap 2")
        .assert_stderr_has("HSA_STATUS_ERROR_EXCEPTION");
}
