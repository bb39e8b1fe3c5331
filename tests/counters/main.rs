//! Counters on the real ROCm runtimes, over the virtual GPU.

mod command;
mod devices;
mod kernels;
mod passes;
mod sampling;

use wavescope_testkit::{Build, Run, record};

fn program(architecture: &str) -> std::path::PathBuf {
    Build::hip("tests/counters/programs/work.hip")
        .arch(architecture)
        .program()
}

/// The command that records a scenario of `work.hip` on a GPU of this architecture.
fn work_on(architecture: &str, scenario: &str) -> Run {
    let known = Build::unlinked("tests/counters/programs/known.s").arch(architecture);
    let known = known.flag("-mcode-object-version=4").code_object();
    record(program(architecture))
        .arg(scenario)
        .env("KNOWN", known)
}

fn work(scenario: &str, counters: &str) -> Run {
    work_on("gfx90a", scenario).options(["--counters", counters])
}

/// Each kernel that has readings, in the order of launching, with its values in the order of names.
const BY_KERNEL: &str =
    "SELECT k.name, group_concat(ifnull(CAST(value AS INT), '-'), ' ' ORDER BY c.name)
    FROM counters c JOIN kernels k ON k.id = c.kernel GROUP BY k.id ORDER BY k.correlation";

const WARNINGS: &str = "SELECT topic FROM notices WHERE severity = 'warning'";
