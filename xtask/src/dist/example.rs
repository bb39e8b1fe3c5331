//! The HIP program that each installation has to record.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use wavescope_testkit::{Stack, repository, temp_dir};

use crate::setup::glibc::{self, OldGlibc};
use crate::setup::stacks;
use crate::shell::Shell;

/// conda-forge builds these runtimes for old C libraries too.
const STACK: &str = "6.3";

const QUERY: &str = "SELECT (SELECT count(end_ns) FROM kernels WHERE NOT internal) AS kernels, \
    (SELECT count(end_ns) FROM copies) AS copies, (SELECT count(end_ns) FROM ranges) AS ranges, \
    (SELECT count(*) FROM losses) AS losses";
/// `tests/packaging/demo.rs` derives these from the source.
const ANSWER: &str = "363,133,67,0";

/// `examples/heat.hip`, compiled.
pub struct Example(PathBuf);

impl Example {
    /// `prefix` is an installation, which has the headers of ROCTx.
    pub fn build(prefix: &Path, program: PathBuf) -> Result<Self> {
        Self::compile(prefix, program, &[])
    }

    /// The same, for a program that runs on the old C library and on no other.
    pub fn build_on(glibc: &OldGlibc, prefix: &Path, program: PathBuf) -> Result<Self> {
        let (linker, [libraries, _]) = (glibc.dynamic_linker(), glibc.library_dirs());
        let mut flags = glibc.compiler_flags();
        flags.push(format!("-Wl,--dynamic-linker={}", linker.display()));
        flags.push(format!("-Wl,-rpath,{}", libraries.display()));
        // These stand first in the search, and the stack's own `libgcc_s` is the one to use.
        flags.retain(|flag| !flag.starts_with("-L"));
        Self::compile(prefix, program, &flags)
    }

    fn compile(prefix: &Path, program: PathBuf, flags: &[String]) -> Result<Self> {
        stacks::ensure(STACK)?;
        let mut hipcc = Command::new(Stack::dir(STACK).join("hipcc"));
        hipcc.arg(repository().join("examples/heat.hip"));
        hipcc.args(flags).arg("--offload-arch=gfx90a");
        hipcc.arg("-I").arg(prefix.join("include"));
        hipcc.arg("-L").arg(prefix.join("lib")).arg("-lroctx64");
        hipcc.arg("-o").arg(&program).read()?;
        Ok(Self(program))
    }

    /// Records it as a new user would, and checks the trace. Tells whether that had to unpack the
    /// libraries.
    pub fn record(&self, wavescope: impl AsRef<OsStr>) -> Result<bool> {
        let home = temp_dir();
        let run = |arguments: &[&str], more: &[&Path]| {
            let mut command = Command::new(&wavescope);
            command.env_clear().env("PATH", "/usr/bin:/bin");
            command.env("HOME", home.path()).current_dir(home.path());
            command.args(arguments).args(more).read()
        };
        let output = run(&["record", "--virtual-gpu", "--"], &[&self.0])?;
        ensure!(output.contains("every cell checked"), "it said {output}");
        let answer = run(&["sql", "run.wscope", "--format=csv", "-q", QUERY], &[])?;
        ensure!(
            answer.lines().skip(1).eq([ANSWER]),
            "the trace holds\n{answer}"
        );
        let summary = run(&["summary", "run.wscope"], &[])?;
        ensure!(summary.contains("apply_stencil"), "its summary:\n{summary}");
        Ok(home.path().join(".cache/wavescope").exists())
    }
}

/// Records a C program that makes a range, named by the version of the C library that it runs on.
pub fn check_marker_on(glibc: &OldGlibc, prefix: &Path, dir: &Path) -> Result<()> {
    let (program, trace) = (dir.join("libc_version"), dir.join("libc_version.wscope"));
    let mut cc = Command::new(glibc.compiler());
    cc.arg(repository().join("tests/packaging/programs/libc_version.c"));
    cc.arg("-I").arg(prefix.join("include"));
    cc.arg("-L").arg(prefix.join("lib")).arg("-lroctx64");
    cc.args(["-ldl", "-o"]).arg(&program).read()?;
    glibc.adopt(&program)?;

    let wavescope = || Command::new(prefix.join("bin/wavescope"));
    let mut libraries = stacks::children(&prefix.join("lib"))?;
    libraries.retain(|file| stacks::is_elf(file));
    let mut record = wavescope();
    record.args(["record", "-o"]).args([&trace, &program]);
    record.args(libraries).read()?;
    let query = ["--format=csv", "-q", "SELECT name FROM ranges"];
    let names = wavescope().arg("sql").arg(trace).args(query).read()?;
    let expected = format!("\"glibc {}\"", glibc::VERSION);
    ensure!(names.lines().skip(1).eq([&expected]), "it ran on\n{names}");
    Ok(())
}
