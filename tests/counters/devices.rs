//! Counters for whole GPUs.

use serde_json::json;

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
    let command = work_on("gfx90a", "on_second_gpu").vgpu_set("gpus=2");
    let recording = command.options(options).trace();
    // Older runtimes add a kernel of their own.
    let own = "SELECT ifnull(sum(blocks_x * threads_x), 0) FROM kernels WHERE internal";
    let threads = 4 * 25 * 64 + recording.int(own);
    assert_eq!(
        recording.table(
            "SELECT device, name, CAST(iif(name = 'SQ_INSTS', sum(value) >= 100, sum(value)) AS INT)
             FROM counters WHERE kernel IS NULL GROUP BY 1, 2"
        ),
        json!([
            [0, "SQ_INSTS", 0],
            [0, "SQ_ITEMS", 0],
            [0, "SQ_WAVES", 0],
            [1, "SQ_INSTS", 1],
            [1, "SQ_ITEMS", threads],
            [1, "SQ_WAVES", threads / 64],
        ])
    );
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
