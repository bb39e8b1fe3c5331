//! The tracks of one process, and which of them each record goes on.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use wavescope_trace::{
    Address, CounterId, DeviceId, Event, Memory, Reading, Space, Span, StreamId, Subject, Text,
    ThreadId, Time, Work,
};

use super::Ids;
use super::lanes::{Extent, Lanes};
use super::order::{CALL_LEVEL, Placed};
use super::slices::{self, Describer};
use super::wire::{Encoder, Slice, Track};

/// A group of slices that share a track as far as they can.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    /// A thread's calls and marks, and the ranges that it pushed in the default domain.
    Thread(ThreadId),
    /// The ranges that a thread pushed in another domain, which nest only among themselves.
    Domain(ThreadId, Text),
    /// The start/stop ranges of a domain.
    StartStop(Text),
    Stream(StreamId, Part),
    /// Work that is on no stream.
    Device(Option<DeviceId>, Part),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Program,
    /// The runtime's own kernels, which lie over the copies that they do.
    Runtime,
    /// Work without an end, shown as a moment, since it has no length.
    Unfinished,
}

/// Writes the activity of one process.
pub struct Timeline<'a> {
    describer: Describer<'a>,
    /// The pid that Perfetto knows it by.
    pid: u32,
    track: Track,
    /// What to add to aligned times so that none is negative.
    lift_ns: u64,
    rows: BTreeMap<Row, Lanes>,
    /// The bytes in use, by place and by whether they are the runtime's.
    memory: BTreeMap<(Space, Option<DeviceId>, bool), (Track, u64)>,
    /// The addresses that are allocated.
    blocks: BTreeSet<Address>,
    counters: BTreeMap<(Option<DeviceId>, CounterId), Track>,
}

impl<'a> Timeline<'a> {
    pub fn new(describer: Describer<'a>, pid: u32, track: Track, lift_ns: u64) -> Self {
        Self {
            describer,
            pid,
            track,
            lift_ns,
            rows: BTreeMap::new(),
            memory: BTreeMap::new(),
            blocks: BTreeSet::new(),
            counters: BTreeMap::new(),
        }
    }

    pub fn process(&self) -> usize {
        self.describer.process.number
    }

    pub fn add(
        &mut self,
        encoder: &mut Encoder<impl Write>,
        ids: &mut Ids,
        placed: Placed,
    ) -> io::Result<()> {
        let describer = self.describer;
        let last_seen = describer.process.extent.bounds().map(|[_, last]| last);
        let start = self.timestamp(placed.time.or(last_seen).unwrap_or_default());
        let extent = |span: Span, level| Extent {
            start,
            end: span.end.map(|end| self.timestamp(end).max(start)),
            level,
        };
        let moment = |level| Extent {
            start,
            end: Some(start),
            level,
        };
        let on_gpu = |work: &Work, part, slice| {
            let (part, extent) = match work.span.end {
                Some(_) => (part, extent(work.span, None)),
                None => (Part::Unfinished, moment(None)),
            };
            let row = work
                .stream
                .map_or(Row::Device(work.device, part), |id| Row::Stream(id, part));
            (
                row,
                extent,
                Slice {
                    arrows_in: placed.arrows.clone(),
                    ..slice
                },
            )
        };
        let (row, extent, slice) = match &placed.event {
            Event::Call(call) => {
                let slice = Slice {
                    arrows_out: placed.arrows.clone(),
                    ..describer.call(call)
                };
                (
                    Row::Thread(call.thread),
                    extent(call.span, Some(CALL_LEVEL)),
                    slice,
                )
            }
            Event::Mark(mark) => (
                Row::Thread(mark.thread),
                moment(Some(CALL_LEVEL)),
                slices::mark(mark),
            ),
            Event::Range(range) => {
                let row = match range.depth {
                    None => Row::StartStop(range.domain.clone()),
                    Some(_) if range.domain.is_empty() => Row::Thread(range.thread),
                    Some(_) => Row::Domain(range.thread, range.domain.clone()),
                };
                (
                    row,
                    extent(range.span, range.depth.map(u64::from)),
                    slices::range(range),
                )
            }
            Event::Kernel(kernel) => {
                let is_internal = describer
                    .symbol(kernel)
                    .is_some_and(|symbol| symbol.internal);
                let part = if is_internal {
                    Part::Runtime
                } else {
                    Part::Program
                };
                on_gpu(&kernel.work, part, describer.kernel(kernel))
            }
            Event::Transfer(copy) => on_gpu(&copy.work, Part::Program, describer.transfer(copy)),
            Event::Memory(memory) => return self.add_memory(encoder, memory, start),
            Event::Reading(reading) => return self.add_reading(encoder, reading, start),
            _ => return Ok(()),
        };
        if let Some(lanes) = self.rows.get_mut(&row) {
            return lanes.add(encoder, extent, &slice);
        }
        let device = placed.event.work().and_then(|work| work.device);
        let lanes = self.new_lanes(encoder, ids, &row, device)?;
        self.rows
            .entry(row)
            .or_insert(lanes)
            .add(encoder, extent, &slice)
    }

