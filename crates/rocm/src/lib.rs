//! Hooks for the HSA and HIP runtimes.

/// Prepares the hooks.
pub fn start() {}
