//! What the end-to-end tests share: ROCm stacks, a compiler with a cache, and ways to run
//! `wavescope` and to query what it recorded.
//!
//! ```ignore
//! #[test]
//! #[ignore = "needs ROCm: run `cargo xtask test`"]
//! fn every_launch_is_recorded() {
//!     let program = Build::hip("tests/recording/programs/saxpy.hip").program();
//!     let recording = record(&program).arg("3").trace();
//!     assert_eq!(recording.int("SELECT count(*) FROM kernels WHERE NOT internal"), 3);
//! }
//! ```
//!
//! Everything here panics when it fails, with all that is needed to see why.

pub mod bench;
mod cache;
mod compile;
mod output;
mod perfetto;
mod places;
mod run;
mod running;
mod stack;
mod trace;

pub use cache::source;
pub use compile::Build;
pub use output::Output;
pub use perfetto::Perfetto;
pub use places::{cache_dir, installation, repository, tool, wavescope_path};
pub use run::{Run, record, vgpu, wavescope};
pub use running::Running;
pub use rustix::process::Signal;
pub use stack::{STACK_VARIABLE, Stack, stack};
pub use tempfile::TempDir;
pub use trace::{Recording, Row, Trace};

/// A new directory that is removed on drop.
pub fn temp_dir() -> TempDir {
    TempDir::with_prefix("wavescope-test-").expect("a temporary directory")
}

/// How often to repeat a test of a race: `few` times, or `many` under `cargo xtask test --stress`.
pub fn repeats(few: u32, many: u32) -> u32 {
    std::env::var_os(STRESS_VARIABLE).map_or(few, |_| many)
}

/// The environment variable that asks for many [`repeats`].
pub const STRESS_VARIABLE: &str = "WAVESCOPE_TEST_STRESS";
