//! Builds the shared libraries and embeds them in the executable, with the headers and package
//! files that `wavescope install` lays out, because `cargo install` installs nothing else.

#[path = "build/metrics.rs"]
mod metrics;
#[path = "build/nested.rs"]
mod nested;
#[path = "build/packages.rs"]
mod packages;
#[path = "build/payload.rs"]
mod payload;
#[path = "build/thin.rs"]
mod thin;
#[path = "build/thin_table.rs"]
mod thin_table;

use std::path::{Path, PathBuf};
use std::{env, io};

use payload::Payload;
use thin_table::{KOKKOS, THIN_LIBRARIES};

fn main() -> io::Result<()> {
    let platform = ["CARGO_CFG_TARGET_ARCH", "CARGO_CFG_TARGET_OS"].map(variable);
    if platform != ["x86_64", "linux"] {
        println!("cargo::error=Wavescope runs only on x86-64 Linux");
        return Ok(());
    }
    let out_dir = PathBuf::from(variable("OUT_DIR"));
    let mut payload = Payload::new(&out_dir);

    let built = nested::build(&out_dir)?;
    payload.copy("lib/libwavescope.so", &built.inject)?;
    payload.copy("lib/libwavescope_vgpu.so", &built.vgpu)?;

    for library in THIN_LIBRARIES {
        let (soname, link_name) = (library.soname, library.link_name());
        let file = thin::link(library, &built.inject, &out_dir)?;
        payload.copy(&format!("lib/{soname}"), &file)?;
        payload.link(&format!("lib/{link_name}"), soname);
        if library.is_roctx {
            for name in [soname, link_name] {
                let target = format!("../{soname}");
                payload.link(&format!("lib/wavescope-roctx/{name}"), &target);
            }
        }
        for (path, text) in packages::files(library) {
            payload.add(&path, text.as_bytes())?;
        }
    }

    let kokkos = thin::link(&KOKKOS, &built.inject, &out_dir)?;
    payload.copy(&format!("lib/{}", KOKKOS.soname), &kokkos)?;

    payload.add("lib/rocprofiler/metrics.xml", metrics::xml().as_bytes())?;

    println!("cargo::rerun-if-changed=include");
    payload.copy_tree(Path::new("include"))?;
    payload.finish()
}

/// A variable that Cargo sets for every build script.
fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}
