//! Runs a second Cargo for the libraries that are written in Rust.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::variable;

pub struct Built {
    pub inject: PathBuf,
    pub vgpu: PathBuf,
}

pub fn build(out_dir: &Path) -> io::Result<Built> {
    // `build`, `test`, `check` and `clippy` each have an OUT_DIR of their own under
    // `target/PROFILE/build`. They share the directory beside it. (Sharing `target` deadlocks.)
    let builds = out_dir.ancestors().find(|dir| dir.ends_with("build"));
    let target_dir = builds.unwrap_or(out_dir).with_file_name("nested");
    let target = variable("TARGET");

    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--locked", "--profile=embedded"]);
    cargo.args(["-pwavescope-inject", "-pwavescope-vgpu-preload"]);
    cargo.args(["--target", &target, "--target-dir"]);
    cargo.arg(&target_dir).stdout(io::stderr());
    cargo.env("CARGO_BUILD_BUILD_DIR", &target_dir);
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    if variable("PROFILE") == "debug" {
        // Still optimised, but quick to rebuild after an edit.
        cargo.env("CARGO_PROFILE_EMBEDDED_INCREMENTAL", "true");
        cargo.env("CARGO_PROFILE_EMBEDDED_LTO", "false");
        cargo.env("CARGO_PROFILE_EMBEDDED_CODEGEN_UNITS", "64");
    }
    if !cargo.status()?.success() {
        return Err(io::Error::other("the embedded libraries did not build"));
    }

    let products = target_dir.join(target).join("embedded");
    let built = Built {
        inject: products.join("libwavescope_inject.so"),
        vgpu: products.join("libwavescope_vgpu.so"),
    };
    let mut inputs = BTreeSet::from(["Cargo.toml".into(), "Cargo.lock".into()]);
    for library in [&built.inject, &built.vgpu] {
        for source in sources(library)? {
            let mut manifests = source.ancestors().map(|dir| dir.join("Cargo.toml"));
            inputs.extend(manifests.find(|manifest| manifest.exists()));
            inputs.insert(source);
        }
    }
    for input in inputs {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    Ok(built)
}

/// The files that went into a library, from the make rule that Cargo leaves beside it.
fn sources(library: &Path) -> io::Result<Vec<PathBuf>> {
    let rule = fs::read_to_string(library.with_extension("d"))?.replace("\\ ", "\0");
    let prerequisites = rule.split_whitespace().skip(1);
    let paths = prerequisites.map(|path| path.replace('\0', " ").into());
    Ok(paths.collect())
}
