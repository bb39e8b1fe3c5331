//! The example tools, built and run as `docs/writing-a-tool.md` says.

use std::path::Path;

use wavescope_testkit::{Output, Run, TempDir, installation, record, repository, temp_dir};

use crate::rust_tools::built;
use crate::{domains, preloading};

const EXAMPLE: &str = "examples/kernel_times.c";

/// The names, counts and nanoseconds that an example printed, without the runtime's own kernels.
fn table(output: &Output) -> Vec<(String, i64, i64)> {
    let row = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [count, "launches", time, "ns", name] if !name.starts_with("__amd_rocclr") => {
            Some((name.into(), count.parse().ok()?, time.parse().ok()?))
        }
        _ => None,
    };
    let mut rows = Vec::from_iter(output.stderr.lines().filter_map(row));
    rows.sort();
    rows
}

/// A directory that holds `libkernel_times.so`.
fn build_with_pkg_config() -> TempDir {
    let dir = temp_dir();
    let script = "cc -Wall -Werror -shared -fPIC \"$0\" \
                  $(pkg-config --cflags --libs rocprofiler-sdk) -o libkernel_times.so";
    let command = Run::new("sh").args(["-c", script]).current_dir(dir.path());
    (command.arg(repository().join(EXAMPLE)))
        .env("PKG_CONFIG_LIBDIR", installation().join("lib/pkgconfig"))
        .succeed();
    dir
}

fn assert_counts_alone(tool: &Path) {
    let rows = table(&preloading(tool, &domains::work()).succeed());
    let counts = Vec::from_iter(rows.iter().map(|(name, count, _)| (&**name, *count)));
    assert_eq!(counts, [("reverse.kd", 3), ("spill.kd", 1)]);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn both_examples_agree_with_the_recording() {
    let dir = build_with_pkg_config();
    let run = record(domains::work()).current_dir(dir.path());
    let run = run.options(["--tool", "libkernel_times.so", "--tool"]);
    let recording = run.option(built("kernel_times")).trace();
    let expected = recording.rows(
        "SELECT mangled || suffix, count(*), sum(end_ns - start_ns)
         FROM kernels, (SELECT '' AS suffix UNION SELECT '.kd') WHERE NOT internal GROUP BY 1",
    );
    assert_eq!(table(&recording.output), expected, "{}", recording.output);
    assert_eq!(expected.len(), 4);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_c_example_needs_no_launcher() {
    assert_counts_alone(&build_with_pkg_config().path().join("libkernel_times.so"));
}

mod once {
    use super::*;

    #[test]
    #[ignore = "needs ROCm and CMake: run `cargo xtask test`"]
    fn cmake_builds_the_c_example() {
        let dir = temp_dir();
        let project = format!(
            "cmake_minimum_required(VERSION 3.16)\nproject(tool C)\n\
             find_package(rocprofiler-sdk 1.0 REQUIRED)\n\
             add_library(kernel_times SHARED \"{}\")\n\
             target_link_libraries(kernel_times PRIVATE rocprofiler-sdk::rocprofiler-sdk)\n",
            repository().join(EXAMPLE).display()
        );
        std::fs::write(dir.path().join("CMakeLists.txt"), project).unwrap();
        let cmake = || Run::new("cmake").current_dir(dir.path());
        (cmake().arg(".").env("CMAKE_PREFIX_PATH", installation())).succeed();
        cmake().args(["--build", "."]).succeed();
        assert_counts_alone(&dir.path().join("libkernel_times.so"));
    }
}
