//! Questions asked of a trace.
//!
//! A report streams some [`Source`]s, mostly with [`Catalog::read`]. The catalog keeps what exists
//! (processes, devices, names) and what is doubtful; the report sees each activity record once in
//! a pass, and keeps of it only what fits in bounded memory or a temporary file.

#![forbid(unsafe_code)]

pub mod advice;
mod catalog;
mod caveats;
pub mod cut;
pub mod diff;
mod error;
pub mod json;
pub mod limits;
pub mod names;
mod process;
pub mod sort;
pub mod spreadsheet;
pub mod sql;
pub mod summary;
pub mod terminal;
mod unfinished;

pub use catalog::{Catalog, Gpu, Gpus, Source, TraceFile};
pub use caveats::Caveat;
pub use error::Error;
pub use process::{Counts, Extent, TracedProcess};
