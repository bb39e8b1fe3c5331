//! Counters through the C interface, on two virtual GPUs.

use std::path::PathBuf;

use wavescope_testkit::{Build, Run, record, vgpu};

use crate::{installed, program};

fn build(name: &str) -> PathBuf {
    let build = Build::hip(program(name));
    build.link_installed("rocprofiler-sdk").program()
}

fn scenario(run: Run, name: &str) -> Run {
    installed(run.vgpu_set("gpus=2")).arg(name)
}

/// The founding fault: a test for each of its six symptoms. Together they are F41.
mod device_counters {
    use super::*;

    macro_rules! scenarios {
        ($($test:ident: $name:literal,)*) => {$(
            #[test]
            #[ignore = "needs ROCm: run `cargo xtask test`"]
            fn $test() {
                scenario(vgpu(build("device_counters.hip")), $name).succeed();
            }
        )*};
    }

    scenarios! {
        every_counter_of_a_set_counts: "every counter",
        an_idle_gpu_counts_nothing: "idle",
        each_value_names_its_device: "named",
        a_sample_arrives_whole_with_watermark_zero: "whole",
        there_is_a_synchronous_read: "synchronous",
        reading_after_a_stop_is_an_error: "stopped",
        a_context_that_starts_before_the_runtime_misses_nothing: "early",
    }
}

const COUNTED: &str = "GPU 0, external id 0: 30 waves, 60 doubled\n\
                       GPU 1, external id 9: 500 waves, 1000 doubled\n";

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn chosen_kernels_are_counted_through_a_callback_or_a_buffer() {
    for way in ["callback", "buffer"] {
        let output = scenario(vgpu(build("kernel_counters.hip")), way).succeed();
        assert_eq!(output.stdout, COUNTED, "{way}");
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_tool_counts_beside_a_recording() {
    let recording = scenario(record(build("kernel_counters.hip")), "buffer").trace();
    assert_eq!(recording.output.stdout, COUNTED);
    let query = "SELECT count(end_ns) FROM kernels WHERE NOT internal";
    assert_eq!(recording.int(query), 5);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn counters_are_described_and_defined_before_the_runtime_starts() {
    let output = scenario(vgpu(build("kernel_counters.hip")), "queries").succeed();
    let expected = "\
SQ_WAVES [SQ] [] derived 0: 8 in DIMENSION_SHADER_ENGINE, 8 in all
TCC_REQ [TCC] [] derived 0: 32 in DIMENSION_INSTANCE, 32 in all
DOUBLED [] [2 * reduce(SQ_WAVES, sum)] derived 1: 1 in all
HALF [] [SQ_WAVES / 2] derived 1: 8 in DIMENSION_SHADER_ENGINE, 8 in all
";
    assert_eq!(output.stdout, expected);
    output.assert_stderr_has("no counter \"SQ_WAVEZ\", which WRONG uses; did you mean SQ_WAVES?");
}
