//! The tables that are filled while the trace is read.

use rusqlite::{Result, Statement};
use wavescope_trace::{
    Call, Collective, Event, Kernel, Mark, Memory, Range, Reading, Samples, Time, Transfer, Work,
};

use super::{Cell, Table, Tables, Threads, execute, insert, known, nonzero, pid};
use crate::TracedProcess;

pub struct Activity<'a> {
    kernels: Table<'a>,
    transfers: Table<'a>,
    calls: Table<'a>,
    ranges: Table<'a>,
    marks: Table<'a>,
    memory: Table<'a>,
    collectives: Table<'a>,
    readings: Table<'a>,
    samples: Table<'a>,
    pub threads: Option<Threads>,
}

impl<'a> Activity<'a> {
    pub(super) fn new(tables: &Tables<'a>) -> Result<Self> {
        Ok(Self {
            kernels: tables.table("_kernels")?,
            transfers: tables.table("_transfers")?,
            calls: tables.table("calls")?,
            ranges: tables.table("ranges")?,
            marks: tables.table("marks")?,
            memory: tables.table("_memory")?,
            collectives: tables.table("collectives")?,
            readings: tables.table("_readings")?,
            samples: tables.table("_samples")?,
            threads: tables.wants("threads").then(Threads::default),
        })
    }

    pub fn add(&mut self, process: &TracedProcess, event: &Event) -> Result<()> {
        let (thread, added) = match event {
            Event::Kernel(kernel) => (kernel.work.thread, self.add_kernel(process, kernel)),
            Event::Transfer(copy) => (copy.work.thread, self.add_transfer(process, copy)),
            Event::Call(call) => (Some(call.thread), self.add_call(process, call)),
            Event::Range(range) => (Some(range.thread), self.add_range(process, range)),
            Event::Mark(mark) => (Some(mark.thread), self.add_mark(process, mark)),
            Event::Memory(memory) => (Some(memory.thread), self.add_memory(process, memory)),
            Event::Collective(part) => (Some(part.thread), self.add_collective(process, part)),
            Event::Reading(reading) => (None, self.add_reading(process, reading)),
            Event::Samples(samples) => (None, self.add_samples(process, samples)),
            _ => (None, Ok(())),
        };
        if let Some(threads) = &mut self.threads {
            let thread = thread.filter(|thread| thread.0 != 0);
            threads.entry(process.number).or_default().extend(thread);
        }
        added
    }

    fn add_kernel(&mut self, process: &TracedProcess, kernel: &Kernel) -> Result<()> {
        let Some(statement) = &mut self.kernels.0 else {
            return Ok(());
        };
        let symbol = kernel.symbol.and_then(|id| process.symbols.get(&id));
        let ([blocks_x, blocks_y, blocks_z], [threads_x, threads_y, threads_z]) =
            (&kernel.blocks.map(nonzero), &kernel.threads.map(nonzero));
        // Zero is a usual size, so it stands unless nothing is known of the launch.
        let size = |bytes: u32, is_known: bool| {
            (bytes > 0 || is_known && kernel.threads[0] > 0).then_some(bytes)
        };
        let cells: &[&dyn Cell] = &[
            &kernel.symbol,
            blocks_x,
            blocks_y,
            blocks_z,
            threads_x,
            threads_y,
            threads_z,
            &size(kernel.shared_bytes, process.knows_shared_bytes()),
            &size(kernel.scratch_bytes, process.knows_scratch_bytes()),
            &kernel.cooperative,
            &symbol.map(|symbol| symbol.vector_registers),
            &symbol.is_some_and(|symbol| symbol.internal),
            &symbol.map(|symbol| symbol.accumulation_registers),
            &symbol.map(|symbol| symbol.scalar_registers),
            &symbol.map(|symbol| symbol.wave_size),
            &symbol.map(|symbol| symbol.code_object),
            &kernel.key,
        ];
        insert_work(statement, process, &kernel.work, cells)
    }

