//! What has to hold whichever format is chosen.

use serde_json::json;
use wavescope_testkit::{Build, Perfetto, Trace, repository, wavescope};
use wavescope_trace::{SymbolId, Text};

use crate::fixture::*;
use crate::{Export, Slice};

const FORMATS: [&str; 8] = [
    "csv",
    "json",
    "rocpd",
    "pftrace",
    "otf2",
    "chrome",
    "rocprof",
    "rocprofv2",
];

#[track_caller]
fn assert_everywhere(trace: &Trace, options: &[&str], sort: &str, mut expected: Vec<Slice>) {
    expected.sort();
    for format in FORMATS {
        assert_eq!(
            Export::new(trace, format, options).slices(sort),
            expected,
            "{format}"
        );
    }
}

fn recorded(trace: &Trace, table: &str) -> Vec<Slice> {
    let query = format!("SELECT name, start_ns, end_ns FROM {table} WHERE start_ns < end_ns");
    serde_json::from_value(trace.table(&query)).unwrap()
}

#[test]
#[ignore = "needs Perfetto and OTF2: run `cargo xtask test`"]
fn f32_awkward_text_comes_back_unchanged() {
    let mut fixture = Fixture::new();
    let mut expected = Vec::new();
    let names: [(&[u8], &str); 3] = [
        (AWKWARD.as_bytes(), AWKWARD),
        (b"bad \xff\xfe!", "bad \u{fffd}\u{fffd}!"),
        (b"'); --", "'); --"),
    ];
    for (id, (given, shown)) in (10..).zip(names) {
        let start = u64::from(id) * 1000;
        fixture.add(symbol(SymbolId(id), given));
        fixture.add(kernel(SymbolId(id), work(start, start + 7)));
        fixture.add(range(Text::from(given), Some(0), start, start + 7));
        expected.push((shown.into(), start, start + 7));
    }
    let trace = fixture.write();
    assert_everywhere(&trace, &[], "ranges", expected.clone());
    assert_everywhere(&trace, &[], "kernels", expected);
}

#[test]
#[ignore = "needs Perfetto and OTF2: run `cargo xtask test`"]
fn f32_a_program_without_gpu_work_gives_sound_files() {
    let recording = wavescope().args(["record", "--", "true"]).trace();
    assert_everywhere(&recording, &[], "kernels", Vec::new());
}

#[test]
#[ignore = "needs Perfetto and OTF2: run `cargo xtask test`"]
fn f33_long_names_stay_apart_and_come_in_three_forms() {
    let long = "n".repeat(8000);
    let mangled = |last| format!("_Z1kI8001{long}{last}Evv");
    let mut fixture = Fixture::new();
    for (id, last) in [(10, 'a'), (20, 'b')] {
        fixture.add(symbol(SymbolId(id), mangled(last)));
        fixture.add(kernel(SymbolId(id), work(id.into(), (id + id / 10).into())));
    }
    let trace = fixture.write();
    let full = |last| format!("void k<{long}{last}>()");
    for (form, [a, b]) in [
        ("full", ['a', 'b'].map(full)),
        ("mangled", ['a', 'b'].map(mangled)),
        ("short", ["k", "k"].map(String::from)),
    ] {
        assert_everywhere(
            &trace,
            &["--names", form],
            "kernels",
            vec![(a, 10, 11), (b, 20, 22)],
        );
    }
    let two_rows = json!([[full('b')], [full('a')]]);
    assert_eq!(
        Export::new(&trace, "csv", &[]).columns("x_kernel_stats.csv", "Name"),
        two_rows
    );
    assert_eq!(
        Export::new(&trace, "rocprof", &[]).columns("x.stats.csv", "Name"),
        two_rows
    );
    assert_eq!(
        Export::new(&trace, "rocpd", &[]).query("SELECT name FROM top_kernels"),
        two_rows
    );
}

#[test]
#[ignore = "needs Perfetto and OTF2: run `cargo xtask test`"]
fn f34_ranges_keep_their_lengths_and_nesting() {
    let build = Build::host("tests/recording/programs/markers.c").flag("-DLINKED");
    let program = build.link_installed("roctx64").program();
    let recording = wavescope().args(["record", "--"]).arg(program).trace();
    let ranges = recorded(&recording, "ranges");
    assert_eq!(ranges.len(), 7);
    assert_everywhere(&recording, &[], "ranges", ranges);

    let parents = json!([
        ["across", null],
        ["in", "middle"],
        ["middle", "outermost"],
        ["outermost", null]
    ]);
    let in_database = Export::new(&recording, "rocpd", &[]).query(
        "SELECT DISTINCT r.extdata ->> 'message', p.extdata ->> 'message' FROM regions r
         LEFT JOIN regions p ON p.stack_id = r.parent_stack_id ORDER BY 1",
    );
    assert_eq!(in_database, parents);
    let timeline = Export::new(&recording, "pftrace", &[]);
    let [in_timeline] = Perfetto::at(timeline.path("x")).queries([
        "SELECT DISTINCT s.name, p.name AS parent FROM slice s LEFT JOIN slice p ON p.id = s.parent_id
         WHERE s.category = 'marker_api' AND s.dur > 0 ORDER BY 1",
    ]);
    assert_eq!(in_timeline, parents);
}

#[test]
#[ignore = "needs Perfetto and OTF2: run `cargo xtask test`"]
fn what_merely_overlaps_keeps_its_own_times() {
    let mut fixture = Fixture::new();
    for (name, depth, start, end) in [
        ("a", None, 10, 30),
        ("b", None, 20, 50),
        ("c", None, 25, 40),
        ("d", Some(0), 15, 35),
        ("e", Some(0), 30, 60),
    ] {
        fixture.add(range(name, depth, start, end));
    }
    // The last to be launched is the first to run.
    for (symbol, queued, start, end) in [(SAXPY, 1, 50, 70), (SCALE, 2, 60, 90), (SAXPY, 3, 10, 55)]
    {
        let mut work = work(start, end);
        work.queued = Some(wavescope_trace::Time(queued));
        fixture.add(kernel(symbol, work));
    }
    let trace = fixture.write();
    assert_everywhere(&trace, &[], "ranges", recorded(&trace, "ranges"));
    assert_everywhere(&trace, &[], "kernels", recorded(&trace, "kernels"));
}

#[test]
#[ignore = "needs Perfetto and OTF2: run `cargo xtask test`"]
fn f34_a_trace_of_an_nvidia_gpu_has_its_nvtx_ranges() {
    let trace = Trace::at(repository().join("tests/nvidia/fixtures/pytorch.wscope"));
    let ranges = recorded(&trace, "ranges");
    assert!(!ranges.is_empty());
    assert_everywhere(&trace, &[], "ranges", ranges);
}
