//! The Perfetto file, as Perfetto's own trace processor understands it.

use serde_json::json;
use wavescope_testkit::{Trace, temp_dir};
use wavescope_trace::*;

use crate::fixture::*;

/// Each slice with its parent's name.
const NESTING: &str = "SELECT s.name, s.ts, s.dur, p.name AS parent
    FROM slice s LEFT JOIN slice p ON p.id = s.parent_id
    WHERE s.category != 'warning' ORDER BY s.name, s.ts";

/// Each slice with its track's name.
const TRACKS: &str = "SELECT s.name, s.ts, s.dur, s.depth, t.name AS track
    FROM slice s JOIN track t ON t.id = s.track_id
    WHERE s.category != 'warning' ORDER BY s.ts, s.dur, s.name";

const ARROWS: &str = "SELECT a.name, a.ts, b.name AS target, b.ts AS target_ts
    FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in ORDER BY b.ts, b.name";

#[test]
#[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
fn ranges_keep_their_lengths_and_nesting_whatever_the_ties() {
    let mut fixture = Fixture::new();
    // In the order of their ends, as they are recorded.
    fixture
        .add(range("a empty before", Some(0), 10, 10))
        .add(call(LAUNCH, 1, 10, 20))
        .add(range("d innermost", Some(2), 10, 20))
        .add(range("e empty at the end", Some(2), 20, 20))
        .add(range("c inner", Some(1), 10, 20))
        .add(Mark {
            thread: MAIN_THREAD,
            name: "mark".into(),
            time: Time(25),
            ..Mark::default()
        })
        .add(range("f sibling", Some(1), 20, 30))
        .add(range("b outer", Some(0), 10, 30))
        .add(range("g next", Some(0), 30, 40))
        .add(Range {
            thread: ThreadId(101),
            ..range("h other thread", Some(0), 12, 18)
        })
        .add(Range {
            domain: "io".into(),
            ..range("i other domain", Some(0), 15, 35)
        })
        .add(range("j started", None, 11, 38))
        .add(range("k started within", None, 12, 14))
        .add(range("m inside the unclosed", Some(1), 60, 70))
        .add(Range {
            span: Span::open(Time(50)),
            ..range("l unclosed", Some(0), 0, 0)
        });
    let [slices] = fixture.write().perfetto().queries([NESTING]);
    let expected = json!([
        ["a empty before", 10, 0, null],
        ["b outer", 10, 20, null],
        ["c inner", 10, 10, "b outer"],
        ["d innermost", 10, 10, "c inner"],
        ["e empty at the end", 20, 0, "f sibling"],
        ["f sibling", 20, 10, "b outer"],
        ["g next", 30, 10, null],
        ["h other thread", 12, 6, null],
        ["hipLaunchKernel", 10, 10, "d innermost"],
        ["i other domain", 15, 20, null],
        ["j started", 11, 27, null],
        ["k started within", 12, 2, null],
        ["l unclosed", 50, -1, null],
        ["m inside the unclosed", 60, 10, "l unclosed"],
        ["mark", 25, 0, "f sibling"],
    ]);
    assert_eq!(slices, expected);
}

#[test]
#[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
fn gpu_work_keeps_its_raw_times_and_is_never_a_child() {
    let mut fixture = Fixture::new();
    fixture
        .add(Label {
            subject: Subject::Stream,
            id: 2,
            name: "side".into(),
        })
        .add(kernel(SAXPY, work(170, 300)))
        .add(kernel(SAXPY, work(100, 200)))
        .add(kernel(SAXPY, work(200, 200)))
        .add(kernel(
            SCALE,
            Work {
                stream: Some(StreamId(2)),
                ..work(120, 150)
            },
        ))
        .add(kernel(BLIT, work(300, 350)))
        .add(upload(64, work(300, 350)))
        .add(kernel(SAXPY, unfinished(400)));
    let [slices] = fixture.write().perfetto().queries([TRACKS]);
    let expected = json!([
        ["saxpy", 100, 100, 0, "GPU 0 stream 1"],
        ["scale<float>", 120, 30, 0, "GPU 0 stream 2 (side)"],
        ["saxpy", 170, 130, 0, "GPU 0 stream 1 (overlap 1)"],
        ["saxpy", 200, 0, 0, "GPU 0 stream 1"],
        [
            "__amd_rocclr_copyBuffer",
            300,
            50,
            0,
            "GPU 0 stream 1: runtime's own kernels"
        ],
        ["copy host to device", 300, 50, 0, "GPU 0 stream 1"],
        ["saxpy", 400, 0, 0, "GPU 0 stream 1: unfinished"],
    ]);
    assert_eq!(slices, expected);
}

