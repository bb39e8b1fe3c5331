//! The C interface of rocprofiler-sdk 1.0.0, served from Wavescope's ROCm hooks.
//!
//! `librocprofiler-sdk.so.1` only jumps to the functions that `exports` defines here.
//!
//! | part | modules |
//! |---|---|
//! | tools and what they set up | `discovery`, `tools`, `context`, `buffer`, `callback_thread` |
//! | what every report has | `operation`, `correlation`, `external`, `clock` |
//! | from the hooks to each domain's reports | `hooks`, `domains`, `tables` |
//! | hardware counters and PC sampling | `counters`, `sampling` |
//! | questions | `agents`, `arguments`, `kinds`, `status` |
//!
//! No tool's code runs while a lock of ours is held, so a tool may call anything from anywhere.

mod abi;
mod agents;
mod arguments;
mod buffer;
mod callback_thread;
mod clock;
mod context;
mod correlation;
mod counters;
mod discovery;
mod domains;
mod exports;
mod external;
mod fork;
mod hooks;
mod kinds;
mod operation;
mod per_thread;
mod sampling;
mod status;
mod tables;
mod tools;

use wavescope_rocm::foreign::{self, text, warn};

pub use hooks::install;

const VERSION: abi::VersionTriplet = abi::VersionTriplet {
    major: 1,
    minor: 0,
    patch: 0,
};
const VERSION_NUMBER: u32 = VERSION.major * 10_000 + VERSION.minor * 100 + VERSION.patch;
const VERSION_TEXT: &std::ffi::CStr = c"1.0.0";
