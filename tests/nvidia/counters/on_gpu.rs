//! The checks that need an NVIDIA GPU, `nvcc` and `ncu`, and the right to read counters.

use std::path::PathBuf;

use serde_json::Value;
use wavescope_testkit::{Build, Recording, Run, Trace, wavescope};

use crate::checks::{assert_whole_and_linked, warnings};
use crate::machine::{self, Machine};
use crate::on_gpu::record_python;

const SOURCE: &str = include_str!("../programs/counted.cu");
const BYTES: f64 = (512 << 20) as f64;
const THREADS: f64 = 4096.0 * 256.0;

fn program() -> PathBuf {
    let build = Build::cuda("tests/nvidia/programs/counted.cu");
    build.flag("-lineinfo").program()
}

/// A GPU's counters serve one process at a time.
fn alone<T>(command: Run, run: impl FnOnce(Run) -> T) -> T {
    let _alone = Machine::whole_gpu();
    let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    run(command.env("LD_LIBRARY_PATH", inherited))
}

fn record(options: &[&str], scenario: &str) -> Recording {
    let command = machine::record(program()).options(options).arg(scenario);
    alone(command, Run::trace)
}

/// A counter's values, in the order of launching.
fn values(trace: &Trace, counter: &str) -> Vec<f64> {
    trace.column(&format!(
        "SELECT c.value FROM counters c JOIN kernels k ON k.id = c.kernel
         WHERE c.name = '{counter}' ORDER BY k.queued_ns"
    ))
}

