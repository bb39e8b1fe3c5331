//! Calls, the GPU work that each caused, and the counters of that work.

use std::path::Path;

use foldhash::HashMap;
use wavescope_analysis::Error;
use wavescope_trace::{
    Call, CorrelationId, Direction, GraphId, Kernel, KernelKey, ProcessKey, QueueId, Reading,
    Space, Time, Transfer, Value, Work,
};

use super::definitions::Definitions;
use super::{for_each, thread};
use crate::fault::Fault;
use crate::operations::{DIRECTIONS, space_number};
use crate::row::{BLOCK, Field, GRID, Kind, Row};
use crate::stage::{Seen, Shelf};

/// Calls that the file gives no id are numbered from here, clear of any that work may have.
const FIRST_MADE_UP_ID: u64 = 1 << 48;

pub fn replay(
    shelf: Shelf,
    seen: &Seen,
    markers: &mut Shelf,
    out: &mut Definitions,
    path: &Path,
) -> Result<(), Error> {
    let mut joiner = Joiner {
        out,
        group: [0; 2],
        call: Row::new(Kind::Call),
        has_call: false,
        has_transfer: false,
        launch: None,
        keys: 0,
        replays: HashMap::default(),
    };
    let (mut has_ids, mut message) = (true, None);
    let (has_dispatches, has_copies) = (seen.has(Kind::Kernel), seen.has(Kind::Copy));
    for_each(shelf, |key, row, _| {
        let (group, place) = ([key[0], key[1]], [key[0], key[1], key[2]]);
        let is_same = |launch: &Launch| launch.place == place && row.kind == Kind::Reading;
        if !joiner.launch.as_ref().is_some_and(is_same) {
            joiner.end_launch();
        }
        if joiner.group != group || !row.has(Field::Correlation) {
            (joiner.group, joiner.has_call, joiner.has_transfer) = (group, false, false);
            message = None;
        }
        match row.kind {
            Kind::Call => has_ids &= joiner.add_call(row, key[4]).is_some(),
            Kind::Message => message = row.get(Field::Name),
            Kind::HipKernel if has_dispatches => {}
            Kind::HsaCopy if has_copies => {}
            Kind::Copy | Kind::HsaCopy | Kind::Fill => joiner.add_transfer(row),
            Kind::Kernel | Kind::HipKernel => joiner.begin_launch(place, row),
            Kind::Reading => joiner.add_reading(place, row),
            _ => {
                row.set(Field::Name, message);
                markers.push_marker(row, b"");
            }
        }
    })?;
    joiner.end_launch();
    if !has_ids {
        let cause = "its calls are of over 65,536 functions, which is the limit";
        return Err(Fault::past_limit(cause).of(path));
    }
    Ok(())
}

/// A kernel that waits to see whether counters follow.
struct Launch {
    place: [u64; 3],
    process: ProcessKey,
    kernel: Kernel,
    is_shown: bool,
    /// The name of the current counter, and its sum so far.
    sum: Option<(u64, f64)>,
}

struct Joiner<'a, 'b> {
    out: &'a mut Definitions<'b>,
    /// The scope and correlation id of the current rows.
    group: [u64; 2],
    /// Their first call, if `has_call`.
    call: Row,
    has_call: bool,
    has_transfer: bool,
    launch: Option<Launch>,
    keys: u64,
    /// For each graph, the call that launched it last and how many did before.
    replays: HashMap<(ProcessKey, u32), ([u64; 2], u32)>,
}

impl Joiner<'_, '_> {
    #[inline]
    fn add_call(&mut self, row: &Row, serial: u64) -> Option<()> {
        let process = self.out.process(row, false);
        let correlation = row.get(Field::Correlation);
        let call = Call {
            thread: thread(row),
            function: self.out.function(process, row.get(Field::Name))?,
            correlation: CorrelationId(correlation.unwrap_or(FIRST_MADE_UP_ID + serial)),
            span: row.span(),
            status: None,
        };
        self.out.emit(process, call);
        if !self.has_call {
            self.call.clone_from(row);
            self.has_call = true;
        }
        Some(())
    }