    pub fn finish(self, encoder: &mut Encoder<impl Write>) -> io::Result<()> {
        self.rows
            .into_values()
            .try_for_each(|lanes| lanes.finish(encoder))
    }

    fn timestamp(&self, time: Time) -> u64 {
        self.lift_ns
            .saturating_add_signed(self.describer.process.aligned(time))
    }

    fn new_lanes(
        &self,
        encoder: &mut Encoder<impl Write>,
        ids: &mut Ids,
        row: &Row,
        device: Option<DeviceId>,
    ) -> io::Result<Lanes> {
        let name = self.row_name(row, device);
        let Row::Thread(ThreadId(tid)) = *row else {
            return Ok(Lanes::new(
                encoder.named_track(Some(self.track), &name)?,
                self.track,
                name,
            ));
        };
        let process = self.describer.process;
        let shown = if process.pid() == Some(tid) {
            self.pid
        } else {
            ids.claim(tid)
        };
        // Perfetto puts the id after a thread's name.
        let title = match process.label(Subject::Thread, tid) {
            _ if shown != tid => format!("{name}, shown as"),
            Some(label) => label.to_string(),
            None => "Thread".into(),
        };
        Ok(Lanes::new(
            encoder.thread_track(self.pid, shown, &title)?,
            self.track,
            name,
        ))
    }

    fn row_name(&self, row: &Row, device: Option<DeviceId>) -> String {
        let labelled = |subject, id| match self.describer.process.label(subject, id) {
            Some(label) => format!("{id} ({label})"),
            None => id.to_string(),
        };
        let suffix = |part| match part {
            Part::Program => "",
            Part::Runtime => ": runtime's own kernels",
            Part::Unfinished => ": unfinished",
        };
        let gpu = self.device_name(device);
        match row {
            Row::Thread(thread) => format!("Thread {}", labelled(Subject::Thread, thread.0)),
            Row::Domain(thread, domain) => {
                format!("Thread {}: {domain}", labelled(Subject::Thread, thread.0))
            }
            Row::StartStop(domain) if domain.is_empty() => "Start/stop ranges".into(),
            Row::StartStop(domain) => format!("Start/stop ranges: {domain}"),
            Row::Stream(id, part) => format!(
                "{gpu} stream {}{}",
                labelled(Subject::Stream, id.0),
                suffix(*part)
            ),
            Row::Device(_, part) => format!("{gpu} outside streams{}", suffix(*part)),
        }
    }

    fn device_name(&self, device: Option<DeviceId>) -> String {
        let label = device.and_then(|id| self.describer.process.label(Subject::Device, id.0));
        let label = label.map_or(String::new(), |label| format!(" ({label})"));
        match (
            self.describer.index(device),
            self.describer.identity(device),
        ) {
            (Some(index), _) => format!("GPU {index}{label}"),
            (None, Some(identity)) => format!("GPU {identity}{label}"),
            (None, None) => "Unknown GPU".into(),
        }
    }

    /// A whole device's reading holds from the start of the time that it covers.
    fn add_reading(
        &mut self,
        encoder: &mut Encoder<impl Write>,
        reading: &Reading,
        time: u64,
    ) -> io::Result<()> {
        let counter = self.describer.process.counters.get(&reading.counter);
        let (None, Some(counter), Some(value)) = (reading.kernel, counter, reading.value.get())
        else {
            return Ok(());
        };
        let key = (reading.device, reading.counter);
        if !self.counters.contains_key(&key) {
            let mut name = format!("{} {}", self.device_name(reading.device), counter.name);
            if !counter.unit.is_empty() {
                name += &format!(" ({})", counter.unit);
            }
            self.counters
                .insert(key, encoder.counter_track(self.track, &name)?);
        }
        encoder.real_counter(self.counters[&key], time, value)
    }

    fn add_memory(
        &mut self,
        encoder: &mut Encoder<impl Write>,
        memory: &Memory,
        time: u64,
    ) -> io::Result<()> {
        match (memory.place.address, memory.is_free) {
            (Some(address), false) => _ = self.blocks.insert(address),
            // Its allocation is not in the trace, and so was never counted.
            (Some(address), true) if !self.blocks.remove(&address) => return Ok(()),
            _ => {}
        }
        let space = memory.place.space;
        let device = memory.place.device.filter(|_| space == Space::Device);
        let key = (space, device, memory.internal);
        let (track, in_use) = match self.memory.get(&key) {
            Some(&known) => known,
            None => {
                let place = match space {
                    Space::Device => &self.device_name(device),
                    Space::Pinned => "Pinned host",
                    Space::Pageable => "Pageable host",
                    Space::Managed => "Managed",
                    Space::Unknown => "Other",
                };
                let owner = if memory.internal {
                    ": runtime's own"
                } else {
                    ""
                };
                (
                    encoder.bytes_track(self.track, &format!("{place} memory in use{owner}"))?,
                    0,
                )
            }
        };
        let in_use = match memory.is_free {
            true => in_use.saturating_sub(memory.bytes),
            false => in_use.saturating_add(memory.bytes),
        };
        self.memory.insert(key, (track, in_use));
        encoder.counter(track, time, in_use)
    }
}
