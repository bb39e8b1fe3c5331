//! The SDK's numbers for kinds of record and for their operations, and the lists that name them.

use foldhash::HashMap;
use serde_json::{Value, json};
use wavescope_rocm_api::Table;

use super::Domain;
use super::run::{
    ALLOCATION_OPERATIONS, COPY_OPERATIONS, Detail, MARKER_OPERATIONS, NameId, Names, Row,
    allocation_operation,
};

const SHARED_KINDS: &str = "NONE HSA_CORE_API HSA_AMD_EXT_API HSA_IMAGE_EXT_API \
    HSA_FINALIZE_EXT_API HIP_RUNTIME_API HIP_COMPILER_API MARKER_CORE_API MARKER_CONTROL_API \
    MARKER_NAME_API";

/// The kinds of buffered record that follow [`SHARED_KINDS`].
pub const BUFFERED: &str = "MEMORY_COPY KERNEL_DISPATCH SCRATCH_MEMORY CORRELATION_ID_RETIREMENT \
    RCCL_API OMPT MEMORY_ALLOCATION RUNTIME_INITIALIZATION ROCDECODE_API ROCJPEG_API HIP_STREAM \
    HIP_RUNTIME_API_EXT HIP_COMPILER_API_EXT ROCDECODE_API_EXT KFD_EVENT_PAGE_MIGRATE \
    KFD_EVENT_PAGE_FAULT KFD_EVENT_QUEUE KFD_EVENT_UNMAP_FROM_GPU KFD_EVENT_DROPPED_EVENTS \
    KFD_PAGE_MIGRATE KFD_PAGE_FAULT KFD_QUEUE MARKER_CORE_RANGE_API";

/// Likewise for callbacks.
pub const CALLBACKS: &str = "CODE_OBJECT SCRATCH_MEMORY KERNEL_DISPATCH MEMORY_COPY RCCL_API OMPT \
    MEMORY_ALLOCATION RUNTIME_INITIALIZATION ROCDECODE_API ROCJPEG_API HIP_STREAM \
    MARKER_CORE_RANGE_API";

const KERNEL_OPERATIONS: [&str; 3] = [
    "KERNEL_DISPATCH_NONE",
    "KERNEL_DISPATCH_ENQUEUE",
    "KERNEL_DISPATCH_COMPLETE",
];

/// The place of [`Domain::kind`] among the kinds of buffered record.
#[inline]
pub fn id(domain: Domain) -> usize {
    match domain {
        Domain::HsaCore => 1,
        Domain::HsaAmd => 2,
        Domain::HsaImage => 3,
        Domain::HsaFinalizer => 4,
        Domain::MemoryCopy => 10,
        Domain::Kernel | Domain::Counters => 11,
        Domain::Rccl => 14,
        Domain::MemoryAllocation => 16,
        Domain::RocJpeg => 19,
        Domain::HipRuntime => 21,
        Domain::HipCompiler => 22,
        Domain::RocDecode => 23,
        Domain::Marker => 32,
        Domain::PcSampling => 0,
    }
}

fn known_operations(kind: &str) -> Vec<&'static str> {
    let table = match kind {
        "MEMORY_COPY" => return COPY_OPERATIONS.into(),
        "KERNEL_DISPATCH" => return KERNEL_OPERATIONS.into(),
        "MEMORY_ALLOCATION" => return ALLOCATION_OPERATIONS.into(),
        "MARKER_CORE_RANGE_API" => return MARKER_OPERATIONS.into(),
        "MARKER_CORE_API" => Some(Table::RoctxCore),
        "MARKER_CONTROL_API" => Some(Table::RoctxControl),
        "MARKER_NAME_API" => Some(Table::RoctxName),
        _ => Table::ALL.into_iter().find(|&table| {
            let name = Domain::of_table(table).map(Domain::kind);
            name.is_some_and(|name| name == kind || name.strip_suffix("_EXT") == Some(kind))
        }),
    };
    let functions = table.into_iter().flat_map(Table::functions);
    functions.map(|function| function.name).collect()
}

/// Gives numbers to the functions that the SDK does not know, such as CUDA's.
#[derive(Default)]
pub struct Operations {
    ids: HashMap<(Domain, NameId), usize>,
    added: Vec<(Domain, NameId)>,
}

impl Operations {
    #[inline]
    pub fn id(&mut self, row: &Row) -> usize {
        match row.detail {
            Detail::Call {
                operation: Some(id),
                ..
            } => id.into(),
            Detail::Call {
                operation: None, ..
            } => *self.ids.entry((row.domain, row.name)).or_insert_with(|| {
                let earlier = self
                    .added
                    .iter()
                    .filter(|added| added.0 == row.domain)
                    .count();
                self.added.push((row.domain, row.name));
                known_operations(row.domain.kind()).len() + earlier
            }),
            Detail::Marker(marker) => marker as usize,
            Detail::Kernel(_) | Detail::Counters(_) => KERNEL_OPERATIONS.len() - 1,
            Detail::Copy(copy) => copy.operation,
            Detail::Memory(memory, _) => allocation_operation(memory),
            Detail::Samples(_) => 0,
        }
    }

    /// The names of [`BUFFERED`] or [`CALLBACKS`], and of their operations.
    pub fn describe(&self, kinds: &str, names: &Names) -> Value {
        let describe = |kind| {
            let added = self
                .added
                .iter()
                .filter(|(domain, _)| domain.kind() == kind);
            let mut operations = known_operations(kind);
            operations.extend(added.map(|&(_, name)| names.get(name)));
            json!({"kind": kind, "operations": operations})
        };
        SHARED_KINDS
            .split(' ')
            .chain(kinds.split(' '))
            .map(describe)
            .collect()
    }
}
