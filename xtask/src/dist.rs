//! `cargo xtask dist`: the wheel and the Debian package, from one release build.

mod deb;
mod example;
mod licences;
mod symbols;
mod trials;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use wavescope_testkit::repository;

use crate::setup::glibc::{self, OldGlibc};
use crate::setup::{stacks, tools};
use crate::shell::{Shell, say, without_package_variables};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Args {
    /// Then install in each of the three ways, and record with each. Uses apt, as root
    #[arg(long = "try")]
    with_trials: bool,
}

/// What was made.
struct Packages {
    wheel: PathBuf,
    deb: PathBuf,
    /// `wavescope install` of the executable that both hold.
    prefix: PathBuf,
    /// Cargo's target directory.
    build_dir: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let glibc = OldGlibc::ensure()?;
    let build_dir = repository().join("target/dist-build");
    let dir = fresh_dir(repository().join("target/dist"))?;
    let scratch = fresh_dir(build_dir.join("packaging"))?;

    say(format!("Building the wheel, for glibc {}", glibc::VERSION));
    let licences = licences::collect()?;
    // The wheel takes all that is in the Python package's folder.
    let in_wheel = repository().join("python/wavescope/third-party-licences.txt");
    fs::write(&in_wheel, &licences)?;
    let wheel = build_wheel(&glibc, &build_dir, &dir);
    fs::remove_file(in_wheel)?;
    let wheel = wheel?;
    let prefix = install_from(&wheel, &scratch)?;
    symbols::check(&prefix)?;
    say("Packing the same executable for Debian");
    let deb = deb::build(&prefix, &scratch.join("deb"), &dir, &licences)?;
    println!("{}\n{}", wheel.display(), deb.display());

    let packages = Packages {
        wheel,
        deb,
        prefix,
        build_dir,
    };
    match args.with_trials {
        true => trials::run(&packages, &glibc),
        false => Ok(()),
    }
}

fn build_wheel(glibc: &OldGlibc, build_dir: &Path, dir: &Path) -> Result<PathBuf> {
    let mut maturin = Command::new(tools::packagers()?.join("bin/maturin"));
    without_package_variables(&mut maturin).current_dir(repository());
    maturin.args(["build", "--release", "--compatibility"]);
    maturin.arg(format!("manylinux_{}", glibc::VERSION.replace('.', "_")));
    // A library that is not allowed is an error, and is not copied into the wheel.
    maturin.args(["--auditwheel", "check", "--out"]).arg(dir);
    build_for(glibc, build_dir, &mut maturin).run()?;
    stacks::children(dir)?
        .pop()
        .context("maturin made no wheel")
}

/// The variables reach the second Cargo that `build.rs` runs, and the C code of dependencies.
fn build_for<'a>(glibc: &OldGlibc, build_dir: &Path, build: &'a mut Command) -> &'a mut Command {
    let linker = "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER";
    build.envs([("CC", glibc.compiler()), (linker, glibc.compiler())]);
    build.env("CARGO_TARGET_DIR", build_dir)
}

/// Runs `wavescope install` of the wheel's executable, and gives the prefix.
fn install_from(wheel: &Path, scratch: &Path) -> Result<PathBuf> {
    let (contents, prefix) = (scratch.join("wheel"), scratch.join("prefix"));
    let mut unzip = Command::new("python3");
    unzip.args(["-mzipfile", "--extract"]);
    unzip.args([wheel, &contents]).read()?;
    let executable = contents.join(format!("wavescope-{VERSION}.data/scripts/wavescope"));
    Command::new("chmod").arg("+x").arg(&executable).read()?;
    let mut install = Command::new(executable);
    install.args(["install", "--prefix"]).arg(&prefix).read()?;
    Ok(prefix)
}

fn fresh_dir(dir: PathBuf) -> Result<PathBuf> {
    if dir.exists() {
        fs::remove_dir_all(&dir)?;
    }
    fs::create_dir_all(&dir)?;
    Ok(dir)
}

/// The files and links below a directory, in order.
fn files_below(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in stacks::children(dir)? {
        match path.is_dir() && !path.is_symlink() {
            true => files.extend(files_below(&path)?),
            false => files.push(path),
        }
    }
    files.sort();
    Ok(files)
}

/// Copies a directory with its links and times. `to` must not exist.
fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a place for the copy")?)?;
    Command::new("cp").arg("--archive").args([from, to]).run()
}