    fn add_transfer(&mut self, process: &TracedProcess, transfer: &Transfer) -> Result<()> {
        let Some(statement) = &mut self.transfers.0 else {
            return Ok(());
        };
        let cells: &[&dyn Cell] = &[
            &transfer.is_fill,
            &transfer.direction.as_str(),
            &transfer.bytes,
            &transfer.source.space.as_str(),
            &transfer.source.device,
            &transfer.source.address,
            &transfer.destination.space.as_str(),
            &transfer.destination.device,
            &transfer.destination.address,
        ];
        insert_work(statement, process, &transfer.work, cells)
    }

    fn add_call(&mut self, process: &TracedProcess, call: &Call) -> Result<()> {
        let function = process.functions.get(&call.function);
        insert!(
            self.calls,
            function.map(|function| &function.name),
            function.map(|function| &function.domain),
            call.span.start.map(|time| process.aligned(time)),
            call.span.end.map(|time| process.aligned(time)),
            pid(process),
            nonzero(call.thread.0),
            call.correlation,
            call.status,
            function.map(|function| function.role.as_str()),
            process.number,
        )
    }

    fn add_range(&mut self, process: &TracedProcess, range: &Range) -> Result<()> {
        insert!(
            self.ranges,
            range.name,
            range.span.start.map(|time| process.aligned(time)),
            range.span.end.map(|time| process.aligned(time)),
            pid(process),
            nonzero(range.thread.0),
            range.depth,
            range.domain,
            process.number,
        )
    }

    fn add_mark(&mut self, process: &TracedProcess, mark: &Mark) -> Result<()> {
        insert!(
            self.marks,
            mark.name,
            process.aligned(mark.time),
            pid(process),
            nonzero(mark.thread.0),
            mark.domain,
            process.number,
        )
    }

    fn add_collective(&mut self, process: &TracedProcess, collective: &Collective) -> Result<()> {
        insert!(
            self.collectives,
            collective.operation,
            known(&collective.element),
            collective.count,
            collective.bytes,
            known(&collective.reduction),
            collective.peer,
            collective.communicator,
            process.aligned(collective.time),
            pid(process),
            collective.thread,
            collective.correlation,
            process.number,
        )
    }

    fn add_reading(&mut self, process: &TracedProcess, reading: &Reading) -> Result<()> {
        let counter = process.counters.get(&reading.counter);
        insert!(
            self.readings,
            process.number,
            pid(process),
            counter.map(|counter| &counter.name),
            counter.and_then(|counter| known(&counter.unit)),
            reading.value.get(),
            reading.device,
            reading.kernel,
            reading.span.start.map(|time| process.aligned(time)),
            reading.span.end.map(|time| process.aligned(time)),
        )
    }

    fn add_samples(&mut self, process: &TracedProcess, samples: &Samples) -> Result<()> {
        insert!(
            self.samples,
            process.number,
            pid(process),
            samples.site,
            samples.device,
            samples.time.map(|time| process.aligned(time)),
            known(&samples.stall),
            samples.count,
        )
    }

    fn add_memory(&mut self, process: &TracedProcess, memory: &Memory) -> Result<()> {
        insert!(
            self.memory,
            process.number,
            pid(process),
            nonzero(memory.thread.0),
            memory.correlation,
            process.aligned(memory.time),
            memory.is_free,
            memory.place.space.as_str(),
            memory.place.device,
            memory.place.address,
            memory.bytes,
            memory.internal,
        )
    }
}

/// Adds a row that starts with the columns that all GPU work has.
fn insert_work(
    statement: &mut Statement<'_>,
    process: &TracedProcess,
    work: &Work,
    rest: &[&dyn Cell],
) -> Result<()> {
    let aligned = |time: Option<Time>| time.map(|time| process.aligned(time));
    let common: &[&dyn Cell] = &[
        &process.number,
        &pid(process),
        &work.thread,
        &work.correlation,
        &aligned(work.queued),
        &aligned(work.span.start),
        &aligned(work.span.end),
        &work.timing.as_str(),
        &work.device,
        &work.stream,
        &work.queue,
        &work.graph,
        &work.replay,
        &work.node,
    ];
    execute(statement, common, rest)
}
