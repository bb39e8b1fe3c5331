//! The tables, the output formats, and wrong queries.

use serde_json::{Value, json};
use wavescope_testkit::{Output, Trace};
use wavescope_trace::*;

use crate::fixture::*;

/// Compares keys, their order, and values.
#[track_caller]
fn assert_row(trace: &Trace, table: &str, expected: Value) {
    let row = Value::Object(trace.row(&format!("SELECT * FROM {table}")).0);
    assert_eq!(row.to_string(), expected.to_string());
}

fn query(trace: &Trace, format: &str, query: &str) -> Output {
    command("sql", trace)
        .args(["--format", format, "-q", query])
        .output()
}

#[test]
fn a_kernel_has_every_column_in_order() {
    let work = Work {
        queued: Some(Time(15)),
        queue: Some(QueueId(2)),
        graph: Some(GraphId(3)),
        replay: Some(4),
        node: Some(5),
        ..caused(9, 20, 30)
    };
    let trace = Fixture::new().add(kernel(SCALE, work)).write();
    let expected = json!({
        "id": 1, "name": "void blas::scale<float>(float*)", "mangled": "_ZN4blas5scaleIfEEvPT_",
        "start_ns": 20, "end_ns": 30, "pid": 100, "tid": 100, "device": 0, "stream": 1,
        "correlation": 9, "blocks_x": 8, "blocks_y": 3, "blocks_z": 2, "threads_x": 64,
        "threads_y": 2, "threads_z": 1, "shared_bytes": 512, "scratch_bytes": 0, "registers": 24,
        "internal": 0, "short_name": "scale", "queued_ns": 15, "gpu": "0000:c1:00.0", "queue": 2,
        "graph": 3, "replay": 4, "node": 5, "cooperative": 0, "timing": "device",
        "accumulation_registers": null, "scalar_registers": 16, "wave_size": 64,
        "code_object": null, "symbol": 2, "process": 1,
    });
    assert_row(&trace, "kernels", expected);
}

#[test]
fn copies_and_fills_have_a_table_each() {
    let mut fixture = Fixture::new();
    fixture
        .add(upload(4096, caused(1, 20, 30)))
        .add(fill(64, caused(2, 40, 45)));
    let trace = fixture.write();
    let copy = json!({
        "direction": "h2d", "bytes": 4096, "start_ns": 20, "end_ns": 30, "pid": 100, "tid": 100,
        "device": 0, "stream": 1, "correlation": 1, "queued_ns": null, "gpu": "0000:c1:00.0",
        "graph": null, "replay": null, "node": null, "timing": "device", "source_space": "pinned",
        "source_device": null, "source_address": 256, "destination_space": "device",
        "destination_device": 0, "destination_address": 512, "queue": null, "process": 1,
    });
    assert_row(&trace, "copies", copy);
    assert_eq!(
        trace.rows::<(u64, u64)>("SELECT bytes, end_ns FROM fills"),
        [(64, 45)]
    );
}

