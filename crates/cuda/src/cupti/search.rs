//! Where CUPTI may be. It comes with the toolkit and as a pip package, never with the driver.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use wavescope_probe::libraries::{self, Library};

use super::{Cupti, Version};
use crate::settings::{self, CUPTI_VARIABLE};

/// What the name of every copy begins with.
pub const FILE_PREFIX: &str = "libcupti.so";

/// The newest first. A driver that is too old for it refuses it, and the next is tried.
const FILES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];

/// Under `site-packages`.
const PIP_FILES: [&str; 2] = [
    "nvidia/cu13/lib/libcupti.so.13",
    "nvidia/cuda_cupti/lib/libcupti.so.12",
];

/// A copy of CUPTI that can be used.
pub struct Found {
    /// Its file.
    pub path: PathBuf,
    /// Its version.
    pub version: Version,
}

/// What is wrong with each copy of CUPTI that was found.
#[derive(Default)]
pub struct Faults(pub(crate) Vec<String>);

impl Faults {
    /// Says that there is no CUPTI to use. [`CUPTI_REMEDY`] says how to get one.
    pub fn cause(&self) -> String {
        match &self.0[..] {
            [] => "NVIDIA's CUPTI library was not found".into(),
            faults => format!("no copy of CUPTI can be used ({})", faults.join("; ")),
        }
    }
}

/// How to get a CUPTI that can be used.
pub const CUPTI_REMEDY: &str = "install CUPTI 12 or 13 to match the driver (`pip install \
    nvidia-cuda-cupti`, or `nvidia-cuda-cupti-cu12` for CUDA 12, or the CUDA toolkit), or name its \
    file in WAVESCOPE_CUPTI";

/// The copy that a program would get if it brought none.
pub fn find_cupti() -> Result<Found, Faults> {
    let mut faults = Faults::default();
    let cupti = candidates().find_map(|copy| copy.map_err(|fault| faults.0.push(fault)).ok());
    let cupti = cupti.ok_or(faults)?;
    Ok(Found {
        path: path_of(&cupti.library),
        version: cupti.version,
    })
}

/// Each copy, the best first, or what is wrong with it. One is opened only when it is asked for.
pub fn candidates() -> Box<dyn Iterator<Item = Result<Cupti, String>>> {
    if let Some(path) = &settings::get().cupti {
        let library = Library::open(path).map_err(|cause| format!("{CUPTI_VARIABLE}: {cause}"));
        return Box::new([library.and_then(adopt)].into_iter());
    }
    // The loader gives the copy that we open to a program that later asks for one of that name.
    // So the pip package, which a framework in the same environment was built for, goes first.
    let pip = site_packages().into_iter();
    let pip = pip.flat_map(|dir| PIP_FILES.map(|file| dir.join(file)));
    let toolkit = toolkit_dirs().flat_map(|dir| FILES.map(|file| dir.join(file)));
    let files = pip.chain(FILES.map(PathBuf::from)).chain(toolkit);
    let opened = files.filter_map(|file| Library::open(&file).ok());

    let mut seen = Vec::new();
    let copies = libraries::find(FILE_PREFIX).into_iter().chain(opened);
    let distinct = copies.filter(move |library| {
        seen.push(library.clone());
        !seen[..seen.len() - 1].contains(library)
    });
    Box::new(distinct.map(adopt))
}

fn adopt(library: Library) -> Result<Cupti, String> {
    let path = path_of(&library);
    Cupti::new(library).map_err(|cause| format!("{}: {cause}", path.display()))
}

fn path_of(library: &Library) -> PathBuf {
    OsStr::from_bytes(library.path.to_bytes()).into()
}

/// The package directories that this process has loaded from, then those of active environments.
fn site_packages() -> Vec<PathBuf> {
    let is_packages =
        |dir: &&Path| dir.ends_with("site-packages") || dir.ends_with("dist-packages");
    let loaded = libraries::paths("");
    let loaded = loaded.iter().filter_map(|path| {
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        path.ancestors().find(is_packages).map(Path::to_owned)
    });
    // An interpreter that was started by its path lies in the `bin` of its environment.
    let program = env::args_os().next().map(PathBuf::from);
    let own_prefix = program.and_then(|program| Some(program.parent()?.parent()?.to_owned()));
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(settings::path);
    let prefixes = own_prefix.into_iter().chain(active.into_iter().flatten());
    let versions =
        prefixes.flat_map(|prefix| fs::read_dir(prefix.join("lib")).into_iter().flatten());
    let installed = versions.flatten().filter_map(|entry| {
        let is_python = entry.file_name().as_bytes().starts_with(b"python");
        is_python.then(|| entry.path().join("site-packages"))
    });

    let mut dirs = Vec::new();
    for dir in loaded.chain(installed) {
        if !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    dirs
}

fn toolkit_dirs() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].map(settings::path);
    let usual = ["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from);
    let roots = named.into_iter().flatten().chain(usual);
    roots.flat_map(|root| ["lib64", "extras/CUPTI/lib64", "lib"].map(|dir| root.join(dir)))
}
