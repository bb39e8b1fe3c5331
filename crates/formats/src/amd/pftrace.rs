//! A Perfetto trace with rocprofv3's categories and arguments, which scripts select by.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use foldhash::HashMap;
use wavescope_trace::{CounterId, Memory, Role};

use super::agents::Agent;
use super::kinds::{self, Operations};
use super::lanes::{Lanes, Timeline, Track};
use super::run::{Detail, Dispatch, Row, Scope};
use super::statistics::Statistics;
use super::{Files, Sink};
use crate::perfetto::wire::{self, Encoder, Slice, Value};

pub struct Pftrace<'a> {
    lanes: Lanes<Slices<'a>>,
    slices: Slices<'a>,
    /// For each agent, a track of the bytes that are allocated there, and their number.
    allocated: HashMap<usize, (wire::Track, u64)>,
    counters: HashMap<(usize, CounterId), wire::Track>,
}

struct Slices<'a> {
    scope: &'a Scope<'a>,
    encoder: Encoder<BufWriter<File>>,
    process: wire::Track,
    operations: Operations,
    /// Kept for its allocation.
    slice: Slice<'a>,
}

impl<'a> Pftrace<'a> {
    pub fn new(scope: &'a Scope, files: &Files) -> io::Result<Self> {
        let file = files.create_file("_results.pftrace")?;
        let mut encoder = Encoder::new(BufWriter::with_capacity(1 << 17, file))?;
        let process = encoder.process_track(scope.pid, &scope.command().join(" "))?;
        crate::perfetto::write_caveats(&mut encoder, Some(process), &scope.caveats, scope.span())?;
        Ok(Self {
            lanes: Lanes::new(),
            slices: Slices {
                scope,
                encoder,
                process,
                operations: Operations::default(),
                slice: Slice::default(),
            },
            allocated: HashMap::default(),
            counters: HashMap::default(),
        })
    }

    fn memory(&mut self, time: u64, memory: &Memory, agent: &Agent) -> io::Result<()> {
        let Slices {
            encoder, process, ..
        } = &mut self.slices;
        let (track, bytes) = match self.allocated.get(&agent.index) {
            Some(&known) => known,
            None => {
                let name = format!(
                    "ALLOCATE BYTES on Agent [{}] ({})",
                    agent.index,
                    agent.kind()
                );
                (encoder.bytes_track(*process, &name)?, 0)
            }
        };
        let bytes = match memory.is_free {
            true => bytes.saturating_sub(memory.bytes),
            false => bytes.saturating_add(memory.bytes),
        };
        self.allocated.insert(agent.index, (track, bytes));
        encoder.counter(track, time, bytes)
    }

    fn counters(&mut self, row: &Row, dispatch: &Dispatch) -> io::Result<()> {
        let Slices {
            encoder, process, ..
        } = &mut self.slices;
        let agent = dispatch.launch.agent;
        for &(id, name, value) in &dispatch.counters {
            let track = match self.counters.get(&(agent.index, id)) {
                Some(&track) => track,
                None => encoder
                    .counter_track(*process, &format!("Agent [{}] PMC {name}", agent.node))?,
            };
            self.counters.insert((agent.index, id), track);
            encoder.real_counter(track, row.start, value)?;
            encoder.real_counter(track, row.end, 0.0)?;
        }
        Ok(())
    }
}

impl Sink for Pftrace<'_> {
    fn row(&mut self, row: &Row) -> io::Result<()> {
        match (row.detail, Track::of(row, self.slices.scope)) {
            (Detail::Memory(memory, agent), _) => self.memory(row.end, memory, agent),
            (Detail::Counters(dispatch), _) => self.counters(row, dispatch),
            (_, Some(track)) => self.lanes.add(&mut self.slices, track, row),
            (_, None) => Ok(()),
        }
    }

    fn finish(mut self: Box<Self>, _: &Statistics) -> io::Result<()> {
        self.lanes.finish(&mut self.slices)?;
        self.slices.encoder.into_output().flush()
    }
}

impl Timeline for Slices<'_> {
    type Lane = wire::Track;
    type Slice = ();

    fn lane(&mut self, track: Track, number: usize) -> io::Result<wire::Track> {
        let name = track.name(number, self.scope);
        match (track, number) {
            (Track::Thread(id), 0) => {
                self.encoder
                    .child_of(self.process)
                    .thread_track(self.scope.pid, id, &name)
            }
            _ => self.encoder.named_track(Some(self.process), &name),
        }
    }

    fn enter(&mut self, lane: wire::Track, row: &Row) -> io::Result<()> {
        let (scope, slice) = (self.scope, &mut self.slice);
        slice.category = row.domain.group().category();
        slice.name = scope.names.get(row.name).into();
        slice.arguments.clear();
        let mut add = |name, value: u64| {
            (slice.arguments).push((name, Some(Value::Number(value.cast_signed()))));
        };
        add("begin_ns", row.start);
        add("end_ns", row.end);
        add("delta_ns", row.duration());
        add("tid", row.thread.into());
        add("kind", kinds::id(row.domain) as u64);
        add("operation", self.operations.id(row) as u64);
        add("corr_id", row.correlation);
        let arrow = row.correlation..row.correlation.saturating_add(1);
        // Perfetto chains the slices that share a flow, so a graph's kernels follow its launch.
        slice.arrows_out = match row.detail {
            Detail::Kernel(dispatch) => {
                let launch = dispatch.launch;
                let names = [
                    "LDS_Block_Size",
                    "Scratch_Size",
                    "VGPR_Count",
                    "Accum_VGPR_Count",
                    "SGPR_Count",
                ];
                (names.into_iter().zip(dispatch.resources()))
                    .for_each(|(name, value)| add(name, value));
                let [grid, workgroup] = dispatch.sizes();
                add("queue", launch.queue.into());
                add("kernel_id", dispatch.symbol.id.into());
                add("workgroup_size", workgroup);
                add("grid_size", grid);
                add("stream_ID", launch.stream.into());
                let agent = scope.agents.0[launch.agent.index].label.as_str();
                slice
                    .arguments
                    .push(("agent", Some(Value::Text(agent.into()))));
                arrow
            }
            Detail::Copy(copy) => {
                add("src_agent", copy.source.index as u64);
                add("dst_agent", copy.destination.index as u64);
                add("copy_bytes", copy.transfer.bytes.unwrap_or(0));
                add("stream_ID", copy.launch.stream.into());
                arrow
            }
            detail => {
                add("ancestor_id", row.ancestor);
                match detail {
                    Detail::Call {
                        role: Role::Launch | Role::Copy,
                        ..
                    } => arrow,
                    _ => 0..0,
                }
            }
        };
        self.encoder.begin(lane, row.start, slice)
    }

    fn leave(&mut self, lane: wire::Track, time: u64, (): ()) -> io::Result<()> {
        self.encoder.end(lane, time)
    }
}
