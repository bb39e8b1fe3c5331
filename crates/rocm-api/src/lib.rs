//! The function tables of ROCm's libraries, and wrappers for their entries.
//!
//! HSA, HIP, ROCTx, RCCL, rocDecode and rocJPEG each call through a table that a profiler may
//! rewrite. [`FUNCTIONS`] describes every entry, [`RawTable`] reads and writes one table, and
//! [`wrap`] sends all of a table's calls through one [`Hook`]. The descriptions are generated from
//! `model/functions.txt`. This crate knows nothing of events or of who listens to them.

pub mod descriptor;
mod family;
mod function;
#[rustfmt::skip]
mod generated;
mod table;
mod tracer;
mod values;
mod wrapper;

pub use family::gpu_family;
pub use function::{ApiFunction, Kind, Param, Table, find};
pub use generated::{COUNT, FUNCTIONS};
pub use table::RawTable;
pub use tracer::{TRACER_ARGS_OFFSET, find_traced, tracer_hooks_offset};
pub use wrapper::{Hook, is_enabled, original, set_enabled, wrap};
