//! Listing counters, and refusing before the program starts. No ROCm is needed.

use serde_json::{Value, json};
use wavescope_testkit::{record, wavescope};

#[test]
fn counters_are_listed_with_units_and_formulas() {
    let list = |arguments: &[&str]| wavescope().arg("counters").args(arguments);
    assert_eq!(
        list(&["--virtual-gpu", "valu*INSTS"]).succeed().stdout,
        "gfx90a (virtual: only what it models)
  VALUInsts (instructions/wave)
      Vector arithmetic instructions in the average wave
      = reduce(SQ_INSTS_VALU,sum)/reduce(SQ_WAVES,sum)
"
    );
    let output = list(&["--arch", "gfx1100", "--json", "GL2C_MISS"]).succeed();
    assert_eq!(
        serde_json::from_str::<Value>(&output.stdout).unwrap()[0],
        json!({
            "architecture": "gfx1100", "name": "GL2C_MISS", "unit": "requests",
            "description": "Requests that did not find their line in the L2 cache",
            "block": "GL2C", "event": 43, "formula": null,
        })
    );
    let unmodelled = list(&["--virtual-gpu", "TCC_HIT"]).exit_with(1);
    unmodelled.assert_stderr_has("no counter was found");
    let set = list(&["--arch", "gfx90a:xnack-", "roofline"]).succeed();
    set.assert_stdout_has("  dram_write_bytes (");
    let unknown = list(&["--arch", "gfx1", "waves"]).exit_with(1);
    unknown.assert_stderr_has("give --arch a name such as gfx942");
}

#[test]
fn f40_what_cannot_be_counted_is_refused_before_launch() {
    for (options, message) in [
        ("--counters=SQ_WAVE", "did you mean SQ_WAVES?"),
        (
            "--counters=L2CacheHit",
            "the virtual GPU does not model TCC_HIT",
        ),
        ("--counters=,", "the list of counters is empty"),
        ("--counters=waves --kernels=f(", "is no regular expression"),
        ("--counters=waves --pass=2", "from 1 to 1"),
        (
            "--counters=waves --counter-file=/no/file",
            "/no/file: No such file",
        ),
        (
            "--device-counters=compute",
            "cannot read all these counters at once",
        ),
        ("--device-counters=waves --interval=1ns", "10us or more"),
    ] {
        let command = record("echo").arg("ran").options(options.split(' '));
        let output = command.exit_with(1);
        output.assert_stderr_has(message);
        assert_eq!(output.stdout, "");
    }
}

#[test]
fn f14_without_amds_library_tracing_works_and_counters_name_it() {
    let command = || record("echo").env("WAVESCOPE_AQLPROFILE", "/removed/library.so");
    assert_eq!(command().trace().output.stdout, "\n");
    let output = command().option("--counters=waves").exit_with(1);
    output.assert_stderr_has("libhsa-amd-aqlprofile64.so, which is not at /removed/library.so");
    assert_eq!(output.stdout, "");
}
