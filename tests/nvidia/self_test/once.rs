//! On the stand-in, which can be made to fail, and whose trace is then damaged in each way.

use std::fs;
use std::os::unix::fs::symlink;

use wavescope_selftest::{Check, Diary, Outcome, Recorded, Vendor, checks};
use wavescope_testkit::wavescope;
use wavescope_trace::{Direction, Event, Kernel, Span, StreamId, Time, Transfer, Value};

use super::Report;
use crate::machine::{Machine, with_headers};

const MILLISECOND: i64 = 1_000_000;

fn stand_in() -> Machine {
    let machine = Machine::stand_in("13.0");
    let Machine::StandIn { dir, .. } = &machine else {
        unreachable!()
    };
    let build = with_headers("stand_in/self_test.cpp", []).flag("-Wl,-soname,libcuda.so.1");
    let driver = dir.path().join("libcuda.so.1");
    fs::remove_file(&driver).unwrap();
    symlink(build.library(), driver).unwrap();
    machine
}

#[track_caller]
fn with(variable: &str, value: &str, flags: &[&str], status: i32) -> Report {
    Report::of(
        stand_in().host(wavescope()).env(variable, value),
        flags,
        status,
    )
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn every_check_passes() {
    super::passes(&stand_in()).has(&["Passed: 20 checks."]);
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn counters_that_are_refused_are_not_checked() {
    with("STAND_IN_FORBID", "1", &[], 0).has(&[
        "not checked waves the NVIDIA driver lets only administrators read counters; run as root",
        "Passed: 17 checks; 1 more could not be made.",
    ]);
    with("STAND_IN_BUSY", "1", &[], 0).has(&["not checked waves", "pause DCGM"]);
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn lost_records_and_wrong_results_fail() {
    let report = with("STAND_IN_ROOM", "56", &[], 1);
    report.has(&[
        "FAILED losses",
        "FAILED kernels 3 empty, 1 hold, 100 step 50 step",
    ]);
    assert!(report.kept().unwrap().join("nvidia-timed.wscope").is_file());
    with("STAND_IN_WRONG", "1", &[], 1).has(&[
        "FAILED results 524288 words right 507904 words right",
        "FAILED: 2 of 20 checks.",
    ]);
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn a_hang_fails() {
    let report = with("STAND_IN_HANG", "1", &["--time-limit=2s"], 1);
    report.has(&[
        "unrecorded the same work fails too, with a hang of 2.00 s while",
        "FAILED timed run status 0 found: a hang of 2.00 s while",
    ]);
    assert!(report.kept().is_some());
}

/// The `n`th of the records that `pick` accepts. One thread's are in the order of its calls.
fn nth<'a, T>(events: &'a mut [Event], n: usize, pick: fn(&'a mut Event) -> Option<T>) -> T {
    events.iter_mut().filter_map(pick).nth(n).unwrap()
}

macro_rules! nth {
    ($events:expr, $kind:ident, $n:expr) => {
        nth($events, $n, |event| match event {
            Event::$kind(record) => Some(record),
            _ => None,
        })
    };
}

/// Moves a span's start and its end by so many nanoseconds.
fn shift(span: &mut Span, start: i64, end: i64) {
    let moved = |time: Option<Time>, by| Time(time.unwrap().0.strict_add_signed(by));
    *span = Span::new(moved(span.start, start), moved(span.end, end));
}

#[test]
#[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
fn each_kind_of_damage_fails_its_own_checks() {
    const HELD: usize = 50;
    const MINUTE: i64 = 60_000 * MILLISECOND;
    type Damage = fn(&mut Vec<Event>);
    let timed: &[(Damage, &[&str])] = &[
        (|_| {}, &[]),
        (|all| nth!(all, Kernel, 3).symbol = None, &["kernels"]),
        (|all| nth!(all, Kernel, 103).threads.reverse(), &["grids"]),
        (|all| nth!(all, Kernel, 102).shared_bytes = 0, &["grids"]),
        (
            |all| nth!(all, Transfer, 0).bytes = Some((1 << 20) + 1),
            &["copies"],
        ),
        (
            |all| nth!(all, Transfer, 2).direction = Direction::HostToHost,
            &["copies"],
        ),
        (|all| nth!(all, Memory, 2).bytes += 4, &["memory"]),
        (|all| nth!(all, Range, 1).depth = Some(5), &["ranges"]),
        (|all| nth!(all, Call, 20).status = Some(1), &["calls"]),
        (|all| nth!(all, Kernel, 9).work.thread = None, &["links"]),
        (
            |all| nth!(all, Kernel, 9).work.correlation = None,
            &["links", "call to wait"],
        ),
        (
            |all| nth!(all, Kernel, 9).work.stream = Some(StreamId(99)),
            &["streams"],
        ),
        (
            |all| nth!(all, Kernel, 9).work.span.end = None,
            &["order", "call to wait"],
        ),
        (
            |all| shift(&mut nth!(all, Kernel, 9).work.span, 0, 50 * MILLISECOND),
            &["order"],
        ),
        (
            |all| shift(&mut nth!(all, Kernel, 103).work.span, 0, MINUTE),
            &["call to wait"],
        ),
        (
            |all| shift(&mut nth!(all, Kernel, 101).work.span, -MINUTE, 0),
            &["call to wait"],
        ),
        (
            |all| {
                let span = &mut nth!(all, Kernel, HELD).work.span;
                span.end = span.start.map(|Time(start)| Time(start + 99_000_000));
            },
            &["length", "GPU clock"],
        ),
        (
            |all| {
                for event in all {
                    if let Event::Range(range) = event
                        && range.depth == Some(0)
                    {
                        shift(&mut range.span, 0, MINUTE);
                    }
                }
            },
            &["host clock"],
        ),
        (
            |all| {
                let twin: Kernel = nth!(all, Kernel, 103).clone();
                all.push(twin.into());
            },
            &["kernels", "grids", "links", "streams"],
        ),
        (
            |all| {
                all.retain(|event| {
                    !matches!(event, Event::Transfer(Transfer { is_fill: true, .. }))
                })
            },
            &["copies", "links", "streams"],
        ),
    ];
    let counted: &[(Damage, &[&str])] = &[
        (|_| {}, &[]),
        (
            |all| nth!(all, Reading, 5).value = Value::new(Some(511.0)),
            &["waves"],
        ),
        (
            |all| nth!(all, Reading, 5).value = Value::new(None),
            &["waves"],
        ),
        (
            |all| all.retain(|event| !matches!(event, Event::Reading(_))),
            &["waves"],
        ),
    ];

    let report = Report::of(stand_in().host(wavescope()), &["--keep"], 0);
    for (run, cases) in [("timed", timed), ("counted", counted)] {
        let stem = report.kept().unwrap().join(format!("nvidia-{run}"));
        let visit = &Diary::read(&stem.with_extension("json")).visits[0];
        for (number, (damage, right)) in cases.iter().enumerate() {
            let mut recorded = Recorded::read(&stem.with_extension("wscope")).unwrap();
            recorded
                .activity
                .sort_by_key(|event| event.work().map(|work| work.correlation));
            damage(&mut recorded.activity);
            let checks = match run {
                "timed" => checks::timed(Vendor::Nvidia, &recorded, visit),
                _ => vec![checks::waves(Vendor::Nvidia, &recorded, visit)],
            };
            assert_eq!(failed(&checks), *right, "{run} case {number}: {checks:#?}");
        }
    }

    let stem = report.kept().unwrap().join("nvidia-timed");
    let mut visit = Diary::read(&stem.with_extension("json")).visits.remove(0);
    visit.pci_address = "0000:3c:00.0".into();
    let recorded = Recorded::read(&stem.with_extension("wscope")).unwrap();
    assert_eq!(
        failed(&checks::timed(Vendor::Nvidia, &recorded, &visit)),
        ["device"]
    );
}

fn failed(checks: &[Check]) -> Vec<&str> {
    let failed = checks.iter().filter(|it| it.outcome == Outcome::Failed);
    failed.map(|check| check.name).collect()
}
