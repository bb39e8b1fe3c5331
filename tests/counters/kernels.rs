//! Counters for each kernel.

use serde_json::json;
use wavescope_testkit::{repeats, stack, temp_dir};

use crate::{BY_KERNEL, WARNINGS, work, work_on};

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn counts_are_those_of_the_listing() {
    let counters = "SQ_WAVES,SQ_INSTS_SMEM,SQ_INSTS_FLAT,SQ_INSTS_BRANCH,VALUInsts,SALUInsts,\
                    FETCH_SIZE,WRITE_SIZE";
    let recording = work("once", counters).trace();
    assert_eq!(
        recording.table("SELECT name, CAST(value AS INT), unit FROM counters ORDER BY name"),
        json!([
            ["FETCH_SIZE", 5, "KiB"],
            ["SALUInsts", 22, "instructions/wave"],
            ["SQ_INSTS_BRANCH", 200, "instructions"],
            ["SQ_INSTS_FLAT", 40, "instructions"],
            ["SQ_INSTS_SMEM", 20, "instructions"],
            ["SQ_WAVES", 20, "waves"],
            ["VALUInsts", 12, "instructions/wave"],
            ["WRITE_SIZE", 5, "KiB"],
        ])
    );
    assert_eq!(recording.texts(WARNINGS), [""; 0]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f42_every_launch_has_the_known_values_on_every_model() {
    let launches = repeats(300, 10_000);
    let mut models = vec![("gfx90a", "model=mi210"), ("gfx90a", "units=37")];
    // Earlier runtimes do not know the MI300X.
    models.extend(stack().at_least(6, 3).then_some(("gfx942", "model=mi300x")));
    for (architecture, setting) in models {
        let command = work_on(architecture, "many").vgpu_set(setting);
        let command = command.options(["--counters", "waves,dram_read_bytes"]);
        assert_eq!(
            command.env("LAUNCHES", launches.to_string()).trace().table(
                "SELECT name, value, unit, count(DISTINCT kernel) FROM counters GROUP BY 1, 2, 3"
            ),
            json!([
                ["dram_read_bytes", 3072.0, "bytes", launches],
                ["waves", 12.0, "waves", launches]
            ]),
            "{setting}"
        );
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn kernels_on_other_streams_do_not_add_to_the_count() {
    let command = work("on_three_streams", "waves").options(["--launches", "2-40,55"]);
    assert_eq!(
        (command.trace()).table("SELECT value, count(*) FROM counters GROUP BY 1"),
        json!([[80.0, 40]])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_launch_that_waits_for_a_later_one_does_not_hold_the_gpu() {
    assert_eq!(
        work("later_launch_first", "waves").trace().table(BY_KERNEL),
        json!([["void tiny<0>()", "2"], ["set(unsigned int*)", "1"]])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn counters_are_published_before_the_wait_returns() {
    let values = work("vanish", "waves").trace().table(BY_KERNEL);
    assert_eq!(values, json!([["void tiny<0>()", "7"]]));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_users_counter_is_read_for_the_chosen_kernels() {
    let dir = temp_dir();
    let (file, script) = (dir.path().join("mine.xml"), dir.path().join("script"));
    std::fs::write(&file, "<metric name=THREADS expr=SQ_WAVES*MAX_WAVE_SIZE/>").unwrap();
    std::fs::write(&script, "123321").unwrap();
    let command = work("scripted", "threads").env("SCRIPT", script);
    let command = command.option("--counter-file").option(file);
    let command = command.options(["--kernels", "tiny<[23]>", "--skip-kernels", "2"]);
    assert_eq!(
        command.trace().table(BY_KERNEL),
        json!([["void tiny<3>()", "192"], ["void tiny<3>()", "192"]])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f40_a_gpu_that_counts_nothing_gives_no_zeros() {
    let command = work("once", "SQ_INSTS_VALU,dram_read_bytes").vgpu_set("zero-counters=1");
    let recording = command.trace();
    assert_eq!(recording.table(BY_KERNEL), json!([["known", "- -"]]));
    recording.output.assert_stderr_has("SQ_WAVES read 0");
    recording.output.assert_stderr_has("profile_standard");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_choice_that_matches_nothing_is_declared() {
    let recording = work("once", "waves").option("--launches=50").trace();
    recording
        .output
        .assert_stderr_has("no launch matched --launches 50;");
}
