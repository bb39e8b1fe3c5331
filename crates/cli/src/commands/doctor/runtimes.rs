//! The HIP and HSA runtimes, their versions, and the way in that each offers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::binary::Binary;
use super::loader::Loader;
use super::{Finding, Level};

const HIP: &str = "libamdhip64";
const HSA: &str = "libhsa-runtime64";

/// What to do on a machine that has no runtime.
pub const INSTALL: &str = "install ROCm (on Debian and Ubuntu, `sudo apt install hipcc`)";

/// The library path, then the usual prefixes.
fn directories(loader: &Loader) -> Vec<PathBuf> {
    let named = ["ROCM_PATH", "CONDA_PREFIX"].map(env::var_os);
    let mut prefixes: Vec<_> = named.into_iter().flatten().map(PathBuf::from).collect();
    prefixes.extend(entries(Path::new("/opt"), "rocm"));
    let more = prefixes.iter().map(|prefix| prefix.join("lib"));
    loader.directories().cloned().chain(more).collect()
}

/// The first HIP of those that are [`installed`].
pub fn first_hip(loader: &Loader) -> Option<PathBuf> {
    let dirs = directories(loader).into_iter();
    let mut files = dirs.flat_map(|dir| entries(&dir, &format!("{HIP}.so")));
    files.find(|file| Binary::read(file).is_ok())
}

/// The runtimes on the library path and in the usual prefixes.
pub fn installed(loader: &Loader) -> Vec<Finding> {
    let mut seen = BTreeSet::new();
    let mut findings = Vec::new();
    for dir in directories(loader) {
        for file in [HIP, HSA]
            .map(|name| entries(&dir, &format!("{name}.so")))
            .concat()
        {
            if let Ok(real) = file.canonicalize()
                && seen.insert(real.clone())
                && let Ok(runtime) = Binary::read(&real)
            {
                findings.extend(describe(&runtime));
            }
        }
    }
    if findings.is_empty() {
        let none = Level::Note.finding("no HIP or HSA runtime is installed in the usual places");
        findings.push(none.help(format!(
            "a program may bring its own: `wavescope doctor PROGRAM` looks; otherwise {INSTALL}"
        )));
    }
    findings
}

fn entries(dir: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(dir).into_iter().flatten().flatten();
    let named = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// What Wavescope can do with this library, if it is one of the runtimes.
pub fn describe(library: &Binary) -> Option<Finding> {
    let is_hip = library.is(HIP);
    if !is_hip && !library.is(HSA) {
        return None;
    }
    let path = library.path.canonicalize().ok()?;
    let name = path.file_name()?.to_string_lossy();
    let version = name.split_once(".so.").map_or("", |(_, version)| version);
    let runtime = if is_hip { "HIP" } else { "HSA" };
    let subject = [runtime, version].join(" ");

    let needs_register = |name: &String| name.starts_with("librocprofiler-register");
    let offers = |callback| library.hip_callbacks.iter().any(|name| name == callback);
    let (level, way_in) = if library.needed.iter().any(needs_register) {
        (Level::Ok, "is traced through rocprofiler-register")
    } else if !is_hip {
        (Level::Ok, "is traced through OnLoad")
    } else if offers("hipRegisterTracerCallback") {
        (Level::Ok, "is traced through its tracer callback")
    } else if offers("hipRegisterApiCallback") {
        (
            Level::Note,
            "is traced through old callbacks that miss some calls",
        )
    } else {
        (Level::Problem, "offers no way to trace its calls")
    };
    let finding = level.finding(format!("{} {way_in}: {}", subject.trim(), path.display()));
    Some(match level {
        Level::Ok => finding,
        _ => finding.help("HIP 5.3 and later report more"),
    })
}
