//! Programs that bring AMD's own SDK or roctracer, as PyTorch does. Each has a stand-in here that
//! takes the same hooks in the same way.

use std::path::{Path, PathBuf};

use serde_json::json;
use wavescope_testkit::{Build, Recording, Run, record, source, stack};

use crate::{domains, program};

/// `late.hip`, linked to `library` before HIP and after it.
fn in_both_orders(library: &Path) -> [PathBuf; 2] {
    [&[][..], &["-lamdhip64"]].map(|earlier| {
        let build = Build::hip(program("late.hip")).flag("-Wl,--no-as-needed");
        build.flags(earlier).flag(library).program()
    })
}

/// Records `program`, with HSA's table handed over by rocprofiler-register or by a stand-in for it.
fn with_hand_off(program: &Path) -> Run {
    let stand_in = Build::host("tests/recording/programs/register.c").library();
    let setting = format!("HSA_TOOLS_LIB={}", stand_in.display());
    record("env").arg(setting).arg(program)
}

#[track_caller]
fn assert_whole(recording: &Recording) {
    assert_eq!(
        recording.table(
            "SELECT k.name, c.name, count(k.end_ns)
             FROM kernels k LEFT JOIN calls c USING (correlation) GROUP BY 1, 2"
        ),
        json!([
            ["after", "hipLaunchKernel", 3],
            ["before", "hipLaunchKernel", 1]
        ]),
        "{}",
        recording.output
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_programs_own_sdk_and_the_recorder_time_the_same_kernels() {
    let build = Build::unlinked(program("rocprofiler-sdk.cpp"));
    for program in in_both_orders(&build.library()) {
        let recording = with_hand_off(&program).trace();
        assert_whole(&recording);
        let theirs = recording.output.stdout.lines();
        let theirs = Vec::from_iter(theirs.map(|line| line.parse::<i64>().unwrap()));
        let ours =
            recording.column::<i64>("SELECT end_ns - start_ns FROM kernels ORDER BY queued_ns");
        assert_eq!(theirs.len(), ours.len());
        // Each reading converts the device's ticks afresh.
        let agree = |(theirs, ours): (&i64, &i64)| (theirs - ours).abs() < 1000 + ours / 100;
        assert!(theirs.iter().zip(&ours).all(agree), "{theirs:?} {ours:?}");
    }
}

/// Had HIP offered its table then, it would have been refused, and lost to every tool.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_hip_that_has_a_table_is_not_called_while_hsa_hands_over_its_own() {
    let text = "int rocprofiler_register_library_api_table(void) __attribute__((weak));
                int offer(void) { return rocprofiler_register_library_api_table(); }
                void hipApiName(void) { __builtin_trap(); }";
    let hip = Build::host(source("amdhip64.c", text)).library();
    let build = Build::hsa(program("code.cpp")).flag("-Wl,--no-as-needed");
    let code = Build::hip("tests/vgpu/programs/increment.hip").code_object();
    let run = with_hand_off(&build.flag(hip).program()).env("CODE_OBJECT", code);
    let recording = run.arg("restart").trace();
    assert_eq!(recording.int("SELECT count(end_ns) FROM kernels"), 2);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_programs_own_roctracer_shares_the_callback() {
    let hip = format!("-DHIP_LIBRARY=\"{}\"", stack().hip_library().display());
    let tracer = Build::unlinked(program("roctracer64.cpp"))
        .flag(hip)
        .library();
    let [first, last] = in_both_orders(&tracer).map(|program| (record(program), 4));
    let opened_late = (record(domains::late()).arg(&tracer), 3);
    for (run, count) in [first, last, opened_late] {
        let recording = run.trace();
        assert_whole(&recording);
        let warnings = recording.texts("SELECT topic FROM notices WHERE severity = 'warning'");
        if stack().at_least(5, 5) {
            let expected = format!("{count} launches, {count} kernels, 0 unlinked\n");
            assert_eq!((&recording.output.stdout, warnings), (&expected, vec![]));
        } else {
            assert_eq!(warnings, ["callbacks-taken"]);
        }
    }
}
