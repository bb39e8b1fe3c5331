//! Against NVIDIA's own headers and library, with no GPU: our structs, and the names of metrics.

use std::fmt::Write;

use wavescope_testkit::{Build, Run, source, wavescope};

use crate::machine::{cupti_dir, cupti_file, header_flags};

#[allow(dead_code, reason = "only the layouts are looked at")]
#[path = "../../../../crates/cuda/src/cupti/params.rs"]
mod params;

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn our_structs_are_those_of_the_headers() {
    let mut text = String::new();
    for header in "target profiler_host range_profiler pmsampling pcsampling".split(' ') {
        writeln!(text, "#include <cupti_{header}.h>").unwrap();
    }
    for (name, member, offset, size) in params::MEMBERS {
        let facts =
            format!("offsetof({name}, {member}) == {offset} && sizeof({name}::{member}) == {size}");
        writeln!(text, "static_assert({facts});").unwrap();
    }
    for (name, size) in [
        ("PCData", size_of::<params::PcPlace>()),
        ("StallReason", size_of::<params::PcStall>()),
        ("ConfigurationInfo", size_of::<params::PcSetting>()),
    ] {
        writeln!(
            text,
            "static_assert(sizeof(CUpti_PCSampling{name}) == {size});"
        )
        .unwrap();
    }
    for release in ["12.9", "13.0", "13.5"] {
        let build = Build::host(source("layouts.cpp", &text));
        build.flags(header_flags([cupti_dir(release)])).library();
    }
}

fn list(release: &str, architecture: &str) -> Run {
    let cupti = cupti_dir(release).join("lib").join(cupti_file(release));
    let command = wavescope().args(["counters", "--arch", architecture]);
    command.env("WAVESCOPE_CUPTI", cupti)
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn cupti_knows_every_metric_of_the_sets() {
    let architectures = ["sm_70", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100"];
    let cases = architectures.map(|architecture| ("13.0", architecture));
    for (release, architecture) in cases.into_iter().chain([("12.9", "sm_90")]) {
        let listed = list(release, architecture).succeed();
        assert_eq!(listed.stderr, "", "{release} {architecture}");
        listed.assert_stdout_has("waves, instructions, fp16_ops, fp32_ops, fp64_ops, matrix_ops");
        listed.assert_stdout_has("dram_read_bytes, dram_write_bytes, l2_hit_percent");
    }
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn nvidias_own_metrics_are_listed_with_a_suffix_and_a_unit() {
    let listed = list("13.0", "sm_90").args(["dram__bytes_read", "--json"]);
    let listed = listed.succeed().json();
    let facts = ["name", "unit"].map(|key| &listed[0][key]);
    assert_eq!(facts, ["dram__bytes_read.sum", "bytes"]);
    assert!(listed[0]["block"].is_null());

    let without = list("13.0", "sm_90")
        .env("WAVESCOPE_CUPTI", "/missing.so")
        .succeed();
    without.assert_stdout_has("dram_read_bytes");
    without.assert_stderr_has("NVIDIA's own metrics are not listed");
}
