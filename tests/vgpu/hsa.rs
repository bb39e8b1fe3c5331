//! Programs that use HSA directly, as a profiler does.

use wavescope_testkit::{Build, Run, stack, vgpu};

use crate::{pass, scenarios};

pub fn hsa() -> Run {
    let code_object = Build::hip("tests/vgpu/programs/increment.hip").code_object();
    vgpu(Build::hsa("tests/vgpu/programs/hsa.cpp").program()).env("CODE_OBJECT", code_object)
}

scenarios!(hsa() => timestamps, dependencies, more_signals_than_events, restart, bad_packet);

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn rocminfo_lists_every_device() {
    let output = vgpu(&stack().rocminfo).vgpu_set("gpus=3").succeed();
    let uuids = output
        .stdout
        .split_whitespace()
        .filter(|word| word.starts_with("GPU-"));
    let expected = ["1000", "2000", "3000"].map(|bus| format!("GPU-766770750000{bus}"));
    assert_eq!(uuids.collect::<Vec<_>>(), expected, "{output}");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn timestamps_hold_on_a_second_device_whose_clock_drifts() {
    for drift in ["drift-ppm=50000", "drift-ppm=-300"] {
        pass(hsa().vgpu_set("gpus=2").vgpu_set(drift), &["timestamps"]);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn kernels_overlap_only_on_request() {
    let overlap = |command| {
        let output = pass(command, &["overlap"]);
        output
            .stdout
            .lines()
            .next()
            .unwrap()
            .parse::<i64>()
            .unwrap()
    };
    assert!(overlap(hsa()) <= 0);
    // That is one tick. The 5.2 runtime rounds times to 10 ns.
    assert!((30..=50).contains(&overlap(hsa().vgpu_set("overlap-ns=30"))));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_kernel_hangs_on_request_and_the_rest_goes_on() {
    pass(hsa().vgpu_set("hang=incr"), &["hang"]);
}