#[test]
#[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
fn arrows_lead_from_each_call_to_all_of_its_work() {
    let mut fixture = Fixture::new();
    fixture
        .add(kernel(SAXPY, caused(1, 30, 40)))
        .add(call(LAUNCH, 1, 10, 20))
        .add(kernel(SCALE, caused(1, 40, 50)))
        .add(fill(8, caused(1, 50, 60)))
        // Its call was not traced.
        .add(kernel(SAXPY, caused(2, 60, 65)))
        .add(upload(8, caused(3, 70, 80)))
        .add(call(MEMCPY, 3, 70, 75))
        .add(call(LAUNCH, 4, 90, 91));
    fixture.process(101).add(kernel(SAXPY, caused(4, 95, 99)));
    let [arrows] = fixture.write().perfetto().queries([ARROWS]);
    let expected = json!([
        ["hipLaunchKernel", 10, "saxpy", 30],
        ["hipLaunchKernel", 10, "scale<float>", 40],
        ["hipLaunchKernel", 10, "fill", 50],
        ["hipMemcpy", 70, "copy host to device", 70],
    ]);
    assert_eq!(arrows, expected);
}

#[test]
#[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
fn details_memory_names_and_warnings_are_there() {
    let mut fixture = Fixture::new();
    fixture
        .add(kernel(SCALE, caused(9, 10, 20)))
        .add(free(0x10, 100, 30))
        .add(free(0x30, 7, 25))
        .add(allocation(0x20, 50, 20))
        .add(allocation(0x10, 100, 10))
        .add(range(AWKWARD, Some(0), 1, 2))
        .add(range(&b"bad\xff\0"[..], Some(0), 3, 4))
        .add(Label {
            subject: Subject::Thread,
            id: 100,
            name: "main".into(),
        })
        .add(Loss {
            cause: "pool-full".into(),
            count: 7,
        });
    let [details, memory, ranges, warnings] = fixture.write().perfetto().queries([
        "SELECT key, display_value FROM slice JOIN args USING (arg_set_id) WHERE category = 'kernel'
         AND key IN ('debug.name', 'debug.mangled', 'debug.blocks', 'debug.registers') ORDER BY key",
        "SELECT name, unit, ts, value FROM counter JOIN counter_track t ON t.id = track_id ORDER BY ts",
        "SELECT s.name, t.name AS thread, tid FROM slice s JOIN thread_track k ON k.id = track_id
         JOIN thread t USING (utid) ORDER BY ts",
        "SELECT name, dur FROM slice WHERE category = 'warning'",
    ]);
    let expected = json!([
        ["debug.blocks", "8 x 3 x 2"],
        ["debug.mangled", "_ZN4blas5scaleIfEEvPT_"],
        ["debug.name", "void blas::scale<float>(float*)"],
        ["debug.registers", "24"],
    ]);
    assert_eq!(details, expected);
    let in_use = [(10, 100), (20, 150), (30, 50)];
    let in_use = in_use.map(|(time, bytes)| json!(["GPU 0 memory in use", "bytes", time, bytes]));
    assert_eq!(memory, json!(in_use));
    assert_eq!(
        ranges,
        json!([[AWKWARD, "main", 100], ["bad\u{fffd}\u{2400}", "main", 100]])
    );
    let lost = "7 records were lost (pool-full), so counts and totals are too low";
    assert_eq!(warnings, json!([[lost, 1_000_000]]));
}

#[test]
#[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
fn equal_pids_of_two_hosts_stay_two_processes() {
    let folder = temp_dir();
    for (rank, host, earlier_ns) in [(0, "alpha", 0), (1, "beta", 500)] {
        let mut fixture = Fixture::new();
        (fixture.run.host, fixture.run.rank) = (host.into(), Some(rank));
        fixture.run.wall_clock_ns -= earlier_ns;
        fixture
            .add(call(LAUNCH, 1, 10, 20))
            .write_to(&folder.path().join(host));
    }
    let [calls] = Trace::at(folder.path()).perfetto().queries([
        "SELECT p.name, ts FROM slice JOIN thread_track k ON k.id = track_id
         JOIN thread USING (utid) JOIN process p USING (upid) ORDER BY p.name",
    ]);
    let expected = json!([
        ["rank 0, alpha, ./app", 510],
        ["rank 1, beta, ./app, pid 100, shown as", 10]
    ]);
    assert_eq!(calls, expected);
}

#[test]
#[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
fn names_stay_right_when_there_are_too_many_to_remember() {
    let mut fixture = Fixture::new();
    for step in 0..2500 {
        fixture.add(range(format!("{step:08000}"), Some(0), step, step + 1));
    }
    let right = "SELECT count(*) FROM slice WHERE category = 'range' AND CAST(name AS INT) = ts AND dur = 1";
    assert_eq!(fixture.write().perfetto().int(right), 2500);
}

#[test]
#[ignore = "needs Perfetto's trace processor: run `cargo xtask test`"]
fn a_trace_with_nothing_in_it_opens_and_says_so() {
    let names = Fixture::empty()
        .write()
        .perfetto()
        .rows::<(String,)>("SELECT name FROM slice");
    assert!(
        names.len() == 1 && names[0].0.contains("no GPU work"),
        "{names:?}"
    );
}
