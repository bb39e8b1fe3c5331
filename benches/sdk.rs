//! What a tool of `librocprofiler-sdk.so.1` adds to a HIP call, and to the loading of code.
//!
//! The floor is two reads of the time-stamp counter, which any tracer of a span has to make.

use std::path::Path;

use wavescope_testkit::{Build, Run, bench, installation, vgpu};

const ROUNDS: usize = 7;

fn run(program: &Path) -> Run {
    vgpu(program).env("LD_LIBRARY_PATH", installation().join("lib"))
}

fn calls() {
    let build = Build::hip("benches/programs/sdk.cpp").include("tests/sdk/programs");
    let plain = build.clone().program();
    let hosting = (build.flag("-DWITH_TOOL").link_installed("rocprofiler-sdk")).program();
    let time = |program: &Path, scenario: &str| -> f64 {
        let output = run(program).arg(scenario).succeed();
        output.stdout.trim().parse().expect("a time")
    };
    let medians = bench::compare(
        "hipGetDevice",
        "ns",
        ROUNDS,
        &mut [
            ("no tool", &mut || time(&plain, "alone")),
            ("stopped context", &mut || time(&hosting, "stopped")),
            ("buffered", &mut || time(&hosting, "buffered")),
            ("two callbacks", &mut || time(&hosting, "callback")),
            ("floor", &mut || time(&plain, "floor")),
        ],
    );
    println!(
        "  a stopped context adds {:.2} ns (target 2), and buffering {:.2} floors (target 4)",
        medians[1] - medians[0],
        (medians[2] - medians[0]) / medians[4]
    );
}

fn symbols(count: u32) {
    let program = Build::hsa("tests/sdk/programs/code.cpp").program();
    let tool = Build::host("examples/kernel_times.c").flag("-DROCPROFILER_NO_RUNTIME_HEADERS");
    let tool = tool.link_installed("rocprofiler-sdk").library();
    let code = Build::unlinked("tests/sdk/programs/symbols.s");
    let code = code
        .flag(format!("-Wa,-defsym,COUNT={count}"))
        .code_object();
    let first = Build::hip("tests/vgpu/programs/increment.hip").code_object();
    let load = run(&program).arg("load_other");
    let load = load.env("CODE_OBJECT", first).env("OTHER_CODE", code);
    let with_tool = (load.clone().env("ROCP_TOOL_LIBRARIES", tool))
        .env("HSA_TOOLS_LIB", installation().join("lib/libwavescope.so"));
    let time = |run: &Run| {
        let output = run.clone().succeed();
        let line = output.stdout.lines().next().unwrap_or_default();
        let loaded: serde_json::Value = serde_json::from_str(line).expect("JSON");
        loaded["ns"].as_f64().expect("a time") / f64::from(count)
    };
    bench::compare(
        &format!("Loading and unloading {count} kernels"),
        "ns a kernel",
        ROUNDS,
        &mut [
            ("no tool", &mut || time(&load)),
            ("tracked", &mut || time(&with_tool)),
        ],
    );
}

fn main() {
    calls();
    [10_000, 100_000].into_iter().for_each(symbols);
}
