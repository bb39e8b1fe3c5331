//! How fast `summary` reads, on one core, beside decoding the same file and doing nothing with it.
//! The target is 20 million events a second, which is 50 ns for each.

use std::fs::File;
use std::hint::black_box;
use std::path::Path;

use rustix::time::{ClockId, clock_gettime};
use wavescope_analysis::summary::Summary;
use wavescope_testkit::{Trace, bench};
use wavescope_trace::*;

const EVENTS: u64 = 10_000_000;

/// As in a recording.
const BATCH_BYTES: usize = 2 << 20;

/// How many kernels, functions and range names there are.
const NAMES: u64 = 50;

/// A number below `limit` that looks unrelated to those for neighbouring steps.
fn jitter(step: u64, limit: u64) -> u64 {
    (step.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % limit
}

fn span(step: u64, delay: u64, length: u64) -> Span {
    let start = 1_000_000_000 + step * 5000 + jitter(step, delay);
    Span::new(Time(start), Time(start + length + jitter(step + 1, length)))
}

fn call(step: u64) -> Event {
    Event::Call(Call {
        thread: ThreadId(1),
        function: FunctionId(jitter(step, NAMES) as u16),
        correlation: CorrelationId(step),
        span: span(step, 500, 1500),
        status: Some(0),
    })
}

/// Kernels on four streams, which overlap and come out of order.
fn kernel(step: u64) -> Event {
    let work = Work {
        thread: Some(ThreadId(1)),
        correlation: Some(CorrelationId(step)),
        queued: span(step, 500, 1).start,
        span: span(step, 20_000, 3000),
        device: Some(DeviceId(0)),
        stream: Some(StreamId(step as u32 % 4)),
        queue: Some(QueueId(step as u32 % 4)),
        ..Work::default()
    };
    Event::Kernel(Kernel {
        work,
        symbol: Some(SymbolId(jitter(step, NAMES) as u32)),
        blocks: [1024, 1, 1],
        threads: [256, 1, 1],
        ..Kernel::default()
    })
}

fn launch(index: u64) -> Event {
    [call, kernel][index as usize % 2](index / 2)
}

fn range(step: u64) -> Event {
    Event::Range(Range {
        thread: ThreadId(1),
        name: format!("layer {}", jitter(step, NAMES)).into(),
        span: span(step, 500, 1500),
        depth: Some(0),
        ..Range::default()
    })
}

fn write(path: &Path, event: fn(u64) -> Event) {
    let mut writer = Writer::new(File::create(path).unwrap()).unwrap();
    let mut batch = Batch::new(ProcessKey(1));
    batch.push_record(&Device::default());
    for index in 0..NAMES {
        let name = format!("name{index}");
        let (function, symbol) = (FunctionId(index as u16), SymbolId(index as u32));
        batch.push_record(&Function {
            id: function,
            name: name.as_str().into(),
            ..Function::default()
        });
        batch.push_record(&Symbol {
            id: symbol,
            name: name.into(),
            ..Symbol::default()
        });
    }
    for index in 0..EVENTS {
        batch.push(&event(index));
        if index % 4096 == 0 && batch.bytes() >= BATCH_BYTES {
            writer.append(&batch.seal().unwrap()).unwrap();
        }
    }
    writer.append(&batch.seal().unwrap()).unwrap();
}

/// Processor time, which other programs disturb less than they do the wall clock.
fn nanoseconds_per_event(read: impl FnOnce()) -> f64 {
    let start = clock_gettime(ClockId::ThreadCPUTime);
    read();
    let spent = clock_gettime(ClockId::ThreadCPUTime) - start;
    (spent.tv_sec as f64 * 1e9 + spent.tv_nsec as f64) / EVENTS as f64
}

fn decode(path: &Path) {
    let reader = Reader::open(path).unwrap();
    reader.for_each(|_, event| _ = black_box(&event)).unwrap();
}

fn summarise(path: &Path) {
    let summary = Summary::read(&mut wavescope_formats::open(&[path]).unwrap()).unwrap();
    let kernels = summary.kernels.iter().map(|row| row.statistics.count);
    let others = summary
        .calls
        .iter()
        .chain(&summary.ranges)
        .map(|row| row.statistics.count);
    assert_eq!(kernels.chain(others).sum::<u64>(), EVENTS);
}

fn main() {
    type Workload = fn(u64) -> Event;
    let workloads: [(_, Workload); 4] = [
        ("launches (a call and a kernel each)", launch),
        ("kernels", kernel),
        ("calls", call),
        ("ranges", range),
    ];
    for (name, event) in workloads {
        let trace = Trace::temporary();
        write(trace.path(), event);
        let medians = bench::compare(
            &format!("Reading {} million events: {name}", EVENTS / 1_000_000),
            "ns an event",
            5,
            &mut [
                ("decoding", &mut || {
                    nanoseconds_per_event(|| decode(trace.path()))
                }),
                ("summary", &mut || {
                    nanoseconds_per_event(|| summarise(trace.path()))
                }),
            ],
        );
        println!("  {:.1} million events a second", 1e3 / medians[1]);
    }
}
