//! Our own exports read back.

use serde_json::json;
use wavescope_testkit::{Trace, temp_dir};

use crate::fixture::*;

/// Counts and total times.
pub fn totals(tables: &[&str]) -> String {
    let parts = tables
        .iter()
        .map(|table| format!("SELECT count(*), coalesce(sum(end_ns - start_ns), 0) FROM {table}"));
    Vec::from_iter(parts).join(" UNION ALL ")
}

fn exported(formats: &[&str], check: impl Fn(&Trace, &Trace)) {
    let trace = Fixture::new()
        .add(range("\t-outer", Some(0), 1000, 9000))
        .add(range("=a,\"b\"\nc", Some(1), 1100, 3001))
        .add(call(LAUNCH, 1, 1200, 1300))
        .add(kernel(SAXPY, caused(1, 1400, 1907)))
        .add(call(MEMCPY, 2, 4000, 4800))
        .add(upload(4096, caused(2, 4100, 4703)))
        .add(call(LAUNCH, 3, 5000, 5100))
        .add(kernel(SCALE, caused(3, 5200, 5211)))
        .write();
    let folder = temp_dir();
    for format in formats {
        let name = match *format {
            "json" => "x_results.json",
            "rocpd" => "x_results.db",
            _ => "x",
        };
        let export = command("export", &trace).args(["--format", format, "-o"]);
        export.arg(folder.path().join(name)).succeed();
    }
    check(&trace, &Trace::at(folder.path()));
}

#[test]
fn each_export_has_the_counts_and_totals_of_its_trace() {
    for format in ["csv", "json", "rocpd", "chrome", "rocprof", "rocprofv2"] {
        exported(&[format], |original, copy| {
            for query in [
                &totals(&["kernels", "copies", "calls", "ranges"]),
                "SELECT name, start_ns, depth FROM ranges ORDER BY start_ns",
                "SELECT name, start_ns, blocks_x * blocks_y * blocks_z FROM kernels ORDER BY 2",
                "SELECT c.name, direction FROM copies JOIN calls c USING (correlation)",
            ] {
                assert_eq!(
                    copy.table(query),
                    original.table(query),
                    "{format}: {query}"
                );
            }
        });
    }
}

#[test]
fn a_run_in_three_formats_counts_once() {
    exported(&["csv", "json", "rocpd"], |_, copy| {
        let table = copy.table(&totals(&["kernels", "calls"]));
        assert_eq!(table, json!([[2, 518], [3, 1000]]));
    });
}
