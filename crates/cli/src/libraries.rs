//! Finds the shared libraries that are loaded into a program, and unpacks them if need be.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;

use crate::Payload;
use crate::error::{Remedy, explain};

/// The environment variable that names a directory of libraries to use as they are.
pub const OVERRIDE_VARIABLE: &str = "WAVESCOPE_LIB_DIR";

/// How the libraries were found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// [`OVERRIDE_VARIABLE`] names their directory.
    Override,
    /// They are in the `lib` directory beside the executable's `bin`.
    Installation,
    /// They were unpacked from the executable.
    Cache,
}

/// A directory that holds the libraries, at a path that the dynamic linker's variables can carry.
#[derive(Debug)]
pub struct Libraries {
    dir: PathBuf,
    origin: Origin,
}

impl Libraries {
    /// Takes the override, else this build's installation, else a private cache.
    pub fn locate() -> Result<Self> {
        if let Some(dir) = variable(OVERRIDE_VARIABLE) {
            return Self::overridden(&dir)
                .with_context(|| format!("cannot use {OVERRIDE_VARIABLE}={}", dir.display()))
                .remedy("unset it, or name the lib directory that `wavescope install` wrote");
        }
        let payload = Payload::current();
        if let Some(prefix) = own_prefix()
            && payload.is_in(&prefix)
            && check_loadable(&prefix).is_ok()
        {
            return Ok(Self::under(&prefix, Origin::Installation));
        }
        let mut refusals = String::new();
        for cache in cache_dirs() {
            match unpack_into(&cache, payload) {
                Ok(prefix) => return Ok(Self::under(&prefix, Origin::Cache)),
                Err(why) => refusals += &format!("\n  {}: {}", cache.display(), explain(&why).0),
            }
        }
        Err(anyhow!("no place to unpack the libraries:{refusals}"))
            .remedy("set XDG_CACHE_HOME to a directory that you can write to and run programs from")
    }

    fn overridden(dir: &Path) -> Result<Self> {
        let libraries = Self {
            dir: path::absolute(dir)?,
            origin: Origin::Override,
        };
        for library in [libraries.inject(), libraries.vgpu()] {
            ensure!(library.is_file(), "there is no {}", library.display());
        }
        check_loadable(&libraries.dir)?;
        Ok(libraries)
    }

    fn under(prefix: &Path, origin: Origin) -> Self {
        let dir = prefix.join("lib");
        Self { dir, origin }
    }

    /// How they were found.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The directory of all the libraries, those with AMD's names included.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// `libwavescope.so`, which holds the hooks and the recorder.
    pub fn inject(&self) -> PathBuf {
        self.dir.join("libwavescope.so")
    }

    /// `libwavescope_vgpu.so`, the virtual GPU.
    pub fn vgpu(&self) -> PathBuf {
        self.dir.join("libwavescope_vgpu.so")
    }

    /// The tool that Kokkos loads.
    pub fn kokkos(&self) -> PathBuf {
        self.dir.join("libwavescope_kokkos.so")
    }

    /// A directory with just the ROCTx libraries. On a search path, it shadows nothing else.
    pub fn roctx_dir(&self) -> PathBuf {
        self.dir.join("wavescope-roctx")
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

fn own_prefix() -> Option<PathBuf> {
    Some(env::current_exe().ok()?.parent()?.parent()?.into())
}

/// Where the libraries may be unpacked, best first.
fn cache_dirs() -> impl Iterator<Item = PathBuf> {
    let absolute = |name| variable(name).filter(|dir| dir.is_absolute());
    let home = absolute("HOME").filter(|home| home.is_dir());
    let personal = [absolute("XDG_CACHE_HOME"), home.map(|h| h.join(".cache"))];
    let personal = personal.into_iter().flatten();
    let shared = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    let shared = absolute("TMPDIR").into_iter().chain(shared);
    let user = format!("wavescope-{}", geteuid().as_raw());
    (personal.map(|dir| dir.join("wavescope/libraries"))).chain(shared.map(move |d| d.join(&user)))
}

/// Returns the prefix, inside `cache`, that holds `payload`.
fn unpack_into(cache: &Path, payload: &Payload) -> Result<PathBuf> {
    check_spelling(cache)?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(cache)?;
    // Whoever can write here can run code as this user.
    let dir = fs::symlink_metadata(cache)?;
    let is_private = dir.is_dir() && dir.uid() == geteuid().as_raw() && dir.mode() & 0o022 == 0;
    ensure!(is_private, "it is not a directory of yours alone");
    check_loadable(cache)?;
    let prefix = cache.join(payload.digest);
    if !payload.is_in(&prefix) {
        payload.unpack(&prefix)?;
    }
    Ok(prefix)
}

/// Checks that the dynamic linker can load libraries from `dir`.
fn check_loadable(dir: &Path) -> Result<()> {
    check_spelling(dir)?;
    if statvfs(dir)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        bail!("its file system is mounted noexec");
    }
    Ok(())
}

/// `LD_PRELOAD` and `LD_LIBRARY_PATH` have separators and substitutions, but no way to quote them.
fn check_spelling(dir: &Path) -> Result<()> {
    let text = dir.to_string_lossy();
    match text.chars().find(|c| " :;$".contains(*c)) {
        Some(c) => bail!("the dynamic linker cannot be given a path with {c:?} in it"),
        None => Ok(()),
    }
}
