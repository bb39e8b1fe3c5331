//! Recordings from an H100. `cupti-RELEASE.buffers` holds the raw buffers that this release handed
//! over while `cupti-RELEASE.wscope` was recorded.

use std::path::PathBuf;

use wavescope_testkit::{Trace, repository, wavescope};

use crate::checks::{assert_everything, assert_kernels, assert_whole_and_linked};
use crate::machine::Machine;

const RELEASES: [&str; 3] = ["12.9", "13.0", "13.5"];

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/nvidia/fixtures").join(name)
}

fn recorded(name: &str) -> Trace {
    Trace::at(fixture(&format!("{name}.wscope")))
}

#[test]
fn the_recording_with_each_release_holds_all_of_the_programs_work() {
    for release in RELEASES {
        let trace = recorded(&format!("cupti-{release}"));
        let kernels = [("first", 6), ("second", 4), ("shaped", 1), ("spin", 1)];
        assert_kernels(&trace, &kernels);
        assert_everything(&trace);
        assert_whole_and_linked(&trace);
    }
}

#[test]
fn three_pytorch_steps_are_reported() {
    let trace = recorded("pytorch");
    assert_whole_and_linked(&trace);
    // The first step also makes the optimiser's state.
    let steps = "SELECT count(*) FROM kernels k JOIN ranges r
        ON k.queued_ns BETWEEN r.start_ns AND r.end_ns GROUP BY r.start_ns";
    assert_eq!(trace.column::<i64>(steps), [295, 193, 193]);
    let unread = "SELECT count(*) FROM kernels WHERE name GLOB '_Z*'";
    assert_eq!(trace.int(unread), 0);

    let summary = wavescope().arg("summary").arg(trace.path()).succeed();
    summary
        .assert_stdout_has("683 kernels, 51 copies, 809 calls and 3 ranges")
        .assert_stdout_has("NVIDIA H100 80GB HBM3")
        .assert_stdout_has("fmha_cutlassB_f32_aligned_64x64_k32_sm80");
}

mod once {
    use super::*;

    /// All that a record tells by itself. Its start depends on a call that is not replayed.
    const FACTS: [&str; 4] = [
        "SELECT mangled, end_ns - start_ns, device, stream, graph, node, blocks_x, blocks_y,
            blocks_z, threads_x, threads_y, threads_z, shared_bytes, scratch_bytes, registers
         FROM kernels ORDER BY start_ns",
        "SELECT direction, bytes, end_ns - start_ns, device, stream, graph, node, source_space,
            destination_space FROM copies ORDER BY start_ns",
        "SELECT bytes, end_ns - start_ns, device, stream, graph, node FROM fills ORDER BY start_ns",
        "SELECT bytes, address, space, internal, end_ns - start_ns FROM allocations
         ORDER BY start_ns",
    ];

    #[test]
    #[ignore = "needs NVIDIA's headers: run `cargo xtask test`"]
    fn the_buffers_of_each_release_decode_as_they_did_on_the_gpu() {
        for release in RELEASES {
            let machine = Machine::stand_in(release);
            let name = format!("cupti-{release}");
            let replayed = machine
                .scenario("nothing")
                .env("STAND_IN_REPLAY", fixture(&format!("{name}.buffers")))
                .env("WAVESCOPE_CLOCK", "boottime")
                .trace();
            assert_everything(&replayed);
            for query in FACTS {
                assert_eq!(
                    replayed.table(query),
                    recorded(&name).table(query),
                    "{name}"
                );
            }
        }
    }
}

/// `cargo xtask nvidia fixtures` runs these.
mod on_gpu {
    use super::*;
    use crate::machine::{cupti_dir, cupti_file, with_headers};
    use crate::on_gpu::record_python;

    #[test]
    #[ignore = "rewrites the fixtures: run `cargo xtask nvidia fixtures`"]
    fn save_buffers() {
        for release in RELEASES {
            let (name, dir) = (format!("cupti-{release}"), cupti_dir(release));
            let tap = with_headers("stand_in/tap.cpp", [dir.clone()])
                .flag("-Wl,--no-as-needed")
                .flag(dir.join("lib").join(cupti_file(release)))
                .flag(format!(
                    "-Wl,--disable-new-dtags,-rpath,{}/lib",
                    dir.display()
                ))
                .library();
            let gpu = Machine::gpu();
            // A trace holds its command line, which should not depend on whose cache this is.
            let program = gpu.program("scenarios");
            gpu.record("./scenarios")
                .arg("sampler")
                .current_dir(program.parent().unwrap())
                .options(["--force", "-o"])
                .option(recorded(&name).path())
                .env("WAVESCOPE_CUPTI", tap)
                .env("WAVESCOPE_CLOCK", "boottime")
                .env("TAP_FILE", fixture(&format!("{name}.buffers")))
                .succeed();
        }
    }

    #[test]
    #[ignore = "rewrites the fixtures: run `cargo xtask nvidia fixtures`"]
    fn save_pytorch() {
        let command = record_python("pytorch.py").arg("short");
        let command = command.options(["--force", "-o"]);
        command.option(recorded("pytorch").path()).succeed();
    }
}