    /// The call that launched a row's work. In a table of several processes, ids repeat.
    fn call_of(&self, row: &Row) -> Option<&Row> {
        let agree = |field| match (row.get(field), self.call.get(field)) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => true,
        };
        (self.has_call && agree(Field::Pid) && agree(Field::Thread)).then_some(&self.call)
    }

    fn work(&mut self, row: &mut Row) -> (ProcessKey, Work) {
        if let Some(call) = self.call_of(row) {
            row.complete(call, &[Field::Pid, Field::Thread, Field::Stream]);
            if !row.has(Field::Queued) {
                row.set(Field::Queued, call.get(Field::Start));
            }
        }
        let process = self.out.process(row, false);
        let graph = row.small(Field::Graph).filter(|&graph| graph != 0);
        let replay = graph.map(|graph| {
            let entry = self.replays.entry((process, graph));
            let (last, count) = entry.or_insert((self.group, 0));
            *count += u32::from(std::mem::replace(last, self.group) != self.group);
            *count
        });
        let stream = row.get(Field::Stream);
        let work = Work {
            thread: Some(thread(row)).filter(|thread| thread.0 != 0),
            correlation: row.get(Field::Correlation).map(CorrelationId),
            queued: row.get(Field::Queued).map(Time),
            span: row.span(),
            device: self.out.device(process, row.get(Field::Agent)),
            stream: stream.map(|number| self.out.stream(process, number)),
            queue: row.small(Field::Queue).map(QueueId),
            graph: graph.map(GraphId),
            replay,
            // CUPTI puts the graph's id in the upper half.
            node: graph.and(row.get(Field::Node)).map(|node| node as u32),
            ..Work::default()
        };
        (process, work)
    }

    fn add_transfer(&mut self, row: &mut Row) {
        use Direction::{DeviceToDevice, DeviceToHost, HostToDevice};
        if let Some(call) = self.call_of(row) {
            // If a copy was split up, the call's size is not that of each piece, but their sum.
            let sizes = [Field::Bytes, Field::SourceAddress, Field::Address];
            row.complete(call, if self.has_transfer { &[] } else { &sizes });
        }
        self.has_transfer = true;
        let direction = row.get(Field::Direction);
        let direction = direction.map_or(Direction::Unknown, |way| DIRECTIONS[way as usize].0);
        let sides = [
            (DeviceToHost, Field::SourceSpace, Field::SourceAgent),
            (HostToDevice, Field::Space, Field::DestinationAgent),
        ];
        for (way, space, agent) in sides {
            if direction == way || direction == DeviceToDevice {
                row.set(space, row.get(space).or(space_number(Space::Device)));
                row.set(Field::Agent, row.get(Field::Agent).or(row.get(agent)));
                if direction == way {
                    row.set(agent, row.get(agent).or(row.get(Field::Agent)));
                }
            }
        }
        let (process, work) = self.work(row);
        let from = [Field::SourceSpace, Field::SourceAgent, Field::SourceAddress];
        let to = [Field::Space, Field::DestinationAgent, Field::Address];
        let transfer = Transfer {
            work,
            is_fill: row.kind == Kind::Fill,
            direction,
            bytes: row.get(Field::Bytes),
            source: self.out.place(process, row, from),
            destination: self.out.place(process, row, to),
        };
        self.out.emit(process, transfer);
    }

    fn begin_launch(&mut self, place: [u64; 3], row: &mut Row) {
        let names = self.out.names;
        let name = |row: &Row| row.get(Field::Name).map(|name| names.get(name).as_bytes());
        if let Some(call) = self.call_of(row).filter(|call| call.has(Field::GridX)) {
            let is_the_calls = !row.has(Field::GridX) || row.has(Field::InBlocks);
            row.complete(call, &[GRID, BLOCK].concat());
            row.complete(call, &[Field::Shared, Field::Scratch]);
            // These take the size of a grid in threads.
            let in_threads = matches!(
                name(call),
                Some(b"hipExtModuleLaunchKernel" | b"hipHccModuleLaunchKernel")
            );
            row.set(Field::InBlocks, (is_the_calls && !in_threads).then_some(1));
        }
        let (process, work) = self.work(row);
        // Without the record of the copy that it did, such a kernel has to count as the program's.
        let internal =
            self.has_transfer && name(row).is_some_and(|name| name.starts_with(b"__amd_rocclr_"));
        let (blocks, threads) = geometry(row).unwrap_or_default();
        let kernel = Kernel {
            work,
            symbol: self.out.symbol(process, row, internal),
            blocks,
            threads,
            shared_bytes: row.small(Field::Shared).unwrap_or(0),
            scratch_bytes: row.small(Field::Scratch).unwrap_or(0),
            ..Kernel::default()
        };
        let is_repeat = self.out.about.only_counters;
        self.launch = Some(Launch {
            place,
            process,
            kernel,
            is_shown: row.kind != Kind::Reading || !is_repeat,
            sum: None,
        });
    }

    fn add_reading(&mut self, place: [u64; 3], row: &mut Row) {
        let (Some(counter), Some(bits)) = (row.get(Field::Counter), row.get(Field::Value)) else {
            return;
        };
        if self.launch.is_none() {
            self.begin_launch(place, row);
        }
        let is_other = |launch: &Launch| launch.sum.is_some_and(|sum| sum.0 != counter);
        if self.launch.as_ref().is_some_and(is_other) {
            self.end_sum();
        }
        if let Some(launch) = &mut self.launch {
            self.keys += u64::from(launch.kernel.key.is_none());
            launch.kernel.key = Some(KernelKey(self.keys));
            launch.sum.get_or_insert((counter, 0.0)).1 += f64::from_bits(bits);
        }
    }

    #[inline]
    fn end_sum(&mut self) {
        if let Some(launch) = &mut self.launch
            && let Some((name, sum)) = launch.sum.take()
        {
            let reading = Reading {
                counter: self.out.counter(launch.process, name),
                device: launch.kernel.work.device,
                kernel: launch.kernel.key,
                symbol: launch.kernel.symbol,
                value: Value::new(Some(sum)),
                ..Reading::default()
            };
            self.out.emit(launch.process, reading);
        }
    }

    #[inline]
    fn end_launch(&mut self) {
        self.end_sum();
        if let Some(launch) = self.launch.take().filter(|launch| launch.is_shown) {
            self.out.emit(launch.process, launch.kernel);
        }
    }
}

/// Blocks and threads. Where a file gives only totals, they are all in x.
fn geometry(row: &Row) -> Option<([u32; 3], [u32; 3])> {
    let (mut blocks, mut threads) = ([1; 3], [1; 3]);
    let axes = if row.has(Field::GridY) { 3 } else { 1 };
    for axis in 0..axes {
        threads[axis] = row.small(BLOCK[axis]).filter(|&size| size > 0)?;
        let grid = row.get(GRID[axis]).filter(|&size| size > 0)?;
        let size = match row.has(Field::InBlocks) {
            true => grid,
            false => grid.div_ceil(threads[axis].into()),
        };
        blocks[axis] = size.try_into().ok()?;
    }
    Some((blocks, threads))
}
