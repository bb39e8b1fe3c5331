//! The device's own log of dispatches, and traces checked against it.

use std::ffi::OsString;
use std::fs;
use std::time::Duration;

use wavescope_testkit::{Recording, Run, record, temp_dir, vgpu};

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
pub fn record_exactly(command: Run) -> Recording {
    let (recording, mut ran) = logged(command, Run::trace);
    ran.sort();
    assert!(!ran.is_empty());
    let tally = |same: &[Dispatch]| (same[0].0, same[0].1.clone(), same.len(), same.len());
    let query = "SELECT device, mangled, count(*), count(end_ns) FROM kernels
                 GROUP BY 1, 2 ORDER BY 1, 2";
    assert_eq!(
        recording.rows::<(u32, String, usize, usize)>(query),
        Vec::from_iter(ran.chunk_by(PartialEq::eq).map(tally)),
        "{}",
        recording.output
    );
    recording
}

/// Runs a command line with recording and without, and asserts that it prints `verdict` both times.
#[track_caller]
pub fn passes_both_ways(line: &[OsString], verdict: &str) {
    let finish = |command: Run| command.args(&line[1..]).timeout(Duration::from_secs(1800));
    let alone = finish(vgpu(&line[0])).succeed();
    alone.assert_stdout_has(verdict);
    let recording = record_exactly(finish(record(&line[0])));
    recording.output.assert_stdout_has(verdict);
    println!("{} kernels", recording.int("SELECT count(*) FROM kernels"));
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
    let odd_clock = record(hip::program()).vgpu_set("drift-ppm=-500");
    record_exactly(odd_clock.vgpu_set("overlap-ns=2000").arg("kernels"));
}
