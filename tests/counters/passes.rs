//! More counters than one run can read.

use std::path::Path;

use serde_json::json;
use wavescope_testkit::{Run, Trace, record, temp_dir};

use crate::{BY_KERNEL, WARNINGS, program, work};

/// Eight of the SQ block's counters, and a ninth.
const TWO_PASSES: &str = "fp32_ops,fp64_ops,SQ_WAVES,SQ_INSTS,SQ_ITEMS";

/// Each line of `script` lists the kernels of one run.
fn scripted(dir: &Path, script: &str) -> Run {
    std::fs::write(dir.join("script"), script).unwrap();
    work("scripted", TWO_PASSES)
        .current_dir(dir)
        .env("SCRIPT", dir.join("script"))
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_roofline_set_is_joined_from_its_passes() {
    let recording = work("once", "roofline").trace();
    let output = &recording.output;
    output.assert_stderr_has("the program will run 2 times");
    assert_eq!(output.stdout, "once passed\n".repeat(2));
    let kernel = &recording.summary()["kernels"][0];
    let figures = ["operations", "bytes", "intensity"].map(|key| &kernel["roofline"][key]);
    assert_eq!(figures, [12800.0, 10240.0, 1.25]);
    assert_eq!(kernel["count"], 1);
    assert_eq!(recording.texts(WARNINGS), [""; 0]);
    let files = recording.path().parent().unwrap().read_dir().unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.contains("pass")).count(), 0);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f43_values_join_only_matching_kernels() {
    let dir = temp_dir();
    let reordered = scripted(dir.path(), "12\n21\n").trace();
    assert_eq!(
        reordered.table(BY_KERNEL),
        json!([
            ["void tiny<1>()", "1 64 1 0 0"],
            ["void tiny<2>()", "2 128 2 0 0"]
        ])
    );
    assert_eq!(reordered.texts(WARNINGS), ["pass-order"]);

    let different = scripted(dir.path(), "12\n3221\n").trace();
    assert_eq!(
        different.table(BY_KERNEL),
        json!([
            ["void tiny<1>()", "1 64 1 0 0"],
            ["void tiny<2>()", "2 - 2 0 0"]
        ])
    );
    assert_eq!(different.texts(WARNINGS), ["pass-mismatch"]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_rank_runs_one_pass_at_a_time() {
    let dir = temp_dir();
    let rank = || {
        let command = scripted(dir.path(), "3").env("OMPI_COMM_WORLD_RANK", "0");
        command.env("OMPI_COMM_WORLD_SIZE", "2")
    };
    let refusal = rank().exit_with(1);
    refusal.assert_stderr_has("adding --pass 1 to --pass 2");
    assert_eq!(refusal.stdout, "");

    let pass = |number: &str| rank().options(["--pass", number, "-o", "job.wscope"]);
    let first = pass("1").succeed();
    first.assert_stderr_has("pass 2 has not been run, so the trace lacks SQ_ITEMS");
    let trace = Trace::at(dir.path().join("job.rank0.wscope"));
    assert_eq!(
        trace.table(BY_KERNEL),
        json!([["void tiny<3>()", "3 3 0 0"]])
    );
    let other = pass("2").option("--launches=1").exit_with(1);
    other.assert_stderr_has("of another command, or of other counters");
    assert!(!pass("2").succeed().stderr.contains("has not been run"));
    assert_eq!(
        trace.table(BY_KERNEL),
        json!([["void tiny<3>()", "3 192 3 0 0"]])
    );
    pass("2")
        .exit_with(1)
        .assert_stderr_has("it already has SQ_ITEMS");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_missing_pass_gives_no_intensity() {
    let recording = work("once", "roofline").option("--pass=1").trace();
    let roofline = &recording.summary()["kernels"][0]["roofline"];
    assert_eq!(
        json!([roofline["bytes"], roofline["intensity"]]),
        json!([10240.0, null])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn processes_are_matched_by_their_gpus_or_not_at_all() {
    let values = |second_gpu: &str| {
        let dir = temp_dir();
        std::fs::write(dir.path().join("script"), "1\n2\n2\n1\n").unwrap();
        // The second pass starts the two in the other order.
        let script = format!(
            "order='0 {second_gpu}'; test -e again && order='{second_gpu} 0'; touch again
             for gpu in $order; do HIP_VISIBLE_DEVICES=$gpu \"$0\" scripted; done"
        );
        let command = record("sh").args(["-c", &script]).arg(program("gfx90a"));
        let command = command
            .options(["--counters", TWO_PASSES])
            .vgpu_set("gpus=2");
        let recording = command
            .current_dir(dir.path())
            .env("SCRIPT", "script")
            .trace();
        let query = "SELECT value FROM counters WHERE name = 'SQ_ITEMS' ORDER BY time_ns";
        (recording.table(query), recording.texts(WARNINGS).len())
    };
    assert_eq!(values("1"), (json!([[64.0], [128.0]]), 0));
    assert_eq!(values("0").0, json!([[null], [null]]));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_pass_that_is_cut_short_can_be_run_again() {
    let dir = temp_dir();
    std::fs::write(dir.path().join("script"), "1\n1\n1\n").unwrap();
    let script = "\"$0\" scripted; test $(wc -l < script) != 1 || kill -9 $$";
    let command = record("sh").args(["-c", script]).arg(program("gfx90a"));
    let command = command
        .options(["--counters", TWO_PASSES])
        .env("SCRIPT", "script");
    let command = command.current_dir(dir.path());
    command
        .clone()
        .output()
        .assert_stderr_has("pass 2 was cut short");
    command.option("--pass=2").succeed();
    let values = Trace::at(dir.path().join("run.wscope")).table(BY_KERNEL);
    assert_eq!(values, json!([["void tiny<1>()", "1 64 1 0 0"]]));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_failed_run_ends_the_passes_and_keeps_what_it_has() {
    let dir = temp_dir();
    let output = scripted(dir.path(), "").exit_with(1);
    output.assert_stderr_has("the passes after pass 1 were not run");
    output.assert_stderr_has("wrote ");
}
