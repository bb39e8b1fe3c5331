//! The domains that can be traced, and the numbers that each goes by.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use wavescope_rocm_api::{ApiFunction, COUNT, Table};

use crate::abi::{
    BufferTracingKind as B, CallbackTracingKind as C, ExternalCorrelationIdRequestKind as R, *,
};
use crate::text;

/// One sort of activity. A kind of `NONE` means that the interface has no such service for it.
pub struct Domain {
    pub callback: C,
    pub buffer: B,
    /// The kind of buffer record that also holds the arguments.
    pub extended: B,
    pub request: R,
    pub operations: Operations,
}

pub enum Operations {
    /// The functions of a table, and the bytes that a payload has for arguments and for a result.
    Calls(Table, (usize, usize)),
    Named(Names),
    /// Pairs of ROCTx calls.
    Ranges,
    None,
}

macro_rules! domain {
    ($kind:ident, $operations:expr) => {
        domain!($kind, $kind, $kind, $operations)
    };
    ($callback:ident, $buffer:ident, $request:ident, $operations:expr) => {
        Domain {
            callback: C::$callback,
            buffer: B::$buffer,
            extended: B::NONE,
            request: R::$request,
            operations: $operations,
        }
    };
}

const fn calls<Arguments, Returned>(table: Table) -> Operations {
    Operations::Calls(table, (size_of::<Arguments>(), size_of::<Returned>()))
}

use Operations::Named;

static HSA_CORE: Domain = domain!(
    HSA_CORE_API,
    calls::<HsaApiArgs, HsaApiRetval>(Table::HsaCore)
);
static HSA_AMD: Domain = domain!(
    HSA_AMD_EXT_API,
    calls::<HsaApiArgs, HsaApiRetval>(Table::HsaAmdExt)
);
static HSA_IMAGE: Domain = domain!(
    HSA_IMAGE_EXT_API,
    calls::<HsaApiArgs, HsaApiRetval>(Table::HsaImageExt)
);
static HSA_FINALIZER: Domain = domain!(
    HSA_FINALIZE_EXT_API,
    calls::<HsaApiArgs, HsaApiRetval>(Table::HsaFinalizer)
);
static HIP: Domain = Domain {
    extended: B::HIP_RUNTIME_API_EXT,
    ..domain!(
        HIP_RUNTIME_API,
        calls::<HipApiArgs, HipApiRetval>(Table::HipRuntime)
    )
};
static HIP_COMPILER: Domain = Domain {
    extended: B::HIP_COMPILER_API_EXT,
    ..domain!(
        HIP_COMPILER_API,
        calls::<HipApiArgs, HipApiRetval>(Table::HipCompiler)
    )
};
static MARKER: Domain = domain!(
    MARKER_CORE_API,
    calls::<MarkerApiArgs, MarkerApiRetval>(Table::RoctxCore)
);
static MARKER_CONTROL: Domain = domain!(
    MARKER_CONTROL_API,
    calls::<MarkerApiArgs, MarkerApiRetval>(Table::RoctxControl)
);
static MARKER_NAME: Domain = domain!(
    MARKER_NAME_API,
    calls::<MarkerApiArgs, MarkerApiRetval>(Table::RoctxName)
);
static RCCL: Domain = domain!(RCCL_API, calls::<RcclApiArgs, RcclApiRetval>(Table::Rccl));
static ROCDECODE: Domain = Domain {
    extended: B::ROCDECODE_API_EXT,
    ..domain!(
        ROCDECODE_API,
        calls::<RocdecodeApiArgs, RocdecodeApiRetval>(Table::RocDecode)
    )
};
static ROCJPEG: Domain = domain!(
    ROCJPEG_API,
    calls::<RocjpegApiArgs, RocjpegApiRetval>(Table::RocJpeg)
);

pub static RANGE: Domain = domain!(MARKER_CORE_RANGE_API, Operations::Ranges);
pub static DISPATCH: Domain = domain!(KERNEL_DISPATCH, Named(KernelDispatchOperation::NAMES));
pub static COPY: Domain = domain!(MEMORY_COPY, Named(MemoryCopyOperation::NAMES));
pub static ALLOCATION: Domain = domain!(MEMORY_ALLOCATION, Named(MemoryAllocationOperation::NAMES));
pub static SCRATCH: Domain = domain!(SCRATCH_MEMORY, Named(ScratchMemoryOperation::NAMES));
pub static CODE_OBJECT: Domain =
    domain!(CODE_OBJECT, NONE, NONE, Named(CodeObjectOperation::NAMES));
