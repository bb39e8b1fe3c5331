//! An interpreter for AMD GPU machine code (gfx90a and gfx942).
//!
//! The caller owns memory, queues and threads; this crate owns everything inside a workgroup:
//! registers, the local data share (LDS), private (scratch) memory and barriers.
//!
//! 1. Implement [`Memory`], and keep one [`CodeCache`] per device.
//! 2. Turn each kernel dispatch packet into a [`Launch`], and that into a [`Dispatch`].
//! 3. On any number of threads, [`Workgroup::start`] each of the dispatch's workgroups and
//!    [`Workgroup::run`] it until it has [`Progress::Finished`]. An [`Observer`] counts and samples.

mod code;
mod counts;
mod decode;
mod descriptor;
mod dispatch;
mod execute;
mod fault;
mod host;
mod instruction;
mod lanes;
pub mod listing;
mod memory;
mod ops;
mod wave;
mod workgroup;

pub use code::CodeCache;
pub use counts::{BySize, CHANNELS, Count, Counts, Requests};
pub use dispatch::{Dispatch, Launch, Location};
pub use execute::{Observer, Sample};
pub use fault::{Cause, Fault};
pub use memory::{Memory, Span};
pub use workgroup::{Progress, Workgroup};

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    /// CDNA 2: MI210 and MI250.
    Gfx90a,
    /// CDNA 3: MI300.
    Gfx942,
}
