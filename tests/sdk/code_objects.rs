//! Code objects and their kernels, from load to unload.

use serde_json::json;
use wavescope_testkit::{Build, Row, Run};

use crate::log::{self, ENTER, EXIT, Log, span};
use crate::{preloading, program};

const INCREMENT: &str = "tests/vgpu/programs/increment.hip";

fn scenario(name: &str) -> Run {
    let run = preloading(&log::library(), &Build::hsa(program("code.cpp")).program());
    let run = run.env("CODE_OBJECT", Build::hip(INCREMENT).code_object());
    run.env("LOG_KERNELS_ONLY", "1").arg(name)
}

/// Such as `load 1`, `unload increment.kd` and `finalize`.
fn story(log: &Log) -> String {
    let step = |row: &Row| match &*row.text("what") {
        "CODE_OBJECT" => {
            let verb = if row.int("phase") == ENTER {
                "load"
            } else {
                "unload"
            };
            let name = row.0.get("name").map(|_| row.text("name"));
            Some(format!(
                "{verb} {}",
                name.unwrap_or(row.int("code_object_id").to_string())
            ))
        }
        "finalize" => Some("finalize".into()),
        _ => None,
    };
    Vec::from_iter(log.0.iter().filter_map(step)).join(", ")
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn code_object_tracking() {
    let other = Build::hip(INCREMENT)
        .flag("-Dincrement=other")
        .code_object();
    let log = Log::of(&scenario("reload").env("OTHER_CODE", &other).succeed());
    assert_eq!(
        story(&log),
        "load 1, load increment.kd, load 2, load increment.kd, unload 2, unload increment.kd, \
         load 3, load other.kd, unload 3, unload other.kd, unload 1, unload increment.kd, finalize"
    );
    assert_eq!(log.kernels(), ["increment.kd", "other.kd"]);

    // The tool numbered the loads, and gets each number back with all else unchanged.
    for load in log.all(json!({"what": "CODE_OBJECT", "phase": ENTER})) {
        let mut unload = load.0.clone();
        unload["phase"] = EXIT.into();
        log.one(unload.into());
    }

    let object = log.one(json!({"op": "CODE_OBJECT_LOAD", "phase": ENTER, "code_object_id": 3}));
    let kernel = log.one(json!({"name": "other.kd", "phase": ENTER}));
    assert!(
        object
            .text("uri")
            .starts_with(&format!("file://{}", other.display())),
        "{object:?}"
    );
    assert_eq!(
        object.int("agent_id"),
        log.one(json!({"what": "agent", "name": "gfx90a"}))
            .int("id")
    );
    assert_eq!(object.int("load_delta"), object.int("load_base"));
    assert_eq!(
        object.int("memory_size"),
        other.metadata().unwrap().len() as i64
    );
    for address in ["kernel_object", "kernel_address"] {
        assert!(
            (1..object.int("load_size")).contains(&(kernel.int(address) - object.int("load_base")))
        );
    }
    assert_eq!(
        (kernel.int("kernel_id"), kernel.int("kernel_address") % 256),
        (3, 0)
    );
    assert_eq!(
        (kernel.int("kernarg_segment_size"), kernel.int("sgpr_count")),
        (8, 16)
    );

    // F37: the program reads the times that the tool is given.
    let spans = |what| Vec::from_iter(log.all(json!({"what": what})).into_iter().map(span));
    for (own, tools) in spans("own times").into_iter().zip(spans("kernel_dispatch")) {
        // Each reading converts the device's ticks afresh, and the tool's may have been moved.
        assert!(
            (own.0 - tools.0).abs() < 5_000_000
                && ((own.1 - own.0) - (tools.1 - tools.0)).abs() < 1000,
            "{own:?} {tools:?}"
        );
    }
}

/// F11. The variable has the tool ask about devices as soon as it is loaded.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_tool_that_asks_early_follows_both_lives_of_the_runtime() {
    let log = Log::of(
        &scenario("restart")
            .env("ROCPROFILER_LIBRARY_CTOR", "1")
            .succeed(),
    );
    assert_eq!(log.all(json!({"what": "agent"})).len(), 2);
    assert_eq!(
        story(&log),
        "load 1, load increment.kd, unload 1, unload increment.kd, \
         load 2, load increment.kd, unload 2, unload increment.kd, finalize"
    );
    assert_eq!(log.kernels(), ["increment.kd"; 2]);
}

mod once {
    use super::*;

    #[test]
    #[ignore = "needs ROCm: run `cargo xtask test`"]
    fn a_hundred_thousand_symbols_are_each_announced() {
        let code = Build::unlinked(program("symbols.s")).flag("-Wa,-defsym,COUNT=100000");
        let output = scenario("load_other")
            .env("OTHER_CODE", code.code_object())
            .succeed();
        let lines = output
            .stdout
            .lines()
            .filter(|line| line.contains(r#""name":"kernel"#));
        assert_eq!(lines.count(), 2 * 100_000);
    }
}