pub static STREAM: Domain = domain!(HIP_STREAM, NONE, NONE, Named(HipStreamOperation::NAMES));
pub static RUNTIME: Domain = domain!(
    RUNTIME_INITIALIZATION,
    RUNTIME_INITIALIZATION,
    NONE,
    Named(RuntimeInitializationOperation::NAMES)
);
pub static RETIREMENT: Domain = domain!(NONE, CORRELATION_ID_RETIREMENT, NONE, Operations::None);

#[rustfmt::skip]
static ALL: [&Domain; 21] = [
    &HSA_CORE, &HSA_AMD, &HSA_IMAGE, &HSA_FINALIZER, &HIP, &HIP_COMPILER, &MARKER, &MARKER_CONTROL,
    &MARKER_NAME, &RCCL, &ROCDECODE, &ROCJPEG, &RANGE, &DISPATCH, &COPY, &ALLOCATION, &SCRATCH,
    &CODE_OBJECT, &STREAM, &RUNTIME, &RETIREMENT,
];

impl Domain {
    #[inline]
    pub fn of_table(table: Table) -> Option<&'static Self> {
        Some(match table {
            Table::HsaCore => &HSA_CORE,
            Table::HsaAmdExt => &HSA_AMD,
            Table::HsaImageExt => &HSA_IMAGE,
            Table::HsaFinalizer => &HSA_FINALIZER,
            Table::HsaPcSampling => return None,
            Table::HipRuntime => &HIP,
            Table::HipCompiler => &HIP_COMPILER,
            Table::RoctxCore => &MARKER,
            Table::RoctxControl => &MARKER_CONTROL,
            Table::RoctxName => &MARKER_NAME,
            Table::Rccl => &RCCL,
            Table::RocDecode => &ROCDECODE,
            Table::RocJpeg => &ROCJPEG,
        })
    }

    pub fn of_callback(kind: C) -> Result<&'static Self> {
        Self::find(C::NAMES, kind.0, |domain| domain.callback == kind)
    }

    pub fn of_buffer(kind: B) -> Result<&'static Self> {
        Self::find(B::NAMES, kind.0, |domain| {
            domain.buffer == kind || domain.extended == kind
        })
    }

    fn find(names: Names, kind: i32, matches: impl Fn(&Self) -> bool) -> Result<&'static Self> {
        if kind == 0 || names.full(kind).is_none() {
            return Err(Status::ERROR_KIND_NOT_FOUND);
        }
        ALL.into_iter()
            .find(|domain| matches(domain))
            .ok_or(Status::ERROR_NOT_IMPLEMENTED)
    }

    /// The bytes that a call's payload has for the arguments, and for the result.
    pub fn payload_sizes(&self) -> (usize, usize) {
        match self.operations {
            Operations::Calls(_, sizes) => sizes,
            Operations::Ranges => MARKER.payload_sizes(),
            _ => (0, 0),
        }
    }

    /// Operations are numbered from 0, without gaps.
    pub fn operation_count(&self) -> i32 {
        let count = match self.operations {
            Operations::Calls(table, _) => table.functions().len(),
            Named(names) => names.values().count(),
            Operations::Ranges => MarkerCoreRangeApiId::LAST.0 as usize,
            Operations::None => 0,
        };
        count as i32
    }

    pub fn operation_name(&self, operation: i32) -> Option<&'static CStr> {
        match self.operations {
            Operations::Calls(..) => {
                // Tools ask for each record, on many threads.
                static NAMES: [OnceLock<CString>; COUNT] = [const { OnceLock::new() }; _];
                let function = self.function(operation).ok()?;
                Some(
                    NAMES[usize::from(function.index)]
                        .get_or_init(|| text::c_string(function.name)),
                )
            }
            Named(names) => names.qualified(operation),
            Operations::Ranges => MarkerCoreRangeApiId::NAMES
                .short(operation)
                .filter(|_| operation >= 0),
            Operations::None => None,
        }
    }

    /// The function whose arguments an operation's payload holds.
    pub fn function(&self, operation: i32) -> Result<&'static ApiFunction> {
        let (table, slot) = match self.operations {
            Operations::Calls(table, _) => (table, Some(operation as usize)),
            // roctxMarkA, roctxRangePushA, roctxRangeStartA and roctxGetThreadId.
            Operations::Ranges => (
                Table::RoctxCore,
                [0, 1, 3, 5].get(operation as usize).copied(),
            ),
            _ => return Err(Status::ERROR_NOT_IMPLEMENTED),
        };
        slot.and_then(|slot| table.functions().get(slot))
            .ok_or(Status::ERROR_OPERATION_NOT_FOUND)
    }
}
