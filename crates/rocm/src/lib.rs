//! Hooks for the HSA and HIP runtimes.
