//! Each kernel, once, with its attributes and its origin.

use serde_json::json;
use wavescope_testkit::{record, repeats, stack};

use crate::{printed, sound, work, work_program};

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn every_entry_point_gives_its_kernel() {
    let recording = sound(work("entry_points"));
    let mut expected = vec![
        ("hipLaunchKernel", "count(int*)", false),
        ("hipExtLaunchKernel", "count(int*)", false),
        ("hipLaunchByPtr", "count(int*)", false),
        ("hipModuleLaunchKernel", "increment", false),
        ("hipExtModuleLaunchKernel", "increment", false),
        ("hipHccModuleLaunchKernel", "increment", false),
        ("hipExtLaunchMultiKernelMultiDevice", "count(int*)", false),
        ("hipLaunchCooperativeKernel", "count(int*)", true),
        ("hipLaunchCooperativeKernelMultiDevice", "count(int*)", true),
        ("hipModuleLaunchCooperativeKernel", "increment", true),
        (
            "hipModuleLaunchCooperativeKernelMultiDevice",
            "increment",
            true,
        ),
    ];
    if !stack().at_least(5, 5) {
        expected.truncate(9);
    }
    let expected = (1..).zip(expected);
    let expected =
        expected.map(|(n, (call, name, together))| json!([n, call, name, u8::from(together)]));
    assert_eq!(
        recording.table(
            "SELECT threads_x, c.name AS call, k.name, cooperative
             FROM kernels k JOIN calls c USING (correlation) WHERE NOT internal ORDER BY k.start_ns"
        ),
        expected.collect::<serde_json::Value>()
    );
    let streams = "SELECT count(DISTINCT stream) FROM kernels WHERE NOT internal";
    assert_eq!(recording.int(streams), 1);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f26_geometry_is_in_blocks_and_threads_beside_the_kernels_resources() {
    let recording = sound(work("geometry"));
    let [registers, scratch] = printed::<u32>(&recording)[0][..] else {
        panic!("{}", recording.output)
    };
    assert_eq!(
        recording.table(
            "SELECT name, mangled, blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z,
                 shared_bytes, scratch_bytes, registers + accumulation_registers, wave_size
             FROM kernels WHERE NOT internal"
        ),
        // The runtime counts the registers in use, which the device allocates by eights.
        json!([[
            "shaped(int*)",
            "_Z6shapedPi",
            8,
            3,
            2,
            64,
            2,
            1,
            4 * 100 + 112,
            scratch,
            registers.next_multiple_of(8),
            64
        ]])
    );
    assert!(scratch >= 4 * 64);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f15_an_exit_right_after_the_wait_loses_no_kernel() {
    for scenario in [
        "launch_and_leave",
        "launch_and_vanish",
        "short_lived_threads",
    ] {
        let threads = if scenario == "short_lived_threads" {
            16
        } else {
            1
        };
        for _ in 0..repeats(2, 50) {
            assert_eq!(
                sound(work(scenario)).table(
                    "SELECT count(*), count(DISTINCT id), count(DISTINCT correlation),
                         count(DISTINCT tid), max(end_ns) <= (SELECT max(end_ns) FROM calls)
                     FROM kernels WHERE NOT internal"
                ),
                json!([[400, 400, 400, threads, 1]]),
                "{scenario}"
            );
        }
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f17_each_operation_links_to_the_call_and_thread_that_issued_it() {
    let recording = sound(work("interleaved"));
    let mut threads = printed::<u32>(&recording);
    assert_eq!(threads.len(), 4);
    threads.sort_by_key(|line| line[1]);
    let expected = (1..=1000).map(|size: usize| {
        let call = ["hipLaunchKernel", "hipMemcpyAsync"][size % 2];
        json!([
            size,
            threads[(size - 1) / 250][0],
            call,
            (size - 1) % 250,
            1
        ])
    });
    assert_eq!(
        recording.table(
            "SELECT size, tid, name,
                 rank() OVER (PARTITION BY tid ORDER BY c.start_ns) - 1 AS position,
                 count(*) OVER (PARTITION BY stream, tid) = 250
                     AND count(*) OVER (PARTITION BY stream) = 250 AS has_own_stream
             FROM (SELECT threads_x AS size, correlation, stream FROM kernels WHERE NOT internal
                   UNION ALL SELECT bytes, correlation, stream FROM copies)
             JOIN calls c USING (correlation) ORDER BY size"
        ),
        expected.collect::<serde_json::Value>()
    );
    let arrows = recording.perfetto().int(
        "SELECT count(*) FROM flow JOIN slice call ON call.id = slice_out
         JOIN slice work ON work.id = slice_in
         WHERE (call.name, work.name) IN (VALUES
             ('hipLaunchKernel', 'count'), ('hipMemcpyAsync', 'copy host to device'))",
    );
    assert_eq!(arrows, 1000);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn launches_that_wait_for_room_in_the_queue_keep_their_calls() {
    let query = "SELECT count(DISTINCT correlation) FROM kernels WHERE short_name = 'count'";
    assert_eq!(sound(work("backlog")).int(query), 20_000);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_stream_id_is_never_reused() {
    assert_eq!(
        sound(work("streams")).table(
            "SELECT threads_x, count(*), count(DISTINCT stream) FROM kernels WHERE NOT internal GROUP BY 1"
        ),
        json!([[1, 20, 10], [2, 2, 2]])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn failed_calls_keep_their_errors_and_leave_no_work() {
    assert_eq!(
        sound(work("errors")).table(
            "SELECT (SELECT count(*) FROM kernels WHERE NOT internal) AS kernels,
                 (SELECT group_concat(bytes) FROM copies) AS copies,
                 (SELECT group_concat(bytes) FROM allocations WHERE NOT internal) AS allocations,
                 (SELECT count(*) FROM calls WHERE name IN ('hipMalloc', 'hipMemcpy', 'hipLaunchKernel'))"
        ),
        json!([[0, "4", "4", 5]])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn stream_callbacks_run() {
    let recording = work("stream_callbacks").trace();
    let query = "SELECT count(end_ns) FROM kernels WHERE NOT internal";
    assert_eq!(recording.int(query), 5);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f24_devices_have_the_programs_index_and_their_own_identity() {
    let script = r#"ROCR_VISIBLE_DEVICES=3,1 HIP_VISIBLE_DEVICES=1 "$0" device_zero &&
                    HIP_VISIBLE_DEVICES=2 "$0" device_zero"#;
    let command = record("sh").args(["-c", script]).arg(work_program());
    let recording = sound(command.vgpu_set("gpus=4"));
    let addresses = ["0000:20:00.0", "0000:30:00.0"];
    let stdout = &recording.output.stdout;
    let said: Vec<_> = stdout.lines().filter(|line| line.contains(':')).collect();
    assert_eq!(said, addresses);
    assert_eq!(
        recording.table(
            "SELECT k.device, pci_address, uuid, virtual FROM kernels k JOIN devices USING (pid, gpu)
             WHERE NOT internal ORDER BY start_ns"
        ),
        json!([
            [0, addresses[0], "GPU-7667707500002000", 1],
            [0, addresses[1], "GPU-7667707500003000", 1]
        ])
    );
    assert_eq!(recording.int("SELECT count(DISTINCT gpu) FROM kernels"), 2);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f33_long_names_that_differ_at_the_end_stay_apart() {
    let recording = sound(work("long_names"));
    let numbers = || (1_000_000..1_000_900).map(|number| number.to_string());
    let (listed, mangled) = (
        numbers().collect::<Vec<_>>().join(", "),
        numbers().map(|n| format!("Li{n}E")).collect::<String>(),
    );
    let row = |last| {
        json!([
            format!("void lengthy<{listed}, {last}>(int*)"),
            format!("_Z7lengthyIJ{mangled}Li{last}EEEvPi"),
            last
        ])
    };
    let query = "SELECT name, mangled, count(*) FROM kernels WHERE NOT internal GROUP BY 1";
    assert_eq!(recording.table(query), json!([row(1), row(2)]));

    let summary = recording.summary();
    let rows = summary["kernels"].as_array().unwrap().iter();
    let mut rows: Vec<_> = rows
        .filter_map(|row| Some((row["count"].as_u64()?, row["label"].as_str()?)))
        .filter(|(_, name)| name.starts_with("lengthy"))
        .collect();
    rows.sort();
    let [(1, first), (2, second)] = rows[..] else {
        panic!("{rows:?}")
    };
    assert!(first != second && first.len() < 100, "{rows:?}");
}
