//! rocprofv3's SQLite database.

mod batch;
mod context;
mod schema;

use std::hash::BuildHasher;
use std::io;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use rusqlite::{Connection, OpenFlags, Result};

use super::run::{Detail, Dispatch, Launch, MARKER_OPERATIONS, Marker, Row, Scope};
use super::statistics::Statistics;
use super::{Domain, Files, Sink};
use batch::Batch;
use batch::Cell::{self, Null, Number, Real, Text, Word};
use context::Used;

/// The tables that grow with the trace.
#[derive(Clone, Copy)]
enum Table {
    String,
    Track,
    Event,
    Region,
    Sample,
    Kernel,
    Counter,
    Copy,
    Allocation,
}

/// The name and the columns of each [`Table`].
const GROWING: [(&str, &str); 9] = [
    ("string", "id string"),
    ("track", "@ id tid name_id"),
    (
        "event",
        "category_id stack_id parent_stack_id extdata correlation_id=0",
    ),
    ("region", "@ tid start end event_id name_id"),
    ("sample", "track_id timestamp event_id"),
    (
        "kernel_dispatch",
        "@ tid start end event_id id dispatch_id agent_id kernel_id queue_id stream_id \
        region_name_id private_segment_size group_segment_size workgroup_size_x workgroup_size_y \
        workgroup_size_z grid_size_x grid_size_y grid_size_z",
    ),
    ("pmc_event", "event_id pmc_id value"),
    (
        "memory_copy",
        "@ tid start end event_id name_id dst_agent_id src_agent_id size stream_id \
        dst_address src_address region_name_id",
    ),
    (
        "memory_allocate",
        "@ tid start end event_id agent_id type size address level='REAL' queue_id=0 stream_id=0",
    ),
];

/// What names one database's tables and marks its rows.
struct Tables {
    guid: String,
    suffix: String,
    owner: String,
}

impl Tables {
    /// The id is a version 7 UUID, and the same in every export of a process.
    fn new(scope: &Scope) -> Self {
        let time = scope
            .file()
            .run
            .as_ref()
            .map_or(0, |run| run.wall_clock_ns / 1_000_000);
        let identity = (
            scope.file().host(),
            scope.file().rank(),
            scope.pid,
            scope.span(),
        );
        let [a, b] = [1, 2].map(|seed| FixedState::with_seed(seed).hash_one(&identity));
        let guid = format!(
            "{:08x}-{:04x}-7{:03x}-{:04x}-{:012x}",
            (time >> 16) as u32,
            time as u16,
            a >> 52,
            0x8000 | a & 0x3fff,
            b >> 16
        );
        Self {
            suffix: schema::suffix(&guid),
            guid,
            owner: format!("nid={} pid={}", scope.node_id(), scope.pid),
        }
    }

    /// Among the columns, `@` stands for the node and the process.
    fn batch(&self, table: &str, columns: &str) -> Batch {
        Batch::new(
            &format!("rocpd_{table}{}", self.suffix),
            &columns.replace('@', &self.owner),
        )
    }
}

pub struct Rocpd<'a> {
    scope: &'a Scope<'a>,
    database: Connection,
    tables: Tables,
    batches: [Batch; GROWING.len()],
    strings: HashMap<&'a str, u64>,
    /// The track of each thread's marks.
    tracks: HashMap<u32, u64>,
    used: Used,
    events: u64,
    last_dispatch: u64,
}

