//! Where AMD's aqlprofile library is. It writes the commands that drive a real GPU's counters.

use std::path::{Path, PathBuf};

use crate::{Error, Hardware};

/// The environment variable that names the library's file, or is `builtin`.
const VARIABLE: &str = "WAVESCOPE_AQLPROFILE";

/// The library's names, the versioned one first.
const NAMES: [&str; 2] = ["libhsa-amd-aqlprofile64.so.1", "libhsa-amd-aqlprofile64.so"];

/// Who writes the commands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Builder {
    /// That library.
    Library(PathBuf),
    /// Wavescope, which knows gfx90a and gfx942.
    Builtin,
}

impl Builder {
    /// What the environment asks for, else the library if it is in `directories` or in ROCm's usual
    /// place. Failing that, only a virtual GPU gets the built-in builder.
    pub fn choose(hardware: &Hardware, directories: &[PathBuf]) -> Result<Self, Error> {
        let missing = |place: &str| Error::NoAqlprofile {
            place: place.into(),
        };
        match std::env::var_os(VARIABLE).filter(|setting| !setting.is_empty()) {
            Some(setting) if setting == "builtin" => return Ok(Self::Builtin),
            Some(file) if Path::new(&file).is_file() => return Ok(Self::Library(file.into())),
            Some(file) => return Err(missing(&format!("at {}", file.display()))),
            None => {}
        }
        let roots = std::env::var_os("ROCM_PATH").map(PathBuf::from);
        let usual = roots.into_iter().chain(["/opt/rocm".into()]);
        let all = directories.iter().cloned();
        let mut files = all
            .chain(usual.map(|root| root.join("lib")))
            .flat_map(|directory| NAMES.map(|name| directory.join(name)));
        match files.find(|file| file.is_file()) {
            Some(file) => Ok(Self::Library(file)),
            None if hardware.is_virtual() => Ok(Self::Builtin),
            None => Err(missing("on this machine")),
        }
    }
}
