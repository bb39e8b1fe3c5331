//! Where things are.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::cache::lock;
use crate::wavescope;

/// The root of the source tree.
pub fn repository() -> &'static Path {
    let this_crate = Path::new(env!("CARGO_MANIFEST_DIR"));
    this_crate.ancestors().nth(2).expect("crates/testkit")
}

/// The directory that holds ROCm stacks, tools and compiled programs. All checkouts share it.
pub fn cache_dir() -> PathBuf {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let absolute = |name| variable(name).filter(|path| path.is_absolute());
    absolute("WAVESCOPE_TEST_CACHE")
        .or_else(|| Some(absolute("XDG_CACHE_HOME")?.join("wavescope")))
        .or_else(|| Some(absolute("HOME")?.join(".cache/wavescope")))
        .expect("no cache directory: set WAVESCOPE_TEST_CACHE to an absolute path")
}

/// A file or directory that `cargo xtask setup` installs under `tools/` in the cache.
#[track_caller]
pub fn tool(relative: &str) -> PathBuf {
    let path = cache_dir().join("tools").join(relative);
    assert!(
        path.exists(),
        "{} is missing: run `cargo xtask setup`",
        path.display()
    );
    path
}

/// The `wavescope` executable that Cargo built beside the running test or benchmark.
pub fn wavescope_path() -> PathBuf {
    if let Some(path) = env::var_os("CARGO_BIN_EXE_wavescope") {
        return path.into();
    }
    let this = env::current_exe().expect("the running executable");
    let mut candidates = this.ancestors().skip(1).map(|dir| dir.join("wavescope"));
    candidates
        .find(|path| path.is_file())
        .expect("no wavescope executable beside this one: run `cargo build`")
}

/// A prefix that holds `wavescope install` of the executable under test. Tests must not change it.
pub fn installation() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let built = wavescope_path();
        let prefix = built.with_file_name("test-installation");
        let _guard = lock(&prefix);
        let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
        if modified(&prefix.join("bin/wavescope")) < modified(&built) {
            let install = wavescope().args(["install", "--prefix"]).arg(&prefix);
            install.succeed();
        }
        prefix
    })
}