impl<'a> Rocpd<'a> {
    pub fn new(scope: &'a Scope, files: &Files) -> io::Result<Self> {
        let draft = files.unnamed()?;
        let path = draft.path().to_owned();
        files.name(draft, "_results.db")?;
        let tables = Tables::new(scope);
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let database = Connection::open_with_flags(path, flags)?;
            // A draft that fails is thrown away, so it needs no journal.
            database.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
            database.execute_batch(&schema::create(&tables.guid))?;
            Result::Ok(database)
        };
        Ok(Self {
            scope,
            database: open().map_err(io::Error::other::<rusqlite::Error>)?,
            batches: GROWING.map(|(table, columns)| tables.batch(table, columns)),
            tables,
            strings: HashMap::default(),
            tracks: HashMap::default(),
            used: Used::default(),
            events: 0,
            last_dispatch: 0,
        })
    }

    #[inline]
    fn insert(&mut self, table: Table, row: impl IntoIterator<Item = Cell>) -> Result<()> {
        self.batches[table as usize].add(&self.database, row)
    }

    /// Inserts the thread, times and event of `row`, then `rest`.
    #[inline]
    fn insert_timed(
        &mut self,
        table: Table,
        row: &Row,
        rest: impl IntoIterator<Item = Cell>,
    ) -> Result<()> {
        let times = [row.thread.into(), row.start, row.end, self.events].map(Number);
        self.insert(table, times.into_iter().chain(rest))
    }

    #[inline]
    fn string(&mut self, text: &'a str) -> Result<u64> {
        let next = self.strings.len() as u64 + 1;
        let id = *self.strings.entry(text).or_insert(next);
        if id == next {
            self.insert(Table::String, [Number(id), Text(text.into())])?;
        }
        Ok(id)
    }

    /// Events are numbered from 1 as they are inserted.
    #[inline]
    fn event(&mut self, domain: Domain, row: &Row, parent: u64, extra: Cell) -> Result<()> {
        self.used.threads.insert(row.thread);
        self.events += 1;
        let category = self.string(domain.kind())?;
        self.insert(
            Table::Event,
            [
                Number(category),
                Number(row.correlation),
                Number(parent),
                extra,
            ],
        )
    }

    /// The range that some work is called by.
    fn launch(&mut self, launch: &Launch) -> Option<&'a str> {
        self.used.queues.insert(launch.queue);
        self.used.streams.insert(launch.stream);
        let region = launch.region.filter(|_| self.scope.options.kernel_rename);
        region.map(|name| self.scope.names.get(name))
    }

    fn dispatch(&mut self, row: &Row, dispatch: &Dispatch) -> Result<()> {
        // The row of its counters follows that of its times.
        if std::mem::replace(&mut self.last_dispatch, dispatch.id) == dispatch.id {
            return Ok(());
        }
        self.event(Domain::Kernel, row, row.correlation, Word("{}"))?;
        let (launch, kernel) = (dispatch.launch, &dispatch.kernel);
        let region = self.launch(&launch).unwrap_or("");
        let ids = [
            launch.agent.node,
            dispatch.symbol.id,
            launch.queue,
            launch.stream,
        ];
        let sizes = [kernel.scratch_bytes, kernel.shared_bytes]
            .into_iter()
            .chain(kernel.threads);
        let numbers = ([dispatch.id; 2].into_iter().chain(ids.map(u64::from)))
            .chain([self.string(region)?])
            .chain(sizes.map(u64::from))
            .chain(dispatch.grid());
        self.insert_timed(Table::Kernel, row, numbers.map(Number))
    }

    fn marker(&mut self, row: &Row, marker: Marker, name: &str) -> Result<()> {
        let mut message = Vec::with_capacity(name.len() + 16);
        message.extend(b"{\"message\":");
        super::text::quote(&mut message, name);
        message.push(b'}');
        let message = String::from_utf8(message).expect("quoting keeps text valid");
        self.event(row.domain, row, row.ancestor, Text(message))?;
        if marker != Marker::Mark {
            let operation = self.string(MARKER_OPERATIONS[marker as usize])?;
            return self.insert_timed(Table::Region, row, [Number(operation)]);
        }
        let next = self.tracks.len() as u64 + 1;
        let track = *self.tracks.entry(row.thread).or_insert(next);
        if track == next {
            let name = self.string(row.domain.kind())?;
            self.insert(Table::Track, [track, row.thread.into(), name].map(Number))?;
        }
        self.insert(Table::Sample, [track, row.start, self.events].map(Number))
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        let name = self.scope.names.get(row.name);
        let address =
            |place: wavescope_trace::Place| place.address.map_or(Null, |address| Number(address.0));
        match row.detail {
            Detail::Call { .. } => {
                self.event(row.domain, row, row.ancestor, Word("{}"))?;
                let name = self.string(name)?;
                self.insert_timed(Table::Region, row, [Number(name)])
            }
            Detail::Marker(marker) => self.marker(row, marker, name),
            Detail::Kernel(dispatch) => self.dispatch(row, dispatch),
            Detail::Counters(dispatch) => {
                self.dispatch(row, dispatch)?;
                dispatch.counters.iter().try_for_each(|&(id, _, value)| {
                    let id = dispatch.launch.agent.counter_handle(id);
                    self.insert(
                        Table::Counter,
                        [Number(self.events), Number(id), Real(value)],
                    )
                })
            }
            Detail::Copy(copy) => {
                self.event(row.domain, row, row.correlation, Word("{}"))?;
                let region = self
                    .launch(&copy.launch)
                    .map(|name| self.string(name))
                    .transpose()?;
                let transfer = copy.transfer;
                let numbers = [
                    self.string(name)?,
                    copy.destination.node.into(),
                    copy.source.node.into(),
                    transfer.bytes.unwrap_or(0),
                    copy.launch.stream.into(),
                ];
                let rest = [
                    address(transfer.destination),
                    address(transfer.source),
                    region.map_or(Null, Number),
                ];
                self.insert_timed(
                    Table::Copy,
                    row,
                    numbers.map(Number).into_iter().chain(rest),
                )
            }
            Detail::Memory(memory, holder) => {
                self.event(row.domain, row, row.ancestor, Word("{}"))?;
                let what = match memory.is_free {
                    true => [Null, Word("FREE"), Number(0)],
                    false => [
                        Number(holder.node.into()),
                        Word("ALLOC"),
                        Number(memory.bytes),
                    ],
                };
                self.insert_timed(
                    Table::Allocation,
                    row,
                    what.into_iter().chain([address(memory.place)]),
                )
            }
            Detail::Samples(_) => Ok(()),
        }
    }

    fn close(self) -> Result<()> {
        for batch in self.batches {
            batch.finish(&self.database)?;
        }
        context::write(&self.database, &self.tables, self.scope, self.used)?;
        self.database.execute_batch("COMMIT")?;
        self.database.close().map_err(|(_, error)| error)
    }
}

impl Sink for Rocpd<'_> {
    fn row(&mut self, row: &Row) -> io::Result<()> {
        self.add(row).map_err(io::Error::other)
    }

    fn finish(self: Box<Self>, _: &Statistics) -> io::Result<()> {
        self.close().map_err(io::Error::other)
    }
}
