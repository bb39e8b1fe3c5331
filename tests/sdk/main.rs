//! `librocprofiler-sdk.so.1` through its C interface, and the Rust interface for tools.

mod buffers;
mod code_objects;
mod collectives;
mod counters;
mod domains;
mod examples;
mod life_cycle;
mod log;
mod other_copies;
mod rust_tools;
mod sampling;

use std::path::{Path, PathBuf};

use wavescope_testkit::{Build, Run, installation, vgpu};

fn program(name: &str) -> PathBuf {
    Path::new("tests/sdk/programs").join(name)
}

/// A tool in C, which may use ROCTx too.
fn tool(name: &str) -> Build {
    let build = Build::host(program(name)).link_installed("rocprofiler-sdk");
    build.link("rocprofiler-sdk-roctx")
}

/// With no launcher, no collector and no GPU.
fn alone(program: impl AsRef<Path>) -> Run {
    installed(Run::new(program.as_ref()))
}

fn installed(run: Run) -> Run {
    run.env("LD_LIBRARY_PATH", installation().join("lib"))
}

/// On the virtual GPU, with `library` preloaded into the program alone.
fn preloading(library: &Path, program: &Path) -> Run {
    let shell = vgpu("sh").args(["-c", r#"LD_PRELOAD="$LD_PRELOAD:$0" exec "$@""#]);
    installed(shell.arg(library).arg(program))
}
