//! Other people's programs that the tests use. Tests find them with `wavescope_testkit::tool`.

use anyhow::Result;
use wavescope_testkit::cache_dir;

use super::apt;

/// Installs every tool.
pub fn ensure_all() -> Result<()> {
    amd_roctx()
}

/// AMD's own `libroctx64`, for programs that bring a copy. This build runs on every stack.
fn amd_roctx() -> Result<()> {
    let dir = cache_dir().join("tools/amd-roctx");
    apt::unpack("trixie", &["libroctx64-4", "libroctx-dev"], &dir)
}
