//! Where the time went: what a person wants to read first.
//!
//! The fields of [`Summary`] are the keys of `wavescope summary --json`.

mod blocks;
mod brief;
mod busy;
mod cores;
mod counted;
mod credit;
mod durations;
mod entries;
mod gpus;
mod hot_spots;
mod launches;
mod merge;
mod overview;
mod peak;
mod processes;
mod ranges;
mod read;
mod roofline;
mod rows;
mod slots;
mod tally;
mod text;
mod tree;
mod verdicts;

use std::num::NonZeroUsize;
use std::path::Path;

use serde::{Serialize, Serializer};
use wavescope_trace::ReadReport;

pub use brief::Brief;
pub use counted::CounterRow;
pub use durations::{Durations, Statistics};
pub use hot_spots::HotSpot;
pub use roofline::{Bound, Roofline};
pub use rows::{DelayRow, Evidence, Launched, ProcessRow, Split, Straggler, TreeRow};
pub use tally::Tally;

use crate::limits::Occupancy;
use crate::sort::Spool;
use crate::{Caveat, Error, Source};

/// Each thread holds a frame and what it keeps of it, so this bounds the memory on a large machine.
const MOST_DEFAULT_JOBS: NonZeroUsize = NonZeroUsize::new(16).unwrap();

/// A run in figures. Each list has the longest total first.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The files that were read.
    pub files: Vec<FileRow>,
    /// How many processes recorded something.
    pub processes: usize,
    /// For how long at least one recording was running. Zero, and `null` in JSON, if the traces have
    /// no times.
    #[serde(serialize_with = "unless_zero")]
    pub wall_ns: u64,
    /// The physical GPUs that any process saw, by host and PCI address.
    pub devices: Vec<DeviceRow>,
    /// The processes that gave a GPU work, by rank.
    pub by_process: Vec<ProcessRow>,
    /// The one that holds the others up, if one stands out.
    pub straggler: Option<Straggler>,
    /// The program's kernels, with shares of their sum.
    pub kernels: Vec<KernelRow>,
    /// The runtime's own kernels, with shares of their sum. Most do a copy or fill that is also
    /// in `copies` or `fills`.
    pub internal_kernels: Vec<KernelRow>,
    /// Copies by direction, with shares of the sum of copies and fills.
    pub copies: Vec<TransferRow>,
    /// One row for all fills, if there were any; its share is of the same sum.
    pub fills: Vec<TransferRow>,
    /// The nodes of graphs, with shares of their sum.
    pub graph_nodes: Vec<NodeRow>,
    /// Calls, with shares of the sum for their domain, since one runtime calls another.
    pub calls: Vec<NamedRow>,
    /// Ranges, with shares of the wall time.
    pub ranges: Vec<NamedRow>,
    /// Ranges as they nest, with the GPU work that they launched. Each row is followed by those
    /// inside it, the most GPU time first.
    pub range_tree: Vec<TreeRow>,
    /// All the program's work on GPUs, without the runtime's own kernels.
    pub launched: Launched,
    /// The work that was launched in no range.
    pub outside_ranges: Launched,
    /// The work whose launch the trace does not hold, which no range can be credited with.
    pub unknown_launches: Launched,
    /// From launch to start, for kernels, copies and fills, in that order.
    pub launch_delays: Vec<DelayRow>,
    /// How many marks there were.
    pub marks: u64,
    /// Where waves were found, by source line, the most sampled first.
    pub hot_spots: Vec<HotSpot>,
    /// What is missing or doubtful.
    pub caveats: Vec<Caveat>,
}

fn unless_zero<S: Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    (*number > 0).then_some(number).serialize(serializer)
}

/// One trace file.
#[derive(Clone, Debug, Serialize)]
pub struct FileRow {
    /// Where it is.
    pub file: String,
    /// The machine that it was recorded on.
    pub host: Option<String>,
    /// Its rank within a parallel job.
    pub rank: Option<u32>,
    /// The recorded command, quoted for a shell.
    pub command: Option<String>,
    /// The command's exit status, if it exited.
    pub status: Option<i32>,
    /// The signal that ended it, if one did.
    pub signal: Option<i32>,
    /// Whether the file holds the end of the recording.
    pub complete: bool,
}

