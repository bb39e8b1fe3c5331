//! `wavescope install`, and building against what it lays out.

use std::fs;
use std::path::{Path, PathBuf};

use wavescope_testkit::{Build, Run, TempDir, installation, repository, source, temp_dir};
use wavescope_testkit::{tool, wavescope};

const RANGES: &str = "tests/packaging/programs/ranges.c";

fn install(prefix: &Path) -> Run {
    wavescope().args(["install", "--prefix"]).arg(prefix)
}

/// An installation that is no longer where it was made.
fn moved(name: &str) -> (TempDir, PathBuf) {
    let dir = temp_dir();
    let (first, prefix) = (dir.path().join("first"), dir.path().join(name));
    install(&first).succeed();
    fs::rename(first, &prefix).unwrap();
    (dir, prefix)
}

fn preloaded_by(prefix: &Path) -> PathBuf {
    let command = Run::new(prefix.join("bin/wavescope"));
    let output = command.args(["vgpu", "printenv", "LD_PRELOAD"]).succeed();
    output.stdout.trim_end().into()
}

#[test]
fn an_installation_uses_its_own_libraries_while_they_are_its_own() {
    let (_dir, prefix) = moved("second");
    assert_eq!(
        preloaded_by(&prefix),
        prefix.join("lib/libwavescope_vgpu.so")
    );
    fs::write(prefix.join("lib/wavescope.digest"), "another build's").unwrap();
    assert!(!preloaded_by(&prefix).starts_with(&prefix));

    let reinstall = Run::new(prefix.join("bin/wavescope"));
    reinstall
        .args(["install", "--prefix"])
        .arg(&prefix)
        .succeed();
    assert!(preloaded_by(&prefix).starts_with(&prefix));
}

#[test]
fn an_installation_whose_path_has_a_space_still_works() {
    let (_dir, prefix) = moved("two words");
    assert!(!preloaded_by(&prefix).starts_with(&prefix));
}

#[test]
fn amds_own_files_are_not_replaced_unasked() {
    let prefix = temp_dir();
    let theirs = prefix.path().join("lib/libroctx64.so.4");
    fs::create_dir(prefix.path().join("lib")).unwrap();
    fs::write(&theirs, "theirs").unwrap();
    let refusal = install(prefix.path()).exit_with(1);
    refusal.assert_stderr_has("libroctx64.so.4 exists and is not Wavescope's");
    assert_eq!(fs::read(&theirs).unwrap(), b"theirs");
    install(prefix.path()).arg("--force").succeed();
    assert!(fs::read(&theirs).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn an_unwritable_prefix_is_explained() {
    let output = install(Path::new("/dev/null/prefix")).exit_with(1);
    output.assert_stderr_has("cannot install into /dev/null/prefix: Not a directory\n  help: ");
}

#[test]
fn every_export_of_every_library_resolves() {
    let opener = "#include <dlfcn.h>\n#include <stdio.h>\n\
                  int main(int n, char **v) { return !dlopen(v[1], RTLD_NOW) && puts(dlerror()); }";
    let opener = Build::host(source("open.c", opener)).program();
    let mut opened = 0;
    for dir in ["lib", "lib/wavescope-roctx"] {
        for entry in fs::read_dir(installation().join(dir)).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "so") {
                Run::new(&opener).arg(path).succeed();
                opened += 1;
            }
        }
    }
    assert!(opened >= 6);
}

mod once {
    use super::*;

    #[test]
    #[ignore = "needs a C++ compiler: run `cargo xtask test`"]
    fn the_headers_are_strict_c_and_cpp() {
        let text = fs::read_to_string(repository().join(RANGES)).unwrap();
        for (header, library, major) in [
            ("roctracer", "roctx64", 4),
            ("rocprofiler-sdk-roctx", "rocprofiler-sdk-roctx", 1),
        ] {
            for (file, standard) in [("ranges.c", "-std=c99"), ("ranges.cpp", "-std=c++11")] {
                let build = Build::host(source(file, &text)).link_installed(library);
                let build = build.flag(format!("-DHEADER=<{header}/roctx.h>"));
                let build = build.flags([standard, "-Wall", "-Wextra", "-pedantic", "-Werror"]);
                let run =
                    Run::new(build.program()).env("LD_LIBRARY_PATH", installation().join("lib"));
                assert_eq!(run.succeed().stdout, format!("ROCTx {major}: 0 1 1 0\n"));
            }
        }
    }

    #[test]
    #[ignore = "needs CMake: run `cargo xtask test`"]
    fn cmake_finds_a_moved_installation() {
        let (dir, prefix) = moved("second");
        let build = dir.path().join("build");
        let configure = Run::new("cmake").env("CMAKE_PREFIX_PATH", prefix);
        let project = repository().join("tests/packaging/programs/cmake");
        configure.arg(project).arg("-B").arg(&build).succeed();
        Run::new("cmake").arg("--build").arg(&build).succeed();
        let output = Run::new(build.join("ranges")).succeed();
        assert_eq!(output.stdout, "ROCTx 1: 0 1 1 0\n");
    }

    #[test]
    #[ignore = "needs pkg-config: run `cargo xtask test`"]
    fn pkg_config_finds_a_moved_installation() {
        let (dir, prefix) = moved("second");
        let script =
            "cc \"$0\" '-DHEADER=<roctx.h>' $(pkg-config --cflags --libs roctx64) && ./a.out";
        let command = Run::new("sh").args(["-c", script]);
        let output = (command.arg(repository().join(RANGES)))
            .current_dir(dir.path())
            .env("PKG_CONFIG_LIBDIR", prefix.join("lib/pkgconfig"))
            .env("LD_LIBRARY_PATH", prefix.join("lib"))
            .succeed();
        assert_eq!(output.stdout, "ROCTx 4: 0 1 1 0\n");
    }

    #[test]
    #[ignore = "needs AMD's libroctx64: run `cargo xtask test`"]
    fn a_program_built_against_amds_library_runs_on_ours() {
        let amd = tool("amd-roctx/usr");
        let build = Build::host(RANGES).flag("-DHEADER=<roctracer/roctx.h>");
        let library = amd.join("lib/x86_64-linux-gnu/libroctx64.so.4");
        let program = build.include(amd.join("include")).flag(library).program();
        let run = Run::new(program).env("LD_LIBRARY_PATH", installation().join("lib"));
        let output = run.succeed();
        // The dynamic linker complains if the symbol versions differ.
        assert_eq!(
            (&*output.stdout, &*output.stderr),
            ("ROCTx 4: 0 1 1 0\n", "")
        );
    }
}
