//! Turns records into events.

use foldhash::{HashMap, HashSet};
use wavescope_probe::{Audience, emit};
use wavescope_trace::{
    Address, DeviceId, Direction, Event, GraphId, Kernel, Memory, Place, Role, Space, Span,
    StreamId, Symbol, SymbolId, Text, ThreadId, Time, Timing, Transfer, Work,
};

use super::layout::{Field, Kind, Record, Subject};
use super::origins::{Origin, Origins};
use crate::driver::Driver;
use crate::{counters, settings, streams};

/// Gives the string at an address that a record holds.
pub type ReadName = fn(usize) -> Option<Vec<u8>>;

/// CUPTI runs this beside each kernel that it counts, as if by the same call.
const PROFILERS_KERNEL: &[u8] = b"WaitNs";

/// What tells kernels apart besides the name, which libraries may share: registers, shared memory
/// and local memory.
type Resources = [u32; 3];

#[derive(Default)]
pub struct Decoder {
    pub origins: Origins,
    symbols: HashMap<(Text, Resources), SymbolId>,
    /// By the address of the name, which is trusted for one buffer only. With its local memory.
    recent_symbols: HashMap<(u64, Resources), (Option<SymbolId>, u32)>,
    graph_symbols: HashMap<GraphId, SymbolId>,
    /// Numbers for nodes whose ids name a graph other than the launched one.
    nested_nodes: HashMap<u64, u32>,
    streams: HashSet<StreamId>,
    knows_devices: bool,
    /// See [`PROFILERS_KERNEL`].
    profilers_kernel: Option<SymbolId>,
}

/// A record's times, if CUPTI has them.
pub fn span(record: Record<'_>) -> Option<Span> {
    let (start, end) = (record.long(Field::Start), record.long(Field::End));
    let time = super::probe_times();
    (!record.is_incomplete() && (1..=end).contains(&start))
        .then(|| Span::new(time(start), time(end)))
}

impl Decoder {
    pub fn begin_buffer(&mut self) {
        self.recent_symbols.clear();
    }

    /// The event for a record, and who is to get it. Whatever it refers to is announced first.
    pub fn decode(&mut self, kind: &Kind, record: Record<'_>, read: ReadName) -> (Audience, Event) {
        self.announce_devices();
        let key = record.int(Field::Correlation);
        let origin = self.origins.claim(key, kind.subject == Subject::Kernel);
        let event = match kind.subject {
            Subject::Kernel => {
                let mut kernel = self.kernel(record, origin, read);
                if !settings::get().request.per_kernel.is_empty() {
                    if kernel.symbol.is_some() && kernel.symbol == self.profilers_kernel {
                        return (Audience::default(), kernel.into());
                    }
                    counters::launches::add_kernel(key, &mut kernel);
                }
                kernel.into()
            }
            Subject::WholeGraph => self.whole_graph(record, origin).into(),
            Subject::Copy => self.copy(record, origin).into(),
            Subject::Fill => self.fill(record, origin).into(),
            Subject::Memory => memory(record, origin).into(),
        };
        let audience = origin.map(|origin| origin.audience(kind.topic));
        (audience.unwrap_or_else(|| Audience::of(kind.topic)), event)
    }

    /// The driver cannot be asked while it starts, so this waits for the first record.
    fn announce_devices(&mut self) {
        if !std::mem::replace(&mut self.knows_devices, true) {
            match Driver::open() {
                Ok(driver) => driver.devices().into_iter().for_each(emit::definition),
                Err(cause) => emit::warning("cuda-driver", format!("devices are unnamed: {cause}")),
            }
        }
    }

