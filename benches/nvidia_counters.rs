//! What counters and sampling cost on an NVIDIA GPU, beside tracing alone and Nsight Compute.
//!
//! The program launches a bandwidth-bound and a compute-bound kernel in turn, and times itself.

use wavescope_testkit::{Build, Run, bench, wavescope};

const ROUNDS: usize = 3;
const ONE_PASS: &str = "smsp__inst_executed.sum,dram__bytes_read.sum,dram__bytes_write.sum";

fn main() {
    let build = Build::cuda("tests/nvidia/programs/counted.cu").flag("-lineinfo");
    let program = build.program();
    let on_gpu = |command: Run, launches: &str| {
        let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let command = command.env("LD_LIBRARY_PATH", inherited);
        command.arg(&program).arg(launches)
    };
    let time = |stdout: &str| -> f64 {
        let time = stdout.lines().find_map(|line| line.strip_prefix("time "));
        time.expect("a time").parse().expect("a number")
    };
    let record = |options: &[&str], launches, table: &str| {
        let command = wavescope().arg("record").args(options).arg("--");
        let trace = on_gpu(command, launches).trace();
        let warnings = trace.texts("SELECT message FROM notices WHERE severity = 'warning'");
        assert_eq!(warnings, [""; 0]);
        assert!(trace.int(&format!("SELECT count(*) FROM {table}")) > 0);
        time(&trace.output.stdout)
    };
    // Otherwise it slows the clocks, and empties the caches before each kernel.
    let ncu = ["--clock-control=none", "--cache-control=none", "--metrics"];
    let ncu = || on_gpu(Run::new("ncu").args(ncu).arg(ONE_PASS), "40").succeed();
    let sampled = [
        "--device-counters=dram_read_bytes,dram_write_bytes",
        "--interval=1ms",
    ];

    bench::compare(
        "Sampling",
        "µs a kernel",
        ROUNDS,
        &mut [
            ("tracing", &mut || record(&[], "1500", "kernels")),
            ("--device-counters", &mut || {
                record(&sampled, "1500", "counters")
            }),
            ("--pc-sampling", &mut || {
                record(&["--pc-sampling"], "1500", "samples")
            }),
        ],
    );
    bench::compare(
        "Counters for each kernel, in one pass",
        "µs a kernel",
        ROUNDS,
        &mut [
            ("Nsight Compute", &mut || time(&ncu().stdout)),
            ("--counters", &mut || {
                record(&["--counters", ONE_PASS], "200", "counters")
            }),
        ],
    );
}
