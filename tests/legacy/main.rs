//! `libroctracer64.so.4` and `librocprofiler64.so.1`, through their C interfaces and our headers.

mod founding_faults;
mod roctracer;
mod v1;

use std::path::{Path, PathBuf};

use wavescope_testkit::{Build, Output, Run, installation};

fn program(name: &str) -> PathBuf {
    Path::new("tests/legacy/programs").join(name)
}

/// A program that calls `work` in `work.hip`.
fn working(build: Build) -> PathBuf {
    let work = Build::hip(program("work.hip")).library();
    build.flag("-Wl,--no-as-needed").flag(work).program()
}

/// Takes the number of kernels.
fn plain() -> PathBuf {
    working(Build::unlinked(program("main.c")))
}

fn installed(run: Run) -> Run {
    run.env("LD_LIBRARY_PATH", installation().join("lib"))
}

fn tool() -> PathBuf {
    let build = Build::unlinked(program("tool.c")).link_installed("rocprofiler64");
    build.link("roctracer64").library()
}

/// Has `tool.c` loaded as AMD's scripts would, and do what `words` say.
fn with_tool(run: Run, words: &str, intercept_mode: &str) -> Run {
    installed(run)
        .env(
            "HSA_TOOLS_LIB",
            installation().join("lib/librocprofiler64.so.1"),
        )
        .env("ROCP_TOOL_LIB", tool())
        .env("ROCP_HSA_INTERCEPT", intercept_mode)
        .env("TOOL", words)
}

fn lines<'a>(output: &'a Output, start: &str) -> Vec<&'a str> {
    output
        .stdout
        .lines()
        .filter(|line| line.starts_with(start))
        .collect()
}