#[test]
fn host_activity_and_state_have_their_tables() {
    let mut fixture = Fixture::new();
    fixture
        .add(call(LAUNCH, 9, 10, 18))
        .add(range("step", None, 5, 50))
        .add(Mark {
            thread: ThreadId(101),
            name: "here".into(),
            time: Time(7),
            domain: "io".into(),
        })
        .add(Label {
            subject: Subject::Thread,
            id: 101,
            name: "loader".into(),
        })
        .add(Label {
            subject: Subject::Stream,
            id: 1,
            name: "compute".into(),
        })
        .add(CodeObject {
            id: CodeObjectId(4),
            device: Some(GPU),
            uri: "file:///app".into(),
            address: Address(4096),
            bytes: 64,
            time: Time(2),
        })
        .add(CodeObjectUnload {
            id: CodeObjectId(4),
            time: Time(90),
        })
        .add(Notice {
            severity: Severity::Note,
            topic: "old".into(),
            message: "limited".into(),
        })
        .add(Loss {
            cause: "pool-full".into(),
            count: 2,
        })
        .add(Loss {
            cause: "pool-full".into(),
            count: 3,
        })
        .add(ProcessEnd {
            time: Time(99),
            ending: Ending::Exited,
        });
    let trace = fixture.write();
    let rows = [
        (
            "calls",
            json!([
                "hipLaunchKernel",
                "hip",
                10,
                18,
                100,
                100,
                9,
                0,
                "launch",
                1
            ]),
        ),
        ("ranges", json!(["step", 5, 50, 100, 100, null, "", 1])),
        ("marks", json!(["here", 7, 100, 101, "io", 1])),
        (
            "threads WHERE name NOT NULL",
            json!([100, 101, "loader", 1]),
        ),
        ("streams", json!([100, 1, "compute", 80, 1])),
        (
            "code_objects",
            json!([100, 4, 0, "file:///app", 4096, 64, 2, 90, 1]),
        ),
        ("runtimes", json!([100, "hip", "/lib/hip.so", "table", 1])),
        ("notices", json!([100, "note", "old", "limited", 1])),
        ("losses", json!([100, "pool-full", 5, 1])),
        (
            "processes",
            json!([
                100,
                1,
                "./app",
                "exited",
                "alpha",
                null,
                null,
                0,
                99,
                trace.path(),
                1
            ]),
        ),
    ];
    for (table, row) in rows {
        assert_eq!(
            trace.rows::<Value>(&format!("SELECT * FROM {table}")),
            [row],
            "{table}"
        );
    }
    let counts = ["threads", "symbols", "devices", "files", "counters"];
    let counts = counts.map(|table| trace.int(&format!("SELECT count(*) FROM {table}")));
    assert_eq!(counts, [2, 3, 1, 1, 0]);
}

#[test]
fn every_table_is_filled_however_a_query_reaches_it() {
    let mut fixture = Fixture::new();
    fixture
        .add(call(LAUNCH, 9, 10, 18))
        .add(kernel(SAXPY, caused(9, 20, 30)));
    let trace = fixture
        .add(upload(4, caused(9, 40, 50)))
        .add(allocation(8, 8, 1))
        .write();
    for query in [
        "SELECT count(*) FROM KERNELS",
        "SELECT 1 FROM calls",
        "SELECT count(*) FROM copies",
        "SELECT count(*) FROM allocations",
        "SELECT count(*) FROM kernels JOIN calls USING (pid, correlation)",
        "SELECT count(*) FROM kernels k JOIN calls USING (process) JOIN devices USING (gpu)",
        "SELECT count(*) FROM kernels JOIN streams USING (stream)",
        "SELECT EXISTS (SELECT * FROM calls)",
        "WITH k AS (SELECT name FROM kernels) SELECT count(name) FROM k",
    ] {
        assert_eq!(trace.int(query), 1, "{query}");
    }
}

#[test]
fn a_later_device_record_renumbers_earlier_activity() {
    let mut fixture = Fixture::new();
    fixture
        .add(kernel(SAXPY, work(1, 2)))
        .add(upload(4, work(3, 4)));
    fixture.add(Device {
        uuid: "GPU-1".into(),
        ..device(GPU, 3, "0000:c1:00.0")
    });
    let query =
        "SELECT device, gpu FROM kernels UNION ALL SELECT destination_device, gpu FROM copies";
    assert_eq!(
        fixture.write().rows::<(u32, String)>(query),
        vec![(3, "GPU-1".into()); 2]
    );
}

#[test]
fn frees_meet_their_allocations_in_any_order() {
    let mut fixture = Fixture::new();
    fixture
        .add(free(0x10, 64, 20))
        .add(allocation(0x10, 64, 30))
        .add(allocation(0x10, 64, 10));
    fixture.add(allocation(0x80, 8, 15)).add(free(0x80, 8, 15));
    let query = "SELECT address, start_ns, end_ns FROM allocations ORDER BY start_ns";
    assert_eq!(
        fixture.write().rows::<(u64, u64, Option<u64>)>(query),
        [(0x10, 10, Some(20)), (0x80, 15, Some(15)), (0x10, 30, None)]
    );
}

#[test]
fn unfinished_work_has_no_invented_times() {
    let trace = Fixture::new().add(kernel(SAXPY, unfinished(5))).write();
    let output = query(
        &trace,
        "csv",
        "SELECT queued_ns, start_ns, end_ns FROM kernels",
    );
    assert_eq!(output.stdout.lines().nth(1), Some("5,,"));
    output.assert_stderr_has("warning: 1 kernel never finished");
}

