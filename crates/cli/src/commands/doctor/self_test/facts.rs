//! What a bug report needs to know of the machine. Nothing here tells whose it is.

use std::ffi::CStr;
use std::path::Path;

use wavescope_counters::aqlprofile::Builder;
use wavescope_selftest::{Diary, Recorded, Section};
use wavescope_trace::Severity;

use crate::commands::doctor::loader::Loader;
use crate::kfd::{Node, line};

pub type Facts = Vec<(&'static str, String)>;

pub fn system() -> Section {
    let kernel = rustix::system::uname();
    // SAFETY: the call gives a string that is never freed.
    let glibc = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) };
    let [kernel, glibc] = [kernel.release(), glibc].map(CStr::to_string_lossy);
    let release = line(Path::new("/etc/os-release")).unwrap_or_default();
    let name = release
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let name = name.unwrap_or("unknown").trim_matches('"');
    Section {
        facts: vec![("system", format!("{name}, Linux {kernel}, glibc {glibc}"))],
        ..Section::new(concat!(
            "Wavescope ",
            env!("CARGO_PKG_VERSION"),
            " self-test"
        ))
    }
}

/// `node` is any of the GPUs.
pub fn amd(node: &Node, hip: &Path, loader: &Loader) -> Facts {
    let driver = match line(Path::new("/sys/module/amdgpu/version")) {
        _ if node.device.is_virtual => "the virtual GPU's".into(),
        Some(version) => format!("amdgpu {version}"),
        None => "the kernel's own amdgpu".into(),
    };
    let mut facts = vec![("driver", driver)];
    let release = hip
        .parent()
        .and_then(|dir| line(&dir.join("../.info/version")));
    facts.extend(release.map(|release| ("ROCm", release)));
    let directories = Vec::from_iter(loader.directories().cloned());
    let builder = match Builder::choose(&node.properties, &directories) {
        Ok(Builder::Library(file)) => file_name(&file),
        Ok(Builder::Builtin) => "Wavescope's own builder".into(),
        Err(_) => return facts,
    };
    facts.push(("counters", format!("through {builder}")));
    facts
}

pub fn nvidia() -> Facts {
    let version = line(Path::new("/sys/module/nvidia/version"));
    vec![("driver", version.unwrap_or("of unknown version".into()))]
}

/// What only a run can tell.
pub fn of_run(diary: &Diary, recorded: &Recorded) -> Facts {
    let mut facts = Facts::new();
    facts.extend(diary.runtime.clone().map(|name| ("runtime", name)));
    facts.extend(
        diary
            .compiler
            .as_ref()
            .map(|name| ("kernels", format!("compiled by {name}"))),
    );
    for runtime in &recorded.process.runtimes {
        let file = file_name(Path::new(&*runtime.path.to_string_lossy()));
        facts.push(("way in", format!("{}: {file}", runtime.way_in)));
    }
    facts.extend(recorded.clock.clone().map(|clock| ("clock", clock)));
    let notes = recorded
        .caveats
        .iter()
        .filter(|it| it.severity == Severity::Note);
    facts.extend(notes.map(|note| ("note", note.message.clone())));
    facts
}

/// A library's own name, which has its whole version.
fn file_name(library: &Path) -> String {
    let file = library.canonicalize().unwrap_or(library.into());
    file.file_name().unwrap_or_default().display().to_string()
}
