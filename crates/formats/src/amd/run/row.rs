//! One line of rocprofv3's output, whatever the format.

use wavescope_trace::{CounterId, Kernel, Memory, Role, Samples, Transfer};

use super::{KernelSymbol, NameId};
use crate::amd::Domain;
use crate::amd::agents::Agent;

/// The SDK's operations on markers, by their ids.
pub const MARKER_OPERATIONS: [&str; 4] = [
    "roctxMarkA",
    "roctxThreadRangeA",
    "roctxProcessRangeA",
    "roctxGetThreadId",
];

/// Likewise for copies.
pub const COPY_OPERATIONS: [&str; 5] = [
    "MEMORY_COPY_NONE",
    "MEMORY_COPY_HOST_TO_HOST",
    "MEMORY_COPY_HOST_TO_DEVICE",
    "MEMORY_COPY_DEVICE_TO_HOST",
    "MEMORY_COPY_DEVICE_TO_DEVICE",
];

/// Likewise for allocations.
pub const ALLOCATION_OPERATIONS: [&str; 5] = [
    "MEMORY_ALLOCATION_NONE",
    "MEMORY_ALLOCATION_ALLOCATE",
    "MEMORY_ALLOCATION_VMEM_ALLOCATE",
    "MEMORY_ALLOCATION_FREE",
    "MEMORY_ALLOCATION_VMEM_FREE",
];

/// A place in [`ALLOCATION_OPERATIONS`].
#[inline]
pub fn allocation_operation(memory: &Memory) -> usize {
    if memory.is_free { 3 } else { 1 }
}

/// Something that began and ended.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub domain: Domain,
    /// The function, marker, kernel or operation.
    pub name: NameId,
    pub thread: u32,
    /// Unique among calls and markers. GPU work has that of the call that launched it.
    pub correlation: u64,
    /// The correlation id of the call or pushed range around it; 0 if there is none.
    pub ancestor: u64,
    pub start: u64,
    pub end: u64,
    pub detail: Detail<'a>,
}

#[derive(Clone, Copy)]
pub enum Detail<'a> {
    Call {
        /// The SDK's id, if it is one of ROCm's functions.
        operation: Option<u16>,
        role: Role,
        status: Option<i32>,
    },
    Marker(Marker),
    Kernel(&'a Dispatch<'a>),
    /// A kernel has a row for its times and one for its counters, if both were asked for.
    Counters(&'a Dispatch<'a>),
    Copy(&'a Copy<'a>),
    Memory(&'a Memory, &'a Agent),
    Samples(&'a Samples),
}

/// In the order of [`MARKER_OPERATIONS`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    Mark,
    Pushed,
    Started,
}

/// Where and when GPU work was sent.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub agent: &'a Agent,
    /// From 1; 0 if it is not known.
    pub queue: u32,
    /// From 1; 0 for the default stream.
    pub stream: u32,
    pub time: u64,
    /// The innermost pushed range at that time, or else the latest mark outside any.
    pub region: Option<NameId>,
}

/// A kernel, or a fill, which AMD's formats know only as a kernel.
pub struct Dispatch<'a> {
    /// From 1, in order of launch.
    pub id: u64,
    pub launch: Launch<'a>,
    pub symbol: &'a KernelSymbol,
    /// Its sizes are zero for a fill.
    pub kernel: Kernel,
    pub fill: Option<&'a Transfer>,
    /// Those that are available, by name.
    pub counters: Vec<(CounterId, &'a str, f64)>,
}

impl Dispatch<'_> {
    /// The threads in x, y and z.
    pub fn grid(&self) -> [u64; 3] {
        [0, 1, 2]
            .map(|axis| u64::from(self.kernel.blocks[axis]) * u64::from(self.kernel.threads[axis]))
    }

    /// The threads of the whole grid, and of a workgroup.
    pub fn sizes(&self) -> [u64; 2] {
        let product = |sizes: [u64; 3]| sizes.into_iter().fold(1, u64::saturating_mul);
        [self.grid(), self.kernel.threads.map(u64::from)].map(product)
    }

    /// LDS as it is allocated, scratch, then vector, accumulation and scalar registers.
    pub fn resources(&self) -> [u64; 5] {
        let symbol = &self.symbol.symbol;
        let known = |count: Option<u32>| count.unwrap_or(0).into();
        [
            u64::from(self.kernel.shared_bytes).next_multiple_of(512),
            self.kernel.scratch_bytes.into(),
            known(symbol.vector_registers),
            known(symbol.accumulation_registers),
            known(symbol.scalar_registers),
        ]
    }
}

pub struct Copy<'a> {
    /// A place in [`COPY_OPERATIONS`].
    pub operation: usize,
    pub launch: Launch<'a>,
    pub source: &'a Agent,
    pub destination: &'a Agent,
    pub transfer: &'a Transfer,
}

impl Row<'_> {
    #[inline]
    pub fn duration(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }
}
