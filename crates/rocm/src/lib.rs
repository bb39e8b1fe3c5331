//! Hooks for ROCm's runtimes: they turn what HSA, HIP and ROCTx do into the probe's events.
//!
//! - [`entry`] has the ways in. Both end in the same hooks.
//! - `hip` watches HIP's calls, and says on each thread what the current call is for.
//! - `hsa` sees every queue, packet, copy and code object, HIP's included.
//! - `work` joins the two: it gives each packet and copy its origin, and waits for its times.
//! - [`counters`] puts packets of its own around kernels, or beside them.
//! - [`sampling`] has HSA sample where waves are.
//! - [`observer`] shows the same hooks, with all their detail, to one of AMD's tool interfaces.
//! - [`foreign`] is how those interfaces call a tool, and give it text.
//!
//! No lock of ours is held while a subscriber runs, or while another lock of ours is taken.

mod args;
pub mod counters;
mod devices;
pub mod entry;
pub mod foreign;
mod functions;
mod hip;
mod hsa;
mod memo;
mod memory;
pub mod observer;
mod rccl;
mod roctracer;
mod roctx;
mod routes;
pub mod sampling;
mod work;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Set in the child of a process that had started HSA. The GPU is its parent's, and so are any
/// locks that other threads held at the fork.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Runs our side of a GPU hook: guarded against panics, and not at all in a forked child.
#[inline(always)]
fn hook<T>(ours: impl FnOnce() -> T) -> Option<T> {
    if IS_FORKED.load(Relaxed) {
        None
    } else {
        wavescope_probe::guard(ours)
    }
}
