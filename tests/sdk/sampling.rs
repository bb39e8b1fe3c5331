//! PC sampling through the C interface, on two virtual GPUs.

use std::path::PathBuf;

use wavescope_testkit::{Build, Output, Run, record, stack, vgpu};

use crate::{installed, program};

const SWITCH: &str = "ROCPROFILER_PC_SAMPLING_BETA_ENABLED";

const STREAMS: &str = "label 1: about 500 samples from 2 blocks\n\
                       label 2: about 1000 samples from 4 blocks\n\
                       label 3: about 750 samples from 3 blocks\n\
                       label 5: about 250 samples from 1 blocks\n";

fn build() -> PathBuf {
    let build = Build::hip(program("sampling.hip"));
    build.link_installed("rocprofiler-sdk").program()
}

fn scenario(run: Run, name: &str) -> Run {
    installed(run.vgpu_set("gpus=2"))
        .arg(name)
        .env(SWITCH, "ON")
}

#[track_caller]
fn assert_samples(output: &Output, expected: &str) {
    if stack().at_least(6, 2) {
        assert_eq!(output.stdout, expected);
    } else {
        assert_eq!(output.stdout, "");
        output.assert_stderr_has("use ROCm 6.2 or later");
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn each_sample_names_its_launch_among_those_that_overlap() {
    assert_samples(&scenario(vgpu(build()), "streams").succeed(), STREAMS);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn samples_keep_their_launches_when_the_ring_comes_round() {
    let run = scenario(vgpu(build()), "ring").env("ROC_AQL_QUEUE_SIZE", "64");
    let expected = "label 0: about 2000 samples from 3 blocks\n";
    assert_samples(&run.succeed(), expected);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_tool_samples_beside_a_recording() {
    let recording = scenario(record(build()), "streams").trace();
    assert_samples(&recording.output, STREAMS);
    let query = "SELECT count(end_ns) FROM kernels WHERE NOT internal";
    assert_eq!(recording.int(query), 5);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn it_is_off_until_the_user_allows_it() {
    let output = scenario(vgpu(build()), "off").env(SWITCH, "0").succeed();
    output.assert_stderr_has(&format!("set {SWITCH}=ON"));
}
