//! `rocprof` and `rocprofv2`.

use std::fs;

use wavescope_testkit::{Build, Trace, temp_dir};

use crate::{columns, command, files, program};

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn rocprof_joins_all_groups_in_one_file() {
    let text = "pmc : fp32_ops fp64_ops SQ_WAVES\npmc : SQ_INSTS SQ_ITEMS\nrange: 1 : 4\ngpu: 0\nkernel: scale<f\n";
    let xml = "<metric name=SQ_WAVES,SQ_ITEMS></metric>\n<metric\n # Which\n range=\"1:\" gpu_index=\"\" kernel=\"scale\"\n></metric>";
    for (name, contents) in [("in.txt", text), ("in.xml", xml)] {
        let dir = temp_dir();
        fs::write(dir.path().join(name), contents).unwrap();
        let flags = format!("--basenames on -i {name}");
        command("rocprof", dir.path(), &flags)
            .arg(program())
            .succeed();
        assert_eq!(
            columns(
                dir.path().join("in.csv"),
                &["KernelName", "SQ_WAVES", "SQ_ITEMS"]
            ),
            ["scale 2 128", "scale 3 192"]
        );
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn rocprof_traces_with_statistics() {
    let dir = temp_dir();
    command("rocprof", dir.path(), "--hip-trace --basenames on")
        .arg(program())
        .succeed();
    let count = |file: &str, row: &str| {
        columns(dir.path().join(file), &["Name", "Calls"]).contains(&row.into())
    };
    assert!(count("results.stats.csv", "scale 3"));
    assert!(count("results.hip_stats.csv", "hipLaunchKernel 4"));
    assert!(files(dir.path()).contains(&"results.json".into()));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn rocprofv2_has_a_directory_for_each_group() {
    let dir = temp_dir();
    fs::write(
        dir.path().join("in.txt"),
        "pmc: SQ_WAVES\npmc: SQ_ITEMS\nkernel: other\n",
    )
    .unwrap();
    command("rocprofv2", dir.path(), "-i in.txt -d out -o x --basenames")
        .arg(program())
        .succeed();
    let rows = |n, counter| {
        columns(
            dir.path().join(format!("out/pmc_{n}/results_x.csv")),
            &["Kernel_Name", counter],
        )
    };
    assert_eq!(rows(1, "SQ_WAVES"), ["other 4.000000"]);
    assert_eq!(rows(2, "SQ_ITEMS"), ["other 256.000000"]);
}

/// The founding fault, as it was reported.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn dlopened_hip() {
    let dir = temp_dir();
    let program = Build::unlinked("tests/commands/programs/opens_hip.c").program();
    let output = command("rocprofv2", dir.path(), "--hip-activity")
        .arg(program)
        .succeed();
    output.assert_stdout_has("hipInit");
    let trace = files(dir.path())
        .into_iter()
        .find(|name| name.ends_with(".wscope"));
    let calls =
        Trace::at(dir.path().join(trace.unwrap())).texts("SELECT name FROM calls WHERE end_ns");
    assert_eq!(calls[0], "hipInit");
}

mod opt_in {
    use super::*;

    #[test]
    #[ignore = "needs Blender: run `cargo xtask test --opt-in`"]
    fn blender_lists_the_virtual_gpu_under_rocprofv2() {
        let dir = temp_dir();
        let blender = command(
            "rocprofv2",
            dir.path(),
            "--hip-activity blender -b --python-expr",
        );
        let output = blender
            .arg("import _cycles; print(_cycles.available_devices('HIP'))")
            .succeed();
        output.assert_stdout_has("'HIP'");
        output.assert_stdout_has("hipDeviceGetName");
    }
}