#[test]
fn awkward_names_survive_every_format() {
    let mut fixture = Fixture::new();
    fixture
        .add(range(AWKWARD, Some(0), 1, 2))
        .add(range(&b"bad\xff\0"[..], Some(0), 3, 4));
    let trace = fixture.write();
    let names = "SELECT name FROM ranges";
    assert_eq!(trace.texts(names), [AWKWARD, "bad\u{fffd}\0"]);
    assert_eq!(
        trace.texts("SELECT hex(name) FROM ranges WHERE start_ns = 3"),
        ["626164FF00"]
    );

    let quoted = AWKWARD.replace('"', "\"\"");
    let csv = format!("\"name\"\r\n\"{quoted}\"\r\n\"bad\u{fffd}\0\"\r\n");
    assert_eq!(query(&trace, "csv", names).stdout, csv);

    for format in ["table", "json"] {
        let text = query(&trace, format, names).stdout;
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
        assert_eq!(text.lines().count(), 4, "{text}");
    }
}

#[test]
fn csv_text_is_no_formula_unless_asked() {
    let trace = Fixture::new().add(range("=1+1", Some(0), 1, 2)).write();
    let select = "SELECT name, -5 AS n FROM ranges";
    let guarded = query(&trace, "csv", select);
    assert_eq!(guarded.stdout.lines().nth(1), Some("\"'=1+1\",-5"));
    guarded.assert_stderr_has("--verbatim");
    let verbatim = command("sql", &trace).args(["--format=csv", "--verbatim", "-q", select]);
    assert_eq!(
        verbatim.succeed().stdout.lines().nth(1),
        Some("\"=1+1\",-5")
    );
}

#[test]
fn a_table_lines_up_and_json_keys_are_distinct() {
    let trace = Fixture::new().write();
    let select = "SELECT 'saxpy' AS k, 1200 AS n, NULL AS k UNION ALL SELECT 'x', 2.5, x'ff'";
    let table = "k         n  k_2\n-----  ----  ----\nsaxpy  1200  NULL\nx       2.5  ff\n";
    assert_eq!(query(&trace, "table", select).stdout, table);
    assert_eq!(
        query(&trace, "json", select).json()[1],
        json!({"k": "x", "n": 2.5, "k_2": "ff"})
    );
    assert_eq!(query(&trace, "json", "SELECT * FROM marks").stdout, "[]\n");
}

#[test]
fn a_wrong_query_lists_the_tables_and_columns() {
    let trace = Fixture::new().write();
    for (wrong, cause) in [
        ("SELECT * FROM kernel", "no such table: kernel"),
        ("SELECT duration FROM kernels", "no such column: duration"),
        ("", "empty"),
        ("SELECT 1; SELECT 2", "several statements"),
    ] {
        let output = command("sql", &trace).args(["-q", wrong]).exit_with(1);
        output
            .assert_stderr_has(cause)
            .assert_stderr_has("losses        pid, cause, count");
        assert!(!output.stderr.contains("_kernels"), "{}", output.stderr);
    }
}

#[test]
fn queries_only_read() {
    let trace = Fixture::new().write();
    let other = trace.path().with_extension("db");
    for change in [
        "DELETE FROM calls".into(),
        "DELETE FROM kernels".into(),
        "CREATE TABLE t (x)".into(),
        "PRAGMA query_only = OFF".into(),
        format!("ATTACH '{}' AS other", other.display()),
        format!("VACUUM INTO '{}'", other.display()),
    ] {
        let output = command("sql", &trace).args(["-q", &change]).exit_with(1);
        output.assert_stderr_has("a query can only read");
    }
    assert!(!other.exists());
}

#[test]
fn the_manual_lists_every_table_with_its_columns() {
    let manual = include_str!("../../docs/reports.md");
    let tables = Fixture::empty().write().texts(
        "SELECT format('| `%s` | `%s` |', t.name, group_concat(c.name, ', ' ORDER BY c.cid))
         FROM sqlite_schema t, pragma_table_info(t.name) c
         WHERE t.name NOT GLOB '_*' AND t.type != 'index' GROUP BY t.name",
    );
    assert!(tables.len() > 10);
    for line in tables {
        assert!(manual.contains(&line), "docs/reports.md lacks {line}");
    }
}
