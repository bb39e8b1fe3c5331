//! The shared object that is loaded into a traced process.
//!
//! It holds all of Wavescope's state in that process: the hooks, whose entry points it exports,
//! the recorder, and the host of tools. The thin libraries with other people's names only jump
//! into it.

mod announced;
mod kokkos;
mod recorder;
mod tools;

wavescope_rocm::export_entry_points!(start);

fn start() {
    recorder::start();
    tools::start();
    wavescope_rocm::counters::record();
    wavescope_rocm::sampling::record();
    wavescope_cuda::start();
    wavescope_rocprofiler_sdk::install();
    wavescope_rocprofiler_legacy::install();
}
