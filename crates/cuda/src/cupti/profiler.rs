//! Calls of CUPTI's interfaces for counters and sampling, and what their failures mean.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use wavescope_probe::libraries::Library;

use super::params::{ChipName, Initialize, Params};
use super::{Cupti, owned};

/// Why counters are refused to most users, and what to do about it.
pub const NO_PERMISSION: &str = "the NVIDIA driver lets only administrators read counters; run as \
    root (in a container, with --cap-add SYS_ADMIN), or put `options nvidia \
    NVreg_RestrictProfilingToAdminUsers=0` into a file in /etc/modprobe.d and reboot";

const IN_USE: &str = "a GPU's counters serve one process at a time, so stop other profilers, and \
    pause DCGM (`dcgmi profile --pause`)";

/// Calls a function of CUPTI with the members that are named, and gives the whole struct back.
macro_rules! call {
    ($cupti:expr => $params:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        $cupti.call($crate::cupti::params::$params {
            $($field $(: $value)?,)*
            ..$crate::cupti::params::$params::new()
        })
    };
}

pub(crate) use call;

impl Cupti {
    /// The error gives the cause and the remedy.
    ///
    /// # Safety
    /// The handles in `params` are live, and its pointers fit the sizes that it gives.
    pub unsafe fn call<P: Params>(&self, mut params: P) -> Result<P, String> {
        let name = || P::FUNCTION.to_string_lossy();
        // SAFETY: this is the type of all those functions.
        let function: Option<unsafe extern "C" fn(&mut P) -> i32> =
            unsafe { self.library.function(P::FUNCTION) };
        let Some(function) = function else {
            return Err(format!(
                "CUPTI {} lacks {}; install 12.6 or later, or name it in WAVESCOPE_CUPTI",
                self.version,
                name()
            ));
        };
        // SAFETY: the caller vouches for the members.
        let status = unsafe { function(&mut params) };
        let Err(error) = self.check(status) else {
            return Ok(params);
        };
        let meaning = match status {
            35 => return Err(NO_PERMISSION.into()),
            40 => "the host of this virtual machine has to allow profiling for its vGPU",
            1 | 10 | 17 => "please report it",
            8 => "leave more of the GPU's memory free",
            27 | 33 | 41..=45 => "this GPU, or the mode that it is in, does not offer that",
            46 => "use a CUPTI that is as new as the GPU",
            _ => IN_USE,
        };
        Err(format!("{} gave {error}; {meaning}", name()))
    }

    /// Comes before all else that concerns counters.
    pub fn start_profiler(&self) -> Result<(), String> {
        // CUPTI opens these by their bare names, and so misses the ones that lie beside it.
        let file = Path::new(OsStr::from_bytes(self.library.path.to_bytes()));
        for helper in ["libnvperf_host.so", "libnvperf_target.so"] {
            let _ = Library::open(&file.with_file_name(helper));
        }
        // SAFETY: the struct holds only its size.
        unsafe { self.call(Initialize::new()) }.map(drop)
    }

    /// Such as `GH100`.
    pub fn chip_name(&self, device: usize) -> Result<CString, String> {
        let params = ChipName {
            device,
            ..ChipName::new()
        };
        // SAFETY: CUPTI checks the number, and gives a constant string.
        unsafe { Ok(owned(self.call(params)?.name)) }
    }

    /// The number of a context's device.
    ///
    /// # Safety
    /// The context is live.
    pub unsafe fn device_of(&self, context: usize) -> Option<u32> {
        let mut device = 0;
        // SAFETY: the caller vouches for the handle.
        (unsafe { self.functions.device_id?(context, &mut device) } == 0).then_some(device)
    }
}
