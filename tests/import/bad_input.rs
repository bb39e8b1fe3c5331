//! Files that are cut, wrong, or past a limit.

use serde_json::json;
use wavescope_testkit::wavescope;

use crate::{CALLS, Files, KERNELS, KINETO, gzip};

#[test]
fn a_cut_file_is_read_as_far_as_it_is_intact() {
    let packed = gzip(KINETO);
    for (bytes, table, count) in [
        (&KERNELS.as_bytes()[..KERNELS.len() - 30], "kernels", 1),
        (
            &KERNELS.as_bytes()[..KERNELS.rfind("ale").unwrap()],
            "kernels",
            1,
        ),
        (&CALLS.as_bytes()[..CALLS.len() - 3], "calls", 3),
        (
            &KINETO.as_bytes()[..KINETO.find("replayed").unwrap()],
            "kernels",
            1,
        ),
        (&packed[..packed.len() - 4], "kernels", 2),
    ] {
        let files = Files::one(bytes);
        let query = format!("SELECT count(*) FROM {table}");
        assert_eq!(files.table(&query), json!([[count]]));
        files.remarks().assert_stderr_has("cut short");
    }
}

#[test]
fn json_is_read_up_to_where_it_is_malformed() {
    let files = Files::one(KINETO.replace("\"replayed\"", "\"re\"played\""));
    assert_eq!(files.table("SELECT count(*) FROM kernels"), json!([[1]]));
    files.remarks().assert_stderr_has("malformed at byte");
}

#[test]
fn a_wrong_cell_is_named() {
    Files::one(KERNELS.replace("8000000002300", "soon"))
        .is_refused("line 3 has \"soon\" under \"Start_Timestamp\"");
    Files::one(KERNELS.replace("\"scale\",", "scale,7,")).is_refused("line 3 does not split");
    Files::one("Index;KernelName;SQ_WAVES\n0;k;1.500\n")
        .is_refused("a decimal mark or a thousands mark");
}

#[test]
fn input_past_a_limit_is_refused() {
    let start = "{\"traceEvents\": [{\"args\": ";
    Files::one(format!("{start}{}", "[".repeat(1000))).is_refused("nests over 100 deep");
    // Gzip streams may follow each other.
    let repeated = |start: &str, block: &str, times| {
        let block = gzip(block.repeat((1 << 20) / block.len()));
        Files::one([gzip(start), block.repeat(times)].concat())
    };
    repeated(KERNELS, "x", 17).is_refused("line 4 is longer than 16 MiB");
    repeated(&format!("{start}\""), "x", 17).is_refused("longer than 16 MiB");
    repeated("SQLite format 3\0rocpd_", "x", 65).is_refused("over 250 times its size");
    repeated("{\"rocprofiler-sdk-tool\": [", "{},", 1).is_refused("over 65,536 processes");
}

#[test]
fn a_stream_without_end_that_is_no_trace_is_refused_at_once() {
    let output = wavescope().args(["summary", "/dev/zero"]).exit_with(1);
    output.assert_stderr_has("it is not a trace");
}

#[test]
fn an_allocation_that_cannot_be_counted_is_declared() {
    let header = "Kind,Operation,Agent_Id,Allocation_Size,Address,Start_Timestamp,End_Timestamp";
    let rows = ["64,0x10,1,2", ",0x20,3,4", "8,0x30,,"];
    let rows =
        rows.map(|row| format!("\nMEMORY_ALLOCATION,MEMORY_ALLOCATION_ALLOCATE,Agent 1,{row}"));
    let files = Files::one(format!("{header}{}\n", rows.concat()));
    assert_eq!(files.table("SELECT bytes FROM allocations"), json!([[64]]));
    let remarks = files.remarks();
    remarks.assert_stderr_has("leaves out 2 allocations");
}
