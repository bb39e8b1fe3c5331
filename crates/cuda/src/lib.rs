//! Hooks for NVIDIA's runtimes. `docs/nvidia.md` says what they record and what that costs.
//!
//! The driver calls `InitializeInjection` when CUDA starts, and [`session`] then subscribes to
//! CUPTI. Calls come as callbacks on the program's threads ([`calls`]). GPU work comes as records
//! in buffers, which a thread of ours reads ([`activity`]). NVTX needs no CUPTI ([`nvtx`]).
//! Hardware [`counters`] are read only on request.

#![allow(rustdoc::private_intra_doc_links, reason = "they map the crate")]

mod activity;
mod calls;
mod counters;
mod cupti;
pub mod driver;
mod faults;
mod functions;
mod library;
mod local_memory;
mod nvtx;
mod other_tools;
mod session;
pub mod settings;
mod streams;

/// For the fuzz targets.
#[doc(hidden)]
pub use activity::{decode, layout, origins};
pub use counters::{Chip, NativeMetric, Scope};
pub use cupti::profiler::NO_PERMISSION;
pub use cupti::{CUPTI_REMEDY, Faults, Found, Version, find_cupti};

/// Reads the settings. Call it at load, since the program may change its environment later.
pub fn start() {
    settings::get();
}
