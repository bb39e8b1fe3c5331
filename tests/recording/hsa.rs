//! Programs that use HSA without HIP.

use std::path::PathBuf;

use serde_json::json;
use wavescope_testkit::{Build, record};

use crate::{program, sound, with_modules};

pub fn build() -> Build {
    Build::hsa(program("hsa.cpp"))
}

pub fn hsa_program() -> PathBuf {
    build().program()
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn kernels_copies_and_allocations_are_recorded() {
    let recording = sound(with_modules(record(hsa_program())).arg("dispatches"));
    assert_eq!(
        recording.table(
            "SELECT k.name, c.name AS call, count(*), count(DISTINCT k.start_ns), count(DISTINCT stream),
                 sum(timing = 'doubtful')
             FROM kernels k JOIN calls c USING (correlation) GROUP BY 1, 2"
        ),
        json!([["increment", "hsa_queue_add_write_index_relaxed", 4, 4, 1, 0]])
    );
    assert_eq!(
        recording.table(
            "SELECT name, direction, bytes FROM (
                 SELECT correlation, direction, bytes FROM copies
                 UNION ALL SELECT correlation, 'fill', bytes FROM fills
             ) JOIN calls USING (correlation) ORDER BY correlation"
        ),
        json!([
            ["hsa_amd_memory_async_copy", "h2d", 100],
            ["hsa_amd_memory_fill", "fill", 200],
            ["hsa_memory_copy", "d2h", 8],
        ])
    );
    assert_eq!(
        recording.table("SELECT space, bytes, internal FROM allocations ORDER BY start_ns"),
        json!([
            ["pinned", 4096, 0],
            ["pinned", 4096, 0],
            ["device", 8192, 0]
        ])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_small_queue_overflows_without_loss() {
    let recording = sound(with_modules(record(hsa_program())).arg("overflow"));
    assert_eq!(
        recording.table(
            "SELECT count(*), count(DISTINCT correlation), sum(start_ns < earlier) FROM (
                 SELECT *, lag(start_ns) OVER (ORDER BY correlation) AS earlier FROM kernels)"
        ),
        json!([[1000, 1000, 0]])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn every_call_is_recorded_on_request_with_its_status() {
    let command = with_modules(record(hsa_program())).options(["--trace", "hsa"]);
    assert_eq!(
        command.arg("dispatches").trace().table(
            "SELECT name, count(*), max(status), (SELECT count(*) FROM kernels) AS kernels FROM calls
             WHERE name IN ('hsa_amd_agent_iterate_memory_pools', 'hsa_amd_signal_create',
                 'hsa_executable_freeze', 'hsa_queue_add_write_index_relaxed')
             GROUP BY 1"
        ),
        json!([
            ["hsa_amd_agent_iterate_memory_pools", 3, 1, 0],
            ["hsa_amd_signal_create", 2, 0, 0],
            ["hsa_executable_freeze", 1, 0, 0],
            ["hsa_queue_add_write_index_relaxed", 4, null, 0],
        ])
    );
}
