//! How rocprofv3 sorts activity.

use wavescope_analysis::TracedProcess;
use wavescope_rocm_api::Table;
use wavescope_trace::{Event, Function};

/// A sort of activity that one of rocprofv3's flags asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Domain {
    /// `--hsa-core-trace`
    HsaCore,
    /// `--hsa-amd-trace`
    HsaAmd,
    /// `--hsa-image-trace`
    HsaImage,
    /// `--hsa-finalizer-trace`
    HsaFinalizer,
    /// `--hip-runtime-trace`, and CUDA's calls.
    HipRuntime,
    /// `--hip-compiler-trace`
    HipCompiler,
    /// `--marker-trace`
    Marker,
    /// `--kernel-trace`
    Kernel,
    /// `--memory-copy-trace`
    MemoryCopy,
    /// `--pmc`
    Counters,
    /// `--rccl-trace`
    Rccl,
    /// `--memory-allocation-trace`
    MemoryAllocation,
    /// `--rocdecode-trace`
    RocDecode,
    /// `--rocjpeg-trace`
    RocJpeg,
    /// `--pc-sampling-beta-enabled`
    PcSampling,
}

impl Domain {
    pub(super) const COUNT: usize = Self::PcSampling as usize + 1;

    pub(super) fn of(process: &TracedProcess, event: &Event) -> Option<Self> {
        Some(match event {
            Event::Call(call) => Self::of_function(process.functions.get(&call.function)).0,
            Event::Range(_) | Event::Mark(_) => Self::Marker,
            Event::Kernel(_) => Self::Kernel,
            Event::Transfer(transfer) if transfer.is_fill => Self::Kernel,
            Event::Transfer(_) => Self::MemoryCopy,
            Event::Memory(_) => Self::MemoryAllocation,
            Event::Reading(_) => Self::Counters,
            Event::Samples(_) => Self::PcSampling,
            _ => return None,
        })
    }

    /// With the SDK's operation id, if it is one of ROCm's functions.
    pub(super) fn of_function(function: Option<&Function>) -> (Self, Option<u16>) {
        let known = function.and_then(|function| {
            let same_id = wavescope_rocm_api::FUNCTIONS.get(usize::from(function.id.0));
            let same = same_id.filter(|known| function.name == known.name);
            same.or_else(|| {
                let is_cuda = function.domain.as_bytes().starts_with(b"cuda");
                (!is_cuda).then(|| wavescope_rocm_api::find(&function.name.to_string_lossy()))?
            })
        });
        if let Some(known) = known
            && let Some(domain) = Self::of_table(known.table)
        {
            return (domain, Some(known.slot));
        }
        let domain = match function.map(|function| function.domain.as_bytes()) {
            Some(b"hsa") => Self::HsaCore,
            Some(b"rccl" | b"nccl") => Self::Rccl,
            _ => Self::HipRuntime,
        };
        (domain, None)
    }

    pub(super) fn of_table(table: Table) -> Option<Self> {
        Some(match table {
            Table::HsaCore => Self::HsaCore,
            Table::HsaAmdExt => Self::HsaAmd,
            Table::HsaImageExt => Self::HsaImage,
            Table::HsaFinalizer => Self::HsaFinalizer,
            Table::HipRuntime => Self::HipRuntime,
            Table::HipCompiler => Self::HipCompiler,
            Table::Rccl => Self::Rccl,
            Table::RocDecode => Self::RocDecode,
            Table::RocJpeg => Self::RocJpeg,
            _ => return None,
        })
    }

    /// The name of the SDK's kind of buffered record.
    pub(super) fn kind(self) -> &'static str {
        match self {
            Self::HsaCore => "HSA_CORE_API",
            Self::HsaAmd => "HSA_AMD_EXT_API",
            Self::HsaImage => "HSA_IMAGE_EXT_API",
            Self::HsaFinalizer => "HSA_FINALIZE_EXT_API",
            Self::HipRuntime => "HIP_RUNTIME_API_EXT",
            Self::HipCompiler => "HIP_COMPILER_API_EXT",
            Self::Marker => "MARKER_CORE_RANGE_API",
            Self::RocDecode => "ROCDECODE_API_EXT",
            _ => self.group().title(),
        }
    }

    pub(super) fn group(self) -> Group {
        match self {
            Self::HsaCore | Self::HsaAmd | Self::HsaImage | Self::HsaFinalizer => Group::Hsa,
            Self::HipRuntime | Self::HipCompiler => Group::Hip,
            Self::Marker => Group::Marker,
            Self::Kernel => Group::Kernel,
            Self::MemoryCopy => Group::MemoryCopy,
            Self::Counters => Group::Counters,
            Self::Rccl => Group::Rccl,
            Self::MemoryAllocation => Group::MemoryAllocation,
            Self::RocDecode => Group::RocDecode,
            Self::RocJpeg => Group::RocJpeg,
            Self::PcSampling => Group::PcSampling,
        }
    }
}

/// The domains that share a file and a table of statistics, in the order of the summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Group {
    Hsa,
    Hip,
    Marker,
    Kernel,
    MemoryCopy,
    Counters,
    Rccl,
    MemoryAllocation,
    RocDecode,
    RocJpeg,
    PcSampling,
}

impl Group {
    pub const COUNT: usize = Self::PcSampling as usize + 1;

    fn names(self) -> [&'static str; 2] {
        match self {
            Self::Hsa => ["HSA_API", "hsa_api"],
            Self::Hip => ["HIP_API", "hip_api"],
            Self::Marker => ["MARKER_API", "marker_api"],
            Self::Kernel => ["KERNEL_DISPATCH", "kernel"],
            Self::MemoryCopy => ["MEMORY_COPY", "memory_copy"],
            Self::Counters => ["COUNTER_COLLECTION", "counter_collection"],
            Self::Rccl => ["RCCL_API", "rccl_api"],
            Self::MemoryAllocation => ["MEMORY_ALLOCATION", "memory_allocation"],
            Self::RocDecode => ["ROCDECODE_API", "rocdecode_api"],
            Self::RocJpeg => ["ROCJPEG_API", "rocjpeg_api"],
            Self::PcSampling => ["PC_SAMPLING", "pc_sampling"],
        }
    }

    /// What statistics call it.
    pub fn title(self) -> &'static str {
        self.names()[0]
    }

    /// What timelines call it.
    pub fn category(self) -> &'static str {
        if self == Self::Kernel {
            "kernel_dispatch"
        } else {
            self.stem()
        }
    }

    /// What the names of its files begin with.
    pub fn stem(self) -> &'static str {
        self.names()[1]
    }
}
