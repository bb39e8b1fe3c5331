//! The faults of other profilers that Wavescope was begun to cure.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde_json::json;
use wavescope_testkit::{Build, Run, installation, record, vgpu};

use crate::ways_in::{assert_whole, record_ways, with_hand_off};
use crate::{hsa, program, sound, with_modules, work, work_program};

/// Runs a scenario under a Rust subscriber, with no collector.
fn with_event_log(scenario: &str) -> Run {
    let tests = std::env::current_exe().unwrap();
    let tool: PathBuf = tests.with_file_name("libwavescope_event_log.so");
    with_modules(vgpu(work_program()))
        .env("HSA_TOOLS_LIB", tool)
        .env("LD_LIBRARY_PATH", installation().join("lib"))
        .arg(scenario)
}

/// Also F11: a tool asks about devices early, and the program then starts the runtime twice.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn self_calling_hook() {
    let tool = Build::hsa(program("early_tool.c")).library();
    let program = hsa::build().flag("-Wl,--no-as-needed").flag(tool).program();
    for command in [
        with_modules(record(&program)),
        with_hand_off(with_modules, &program),
    ] {
        let recording = sound(command.arg("two_lifetimes"));
        recording.output.assert_stdout_has("2 agents");
        assert_eq!(
            recording.table(
                "SELECT o.id, name, count(*), max(end_ns) <= unloaded_ns
                 FROM code_objects o LEFT JOIN kernels ON code_object = o.id GROUP BY 1, 2"
            ),
            json!([[1, "increment", 1, 1], [2, "increment", 2, 1]])
        );
        assert_eq!(recording.int("SELECT count(*) FROM devices"), 1);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn code_object_tracking() {
    let output = with_event_log("reload").succeed();
    let lines: Vec<Vec<_>> =
        (output.stdout.lines().map(|line| line.split(' ').collect())).collect();
    // The code object that each symbol and launch belongs to, and the name of its first kernel.
    let mut owners = HashMap::new();
    let mut firsts = BTreeMap::new();
    for line in &lines {
        match line[..] {
            ["symbol", id, object, name] => {
                firsts.entry(object).or_insert((id, name));
                assert_eq!(owners.insert(("symbol", id), object), None, "{output}");
            }
            ["launch", id, symbol] => {
                owners.insert(("launch", id), owners[&("symbol", symbol)]);
            }
            _ => {}
        }
    }
    // HIP may unload one on a thread of its own while the next loads, so each is read by itself.
    let story = |object: &str, symbol: &str| -> Vec<_> {
        let concerns = |line: &&Vec<&str>| match line[0] {
            "load" | "unload" => line[1] == object,
            "symbol" | "forget" => line[1] == symbol,
            _ => owners.get(&("launch", line[1])) == Some(&object),
        };
        lines.iter().filter(concerns).map(|line| line[0]).collect()
    };
    let kernels = ["increment", "successor"];
    firsts.retain(|_, (_, name)| kernels.contains(name));
    let stories = firsts
        .iter()
        .map(|(object, (symbol, _))| story(object, symbol));
    let life = ["load", "symbol", "launch", "finish", "unload", "forget"];
    assert_eq!(Vec::from_iter(stories), [life; 6], "{output}");

    // What is still loaded at the end goes in reverse, and every symbol with it.
    let output = with_event_log("entry_points").succeed();
    let ids = |event| -> Vec<_> {
        let rests = output
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix(event));
        rests.flat_map(|rest| rest.split(' ').next()).collect()
    };
    let (loaded, mut unloaded) = (ids("load "), ids("unload "));
    unloaded.reverse();
    assert!(loaded.len() >= 3 && loaded == unloaded, "{output}");
    assert_eq!(ids("symbol ").len(), ids("forget ").len(), "{output}");

    // A kernel that takes another's address does not take its name.
    let recording = sound(work("reload"));
    let query = "SELECT name FROM kernels WHERE NOT internal ORDER BY start_ns";
    assert_eq!(recording.texts(query), kernels.repeat(3));
    let reused = "SELECT count(*) FROM symbols a JOIN symbols b USING (address)
                  WHERE a.name = 'increment' AND b.name = 'successor'";
    assert_ne!(recording.int(reused), 0);
}

/// Also F10.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn dlopened_hip() {
    for way in ["linked", "opened"] {
        assert_whole(&sound(record_ways(way)));
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_tool_that_panics_ends_the_tracing_and_not_the_program() {
    let command = with_event_log("reload").env("PANIC_AT_LAUNCH", "1");
    let output = command.succeed();
    output.assert_stdout_has("reload passed");
    assert_eq!(output.stderr.matches("as asked").count(), 1, "{output}");
}
