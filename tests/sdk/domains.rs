//! What a tool sees of a HIP program, in every domain at once.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::json;
use wavescope_testkit::{Build, Row, record, stack, vgpu};

use crate::log::{self, ENTER, EXIT, Log, span};
use crate::{installed, preloading, program};

const BYTES: i64 = 3 << 20;
const KERNELS: [&str; 4] = ["reverse.kd", "reverse.kd", "reverse.kd", "spill.kd"];

pub fn work() -> PathBuf {
    Build::hip(program("work.hip")).program()
}

pub fn late() -> PathBuf {
    Build::hip(program("late.hip")).program()
}

static LOG: LazyLock<Log> = LazyLock::new(|| {
    Log::of(
        &preloading(&log::library(), &work())
            .vgpu_set("gpus=2")
            .env("HIP_VISIBLE_DEVICES", "1")
            .succeed(),
    )
});

fn gpu() -> i64 {
    LOG.one(json!({"what": "agent", "logical_node_type_id": 1}))
        .int("id")
}

fn cpu() -> i64 {
    LOG.one(json!({"what": "agent", "op": "CPU"})).int("id")
}

fn hip_call(name: &str, phase: i64) -> &'static Row {
    LOG.one(json!({"what": "HIP_RUNTIME_API", "op": name, "phase": phase}))
}

/// The record of the HIP call that `id` is, or is within.
fn hip_record_in(log: &Log, id: i64) -> &Row {
    match log.all(json!({"what": "hsa_api", "id": id}))[..] {
        [inner] => hip_record_in(log, inner.int("ancestor")),
        _ => log.one(json!({"what": "hip_api", "id": id})),
    }
}

