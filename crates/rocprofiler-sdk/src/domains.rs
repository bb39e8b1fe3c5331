//! Turns what the hooks see into the callbacks and records of each domain.

pub mod allocations;
pub mod calls;
pub mod code;
pub mod hip_callbacks;
pub mod ranges;
pub mod runtimes;
pub mod scratch;
pub mod streams;
pub mod timed;
pub mod work;
