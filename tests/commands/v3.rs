//! `rocprofv3` and `rocprofv3-avail`.

use std::fs;

use wavescope_testkit::temp_dir;

use crate::{columns, command, files, program};

const COUNTERS: [&str; 3] = ["Kernel_Name", "Counter_Name", "Counter_Value"];

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn flags_choose_the_files_and_their_names() {
    let dir = temp_dir();
    let flags = "--sys-trace --hsa-trace=no --memory-allocation-trace off --stats -T -S \
                 --summary-output-file stdout -f csv pftrace -d out/%env{WHO}% -o {tag}_%arg1% --";
    let run = command("rocprofv3", dir.path(), flags).env("WHO", "me");
    let output = run.arg(program()).arg("3").exit_with(3);
    output.assert_stdout_has("KERNEL_DISPATCH");
    let out = dir.path().join("out/me");
    let expected = [
        ".wscope",
        "_agent_info.csv",
        "_domain_stats.csv",
        "_hip_api_stats.csv",
        "_hip_api_trace.csv",
        "_kernel_stats.csv",
        "_kernel_trace.csv",
        "_marker_api_stats.csv",
        "_marker_api_trace.csv",
        "_results.pftrace",
    ];
    assert_eq!(files(&out), expected.map(|end| format!("app_3{end}")));
    let mut kernels = columns(
        out.join("app_3_kernel_trace.csv"),
        &["Kernel_Name", "Grid_Size_X"],
    );
    kernels.retain(|row| !row.starts_with("__amd"));
    assert_eq!(kernels, ["scale 64", "scale 128", "scale 192", "other 256"]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn by_default_there_is_a_database_named_after_the_host_and_the_process() {
    let dir = temp_dir();
    command("rocprofv3", dir.path(), "--kernel-trace --")
        .arg(program())
        .succeed();
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let names = files(&dir.path().join(host));
    let mut ends: Vec<_> = names
        .iter()
        .map(|name| name.trim_start_matches(char::is_numeric))
        .collect();
    ends.sort();
    assert_eq!(ends, [".wscope", "_results.db"]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn every_form_of_input_gives_a_run_for_each_group() {
    let typed = "\u{feff}# Mine\r\n\r\nPMC :\tSQ_WAVES # waves\r\n  pmc: SQ_ITEMS, sq_waves \r\n";
    let json =
        r#"{"jobs": [{"pmc": ["SQ_WAVES"]}, {"pmc": ["SQ_ITEMS", "SQ_WAVES"], "stats": false}]}"#;
    let yaml =
        "jobs:\n- pmc: [SQ_WAVES]\n- pmc:\n  - SQ_ITEMS\n  - SQ_WAVES\n  truncate_kernels: true\n";
    for (text, stem) in [(typed, "pmc"), (json, "pass"), (yaml, "pass")] {
        let dir = temp_dir();
        fs::write(dir.path().join("in"), text).unwrap();
        let flags =
            "-i in -T -f csv -o x --kernel-include-regex scale --kernel-iteration-range [3-3] --";
        let output = command("rocprofv3", dir.path(), flags)
            .arg(program())
            .succeed();
        assert_eq!(output.stdout, "ran\nran\n");
        let rows = |n| {
            columns(
                dir.path()
                    .join(format!("{stem}_{n}/x_counter_collection.csv")),
                &COUNTERS,
            )
        };
        assert_eq!(rows(1), ["scale SQ_WAVES 3.000000"]);
        assert_eq!(
            rows(2),
            ["scale SQ_ITEMS 192.000000", "scale SQ_WAVES 3.000000"]
        );
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn kernels_take_their_ranges_names_and_periods_leave_work_out() {
    let dir = temp_dir();
    let names = |flags: &str, name: &str| {
        let flags = format!("--kernel-trace -M -f csv -o {name} {flags} --");
        command("rocprofv3", dir.path(), &flags)
            .arg(program())
            .succeed();
        dir.path().join(format!("{name}_kernel_trace.csv"))
    };
    let mut renamed = columns(names("--kernel-rename", "a"), &["Kernel_Name"]);
    renamed.retain(|name| !name.starts_with("__amd"));
    assert_eq!(renamed, ["step", "step", "step", "_Z5otherv.kd"]);
    assert!(!names("-P 1:1:1 --collection-period-unit hour", "b").exists());
}

#[test]
fn avail_lists_and_checks_counters() {
    let dir = temp_dir();
    let avail = |words| command("rocprofv3-avail", dir.path(), words);
    assert!(
        avail("list --pmc")
            .succeed()
            .stdout
            .lines()
            .any(|line| line == "SQ_WAVES")
    );
    assert_eq!(
        avail("-d 0 info --pmc SQ_WAVES_sum").succeed().stdout,
        "GPU:0\nName:gfx90a\nCounter_Name        :\tSQ_WAVES_sum\n\
         Description         :\tWaves that were started, in all\n\
         Expression          :\treduce(SQ_WAVES,sum)\n\n"
    );
    let fits = avail("pmc-check SQ_WAVES GRBM_COUNT").succeed();
    fits.assert_stdout_has("can be collected together on GPU:0");
    let too_many = avail("pmc-check fp16_ops fp32_ops fp64_ops").exit_with(1);
    too_many.assert_stderr_has("cannot read these counters together");
    let listing = command("rocprofv3", dir.path(), "-L").succeed();
    listing.assert_stdout_has("Counter_Name        :\tSQ_WAVES\n");
}
