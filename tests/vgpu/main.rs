//! The real ROCm runtimes on the virtual GPU, with no profiler unless a test says so.

mod counters;
mod dispatches;
mod hip;
mod hsa;
mod launcher;
mod software;

use wavescope_testkit::{Output, Run};

/// Runs scenarios of a test program, and asserts that each passes.
#[track_caller]
fn pass(command: Run, scenarios: &[&str]) -> Output {
    let output = command.args(scenarios).succeed();
    for scenario in scenarios {
        output.assert_stdout_has(&format!("{scenario} passed\n"));
    }
    output
}

/// Defines a test for each scenario, which runs it on the default machine.
macro_rules! scenarios {
    ($command:expr => $($name:ident),* $(,)?) => {$(
        #[test]
        #[ignore = "needs ROCm: run `cargo xtask test`"]
        fn $name() {
            $crate::pass($command, &[stringify!($name)]);
        }
    )*};
}
use scenarios;
