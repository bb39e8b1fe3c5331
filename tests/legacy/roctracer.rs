//! A client of roctracer: alone, and beside everything else that can watch the same program.

use std::path::PathBuf;

use wavescope_testkit::{Build, Output, record, vgpu};

use crate::{installed, lines, program, with_tool, working};

fn client() -> PathBuf {
    let build = Build::hip(program("tracer.cpp")).link_installed("roctracer64");
    working(build.link("roctx64").link("hsa-runtime64"))
}

fn assert_told_everything(output: &Output) {
    let launch = "call hipLaunchKernel 256";
    assert_eq!(
        lines(output, "call"),
        ["call hipMalloc 1024, set 1", launch, launch, launch]
    );
    let mut work = lines(output, "work");
    work.sort_unstable();
    let kernel = "work KernelExecution step on 1 from hipLaunchKernel";
    let expected = [
        "work CopyDeviceToHost 1024 on 1 from hipMemcpy",
        "work CopyHostToDevice 1024 on 1 from hipMemcpy",
        kernel,
        kernel,
        kernel,
    ];
    assert_eq!(work, expected);
    assert_eq!(
        lines(output, "external"),
        ["external 77 hipDeviceSynchronize"]
    );
    assert_eq!(
        lines(output, "marker"),
        [
            "marker 1 outer 0",
            "marker 2 - 0",
            "marker 3 stopped 1",
            "marker 4 - 1"
        ]
    );
    assert_eq!(lines(output, "hsa_"), ["hsa_system_get_info(1, 0) = 4097"]);
    assert_eq!(lines(output, "loaded"), ["loaded step.kd"]);
    assert_eq!(lines(output, "sum"), ["sum 6, wrong 0", "sum 3, wrong 0"]);
    output.assert_stdout_has("call roctracer_open_pool first");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_client_is_told_of_calls_work_and_markers() {
    assert_told_everything(&installed(vgpu(client())).succeed());
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn both_libraries_the_sdk_and_a_recording_see_every_kernel() {
    let sdk_tool = Build::host("examples/kernel_times.c")
        .link_installed("rocprofiler-sdk")
        .library();
    let run = with_tool(record(client()), "queues", "2").env("ROCP_TOOL_LIBRARIES", sdk_tool);
    let recording = run.trace();
    assert_eq!(
        recording.int("SELECT count(end_ns) FROM kernels WHERE NOT internal"),
        5
    );
    let output = &recording.output;
    assert_told_everything(output);
    output.assert_stdout_has("launches 5, timed 5, traced 0, symbols 0, metrics 0, queues 1\n");
    let row = output.stderr.lines().find(|line| line.ends_with("step.kd"));
    assert_eq!(row.and_then(|row| row.split_whitespace().next()), Some("5"));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_copy_by_hsa_is_a_call_an_event_and_a_record() {
    let build = Build::hsa(program("copies.cpp")).link_installed("roctracer64");
    let output = installed(vgpu(build.link("rocprofiler64").program())).succeed();
    let expected = [
        "allocation of 8192",
        "allocation of 4096",
        "phase 0 of 4096",
        "phase 1 of 4096",
        "copy of 4096",
        "64 bytes: COPY of 4096, linked 1, timed 1",
        "allocation of 0",
    ];
    assert_eq!(lines(&output, ""), expected);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_library_that_comes_too_late_says_so() {
    let late = working(Build::unlinked(program("late.c")));
    let output = installed(vgpu(&late)).succeed();
    assert_eq!(lines(&output, "sum"), ["sum 1, wrong 0", "sum 3, wrong 0"]);
    output.assert_stderr_has("load the library first");
    let recorded = installed(record(&late)).trace();
    assert!(!recorded.output.stderr.contains("load the library first"));
}

mod once {
    use wavescope_testkit::Run;

    use super::*;

    #[test]
    #[ignore = "needs a C++ compiler: run `cargo xtask test`"]
    fn a_tools_exception_is_printed() {
        let build = Build::host(program("throwing.cpp")).link_installed("roctracer64");
        let output = installed(Run::new(build.link("roctx64").program())).output();
        output.assert_stderr_has("what():  from the tool\n");
    }
}
