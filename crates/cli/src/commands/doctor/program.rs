//! Whether a program can be recorded, and whether a tool library can be served.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rustix::process::{getgid, getuid};

use super::binary::Binary;
use super::loader::{Loader, Need};
use super::{Finding, Level, runtimes};
use crate::Payload;
use crate::error::Remedy;
use crate::launch::find_program;

/// AMD's interfaces that Wavescope does not provide: a soname's start, and what it stands for.
const RETIRED: [(&str, &str); 3] = [
    ("librocprofiler-sdk.so.0", "the SDK of ROCm 6"),
    ("librocprofiler64.so.2", "rocprofiler v2"),
    ("librocprofiler64v2.so", "rocprofiler v2"),
];

pub fn examine(name: &OsStr, loader: &Loader) -> Vec<Finding> {
    let given = Some(PathBuf::from(name)).filter(|path| path.exists());
    let path = given.or_else(|| find_program(name).ok());
    // `$ORIGIN` is the directory of the file itself, not of a link to it.
    let Some(path) = path.and_then(|path| path.canonicalize().ok()) else {
        let missing = Level::Problem.finding("there is no such file, here or on PATH");
        return vec![missing.help("check the name")];
    };
    if is_script(&path) {
        let script = Level::Note.finding("it is a script; what it starts or loads is recorded");
        return vec![script.help("name those programs and libraries to have them checked")];
    }
    let binary = Binary::read(&path).context("it cannot be checked");
    let binary = match binary.remedy("name a program or a shared library for this machine") {
        Ok(binary) => binary,
        Err(error) => return vec![Finding::from_error(&error)],
    };
    if !binary.is_dynamic {
        let fact = "it is linked statically, so nothing can be loaded into it";
        return vec![Level::Problem.finding(fact).help("link it dynamically")];
    }

    let closure = loader.closure(binary);
    let mut findings = Vec::from_iter(closure.loaded.iter().filter_map(runtimes::describe));
    if findings.is_empty() {
        findings.push(Level::Note.finding(
            "it is not linked to HIP or HSA; if it opens them as it runs, it is recorded all the same",
        ));
    }
    if changes_identity(&path) {
        let fact = "it is set-user-id or set-group-id, so the dynamic linker ignores Wavescope";
        findings.push(Level::Problem.finding(fact).help("record a plain copy"));
    }
    findings.extend(closure.needs.iter().filter_map(|need| judge(need, &path)));
    findings
}

fn judge(need: &Need, file: &Path) -> Option<Finding> {
    let name = &need.name;
    let needs = match need.by == file {
        true => format!("it needs {name}"),
        false => format!("{} needs {name}", need.by.display()),
    };
    if let Some((_, what)) = RETIRED.iter().find(|(start, _)| name.starts_with(start)) {
        // With AMD's copy at hand it still runs, but on AMD's profiler.
        let (level, copy) = match need.is_found {
            true => (Level::Note, "; it will use AMD's copy"),
            false => (Level::Problem, ""),
        };
        let fact = format!("{needs}, {what}, which Wavescope does not provide{copy}");
        let remedy = "rebuild it against librocprofiler-sdk.so.1, the SDK of ROCm 7";
        return Some(level.finding(fact).help(remedy));
    }
    if need.is_found {
        return None;
    }
    let payload = Payload::current();
    Some(if payload.has(&format!("lib/wavescope-roctx/{name}")) {
        Level::Ok.finding(format!("{needs}, which `wavescope record` supplies"))
    } else if payload.has(&format!("lib/{name}")) {
        Level::Problem
            .finding(format!("{needs}, which is not on the library path"))
            .help("run `wavescope install --prefix DIR`, and add DIR/lib to LD_LIBRARY_PATH")
    } else {
        Level::Problem
            .finding(format!("{needs}, which cannot be found"))
            .help("install it, or add its directory to LD_LIBRARY_PATH")
    })
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    let mut read = || File::open(path)?.read_exact(&mut start);
    path.is_file() && read().is_ok() && start == *b"#!"
}

fn changes_identity(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| {
        (file.mode() & libc::S_ISUID != 0 && file.uid() != getuid().as_raw())
            || (file.mode() & libc::S_ISGID != 0 && file.gid() != getgid().as_raw())
    })
}
