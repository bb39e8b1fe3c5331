//! More counters than one run can read.

use std::path::Path;

use serde_json::json;
use wavescope_testkit::{Run, temp_dir};

use crate::{BY_KERNEL, WARNINGS, work};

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

    let first = rank().option("--pass=1").trace();
    assert_eq!(
        first.table(BY_KERNEL),
        json!([["void tiny<3>()", "3 3 0 0"]])
    );
    let second = || rank().option("--pass=2").option("-o").option(first.path());
    second().succeed();
    assert_eq!(
        first.table(BY_KERNEL),
        json!([["void tiny<3>()", "3 192 3 0 0"]])
    );
    second()
        .exit_with(1)
        .assert_stderr_has("it already has SQ_ITEMS");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_failed_run_ends_the_passes_and_keeps_what_it_has() {
    let dir = temp_dir();
    let output = scripted(dir.path(), "").exit_with(1);
    output.assert_stderr_has("the passes after pass 1 were not run");
    output.assert_stderr_has("wrote ");
}
