//! On the stand-in: the checks, with the layouts of each release, and what a GPU cannot be made to do.

use std::fs;

use wavescope_testkit::{Build, Output, Recording, Run, installation, source, temp_dir, wavescope};

use crate::checks::{assert_kernels, assert_whole_and_linked, warnings};
use crate::machine::{Machine, stand_in_cupti};

macro_rules! releases {
    ($($module:ident = $release:literal $(=> $($check:ident),*)?;)*) => {$(
        mod $module {
            crate::run_checks!(
                "needs NVIDIA's headers: run `cargo xtask test`",
                crate::machine::Machine::stand_in($release) $(=> $($check),*)?
            );
        }
    )*};
}

releases! {
    cupti_12_0 = "12.0" => every_kind_of_work_is_recorded, a_graph_is_recorded_by_node,
        a_graph_is_recorded_whole_on_request;
    cupti_12_9 = "12.9" => every_kind_of_work_is_recorded, a_graph_is_recorded_by_node,
        a_graph_is_recorded_whole_on_request;
    cupti_13_0 = "13.0";
    cupti_13_5 = "13.5";
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn local_memory_is_asked_of_the_driver() {
    let machine = Machine::stand_in("13.0");
    let trace = machine
        .scenario("everything")
        .env("STAND_IN_SPILLS", "1")
        .trace();
    let spilling = "SELECT short_name, scratch_bytes FROM kernels WHERE scratch_bytes > 0";
    assert_eq!(
        trace.rows::<(String, i64)>(spilling),
        [("second".into(), 512)]
    );
}

fn cupti_in_use(recording: &Recording) -> String {
    assert_whole_and_linked(recording);
    assert_eq!(recording.int("SELECT count(*) FROM kernels"), 3);
    recording.value("SELECT way_in FROM runtimes")
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn the_programs_cupti_is_preferred_then_pips_then_the_toolkits() {
    let (machine, root) = (Machine::without_cupti("13.0"), temp_dir());
    let record = || {
        let command = machine.scenario("everything").env("CUDA_HOME", root.path());
        command.env("VIRTUAL_ENV", root.path())
    };
    machine.install("13.0", root.path().join("extras/CUPTI/lib64"));
    assert_eq!(cupti_in_use(&record().trace()), "CUPTI 13.0");

    let package = "lib/python3.12/site-packages/nvidia/cuda_cupti/lib";
    machine.install("12.9", root.path().join(package));
    assert_eq!(cupti_in_use(&record().trace()), "CUPTI 12 (interface 28)");

    let own = machine.install("13.5", "own");
    let trace = record().env("LD_PRELOAD", own).trace();
    assert_eq!(cupti_in_use(&trace), "CUPTI 13.5");

    let trace = record().env("WAVESCOPE_CUPTI", stand_in_cupti("12.0"));
    assert_eq!(cupti_in_use(&trace.trace()), "CUPTI 12 (interface 18)");
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn a_cupti_that_is_too_new_for_the_driver_is_passed_over() {
    let machine = Machine::stand_in("13.0");
    machine.install("12.9", "");
    let command = machine.scenario("everything").env("STAND_IN_TOO_NEW", "1");
    assert_eq!(cupti_in_use(&command.trace()), "CUPTI 12 (interface 28)");
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn without_a_usable_cupti_the_program_runs_on_and_the_remedy_is_named() {
    let machine = Machine::stand_in("13.0");
    let cupti = stand_in_cupti("13.0");
    let cases = [
        ("STAND_IN_VERSION", "140000", "version 14.0, which is not"),
        ("STAND_IN_VERSION", "17", "version 11 or older"),
        ("STAND_IN_TOO_NEW", "1", "CUPTI_ERROR_NOT_INITIALIZED"),
        (
            "WAVESCOPE_CUPTI",
            "/missing.so",
            "cannot open shared object",
        ),
        ("WAVESCOPE_CUPTI", "libm.so.6", "it lacks cuptiGetVersion"),
    ];
    for (variable, value, cause) in cases {
        let command = machine
            .scenario("everything")
            .env("WAVESCOPE_CUPTI", &cupti);
        let trace = command.env(variable, value).trace();
        assert_eq!(trace.output.stdout, "passed\n");
        assert_eq!(trace.texts("SELECT name FROM ranges"), ["start-up"]);
        let output = trace.output.assert_stderr_has(cause);
        output.assert_stderr_has("pip install nvidia-cuda-cupti");
        assert_eq!(output.stderr.matches("warning").count(), 1, "{output}");
    }
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn records_that_cupti_drops_are_counted_once() {
    for release in ["13.0", "13.5"] {
        let machine = Machine::stand_in(release);
        let command = machine.scenario("forks").env("STAND_IN_ROOM", "1234");
        let trace = command.trace();
        assert_kernels(&trace, &[("first", 1234)]);
        let losses = "SELECT cause || ' ' || sum(count) FROM losses GROUP BY cause";
        assert_eq!(trace.texts(losses), ["cupti-dropped 3766"]);
        trace.output.assert_stderr_has("3,766 records were lost");
    }
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn a_kind_of_record_that_cupti_refuses_is_declared() {
    let machine = Machine::stand_in("13.0");
    let command = machine.scenario("everything").env("STAND_IN_REFUSE", "2");
    let trace = command.trace();
    assert_eq!(trace.int("SELECT count(*) FROM kernels"), 3);
    let [warning] = &warnings(&trace)[..] else {
        panic!("{}", trace.output);
    };
    assert!(warning.starts_with("fills are missing: CUPTI 13.0 refuses"));
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn a_recording_that_stays_paused_says_so() {
    let machine = Machine::stand_in("13.0");
    let command = machine.scenario("everything").option("--start-paused");
    let trace = command.trace();
    assert_kernels(&trace, &[]);
    trace
        .output
        .assert_stderr_has("never called cudaProfilerStart");
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn windows_leave_cupti_alone_while_the_program_exits() {
    let machine = Machine::stand_in("13.0");
    let command = machine.scenario("everything").option("--window=10ms:10ms");
    let trace = command.env("STAND_IN_SLOW_EXIT", "1").trace();
    assert_eq!(trace.texts("SELECT ending FROM processes"), ["exited"]);
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn the_users_own_injection_still_starts() {
    let text = "#include <stdio.h>\nint InitializeInjection(void) { return puts(\"injected\"); }\n";
    let library = Build::host(source("injection.c", text)).library();
    let machine = Machine::stand_in("13.0");
    let command = machine.scenario("everything");
    let trace = command.env("CUDA_INJECTION64_PATH", library).trace();
    assert_eq!(trace.output.stdout, "injected\npassed\n");
    assert_eq!(cupti_in_use(&trace), "CUPTI 13.0");
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn nvtx_ranges_keep_their_lengths_in_perfetto() {
    let machine = Machine::without_cupti("13.0");
    let trace = machine.record(machine.program("markers")).trace();
    let ranges = "SELECT name, end_ns - start_ns FROM ranges ORDER BY start_ns";
    let slices = "SELECT name, dur FROM slice WHERE dur > 0 AND name NOT LIKE '%no GPU work%'
        ORDER BY ts";
    assert_eq!(
        trace.perfetto().rows::<(String, i64)>(slices),
        trace.rows::<(String, i64)>(ranges)
    );
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn devices_and_doctor_describe_the_gpu_and_cupti() {
    let machine = Machine::stand_in("13.5");
    let listed = machine.host(wavescope()).args(["devices", "--json"]);
    let listed = listed.succeed().json();
    let device = listed.as_array().unwrap().last().unwrap();
    let facts = ["name", "architecture", "pci_address", "uuid"].map(|key| &device[key]);
    let uuid = "GPU-00112233-4455-6677-8899-aabbccddeeff";
    assert_eq!(facts, ["NVIDIA stand-in", "sm_90", "0000:3b:00.0", uuid]);

    let doctor = || machine.host(wavescope()).arg("doctor");
    doctor().output().assert_stdout_has("CUPTI 13.5: ");
    let dir = temp_dir();
    let broken = dir.path().join("libcupti.so.13");
    fs::write(&broken, "").unwrap();
    let output = doctor().env("WAVESCOPE_CUPTI", broken).exit_with(1);
    output.assert_stdout_has("no copy of CUPTI can be used");
}

/// The count and the nanoseconds in each line that `examples/kernel-times` printed.
fn printed_rows(output: &Output) -> Vec<(i64, i64)> {
    let row = |line: &str| {
        let (count, time) = line.split_once(" ns  ")?.0.split_once("launches")?;
        count.trim().parse().ok().zip(time.trim().parse().ok())
    };
    output.stderr.lines().filter_map(row).collect()
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn the_example_tool_counts_kernels_beside_a_recording_and_alone() {
    let tests = std::env::current_exe().unwrap();
    let tool = tests.with_file_name("libkernel_times.so");
    let machine = Machine::stand_in("13.0");
    let trace = machine
        .scenario("everything")
        .option("--tool")
        .option(&tool)
        .trace();
    let recorded: Vec<(i64, i64)> = trace.rows(
        "SELECT count(*), sum(end_ns - start_ns) FROM kernels GROUP BY mangled ORDER BY mangled",
    );
    let printed = printed_rows(&trace.output);
    assert_eq!((printed.len(), recorded.len()), (3, 3), "{}", trace.output);
    for ((count, time), expected) in printed.into_iter().zip(recorded) {
        // The tool and the collector each convert the clock's ticks.
        assert!(
            count == expected.0 && (time - expected.1).abs() <= 2 + time / 1000,
            "{}",
            trace.output
        );
    }

    let alone = machine.host(Run::new(machine.program("scenarios")));
    let library = installation().join("lib/libwavescope.so");
    let alone = alone
        .env("CUDA_INJECTION64_PATH", library)
        .env("WAVESCOPE_TOOLS", tool);
    let output = alone.args(["everything", "0"]).succeed();
    let counts = printed_rows(&output).into_iter().map(|(count, _)| count);
    assert_eq!(Vec::from_iter(counts), [1; 3], "{output}");
}
