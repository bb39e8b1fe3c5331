//! Hooks for NVIDIA's runtimes. `docs/nvidia.md` says what they record and what that costs.
//!
//! The driver calls `InitializeInjection` when CUDA starts, and [`session`] then subscribes to
//! CUPTI and [`switches`] on what is wanted. Its [`callbacks`] bring [`calls`] on the program's
//! threads. GPU work comes as records in buffers, which a thread of ours reads ([`activity`]). In a
//! pause we may [`restart`] CUPTI. NVTX needs none ([`nvtx`]). Hardware [`counters`] are read only
//! on request.

#![allow(rustdoc::private_intra_doc_links, reason = "they map the crate")]

mod activity;
mod call_data;
mod callbacks;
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
mod restart;
mod session;
pub mod settings;
mod streams;
mod switches;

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
