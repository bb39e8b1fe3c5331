//! However the runtime is found, and however it reports, the trace is the same.

use std::fs;

use serde_json::{Value, json};
use wavescope_rocm_api::Table;
use wavescope_testkit::{Build, Recording, Run, record, source, stack, temp_dir};

use crate::{program, sound, with_modules, work};

/// The slots of ROCm 7.0's dispatch table, whose size is `8 * (1 + slots)` bytes.
const ROCM_7_SLOTS: usize = 477;

fn build() -> Build {
    let names = Table::HipRuntime.functions().iter();
    let names: String = names.map(|f| format!("\"{}\",\n", f.name)).collect();
    let header = source("slot_names.h", &names);
    Build::unlinked(program("ways.c")).flag(format!("-DSLOT_NAMES=\"{}\"", header.display()))
}

fn everything(command: Run) -> Run {
    with_modules(command).options(["--trace", "kernel,copy,memory,hip"])
}

pub fn record_ways(way: &str) -> Run {
    let build = match way {
        "linked" => build().flag("-DLINKED").link("amdhip64"),
        _ => build(),
    };
    everything(record(build.program())).arg(way)
}

/// Asserts that the trace has all that `ways.c` does.
#[track_caller]
pub fn assert_whole(recording: &Recording) {
    let mut expected = vec![
        json!(["hipInit", null]),
        json!(["hipMalloc", "allocation 256"]),
        json!(["hipMemset", "fill 256"]),
        json!(["hipModuleLoad", null]),
        json!(["hipModuleGetFunction", null]),
    ];
    expected.extend((1..=10).map(|n| json!(["hipModuleLaunchKernel", format!("increment {n}")])));
    expected.push(json!(["hipMemcpy", "d2h 4"]));
    expected.extend(["hipSetDevice", "hipModuleUnload", "hipFree"].map(|name| json!([name, null])));
    let calls = recording.table(
        "SELECT name, what FROM calls LEFT JOIN (
             SELECT correlation, name || ' ' || threads_x AS what FROM kernels WHERE NOT internal
             UNION ALL SELECT correlation, direction || ' ' || bytes FROM copies
             UNION ALL SELECT correlation, 'fill ' || bytes FROM fills
             UNION ALL SELECT correlation, 'allocation ' || bytes FROM allocations WHERE NOT internal
         ) USING (correlation) ORDER BY start_ns",
    );
    assert_eq!(calls, Value::from(expected), "{}", recording.output);
}

/// The command, with HSA's table handed over by rocprofiler-register or by a stand-in for it.
pub fn with_hand_off(command: impl FnOnce(Run) -> Run, program: &std::path::Path) -> Run {
    let stand_in = Build::host(crate::program("register.c")).library();
    let setting = format!("HSA_TOOLS_LIB={}", stand_in.display());
    command(record("env").arg(setting).arg(program))
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_trace_says_how_each_runtime_was_reached() {
    let recording = sound(record_ways("linked"));
    let (hsa, hip) = match stack() {
        stack if stack.has_register => ("rocprofiler-register", "rocprofiler-register"),
        stack if stack.at_least(5, 5) => ("OnLoad", "tracer callback"),
        _ => ("OnLoad", "API callbacks"),
    };
    assert_eq!(
        recording.table("SELECT name, way_in FROM runtimes ORDER BY 1"),
        json!([["hip", hip], ["hsa", hsa]])
    );
    // Only a dispatch table shows what a call returns, and the trace says so.
    assert_eq!(
        recording.table(
            "SELECT status, (SELECT count(*) FROM notices WHERE topic = 'hip-callbacks')
             FROM calls WHERE name = 'hipSetDevice'"
        ),
        match stack().has_register {
            true => json!([[101, 0]]),
            false => json!([[null, 1]]),
        }
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_handed_over_hsa_table_gives_the_same_trace() {
    let linked = build().flag("-DLINKED").link("amdhip64").program();
    let recording = sound(with_hand_off(everything, &linked).arg("linked"));
    assert_whole(&recording);
    let way_in = recording.texts("SELECT way_in FROM runtimes WHERE name = 'hsa'");
    assert_eq!(way_in, ["rocprofiler-register"]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_dispatch_table_of_any_size_gives_the_same_trace_with_statuses() {
    let known = Table::HipRuntime.functions().len();
    for slots in [429, ROCM_7_SLOTS, known + 3] {
        let recording = record_ways("table").arg(slots.to_string()).trace();
        assert_whole(&recording);
        assert_eq!(
            recording.table("SELECT name, status FROM calls WHERE status IS NOT 0"),
            json!([["hipSetDevice", 101]])
        );
        let warnings = recording.texts("SELECT message FROM notices WHERE severity = 'warning'");
        let is_about_size = |message: &String| message.contains("3 functions that are newer");
        let warnings: Vec<_> = warnings.iter().map(is_about_size).collect();
        assert_eq!(warnings, vec![true; usize::from(slots > known)]);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f13_a_private_copy_of_the_runtime_is_traced_and_named() {
    let dir = temp_dir();
    for entry in fs::read_dir(&stack().library_dir).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        let is_runtime = ["libamdhip64.so.", "libhsa-runtime64.so."];
        if is_runtime.iter().any(|prefix| name.starts_with(prefix)) && name.split('.').count() == 3
        {
            fs::copy(entry.path(), dir.path().join(name)).unwrap();
        }
    }
    let build = build().flag("-DLINKED").link("amdhip64");
    let private = dir.path().join("program");
    let rpath = "-Wl,--disable-new-dtags,-rpath,$ORIGIN";
    fs::copy(build.flag(rpath).program(), &private).unwrap();

    let recording = sound(everything(record(private)).arg("linked"));
    assert_whole(&recording);
    let paths = recording.column::<std::path::PathBuf>("SELECT path FROM runtimes");
    let homes: Vec<_> = paths.iter().flat_map(|path| path.parent()).collect();
    assert_eq!(homes, [dir.path(); 2]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn work_that_hip_queues_from_its_own_threads_is_kept_and_declared() {
    let command = work("launch_and_leave").env("AMD_DIRECT_DISPATCH", "0");
    let recording = command.trace();
    let query = "SELECT count(end_ns) FROM kernels WHERE NOT internal";
    assert_eq!(recording.int(query), 400);
    recording.output.assert_stderr_has("AMD_DIRECT_DISPATCH=0");
}