fn hip_record(id: i64) -> &'static Row {
    hip_record_in(&LOG, id)
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn agents_say_which_runtimes_see_them() {
    let fields = [
        "node_id",
        "cu_count",
        "wave_front_size",
        "runtime_visibility.hsa",
        "runtime_visibility.hip",
    ];
    let gpus = LOG.all(json!({"what": "agent", "op": "AMD", "name": "gfx90a"}));
    let found = Vec::from_iter(
        gpus.into_iter()
            .map(|gpu| fields.map(|field| gpu.int(field))),
    );
    assert_eq!(found, [[1, 104, 64, 1, 0], [2, 104, 64, 1, 1]]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn both_runtimes_announce_their_start() {
    let hip = LOG.one(json!({"op": "RUNTIME_INITIALIZATION_HIP"}));
    LOG.one(json!({"op": "RUNTIME_INITIALIZATION_HSA"}));
    assert!(LOG.position(hip) < LOG.position(hip_call("hipSetDevice", ENTER)));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn hip_calls_have_arguments_and_results() {
    let [enter, exit] = [ENTER, EXIT].map(|phase| hip_call("hipSetDevice", phase));
    assert_eq!(
        (&*enter.text("arg.deviceId"), exit.int("returns")),
        ("99", 101)
    );
    assert_eq!(
        (enter.int("id"), enter.int("user_data")),
        (exit.int("id"), exit.int("user_data"))
    );
    let malloc = hip_call("hipMalloc", EXIT);
    assert_eq!(
        (malloc.text("arg.size"), malloc.int("returns")),
        (BYTES.to_string(), 0)
    );
    let launch = json!({"op": "hipLaunchKernel", "phase": ENTER, "arg.numBlocks": "{z=1, y=1, x=2}", "arg.dimBlocks": "{z=1, y=1, x=64}"});
    assert_eq!(LOG.all(launch).len(), 3);
    LOG.one(json!({"op": "hipMemcpyAsync", "phase": ENTER, "arg.kind": "DeviceToHost"}));

    // The calls are the program's: none of them is a question of ours.
    let records = LOG.all(json!({"what": "hip_api"}));
    let names = records.iter().map(|record| record.text("op"));
    let names =
        Vec::from_iter(names.filter(|name| !name.starts_with("__") && name != "hipGetDeviceCount"));
    assert_eq!(
        names.join(" "),
        "hipSetDevice hipStreamCreate hipHostMalloc hipMalloc hipMemcpyAsync hipLaunchKernel hipLaunchKernel \
         hipLaunchKernel hipLaunchKernel hipMemcpyAsync hipStreamSynchronize hipStreamDestroy hipFree"
    );
    assert!(
        records
            .iter()
            .flat_map(|&record| <[i64; 2]>::from(span(record)))
            .is_sorted()
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_kernel_is_enqueued_completed_recorded_and_retired() {
    assert_eq!(LOG.kernels(), KERNELS);
    let waited = span(hip_record(
        hip_call("hipStreamSynchronize", ENTER).int("id"),
    ))
    .1;
    for record in LOG.all(json!({"what": "kernel_dispatch", "grid_size.x": 128})) {
        let fields =
            ["agent_id", "workgroup_size.x", "group_segment_size"].map(|field| record.int(field));
        assert_eq!(fields, [gpu(), 64, 256]);
        assert_eq!(LOG.symbol_of(record).int("group_segment_size"), 256);
        let launch = hip_record(record.int("id"));
        assert_eq!(
            (&*launch.text("op"), launch.int("thread")),
            ("hipLaunchKernel", record.int("thread"))
        );
        assert!([span(launch).0, span(record).0, span(record).1, waited].is_sorted());

        let callbacks =
            LOG.all(json!({"what": "KERNEL_DISPATCH", "dispatch_id": record.int("dispatch_id")}));
        let steps = callbacks
            .iter()
            .map(|step| (step.int("phase"), step.int("user_data")));
        let data = callbacks[0].int("user_data");
        assert_eq!(
            Vec::from_iter(steps),
            [(ENTER, data), (EXIT, data), (0, data)]
        );
        let retired = LOG.one(json!({"what": "retirement", "id": record.int("id")}));
        assert!(
            [callbacks[2], record, retired]
                .map(|row| LOG.position(row))
                .is_sorted()
        );
    }
    let mut retired = Vec::from_iter(
        LOG.all(json!({"what": "retirement"}))
            .iter()
            .map(|row| row.int("id")),
    );
    retired.sort_unstable();
    assert_eq!(retired, Vec::from_iter(1..=retired.len() as i64));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn calls_that_only_a_buffer_wants_are_linked_all_the_same() {
    let run = preloading(&log::library(), &work()).env("LOG_KERNELS_ONLY", "1");
    let log = Log::of(&run.env("LOG_CALLS_TOO", "1").succeed());
    let kernels = log.all(json!({"what": "kernel_dispatch", "grid_size.x": 128}));
    assert_eq!(kernels.len(), 3);
    for kernel in kernels {
        let launch = hip_record_in(&log, kernel.int("id"));
        assert_eq!(launch.text("op"), "hipLaunchKernel");
    }
    let outer = log.one(json!({"what": "hip_api", "op": "hipStreamCreate"}));
    let within = |call: &&Row| span(outer).0 <= span(call).0 && span(call).1 <= span(outer).1;
    let inner = log.all(json!({"what": "hsa_api", "ancestor": outer.int("id")}));
    assert!(!inner.is_empty() && inner.iter().all(within));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn each_kernel_is_followed_by_its_host_function() {
    let hosts = LOG.all(json!({"op": "CODE_OBJECT_HOST_KERNEL_SYMBOL_REGISTER"}));
    let mut names = Vec::from_iter(hosts.iter().map(|host| host.text("name")));
    names.sort();
    assert_eq!(names, ["reverse", "spill"]);
    for host in hosts {
        assert_eq!(LOG.position(LOG.symbol_of(host)) + 1, LOG.position(host));
        let function = format!("{:#x}", host.int("host_function"));
        let launches = LOG.all(json!({"op": "hipLaunchKernel", "arg.function_address": function}));
        assert_eq!(
            launches.len(),
            if host.text("name") == "spill" { 2 } else { 6 }
        );
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn copies_and_allocations_name_their_agents() {
    let allocation = |agent| {
        LOG.one(json!({"what": "memory_allocation", "allocation_size": BYTES, "agent_id": agent}))
    };
    let [host, device] = [cpu(), gpu()].map(|agent| allocation(agent).int("address"));
    assert_eq!(
        hip_record(allocation(gpu()).int("id")).text("op"),
        "hipMalloc"
    );
    LOG.one(
        json!({"what": "memory_allocation", "op": "MEMORY_ALLOCATION_FREE", "address": device}),
    );

    let mut copies = LOG.all(json!({"what": "memory_copy", "bytes": BYTES}));
    copies.sort_by_key(|&copy| span(copy));
    let fields = ["src_agent_id", "src_address", "dst_agent_id", "dst_address"];
    let found = copies
        .iter()
        .map(|copy| (copy.text("op"), fields.map(|field| copy.int(field))));
    let mut expected = vec![
        (
            "MEMORY_COPY_HOST_TO_DEVICE".to_owned(),
            [cpu(), host, gpu(), device],
        ),
        (
            "MEMORY_COPY_DEVICE_TO_HOST".to_owned(),
            [gpu(), device, cpu(), host],
        ),
    ];
    // The newest HIP copies back with a kernel, and a tool is told of that instead.
    let dispatches = LOG.all(json!({"what": "kernel_dispatch"}));
    if (dispatches.iter()).any(|&row| LOG.symbol_of(row).text("name").contains("copyBuffer")) {
        expected.pop();
    }
    assert_eq!(Vec::from_iter(found), expected);
    for copy in copies {
        assert_eq!(hip_record(copy.int("id")).text("op"), "hipMemcpyAsync");
        assert_eq!(
            LOG.all(json!({"what": "MEMORY_COPY", "id": copy.int("id")}))
                .len(),
            2
        );
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn scratch_memory_is_reported_where_hsa_tells_of_it() {
    let spill = LOG.one(json!({"what": "kernel_dispatch", "grid_size.x": 1}));
    assert!(spill.int("private_segment_size") >= 400);
    let records = LOG.all(json!({"what": "scratch_memory", "op": "SCRATCH_MEMORY_ALLOC"}));
    let found = records.iter().map(|record| {
        (
            record.int("agent_id"),
            record.int("queue_id"),
            record.int("allocation_size") > 0,
        )
    });
    // Stack 5.7 has the HSA runtime of ROCm 6.1, the first that tells.
    let expected = stack()
        .at_least(5, 7)
        .then_some((gpu(), spill.int("queue_id"), true));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_stream_is_created_set_and_destroyed() {
    let steps = LOG.all(json!({"what": "HIP_STREAM", "stream_id": 1}));
    let mut expected = vec!["HIP_STREAM_CREATE"];
    expected.extend(["HIP_STREAM_SET"; 2 * 7]);
    expected.push("HIP_STREAM_DESTROY");
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| step.text("op"))),
        expected
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn any_function_may_be_called_from_any_callback() {
    let output = preloading(&crate::tool("meddling.c").library(), &work()).succeed();
    assert_eq!(output.stdout, "4 kernels by callback, 4 by buffer\n");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn beside_the_recorder_both_have_the_same_kernels() {
    let recording = record(work())
        .env("ROCP_TOOL_LIBRARIES", log::library())
        .trace();
    let log = Log::of(&recording.output);
    assert_eq!(log.kernels(), KERNELS);
    let durations = log
        .all(json!({"what": "kernel_dispatch"}))
        .into_iter()
        .map(span)
        .map(|(start, end)| end - start);
    assert_eq!(
        recording.column::<i64>("SELECT end_ns - start_ns FROM kernels ORDER BY start_ns"),
        Vec::from_iter(durations)
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_tool_that_is_opened_late_gets_kernels_with_names() {
    let sdk = wavescope_testkit::installation().join("lib/librocprofiler-sdk.so.1");
    for run in [
        installed(record(late()))
            .option("--force")
            .options(["-o", "/dev/null"]),
        preloading(&sdk, &late()),
    ] {
        let log = Log::of(&run.arg(log::library()).succeed());
        assert_eq!(log.kernels(), ["after.kd"; 3]);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_library_that_is_opened_too_late_says_what_is_missing() {
    let output = installed(vgpu(late())).arg(log::library()).succeed();
    output.assert_stderr_has("the GPU runtime started before librocprofiler-sdk was loaded");
    let log = Log::of(&output);
    assert_eq!(
        log.all(json!({"what": "hip_api", "op": "hipLaunchKernel"}))
            .len(),
        3
    );
}