#[track_caller]
fn assert_near(what: &str, ours: f64, expected: f64, tolerance: f64) {
    println!("{what}: {ours} against {expected}");
    assert!((ours / expected - 1.0).abs() <= tolerance, "{what}");
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn counts_agree_with_nsight_compute() {
    let metrics = "smsp__inst_executed.sum,dram__bytes_read.sum,dram__bytes_write.sum";
    let ncu = Run::new("ncu").args(["--csv", "--print-units=base", "--metrics", metrics]);
    let ncu = ncu.args(["--clock-control=none", "--cache-control=none"]);
    let table = alone(ncu.arg(program()).arg("each"), Run::succeed).stdout;
    let theirs = |metric: &str| -> Vec<f64> {
        let rows = table.lines().filter(|row| row.contains(metric));
        let number = |row: &str| row.rsplit('"').nth(1)?.replace(',', "").parse().ok();
        rows.filter_map(number).collect()
    };
    let counters = "--counters=instructions,dram_read_bytes,dram_write_bytes";
    let trace = record(&[counters], "each");
    assert_whole_and_linked(&trace);
    let instructions = values(&trace, "instructions");
    assert_eq!(instructions, theirs("inst_executed"));
    assert_eq!(instructions.len(), 7);
    for (ours, metric) in [
        ("dram_read_bytes", "bytes_read"),
        ("dram_write_bytes", "bytes_write"),
    ] {
        for copy in [0, 2] {
            assert_near(ours, values(&trace, ours)[copy], theirs(metric)[copy], 0.01);
        }
    }
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn replay_leaves_results_right_and_each_kernel_gets_its_verdict() {
    let trace = record(&["--counters=roofline,waves"], "each");
    assert_eq!(trace.output.stdout, "32\n");
    assert_whole_and_linked(&trace);
    let summary = trace.summary();
    let verdict = |name: &str| -> &Value {
        let mut kernels = summary["kernels"].as_array().unwrap().iter();
        let found = kernels.find(|kernel| kernel["name"].as_str().unwrap().starts_with(name));
        let roofline = &found.unwrap()["roofline"];
        println!("{name}: {roofline}");
        &roofline["bound"]
    };
    assert_eq!(["copy", "multiply_add"].map(verdict), ["memory", "compute"]);

    let (copy, arithmetic) = (BYTES / 16.0 / 32.0, THREADS / 32.0);
    assert_eq!(
        values(&trace, "waves"),
        [copy, arithmetic, copy, arithmetic, 1.0, 10.0, 1.0]
    );
    assert_eq!(
        values(&trace, "fp32_ops")[..2],
        [0.0, THREADS * 4096.0 * 4.0]
    );
    assert_eq!(
        values(&trace, "matrix_ops")[4..],
        [0.0, 10.0 * 2.0 * 4096.0, 0.0]
    );
    assert_eq!(values(&trace, "fp16_ops")[4], 32.0 * 100.0 * 2.0);
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn only_chosen_launches_are_counted() {
    let options = ["--counters=waves", "--kernels=^mul|^matr", "--launches=1"];
    let trace = record(&options, "each");
    assert_whole_and_linked(&trace);
    assert_eq!(values(&trace, "waves"), [THREADS / 32.0, 10.0]);
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn counts_stay_with_their_launches_among_threads_failures_graphs_and_resets() {
    let trace = record(&["--counters=waves"], "awkward");
    assert_eq!(trace.output.stdout, "384\n");
    let counted = "SELECT count(*), sum(c.value = k.blocks_x) FROM counters c
        JOIN kernels k ON k.id = c.kernel";
    assert_eq!(trace.rows::<(i64, i64)>(counted), [(42, 42)]);
    let [warning] = &warnings(&trace)[..] else {
        panic!("{}", trace.output);
    };
    assert!(warning.contains("graphs are not counted"), "{warning}");
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn device_counters_add_up_and_lie_under_their_kernels() {
    for interval in ["--interval=1ms", "--interval=10ms"] {
        let trace = record(&["--device-counters=memory", interval], "phases");
        assert_whole_and_linked(&trace);
        let all = "SELECT total(value) FROM counters WHERE name = 'dram_read_bytes'";
        assert_near("bytes read", trace.value(all), 1000.0 * BYTES, 0.01);
        let during = format!(
            "{all} AND time_ns > (SELECT min(start_ns) FROM kernels)
             AND start_ns < (SELECT max(end_ns) FROM kernels WHERE name LIKE 'copy%')"
        );
        assert_near(
            "during the copies",
            trace.value(&during),
            trace.value(all),
            0.002,
        );
    }
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn samples_land_on_the_hot_line_with_their_stall_reasons() {
    let trace = record(&["--pc-sampling"], "phases");
    assert_whole_and_linked(&trace);
    let commonest = |column: &str, kernel: &str| -> (Value, f64) {
        let rows = trace.rows(&format!(
            "SELECT {column}, 1.0 * sum(count) / sum(sum(count)) OVER () FROM samples
             WHERE function LIKE '{kernel}%' GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
        ));
        println!("{column} of {kernel}: {rows:?}");
        rows.into_iter().next().unwrap()
    };
    let hot = SOURCE
        .lines()
        .position(|line| line.ends_with("the hot line"));
    let (line, share) = commonest("line", "multiply_add");
    assert_eq!((line, share > 0.9), ((hot.unwrap() + 1).into(), true));
    let (file, _) = commonest("file", "multiply_add");
    assert!(file.as_str().unwrap().ends_with("programs/counted.cu"));
    assert_eq!(commonest("stall", "copy").0, "long_scoreboard");
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn pytorch_is_counted_and_sampled() {
    let record = |option| {
        let command = record_python("pytorch.py").option(option).arg("short");
        let trace = alone(command, Run::trace);
        assert_whole_and_linked(&trace);
        trace
    };
    let counted = record("--counters=waves");
    let (kernels, right): (i64, i64) = counted.rows(
        "SELECT count(*), sum(c.value = blocks_x * blocks_y * blocks_z
             * ((threads_x * threads_y * threads_z + 31) / 32))
         FROM kernels k LEFT JOIN counters c ON k.id = c.kernel",
    )[0];
    println!("{right} of {kernels} kernels have the waves of their geometry");
    assert_eq!(right, kernels);
    let functions = "SELECT count(DISTINCT function) FROM samples";
    assert!(record("--pc-sampling").int(functions) >= 10);
}

#[test]
#[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
fn this_gpus_metrics_are_listed() {
    let listed = alone(
        wavescope().args(["counters", "dram__bytes_read"]),
        Run::succeed,
    );
    listed.assert_stdout_has("dram__bytes_read.sum (bytes)");
}