    fn work(&mut self, record: Record<'_>, origin: Option<Origin>) -> Work {
        let stream = StreamId(record.int(Field::Stream));
        if self.streams.insert(stream) {
            streams::define(stream, None);
        }
        let graph = Some(GraphId(record.int(Field::Graph))).filter(|graph| graph.0 != 0);
        let (mut span, mut timing) = (span(record).unwrap_or_default(), Timing::Device);
        let queued = origin.map(|origin| origin.time);
        // CUPTI's translation of the device's clock can err by more than a launch takes.
        if let (Some(queued), Some(length)) = (queued, span.duration())
            && span.start < Some(queued)
        {
            let end = Time(queued.0.saturating_add(length));
            (span, timing) = (Span::new(queued, end), Timing::Shifted);
        }
        Work {
            thread: origin.map(|origin| origin.thread),
            correlation: origin.map(|origin| origin.correlation),
            queued,
            span,
            timing,
            device: Some(DeviceId(record.int(Field::Device))),
            stream: Some(stream),
            queue: None,
            graph,
            replay: graph.and(origin).and_then(|origin| origin.replay),
            node: graph
                .zip(record.find(Field::Node))
                .map(|(graph, id)| self.node(graph, id)),
        }
    }

    /// A node's id is that of its graph, and below it the node's number in the graph.
    fn node(&mut self, graph: GraphId, id: u64) -> u32 {
        const FIRST_NESTED: u32 = 1 << 30;
        if id >> 32 == u64::from(graph.0) {
            return id as u32;
        }
        let next = FIRST_NESTED + self.nested_nodes.len() as u32;
        *self.nested_nodes.entry(id).or_insert(next)
    }

    fn kernel(&mut self, record: Record<'_>, origin: Option<Origin>, read: ReadName) -> Kernel {
        use Field::{BlocksX, BlocksY, BlocksZ, ThreadsX, ThreadsY, ThreadsZ};
        const COOPERATIVE_LAUNCHES: [u32; 2] = [1, 2];
        let resources @ [registers, static_shared, local] =
            [Field::Registers, Field::StaticShared, Field::Local].map(|field| record.int(field));
        let key = (record.long(Field::Name), resources);
        let (symbol, local) = self.recent_symbols.get(&key).copied().unwrap_or_else(|| {
            let name = Some(key.0 as usize)
                .filter(|&name| name != 0)
                .and_then(read);
            let asked = name
                .as_ref()
                .and_then(|name| crate::local_memory::bytes(name, registers));
            let local = asked.unwrap_or(local);
            let resources = [registers, static_shared, local];
            let symbol = name.map(|name| self.symbol(name[..].into(), resources));
            self.recent_symbols.insert(key, (symbol, local));
            (symbol, local)
        });
        Kernel {
            work: self.work(record, origin),
            symbol,
            blocks: [BlocksX, BlocksY, BlocksZ].map(|field| record.int(field)),
            threads: [ThreadsX, ThreadsY, ThreadsZ].map(|field| record.int(field)),
            shared_bytes: static_shared.saturating_add(record.int(Field::DynamicShared)),
            scratch_bytes: local,
            cooperative: COOPERATIVE_LAUNCHES.contains(&record.int(Field::LaunchType)),
            key: None,
        }
    }

    fn next_symbol(&self) -> SymbolId {
        SymbolId((self.symbols.len() + self.graph_symbols.len()) as u32 + 1)
    }

    fn symbol(&mut self, name: Text, resources: Resources) -> SymbolId {
        const WARP_SIZE: u32 = 32;
        let ([registers, shared_bytes, scratch_bytes], id) = (resources, self.next_symbol());
        *self
            .symbols
            .entry((name.clone(), resources))
            .or_insert_with(|| {
                if name.as_bytes() == PROFILERS_KERNEL {
                    self.profilers_kernel = Some(id);
                }
                emit::definition(Symbol {
                    id,
                    name,
                    vector_registers: Some(registers),
                    wave_size: Some(WARP_SIZE),
                    shared_bytes,
                    scratch_bytes,
                    ..Symbol::default()
                });
                id
            })
    }

