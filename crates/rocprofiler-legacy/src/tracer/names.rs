//! The ids and names of operations.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use wavescope_probe::libraries;
use wavescope_rocm_api::{self as api, ApiFunction, FUNCTIONS, Table};

use crate::tool;

pub const HSA_OPS: [&CStr; 4] = [c"DISPATCH", c"COPY", c"BARRIER", c"PCSAMPLE"];
pub const ROCTX: [&CStr; 5] = [
    c"roctxMarkA",
    c"roctxRangePushA",
    c"roctxRangePop",
    c"roctxRangeStartA",
    c"roctxRangeStop",
];

/// The kinds of HIP's work, which are OpenCL's numbers for commands.
pub const KERNEL: u32 = 0x11f0;
pub const DEVICE_TO_HOST: u32 = 0x11f3;
pub const HOST_TO_DEVICE: u32 = 0x11f4;
pub const DEVICE_TO_DEVICE: u32 = 0x11f5;
pub const FILL: u32 = 0x1207;

pub fn of_kind(kind: u32) -> &'static CStr {
    match kind {
        KERNEL => c"KernelExecution",
        DEVICE_TO_HOST => c"CopyDeviceToHost",
        HOST_TO_DEVICE => c"CopyHostToDevice",
        DEVICE_TO_DEVICE => c"CopyDeviceToDevice",
        FILL => c"FillBuffer",
        _ => c"Unknown command kind",
    }
}

/// By id: the core, AMD and image tables, which come first among all functions.
pub fn hsa_functions() -> &'static [ApiFunction] {
    &FUNCTIONS[..usize::from(Table::HsaFinalizer.functions()[0].index)]
}

/// More than any HIP has.
pub const HIP_IDS: u32 = 1024;

/// The numbering of the HIP that is loaded. Versions differ.
pub struct Hip {
    /// By id.
    pub names: Vec<&'static CStr>,
    /// By a function's index.
    ids: Vec<Option<u32>>,
    /// Where `hip_api_data_t` has `phase_data`, if it does.
    pub phase_data_offset: Option<usize>,
}

static HIP: OnceLock<Hip> = OnceLock::new();

impl Hip {
    /// Unlike [`Hip::ask`], this never calls HIP, which may be in the middle of starting.
    pub fn known() -> Option<&'static Self> {
        HIP.get()
    }

    /// `None` if no HIP is loaded.
    pub fn ask() -> Option<&'static Self> {
        HIP.get().or_else(|| {
            let hip = tool::call(Self::read)?;
            Some(HIP.get_or_init(|| hip))
        })
    }

    fn read() -> Option<Self> {
        let library = libraries::find("libamdhip64").into_iter().next()?;
        // SAFETY: this is the function's signature.
        let name_of =
            unsafe { library.function::<extern "C" fn(u32) -> *const c_char>(c"hipApiName") }?;
        // SAFETY: it answers any id with a static string, and the library stays loaded.
        let names = Vec::from_iter((0..HIP_IDS).map(|id| unsafe { CStr::from_ptr(name_of(id)) }));
        let (mut ids, mut highest) = (vec![None; api::COUNT], 0);
        for (id, name) in (0..).zip(&names).filter(|(_, name)| **name != c"unknown") {
            highest = id;
            if let Some(function) = api::find_traced(&name.to_string_lossy()) {
                ids[usize::from(function.index)] = Some(id);
                // HIP reports a function's form for per-thread streams under the same id.
                if let Some(twin) = api::find(&format!("{}_spt", function.name)) {
                    ids[usize::from(twin.index)] = Some(id);
                }
            }
        }
        let phase_data_offset = api::tracer_hooks_offset(highest).map(|offset| offset - 24);
        Some(Self {
            names,
            ids,
            phase_data_offset,
        })
    }

    pub fn id(&self, function: &ApiFunction) -> Option<u32> {
        self.ids[usize::from(function.index)]
    }
}
