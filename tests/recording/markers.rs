//! ROCTx ranges, marks and names, through any copy of either library.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;
use wavescope_testkit::{Build, Recording, Run, tool, wavescope};

use crate::{program, sound, work};

/// Markers need no GPU.
fn record(program: impl AsRef<OsStr>) -> Run {
    wavescope().args(["record", "--"]).arg(program)
}

/// Asserts that the trace has the ranges of `markers.c`.
#[track_caller]
fn assert_nested(recording: &Recording) {
    assert_eq!(
        recording.table(
            "SELECT name, depth, count(*), count(DISTINCT tid), min(tid) = pid,
                 min(end_ns - start_ns) >= 1000000 * (length(name) - 1),
                 (SELECT name FROM ranges p WHERE (p.tid, p.depth) = (r.tid, r.depth - 1)
                      AND p.start_ns <= r.start_ns AND r.end_ns <= p.end_ns) AS parent
             FROM ranges r GROUP BY name, parent ORDER BY depth"
        ),
        json!([
            ["across", null, 1, 1, 1, 1, null],
            ["outermost", 0, 2, 2, 1, 1, null],
            ["middle", 1, 2, 2, 1, 1, "outermost"],
            ["in", 2, 2, 2, 1, 1, "middle"],
        ]),
        "{}",
        recording.output
    );
    assert_eq!(recording.texts("SELECT name FROM marks"), ["here"; 2]);
}

#[test]
fn f34_our_old_and_new_libraries_give_the_same_ranges_linked_or_opened() {
    let build = || Build::host(program("markers.c"));
    for (name, file) in [
        ("roctx64", "libroctx64.so.4"),
        ("rocprofiler-sdk-roctx", "librocprofiler-sdk-roctx.so.1"),
    ] {
        let linked = build().flag("-DLINKED").link_installed(name).program();
        assert_nested(&record(linked).trace());
        for clock in ["tsc", "boottime"] {
            let command = record(build().program()).env("WAVESCOPE_CLOCK", clock);
            assert_nested(&command.arg(file).trace());
        }
    }
}

const AWKWARD: [&[u8]; 7] = [
    b"a,b;\"c\"",
    b"back\\slash \\n",
    b"two\nlines\r\n",
    b"\x01\x1b[31m\x7f",
    "gr\u{f6}\u{df}e \u{1f30a}".as_bytes(),
    b"",
    b"bad \xff\xc3(",
];

fn record_names(names: &[&[u8]]) -> Recording {
    let build = Build::host(program("names.c"));
    let command = record(build.link_installed("rocprofiler-sdk-roctx").program());
    command
        .args(names.iter().map(|name| OsStr::from_bytes(name)))
        .trace()
}

#[test]
fn f32_valid_names_come_back_unchanged_and_others_as_valid_text() {
    let long = "long ".repeat(20_000);
    let names = [&AWKWARD[..], &[long.as_bytes()]].concat();
    let recording = record_names(&names);
    let expected: Vec<_> = names
        .iter()
        .map(|name| String::from_utf8_lossy(name))
        .collect();
    assert_eq!(
        recording.texts("SELECT name FROM ranges ORDER BY start_ns"),
        expected
    );
    assert_eq!(
        recording.texts("SELECT name FROM marks ORDER BY time_ns"),
        expected
    );
    assert_eq!(
        recording.texts("SELECT name FROM threads"),
        ["named, \"thread\""]
    );
    assert_eq!(
        recording.summary()["ranges"].as_array().unwrap().len(),
        names.len()
    );
    // No name reaches the terminal as a control sequence.
    assert!(!recording.output.stderr.contains(['\x1b', '\x01', '\r']));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn f32_a_kernels_name_comes_back_unchanged() {
    let query = "SELECT DISTINCT mangled FROM symbols WHERE mangled GLOB 'a,*'";
    assert_eq!(sound(work("reload")).texts(query), ["a,\"b\"\\\t<c>\u{e9}"]);
}

mod once {
    use super::*;

    #[test]
    #[ignore = "needs AMD's libroctx64: run `cargo xtask test`"]
    fn f34_a_copy_that_the_program_brings_gives_the_same_ranges() {
        let library = tool("amd-roctx/usr/lib/x86_64-linux-gnu/libroctx64.so.4");
        let dir = library.parent().unwrap().display();
        let rpath = format!("-Wl,--disable-new-dtags,-rpath,{dir}");
        let build = || Build::host(program("markers.c"));
        let linked = build().flags(["-DLINKED", &rpath]).flag(&library);
        assert_nested(&record(linked.program()).trace());
        assert_nested(&record(build().program()).arg(&library).trace());
    }

    #[test]
    #[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
    fn f34_perfetto_shows_the_same_lengths_and_nesting() {
        let program = Build::host(program("markers.c")).program();
        let recording = record(program).arg("libroctx64.so.4").trace();
        let [slices] = recording.perfetto().queries([
            "SELECT name, dur, depth FROM slice WHERE dur > 0 AND category != 'warning' ORDER BY ts, dur DESC",
        ]);
        let query =
            "SELECT name, end_ns - start_ns, ifnull(depth, 0) FROM ranges ORDER BY start_ns";
        assert_eq!(slices, recording.table(query));
    }

    #[test]
    #[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
    fn f32_perfetto_takes_any_name() {
        let names: Vec<_> = AWKWARD
            .into_iter()
            .filter(|name| !name.is_empty())
            .collect();
        let query = "SELECT name FROM slice WHERE depth = 0 AND category != 'warning' ORDER BY ts";
        let shown: Vec<(String,)> = record_names(&names).perfetto().rows(query);
        let expected = names
            .iter()
            .map(|name| (String::from_utf8_lossy(name).into_owned(),));
        assert_eq!(shown, expected.collect::<Vec<_>>());
    }
}
