//! `record --trace rccl`, on a stand-in for RCCL.

use std::path::PathBuf;

use serde_json::json;
use wavescope_testkit::{Build, Run, source, wavescope};

use crate::program;

pub fn caller() -> PathBuf {
    Build::host(program("rccl.c"))
        .flag("-DHANDS_OVER")
        .program()
}

fn record(topics: &str, program: PathBuf) -> Run {
    let command = wavescope().args(["record", "--trace", topics, "--"]);
    command.arg(program)
}

#[test]
fn each_collective_keeps_its_type_and_bytes() {
    let recording = record("rccl", caller()).trace();
    assert_eq!(
        recording.table(
            "SELECT name, status, operation, element, count, bytes, reduction, peer
             FROM collectives JOIN calls USING (process, correlation) ORDER BY time_ns"
        ),
        json!([
            [
                "ncclAllReduce",
                0,
                "AllReduce",
                "float32",
                3_000_000_000u64,
                12_000_000_000u64,
                "sum",
                null
            ],
            [
                "ncclAllGather",
                0,
                "AllGather",
                "bfloat16",
                512,
                1024,
                null,
                null
            ],
            ["ncclReduce", 0, "Reduce", "int64", 2, 16, "max", 1],
            [
                "ncclAllToAllv",
                0,
                "AllToAllv",
                "float32",
                321,
                1284,
                null,
                null
            ],
            ["ncclSend", 0, "Send", "int64", 5, 40, null, 2],
            [
                "ncclAllReduce",
                4,
                "AllReduce",
                null,
                7,
                null,
                "custom",
                null
            ],
        ])
    );
    // Also `ncclGroupStart`, and the three sends within the all-to-all.
    let calls = recording.int("SELECT count(*) FROM calls WHERE domain = 'rccl'");
    assert_eq!(calls, 6 + 1 + 3);
}

#[test]
fn an_rccl_that_hands_over_no_table_is_declared() {
    let library = Build::host(program("rccl.c")).library();
    let empty = Build::host(source("empty.c", "int main(void) {}"));
    let program = empty.flag("-Wl,--no-as-needed").flag(library).program();
    for (topics, warnings) in [("rccl", 1), ("kernel", 0)] {
        let recording = record(topics, program.clone()).trace();
        let query = "SELECT count(*) FROM notices WHERE topic = 'rccl-not-hooked'";
        assert_eq!(recording.int(query), warnings, "{}", recording.output);
    }
}
