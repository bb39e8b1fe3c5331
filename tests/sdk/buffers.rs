//! Buffers, their policies and their threads.

use wavescope_testkit::{Build, Run, record, vgpu};

use crate::{alone, installed, program, tool};

fn scenario(name: &str) -> Run {
    alone(tool("buffers.c").program()).arg(name)
}

macro_rules! scenarios {
    ($($test:ident: $name:literal => $records:literal, $dropped:literal;)*) => {$(
        #[test]
        fn $test() {
            let output = scenario($name).succeed();
            assert_eq!(output.stdout, format!("{} records, {} dropped\n", $records, $dropped));
        }
    )*};
}

scenarios! {
    the_watermark_starts_a_flush: "watermark" => 13, 0;
    watermark_zero_delivers_each_record: "watermark 0" => 5, 0;
    a_discarding_buffer_counts_what_it_drops: "discard" => 128, 37;
    a_lossless_buffer_waits_for_a_slow_callback: "slow callback" => 5000, 0;
    a_callback_that_waits_for_the_writer_is_no_deadlock: "blocked callback" => 150, 0;
    buffers_take_many_threads_and_call_back_on_their_own: "threads" => 80000, 0;
    a_callback_may_call_anything: "calls from callbacks" => 201, 0;
    a_tool_may_finish_from_its_callback: "finish from a callback" => 0, 0;
}

#[test]
fn a_forked_child_reports_its_own_records() {
    let output = scenario("fork").succeed();
    assert_eq!(
        output.stdout,
        "100 records, 0 dropped\n7 records, 0 dropped\n"
    );
}

/// F16 and F37: two tools, one of which joins late, flush and count at once through slow callbacks.
fn counting() -> std::path::PathBuf {
    Build::hip(program("counting.hip"))
        .link_installed("rocprofiler-sdk")
        .program()
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_flush_after_a_synchronisation_has_every_kernel() {
    installed(vgpu(counting())).arg("100000").succeed();
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn two_tools_and_the_recorder_each_see_every_kernel() {
    let recording = installed(record(counting())).arg("300").trace();
    let finished = "SELECT count(*) FROM kernels WHERE NOT internal AND end_ns > start_ns";
    assert_eq!(recording.int(finished), 1 + 300 + 5);
}

mod once {
    #[test]
    #[ignore = "takes ten seconds: run `cargo xtask test`"]
    fn memory_stays_flat_over_a_hundred_million_calls() {
        let output = super::scenario("flat memory").arg("100000000").succeed();
        assert_eq!(output.stdout, "100000000 records, 0 dropped\n");
    }
}
