//! Graphs: each operation of each replay, and nothing for the capture.

use serde_json::json;

use crate::{WORK, sound, work};

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f21_a_graph_gives_as_many_kernels_as_eager_launches() {
    assert_eq!(
        sound(work("graph_and_eager")).table(
            "SELECT c.name, count(*), count(DISTINCT correlation), count(DISTINCT replay),
                 count(DISTINCT node), sum(node = threads_x - 1)
             FROM kernels JOIN calls c USING (correlation) WHERE NOT internal GROUP BY 1"
        ),
        json!([
            ["hipGraphLaunch", 512, 8, 8, 64, 512],
            ["hipLaunchKernel", 512, 512, 0, 0, null]
        ])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f22_each_operation_has_its_replay_and_a_stable_node() {
    let recording = sound(work("graph_nodes"));
    assert_eq!(
        recording.table(
            "SELECT node, what, size, count(*), count(DISTINCT replay), max(replay) FROM (
                 SELECT node, replay, short_name AS what, threads_x AS size FROM kernels WHERE NOT internal
                 UNION ALL SELECT node, replay, direction, bytes FROM copies WHERE graph IS NOT NULL
                 UNION ALL SELECT node, replay, 'fill', bytes FROM fills
             ) GROUP BY 1, 2, 3"
        ),
        json!([
            [0, "fill", 1003, 40, 40, 39],
            [1, "count", 1, 40, 40, 39],
            [2, "twice", 1, 40, 40, 39],
            [3, "count", 5, 40, 40, 39],
            [4, "d2d", 2001, 40, 40, 39],
        ])
    );
    let ranges_with_work = format!(
        "SELECT DISTINCT r.name FROM {WORK} JOIN calls c USING (correlation)
         JOIN ranges r ON c.start_ns BETWEEN r.start_ns AND r.end_ns"
    );
    assert_eq!(recording.texts(&ranges_with_work), ["replay"]);
    let arrows = recording.perfetto().int(
        "SELECT count(*) FROM flow JOIN slice call ON call.id = slice_out
         JOIN slice work ON work.id = slice_in
         WHERE call.name = 'hipGraphLaunch' AND work.name NOT GLOB '__amd_rocclr_*'",
    );
    assert_eq!(arrows, 5 * 40);
}
