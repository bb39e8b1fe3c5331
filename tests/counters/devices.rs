//! Counters for whole GPUs.

use serde_json::json;
use wavescope_testkit::Recording;

use crate::{WARNINGS, work_on};

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f41_counters_move_only_on_the_gpu_that_has_work() {
    let options = [
        "--device-counters",
        "SQ_WAVES,SQ_ITEMS,SQ_INSTS",
        "--interval",
        "2ms",
    ];
    let run = |launches| {
        let command = work_on("gfx90a", "on_second_gpu").vgpu_set("gpus=2");
        command.env("LAUNCHES", launches).options(options).trace()
    };
    let (baseline, recording) = (run("1"), run("5"));
    let totals = |recording: &Recording| -> Vec<i64> {
        recording.column(
            "SELECT CAST(sum(value) AS INT) FROM counters WHERE kernel IS NULL GROUP BY device, name",
        )
    };
    assert_eq!(totals(&recording)[..3], [0; 3]);
    // The runtime's own kernels count too, and are the same in both runs.
    let added = (totals(&recording).into_iter().zip(totals(&baseline))).map(|(a, b)| a - b);
    assert_eq!(Vec::from_iter(added), [0, 0, 0, 100, 6400, 100]);
    // Each sample is whole, and starts where the one before it ended.
    assert_eq!(
        recording.table(
            "SELECT min(size), max(size), count(*) > 2, sum(start_ns != earlier) FROM (
                 SELECT count(value) AS size, start_ns,
                     lag(time_ns) OVER (PARTITION BY device ORDER BY time_ns) AS earlier
                 FROM counters GROUP BY device, time_ns)"
        ),
        json!([[3, 3, 1, 0]])
    );
    assert_eq!(recording.texts(WARNINGS), [""; 0]);
}
