//! HIP programs.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use wavescope_testkit::{Build, Output, Run, Signal, stack, vgpu};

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
        &["describe", "scratch", "cooperative"],
    );
    output.assert_stdout_has("gfx90a bus 10, 61 units, 64 GiB\n");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn mi300x_whole_and_partitioned() {
    if !stack().at_least(5, 7) {
        return println!("this stack's compiler and runtimes are older than gfx942");
    }
    let mi300x = || vgpu(Build::hip(SOURCE).arch("gfx942").program()).vgpu_set("model=mi300x");
    let work = [
        "describe",
        "kernels",
        "copies",
        "scratch",
        "cooperative",
        "device_printf",
    ];
    pass(mi300x(), &work).assert_stdout_has("gfx942 bus 10, 304 units, 192 GiB\ndescribe");
    let output = pass(
        mi300x().vgpu_set("partitions=8"),
        &["describe", "peers", "scratch"],
    );
    output.assert_stdout_has(&"gfx942 bus 10, 38 units, 24 GiB\n".repeat(8));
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
