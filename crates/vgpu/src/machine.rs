//! The directory that stands for a machine's GPU files while a program runs.

use std::ffi::{CStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use tempfile::TempDir;

use crate::topology::{self, Node};
use crate::{Config, Error, Result};

/// The environment variable that tells the preloaded library where the directory is.
const ROOT_VARIABLE: &str = "WAVESCOPE_VGPU_ROOT";
/// The file in the directory that holds the [`Config`].
const SETTINGS_FILE: &str = "settings";

/// The start of each file name that is served from the directory, and what replaces it.
const REDIRECTS: [(&str, &str); 6] = [
    ("/dev/kfd", DEVICE_FILES[0]),
    ("/dev/dri/renderD", DEVICE_FILES[1]),
    ("/sys/devices/virtual/kfd/kfd", "kfd"),
    ("/sys/class/kfd/kfd", "kfd"),
    ("/sys/module/amdgpu", "amdgpu"),
    ("/proc/modules", "modules"),
];
const DEVICE_FILES: [&str; 2] = ["dev/kfd", "dev/dri/renderD"];

/// A virtual machine's files, in a private temporary directory that is removed on drop.
#[derive(Debug)]
pub struct Machine {
    root: TempDir,
    topology: PathBuf,
}

impl Machine {
    /// Checks the configuration and writes the machine's files.
    pub fn create(config: &Config) -> Result<Self> {
        config.check()?;
        let mut config = config.clone();
        if let Some(path) = &mut config.dispatch_log {
            let log = fs::File::options().create(true).append(true).open(&path);
            // The program may change its directory before it opens the log.
            let absolute = log.and_then(|_| std::path::absolute(&path));
            *path = absolute.map_err(|cause| Error::File {
                action: format!("write the dispatch log {path:?}"),
                cause,
            })?;
        }
        Self::write(&config).map_err(|cause| Error::File {
            action: "write the virtual GPU's files (set TMPDIR to a writable directory)".into(),
            cause,
        })
    }

    fn write(config: &Config) -> io::Result<Self> {
        let root = TempDir::with_prefix("wavescope-vgpu-")?;
        let dir = root.path();
        let topology = dir.join("kfd/topology");
        topology::write(&topology, config)?;
        fs::write(dir.join(SETTINGS_FILE), config.to_string())?;
        fs::write(dir.join("modules"), "amdgpu 4096 0 - Live 0x0\n")?;
        for folder in ["amdgpu/holders", "dev/dri"] {
            fs::create_dir_all(dir.join(folder))?;
        }
        fs::write(dir.join("amdgpu/initstate"), "live\n")?;
        // These answer `stat` and `access` as character devices. Opening them goes to the driver.
        symlink("/dev/null", dir.join("dev/kfd"))?;
        for node in Node::all(config) {
            let name = format!("dev/dri/renderD{}", node.render_minor());
            symlink("/dev/null", dir.join(name))?;
        }
        Ok(Self { root, topology })
    }

    /// The variables that a program needs, apart from `LD_PRELOAD`.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        vec![(ROOT_VARIABLE.into(), self.root.path().into())]
    }

    /// The directory that the program sees as `/sys/devices/virtual/kfd/kfd/topology`.
    pub fn topology_dir(&self) -> &Path {
        &self.topology
    }
}

/// The directory of the machine that this process was started on, if any.
fn root() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<OsString>> = OnceLock::new();
    let root = ROOT.get_or_init(|| std::env::var_os(ROOT_VARIABLE));
    root.as_deref().map(Path::new)
}

/// Reads the environment now, before the program can change it.
pub fn remember_machine() {
    root();
}

/// The configuration of the machine that this process was started on.
pub(crate) fn current_config() -> Result<Config> {
    let path = root().unwrap_or(Path::new("")).join(SETTINGS_FILE);
    let text = fs::read_to_string(&path).map_err(|cause| Error::File {
        action: format!("read {path:?}, which lasts only as long as the launcher"),
        cause,
    })?;
    let config: Config = text.parse()?;
    config.check().map(|()| config)
}

/// Room for a redirected file name. It is small, because `open` may be called on a signal stack.
pub type PathBuffer = [u8; 512];

/// Where a file of the virtual machine really is.
pub struct Redirect<'a> {
    /// The name to give the operating system.
    pub path: &'a CStr,
    /// Whether opening it, if it exists, should lead to [`crate::open_device`].
    pub device: bool,
}

/// Finds the virtual machine's file of this name. It neither allocates nor locks.
pub fn redirect<'a>(path: &CStr, buffer: &'a mut PathBuffer) -> Option<Redirect<'a>> {
    let (target, rest) = REDIRECTS.iter().find_map(|(prefix, target)| {
        Some((target, path.to_bytes().strip_prefix(prefix.as_bytes())?))
    })?;
    let root = root()?.as_os_str().as_bytes();
    let mut unused = &mut buffer[..];
    for part in [root, b"/", target.as_bytes(), rest, b"\0"] {
        unused.write_all(part).ok()?;
    }
    Some(Redirect {
        path: CStr::from_bytes_until_nul(buffer).ok()?,
        device: DEVICE_FILES.contains(target),
    })
}
