//! Counters and settings through rocprofiler v1.

use wavescope_counters::{Catalogue, files};
use wavescope_testkit::{Build, installation, source, vgpu};

use crate::{installed, lines, plain, program, with_tool, working};

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn kernels_are_counted_through_contexts_and_pools() {
    let shipped = installation().join("lib/rocprofiler/metrics.xml");
    let text = format!(
        "#include \"{}\"\n<metric name=Twice expr=2*SQ_WAVES></metric>\n",
        shipped.display()
    );
    let metrics = source("metrics.xml", &text);
    for words in ["context", "pool"] {
        let run = with_tool(vgpu(plain()).arg("5"), words, "2");
        let output = run.env("ROCP_METRICS", &metrics).succeed();
        assert_eq!(lines(&output, "counted"), ["counted 4 8"; 5]);
        output.assert_stdout_has("sum 15, wrong 0");
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn standalone_contexts_count_their_own_gpu() {
    let standalone = working(Build::hsa(program("standalone.c")).link_installed("rocprofiler64"));
    let output = installed(vgpu(standalone).options(["--gpus", "2"])).succeed();
    assert_eq!(
        lines(&output, "waves"),
        ["waves 0 and 0", "waves 20 and 0", "waves 60 and 0"]
    );
    let causes = [
        "did you mean SQ_WAVES?",
        "call rocprofiler_start first",
        "no group 1",
        "not open",
    ];
    let refusals = lines(&output, "refused");
    assert_eq!(refusals.len(), causes.len());
    for (refusal, cause) in refusals.into_iter().zip(causes) {
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn what_cannot_be_honoured_is_reported_and_the_program_runs() {
    let run = |words, mode| with_tool(vgpu(plain()).arg("1"), words, mode);
    let cases = [
        (run("dumping", "1"), "setting obj_dumping has no effect"),
        (run("", "on"), "ROCP_HSA_INTERCEPT=on is taken as unset"),
        (
            run("", "1").env("ROCP_TOOL_LIB", "libabsent.so"),
            "libabsent.so",
        ),
    ];
    for (run, message) in cases {
        run.succeed()
            .assert_stderr_has(message)
            .assert_stdout_has("sum 1, wrong 0");
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_context_has_a_group_for_each_pass_and_a_missing_aqlprofile_is_named() {
    let tool = Build::unlinked(program("groups.c")).link_installed("rocprofiler64");
    let tool = tool.library();
    let run = || with_tool(vgpu(plain()).arg("2"), "", "1").env("ROCP_TOOL_LIB", &tool);
    let output = run().succeed();
    assert_eq!(lines(&output, "groups"), ["groups 2, stores 4, waves 4"]);

    let missing = run().env("WAVESCOPE_AQLPROFILE", "/removed/library.so");
    let output = missing.succeed();
    let refusals = lines(&output, "refused");
    assert!(refusals[0].contains("aqlprofile64.so, which is not at /removed/library.so"));
    output.assert_stdout_has("sum 3, wrong 0");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn memcopy_tracking_prints_each_copy() {
    let build = Build::hsa(program("copies.cpp")).link_installed("roctracer64");
    let copier = build.link("rocprofiler64").program();
    let copies = |words| {
        let output = with_tool(vgpu(&copier), words, "1").succeed();
        output.stdout.matches(": async-copy time(").count()
    };
    assert_eq!([copies(""), copies("copies")], [0, 1]);
}

#[test]
fn the_shipped_metrics_are_the_built_in_ones() {
    let shipped = [installation().join("lib/rocprofiler/metrics.xml")];
    for architecture in ["gfx90a", "gfx942", "gfx1100"] {
        let builtin = Catalogue::builtin(architecture);
        let listed = files::load(&shipped[0], architecture).unwrap();
        assert_eq!(listed.len(), builtin.definitions().len());
        let read = Catalogue::with_files(architecture, &shipped).unwrap();
        assert_eq!(read.definitions(), builtin.definitions());
    }
}
