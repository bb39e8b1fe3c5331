//! The virtual GPU's interpreter against the same loops in scalar host code, on the same cores.

use std::cell::OnceCell;

use wavescope_testkit::{Build, bench, vgpu};

fn main() {
    let scalar = [
        "-mfma",
        "-fno-math-errno",
        "-fno-vectorize",
        "-fno-slp-vectorize",
    ];
    let flags = scalar.into_iter().flat_map(|flag| ["-Xarch_host", flag]);
    let program = Build::hip("benches/programs/interpreter.hip")
        .flags(flags)
        .program();
    for workload in ["chains", "gravity"] {
        let first_checksum = OnceCell::new();
        let milliseconds = |side: &str| -> f64 {
            let output = vgpu(&program).args([workload, side]).succeed();
            let (time, checksum) = output.stdout.split_once(' ').unwrap();
            assert_eq!(
                first_checksum.get_or_init(|| checksum.to_string()),
                checksum
            );
            time.parse().unwrap()
        };
        let medians = bench::compare(
            &format!("The `{workload}` loop"),
            "ms",
            7,
            &mut [
                ("scalar host code", &mut || milliseconds("host")),
                ("virtual GPU", &mut || milliseconds("device")),
            ],
        );
        println!(
            "  The virtual GPU runs at {:.2} times the host's speed; the target is 0.5.",
            medians[0] / medians[1]
        );
    }
}
