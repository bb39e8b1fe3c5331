//! The C interfaces of roctracer 4.1 and rocprofiler v1, served from Wavescope's ROCm hooks.
//!
//! `libroctracer64.so.4` and `librocprofiler64.so.1` only jump to the functions defined here.
//!
//! | part | modules |
//! |---|---|
//! | roctracer | `tracer` |
//! | rocprofiler v1 | `v1` |
//! | what both report of HSA's memory and code | `events`, `code` |
//! | the ROCm hooks, and our own calls into HSA | `hooks`, `hsa` |
//! | how a tool is called, and told of an error | `tool` |
//!
//! No tool's code runs while a lock of ours is held, so a tool may call anything from anywhere.

mod code;
mod events;
mod hooks;
mod hsa;
mod tool;
mod tracer;
mod v1;

pub use hooks::install;
