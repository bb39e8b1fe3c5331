//! The directory that stands for a machine's GPU files while a program runs.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::topology::{self, Node};
use crate::{Config, Error, Result};

/// The environment variable that tells the preloaded library where the directory is.
pub(crate) const ROOT_VARIABLE: &str = "WAVESCOPE_VGPU_ROOT";
/// The file in the directory that holds the [`Config`].
pub(crate) const SETTINGS_FILE: &str = "settings";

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
        for folder in ["amdgpu", "dev/dri"] {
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
