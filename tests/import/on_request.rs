//! Traces that other people recorded on real GPUs. They are not ours to ship, so this runs only
//! when it is asked for.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value, json};
use wavescope_testkit::wavescope;

use crate::round_trip::totals;

const VARIABLE: &str = "WAVESCOPE_REAL_TRACES";

/// Each set with a query and the answer that was counted from its files.
fn answers() -> Vec<(&'static str, String, Value)> {
    let kernels = |set, count: u64, time: u64| (set, totals(&["kernels"]), json!([[count, time]]));
    let count = |set, table, count: u64| {
        (
            set,
            format!("SELECT count(*) FROM {table}"),
            json!([[count]]),
        )
    };
    let work = "(SELECT start_ns, end_ns FROM kernels UNION ALL SELECT start_ns, end_ns FROM copies \
        UNION ALL SELECT start_ns, end_ns FROM fills)";
    let mut answers = vec![
        kernels("v3-csv-llama", 144, 1_857_381),
        count("v3-csv-llama", "calls", 920),
        count("v3-csv-llama", "counters", 340),
        count(
            "v3-csv-llama/decode_stall_counter_collection.csv",
            "kernels",
            34,
        ),
        kernels("v3-csv-markers", 3, 18_476),
        count("v3-csv-markers", "ranges", 4),
        count("v3-csv-markers", "marks", 1),
        kernels("v3-csv-2024", 7, 795_453),
        kernels("v3-json-mi350x", 43_915, 4_441_741_378),
        kernels("v3-rocpd", 5, 48_884),
        count("v2-counters-mi300x", "kernels WHERE end_ns IS NULL", 3),
        count(
            "v2-counters-mi300x",
            "counters WHERE name = 'SQ_WAVES' AND value = 16384",
            3,
        ),
        kernels("v1-csv-gfx942", 56, 9_025_354),
        kernels("kineto-mi250", 14, 110_881),
        count("kineto-mi250", "copies", 2),
        kernels("kineto-vllm-graph", 425, 10_674_517),
        count("kineto-vllm-graph", "copies", 9),
        ("rpd", totals(&[work]), json!([[85, 183_918_056]])),
        count("rpd", "calls", 125),
    ];
    for set in ["v1-hip-trace", "v1-hip-trace/results.json"] {
        let gpu = json!([[1, 5280], [6, 686_681]]);
        answers.extend([
            (set, totals(&["kernels", "copies"]), gpu),
            count(set, "calls", 135),
        ]);
    }
    answers
}

#[test]
#[ignore = "needs other people's traces: name their folder in WAVESCOPE_REAL_TRACES"]
fn the_real_sets_give_their_known_counts_and_totals() {
    let folder = std::env::var_os(VARIABLE).map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| panic!("name the traces' folder in {VARIABLE}"));
    for (set, query, answer) in answers() {
        // One set is 37 MB, which takes a debug build long on a busy machine.
        let sql = wavescope().timeout(Duration::from_secs(900)).arg("sql");
        let sql = sql
            .arg(folder.join(set))
            .args(["--format=json", "-q", &query]);
        let rows: Vec<Map<String, Value>> = serde_json::from_value(sql.succeed().json()).unwrap();
        let found = Value::from_iter(
            rows.into_iter()
                .map(|row| Value::from_iter(row.into_values())),
        );
        assert_eq!(found, answer, "{set}: {query}");
    }
}
