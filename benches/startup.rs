//! What Wavescope adds to a program that does nothing.

use std::process::{Command, Stdio};
use std::time::Instant;

use wavescope_testkit::{Trace, bench, wavescope_path};

fn milliseconds(command: &mut Command) -> f64 {
    command.env_remove("LD_LIBRARY_PATH").stderr(Stdio::null());
    let start = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    start.elapsed().as_secs_f64() * 1e3
}

fn main() {
    let trace = Trace::temporary();
    let mut vgpu = Command::new(wavescope_path());
    vgpu.args(["vgpu", "--", "true"]);
    let mut record = Command::new(wavescope_path());
    record.args(["record", "--force", "-o"]).arg(trace.path());
    record.args(["--", "true"]);
    bench::compare(
        "From start to exit of `true`",
        "ms",
        51,
        &mut [
            ("alone", &mut || milliseconds(&mut Command::new("true"))),
            ("record", &mut || milliseconds(&mut record)),
            ("vgpu", &mut || milliseconds(&mut vgpu)),
        ],
    );
}
