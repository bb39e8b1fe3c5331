//! Recording only part of a run.

use serde_json::{Value, json};
use wavescope_testkit::{Build, Run, record};

use crate::{program, sound};

fn scenario(name: &str) -> Run {
    let build = Build::hip(program("windows.hip")).link_installed("rocprofiler-sdk-roctx");
    record(build.program()).arg(name)
}

/// Also F35, for pausing.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f18_each_window_holds_its_own_kernels_and_no_others() {
    let query = "SELECT name, blocks_x, count(end_ns) FROM kernels GROUP BY 1, 2";
    let expected = Value::from_iter((1..=20).map(|window| json!(["inside()", window, 50])));
    let command = scenario("resumed").option("--start-paused");
    assert_eq!(sound(command.clone()).table(query), expected);
    assert_eq!(
        command.option("--trace=kernel").trace().table(query),
        expected
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_range_that_began_while_recording_keeps_its_end() {
    let recording = scenario("ranges_across_pauses").trace();
    assert_eq!(
        recording.table("SELECT name, depth, end_ns >= start_ns FROM ranges ORDER BY start_ns"),
        json!([
            ["ends in a pause", 0, 1],
            ["stops in a pause", null, 1],
            ["ends in the next pause", 1, 1]
        ])
    );
    assert_eq!(recording.texts("SELECT topic FROM notices"), ["paused"]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn windows_open_and_close_by_the_clock() {
    // Only the middle of each half second is looked at, since a busy machine blurs the edges.
    let tenths = |options: &[&str]| -> Vec<i64> {
        scenario("ticking").options(options).trace().column(
            "SELECT DISTINCT (time_ns - start_ns) / 100000000 AS tenth FROM marks, files
             WHERE tenth % 5 = 2 ORDER BY 1",
        )
    };
    assert_eq!(tenths(&["--delay=1s", "--duration=1s"]), [12, 17]);
    assert_eq!(tenths(&["--window=500ms:500ms:2"]), [7, 17]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn kokkos_names_become_ranges() {
    let recording = sound(scenario("kokkos").option("--kokkos"));
    assert_eq!(
        recording.table("SELECT name, depth FROM ranges WHERE end_ns ORDER BY start_ns"),
        json!([
            ["section", null],
            ["region", 0],
            ["axpy", 1],
            ["fence", null]
        ])
    );
}
