//! Reads the small texts in which Linux and ROCm describe a machine and its processes.
//!
//! Each reader takes any bytes, and passes over what it does not understand.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod gpus;
pub mod machine;
pub mod process;