    /// A replay takes the place of a kernel, so that every report shows the time that it took.
    fn whole_graph(&mut self, record: Record<'_>, origin: Option<Origin>) -> Kernel {
        if self.graph_symbols.is_empty() {
            emit::note(
                "whole-graphs",
                "each replay of a graph is listed as one kernel, named after the graph; record \
                 without `--graphs whole` to see its kernels and copies",
            );
        }
        let (graph, id) = (GraphId(record.int(Field::Graph)), self.next_symbol());
        let symbol = *self.graph_symbols.entry(graph).or_insert_with(|| {
            let name = format!("[graph {}]", graph.0).into();
            emit::definition(Symbol {
                id,
                name,
                ..Symbol::default()
            });
            id
        });
        Kernel {
            work: self.work(record, origin),
            symbol: Some(symbol),
            ..Kernel::default()
        }
    }

    fn copy(&mut self, record: Record<'_>, origin: Option<Origin>) -> Transfer {
        // CUPTI tells arrays from other device memory, and copies between GPUs from those within.
        let direction = match record.int(Field::CopyKind) {
            1 | 3 => Direction::HostToDevice,
            2 | 4 => Direction::DeviceToHost,
            5..=8 | 10 => Direction::DeviceToDevice,
            9 => Direction::HostToHost,
            _ => Direction::Unknown,
        };
        Transfer {
            is_fill: false,
            direction,
            source: place(record, Field::SourceSpace, Field::SourceDevice),
            ..self.fill(record, origin)
        }
    }

    fn fill(&mut self, record: Record<'_>, origin: Option<Origin>) -> Transfer {
        Transfer {
            work: self.work(record, origin),
            is_fill: true,
            bytes: record.find(Field::Bytes),
            destination: place(record, Field::Space, Field::DestinationDevice),
            ..Transfer::default()
        }
    }
}

/// The variables of a module, which the driver allocates when it loads that.
const STATIC_DEVICE: u32 = 6;
const STATIC_MANAGED: u32 = 7;

/// Only a copy between GPUs has `device`; otherwise device memory is that of the record's GPU.
fn place(record: Record<'_>, space: Field, device: Field) -> Place {
    let space = match record.int(space) {
        1 => Space::Pageable,
        2 => Space::Pinned,
        3 | 4 | STATIC_DEVICE => Space::Device,
        5 | STATIC_MANAGED => Space::Managed,
        _ => Space::Unknown,
    };
    let device = record.find(device).or(record.find(Field::Device));
    Place {
        space,
        device: device
            .filter(|_| space == Space::Device)
            .map(|id| DeviceId(id as u32)),
        address: record.find(Field::Address).map(Address),
    }
}

fn memory(record: Record<'_>, origin: Option<Origin>) -> Memory {
    const RELEASE: u32 = 2;
    // Outside a traced call, CUPTI repeats the number of the last one.
    let call = origin.filter(|origin| origin.role == Role::Allocate);
    let is_static = [STATIC_DEVICE, STATIC_MANAGED].contains(&record.int(Field::Space));
    Memory {
        thread: origin.map_or(ThreadId(std::process::id()), |origin| origin.thread),
        correlation: call.filter(|_| !is_static).map(|origin| origin.correlation),
        time: super::probe_times()(record.long(Field::Start)),
        is_free: record.int(Field::Operation) == RELEASE,
        place: place(record, Field::Space, Field::Device),
        bytes: record.long(Field::Bytes),
        internal: is_static,
    }
}

#[cfg(test)]
mod tests {
    use wavescope_trace::CorrelationId;

    use super::super::layout::{KINDS, Layout};
    use super::*;

    #[test]
    fn work_of_an_absurd_length_does_not_end_before_it_starts() {
        let mut bytes = [0; 160];
        bytes[16] = 1;
        bytes[24..32].copy_from_slice(&(u64::MAX >> 1).to_le_bytes());
        let layout = &Layout::full(KINDS[0].number, bytes.len());
        let origin = Origin {
            key: 1,
            thread: ThreadId(7),
            correlation: CorrelationId(1),
            time: Time(1 << 63 | 1000),
            role: Role::Launch,
            replay: None,
            owes_kernel: true,
            audiences: Default::default(),
        };
        let bytes = &bytes;
        let work = Decoder::default().work(Record { layout, bytes }, Some(origin));
        assert_eq!(work.span, Span::new(origin.time, Time(u64::MAX)));
    }
}