/// One physical GPU.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceRow {
    /// See [`Gpu::identity`](crate::Gpu::identity).
    pub gpu: String,
    /// The product name.
    pub name: String,
    /// `AMD` or `NVIDIA`.
    pub vendor: String,
    /// Such as `gfx90a`.
    pub architecture: String,
    /// The machine that holds it.
    pub host: Option<String>,
    /// Such as `0000:c1:00.0`.
    pub pci_address: Option<String>,
    /// The vendor's unique id.
    pub uuid: Option<String>,
    /// Whether it is a virtual GPU, whose times say nothing of hardware.
    #[serde(rename = "virtual")]
    pub is_virtual: bool,
    /// The numbers that programs know it by.
    pub indices: Vec<u32>,
    /// For how long it ran at least one kernel, copy or fill. If it had work and none of that
    /// has times, this and `active_ns` are zero, and `null` in JSON.
    #[serde(skip)]
    pub busy_ns: u64,
    #[serde(rename = "busy_ns")]
    known_busy_ns: Option<u64>,
    /// That as a fraction of the wall time.
    pub busy_share: Option<f64>,
    /// From the start of its first work to the end of its last.
    #[serde(skip)]
    pub active_ns: u64,
    #[serde(rename = "active_ns")]
    known_active_ns: Option<u64>,
    /// What it did in that time; `None` if it had no work with times.
    pub split: Option<Split>,
    /// The most of its memory that the programs held at once; `None` if no allocation was recorded.
    pub peak_memory_bytes: Option<u64>,
    /// The counters that were read for the whole GPU.
    pub counters: Vec<CounterRow>,
}

/// All runs of kernels of one name.
#[derive(Clone, Debug, Serialize)]
pub struct KernelRow {
    /// Demangled in full.
    pub name: String,
    /// The function alone.
    pub short_name: String,
    /// As in the code object; `None` for kernels that no symbol names.
    pub mangled: Option<String>,
    /// A short name that no other kernel of the run has.
    pub label: String,
    /// Their lengths.
    #[serde(flatten)]
    pub statistics: Statistics,
    /// That of its longest launch.
    pub occupancy: Option<Occupancy>,
    /// The counters that were read for it, by name.
    pub counters: Vec<CounterRow>,
    /// Set if those include any of the `roofline` set.
    pub roofline: Option<Roofline>,
}

/// All copies in one direction, or all fills.
#[derive(Clone, Debug, Serialize)]
pub struct TransferRow {
    /// `h2d`, `d2h`, `d2d`, `h2h` or `unknown`. Fills have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<&'static str>,
    /// The sum of the sizes that are known; `None` if none is.
    pub bytes: Option<u64>,
    /// How many have no known size.
    pub unknown_sizes: u64,
    /// Bytes over time, of those that have both.
    pub bytes_per_second: Option<f64>,
    /// The direction in words.
    pub label: &'static str,
    /// Their lengths.
    #[serde(flatten)]
    pub statistics: Statistics,
}

/// All replays of one node of a graph.
#[derive(Clone, Debug, Serialize)]
pub struct NodeRow {
    /// The process that owns the graph.
    pub pid: Option<u32>,
    /// The graph, within that process.
    pub graph: u32,
    /// The node, within that graph.
    pub node: u32,
    /// `kernel`, `copy` or `fill`.
    pub operation: &'static str,
    /// The `label` of its row among the kernels, copies or fills.
    pub label: String,
    /// Their lengths.
    #[serde(flatten)]
    pub statistics: Statistics,
}

/// All calls of one function, or all ranges of one name.
#[derive(Clone, Debug, Serialize)]
pub struct NamedRow {
    /// The function's or range's name.
    pub name: String,
    /// The interface, or the marker domain.
    pub domain: String,
    /// A short name that no other row of the list has.
    pub label: String,
    /// Their lengths.
    #[serde(flatten)]
    pub statistics: Statistics,
    /// For ranges, the work that was launched in any of them.
    #[serde(flatten)]
    pub launched: Option<Launched>,
}

impl Summary {
    /// Reads a run, on the machine's cores.
    pub fn read(sources: &mut [Box<dyn Source>]) -> Result<Self, Error> {
        let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self::read_with_jobs(sources, cores.min(MOST_DEFAULT_JOBS))
    }

    /// Reads a run on at most `jobs` cores. The result is the same for any number.
    pub fn read_with_jobs(
        sources: &mut [Box<dyn Source>],
        jobs: NonZeroUsize,
    ) -> Result<Self, Error> {
        read::read(sources, jobs)
    }

    /// The summary of the file at `path`, from a tally for each of its processes and one for the
    /// events of [`ProcessKey::RUN`](wavescope_trace::ProcessKey::RUN), in any order.
    pub fn of_tallies(
        path: &Path,
        tallies: impl IntoIterator<Item = Tally>,
    ) -> Result<Self, Error> {
        let mut tallies: Vec<_> = tallies.into_iter().collect();
        let mut report = ReadReport::default();
        for tally in &mut tallies {
            tally.totals.settle(false)?;
            report.complete |= tally.process.run_end.is_some();
        }
        read::summarise([(path, (tallies, report))], &Spool::default())
    }

    /// Whether any kernel, copy or fill was recorded.
    pub fn has_gpu_work(&self) -> bool {
        self.kernels.len() + self.internal_kernels.len() + self.copies.len() + self.fills.len() > 0
    }
}
