//! The device's own log of dispatches, and traces checked against it.

use std::ffi::OsString;
use std::fs;

use wavescope_testkit::{Build, Output, Run, record, repository, stack, temp_dir, vgpu};

use crate::{hip, pass};

/// A device, and a kernel's mangled name.
type Dispatch = (u32, String);

/// Runs a command with `finish`, and also returns the dispatches that a profiler could see.
fn logged<T>(command: Run, finish: impl FnOnce(Run) -> T) -> (T, Vec<Dispatch>) {
    let dir = temp_dir();
    let log = dir.path().join("dispatches.tsv");
    let result = finish(command.vgpu_set(&format!("dispatch-log={}", log.display())));
    let parse = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
        [_, _, "-"] => None,
        [_pid, device, name] => Some((device.parse().unwrap(), name.to_owned())),
        _ => panic!("a bad line: {line:?}"),
    };
    let text = fs::read_to_string(log).unwrap();
    (result, text.lines().filter_map(parse).collect())
}

/// Records a program, and asserts that the trace has the very kernels that the devices ran.
#[track_caller]
fn record_exactly(command: Run) -> Output {
    let (recording, mut ran) = logged(command, Run::trace);
    let query = "SELECT device, mangled FROM kernels WHERE end_ns IS NOT NULL ORDER BY 1, 2";
    ran.sort();
    assert!(!ran.is_empty());
    assert_eq!(
        recording.rows::<Dispatch>(query),
        ran,
        "{}",
        recording.output
    );
    recording.output
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_log_names_each_kernel_and_its_device() {
    let command = vgpu(hip::program()).vgpu_set("gpus=3");
    let (_, mut ran) = logged(command, |command| pass(command, &["peers"]));
    ran.retain(|(_, name)| !name.starts_with("__amd_rocclr_"));
    assert_eq!(
        ran,
        [1, 2, 0].map(|device| (device, "_Z3addPimi".to_owned()))
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_trace_has_every_kernel_that_ran() {
    for scenarios in [
        &[
            "kernels",
            "copies",
            "host_memory",
            "graphs",
            "scratch",
            "device_printf",
        ][..],
        &["peers"],
        &["cooperative"],
        &["two_queues"],
        &["kernel_waits_for_host"],
    ] {
        record_exactly(record(hip::program()).vgpu_set("gpus=2").args(scenarios));
    }
}

/// The command line that starts Python on the C and C++ libraries that the stack was built for.
fn python() -> Vec<OsString> {
    let ask = Run::new("python3").args(["-c", "import sys; print(sys.executable)"]);
    let python = OsString::from(ask.succeed().stdout.trim_end());
    let mut flags = stack().link_flags.iter();
    match flags.find_map(|flag| flag.strip_prefix("-Wl,--dynamic-linker=")) {
        Some(loader) => {
            let libraries = stack().library_dir.clone().into();
            vec![loader.into(), "--library-path".into(), libraries, python]
        }
        None => vec![python],
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn python_uses_hip_through_ctypes() {
    let script = repository().join("tests/vgpu/programs/increment.py");
    let code_object = Build::hip("tests/vgpu/programs/increment.hip").code_object();
    let mut line = python();
    let program = line.remove(0);
    line.extend([script, stack().hip_library(), code_object].map(OsString::from));
    vgpu(&program)
        .args(&line)
        .succeed()
        .assert_stdout_has("python passed");
    record_exactly(record(&program).args(&line)).assert_stdout_has("python passed");
}
