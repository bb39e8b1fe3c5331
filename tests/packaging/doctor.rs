//! `wavescope doctor`

use std::path::{Path, PathBuf};

use wavescope_testkit::{Build, Run, source, stack, vgpu, wavescope, wavescope_path};

/// `wavescope doctor` on the virtual GPU, so that the machine's own does not matter.
fn doctor() -> Run {
    vgpu(wavescope_path()).arg("doctor")
}

/// Checks the status, and that the report has each of `expected`, however its lines are broken.
#[track_caller]
fn check(command: Run, status: i32, expected: &[&str]) {
    command.exit_with(status).assert_stdout_says(expected);
}

fn empty_main() -> PathBuf {
    source("main.c", "int main(void) { return 0; }\n")
}

/// `build`, linked to a library that calls itself `soname` and cannot be found under that name.
fn needing(build: Build, soname: &str) -> Build {
    let stand_in = Build::host(empty_main()).flag(format!("-Wl,-soname,{soname}"));
    build.flag("-Wl,--no-as-needed").flag(stand_in.library())
}

#[test]
fn a_healthy_machine_has_no_problem() {
    let gpu = "ok virtual mi210 (gfx90a) at 0000:10:00.0";
    let expected = ["ok libraries", "clock:", gpu, "No problem found."];
    check(doctor(), 0, &expected);
}

#[test]
fn bad_settings_are_problems_with_a_remedy() {
    let command = wavescope().arg("doctor").env("WAVESCOPE_CLOCK", "sundial");
    let expected = [
        "PROBLEM WAVESCOPE_CLOCK: there is no clock \"sundial\" help: set it to tsc",
        "PROBLEM cannot use WAVESCOPE_LIB_DIR=/absent",
    ];
    check(command.env("WAVESCOPE_LIB_DIR", "/absent"), 1, &expected);
}

#[test]
fn a_tool_for_a_retired_interface_is_told_to_rebuild() {
    for soname in ["librocprofiler-sdk.so.0", "librocprofiler64.so.2"] {
        let tool = needing(Build::host(empty_main()), soname).library();
        let remedy = "help: rebuild it against librocprofiler-sdk.so.1";
        let direct = format!("PROBLEM it needs {soname}");
        check(doctor().arg(&tool), 1, &[&direct, remedy]);

        let flags = [
            "-Wl,--no-as-needed,--allow-shlib-undefined".as_ref(),
            &*tool,
        ];
        let program = Build::host(empty_main()).flags(flags).program();
        let indirect = format!("PROBLEM {} needs {soname}", tool.display());
        check(doctor().arg(program), 1, &[&indirect, remedy]);
    }
}

#[test]
fn files_are_judged_without_being_run() {
    let plain = || Build::host(empty_main());
    let roctx = needing(plain(), "librocprofiler-sdk-roctx.so.1").program();
    let broken = needing(plain(), "libabsent.so.3").program();
    let fixed = plain().flag("-static").program();
    let script = source("script", "#!/bin/sh\n");
    for (file, status, expected) in [
        (Path::new("sh"), 0, "not linked to HIP or HSA"),
        (&roctx, 0, "which `wavescope record` supplies"),
        (&script, 0, "it is a script"),
        (&broken, 1, "needs libabsent.so.3, which cannot be found"),
        (&fixed, 1, "linked statically"),
        (&empty_main(), 1, "not a 64-bit ELF file"),
        (Path::new("/"), 1, "not a regular file"),
        (
            Path::new("a\x1b[2J"),
            1,
            "a\\x1b[2J PROBLEM there is no such",
        ),
    ] {
        check(doctor().arg(file), status, &[expected]);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_programs_runtimes_are_found_with_their_way_in() {
    let program = Build::hip(empty_main()).flag("-Wl,--no-as-needed");
    let (hip_way, hsa_way) = match (stack().has_register, stack().at_least(5, 3)) {
        (true, _) => ("rocprofiler-register", "rocprofiler-register"),
        (false, true) => ("its tracer callback", "OnLoad"),
        (false, false) => ("old callbacks that miss some calls", "OnLoad"),
    };
    let line = |library: PathBuf, way| {
        let path = library.canonicalize().unwrap();
        format!("is traced through {way}: {}", path.display())
    };
    let hip = line(stack().hip_library(), hip_way);
    let hsa = line(stack().hsa_library(), hsa_way);
    let version = format!("HIP {}.{}.", stack().version.0, stack().version.1);
    check(doctor().arg(program.program()), 0, &[&version, &hip, &hsa]);
}
