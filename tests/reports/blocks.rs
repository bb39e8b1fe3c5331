//! `summary` has short cuts for blocks of records that are alike. They change no result.

use std::fs::File;

use wavescope_analysis::sort::Spool;
use wavescope_analysis::summary::{Summary, Tally};
use wavescope_trace::*;

use crate::fixture::*;

/// Several blocks.
const STRETCH: u64 = 400;

/// What is unusual about one kernel and the call that launched it.
type Oddity = fn(&mut Kernel, &mut Call);

const ODDITIES: [Oddity; 16] = [
    |_, _| {},
    |kernel, _| kernel.symbol = None,
    |kernel, _| kernel.symbol = Some(BLIT),
    |kernel, _| kernel.key = Some(KernelKey(1)),
    |kernel, _| kernel.work.thread = None,
    |kernel, _| kernel.work.thread = Some(ThreadId(7)),
    |kernel, _| kernel.work.device = None,
    |kernel, _| kernel.work.timing = Timing::Shifted,
    |kernel, _| kernel.work.timing = Timing::Host,
    |kernel, _| kernel.work.queued = None,
    |kernel, _| kernel.work.span = span(2, 9),
    |kernel, _| (kernel.work.graph, kernel.work.node) = (Some(GraphId(1)), Some(3)),
    |kernel, call| (kernel.work.span.end, call.span.end) = (None, None),
    |kernel, call| (kernel.work.span.start, call.span.start) = (None, None),
    |kernel, call| [kernel.work.span.end, call.span.end] = [Some(Time(5)); 2],
    |kernel, call| [kernel.work.span.end, call.span.end] = [Some(Time(1 << 33)); 2],
];

/// Each oddity is in all of one stretch, and in one record of another.
fn events() -> Vec<Event> {
    let mut events = Vec::new();
    for step in 0..2 * STRETCH * ODDITIES.len() as u64 {
        let (stretch, time) = (step / STRETCH, 1000 + step * 1000);
        let start = time + step * 7919 % 3000;
        let work = Work {
            queued: Some(Time(time)),
            ..caused(step, start, start + 100 + step % 997)
        };
        let mut launched = kernel([SAXPY, SCALE][step as usize % 3 / 2], work);
        launched.blocks[0] = 1 + step as u32 % 100;
        let mut launch = call(LAUNCH, step, time, time + 10);
        if stretch % 2 == 0 || step % STRETCH == 200 {
            ODDITIES[stretch as usize / 2](&mut launched, &mut launch);
        }
        // One range holds the launch, and the next holds nothing.
        let name = ["same", "other"][(stretch % 3 * step % 2) as usize];
        let (full, empty) = (range(name, Some(0), time - 1, time + 20), time + 500);
        let empty = range(name, Some(0), empty, empty + step % 5);
        events.extend([launch.into(), launched.into(), full.into(), empty.into()]);
    }
    events
}

#[test]
fn blocks_of_every_sort_give_what_their_records_do_singly() {
    let (trace, mut batch) = (Fixture::new().write(), Batch::new(ProcessKey(1)));
    events().iter().for_each(|event| batch.push(event));
    let file = File::options().append(true).open(trace.path()).unwrap();
    Writer::resume(file).append(&batch.seal().unwrap()).unwrap();
    let spool = Spool::default();
    let mut tallies = [(); 2].map(|()| Tally::new(&spool));
    let mut activity = Vec::new();
    let reader = Reader::open(trace.path()).unwrap();
    let visit = |process: ProcessKey, event: Event| {
        if event.kind() >= FIRST_ACTIVITY_KIND {
            activity.push(event.clone());
        }
        tallies[process.0 as usize].add(&event);
    };
    reader.for_each(visit).unwrap();
    let mut written = events();
    written.sort_by_key(Event::kind);
    assert!(activity == written);

    let expected = Summary::of_tallies(trace.path(), tallies).unwrap();
    let in_ranges = expected
        .range_tree
        .iter()
        .map(|row| row.launched.operations);
    // Not credited: the runtime's own kernel, and work that the host did.
    assert_eq!(in_ranges.sum::<u64>(), 32 * STRETCH - 2 * (STRETCH + 1));
    let expected = serde_json::to_string(&expected).unwrap();
    let found = command("summary", &trace).arg("--json").succeed().json();
    assert_eq!(found, expected.parse::<serde_json::Value>().unwrap());
}
