//! `wavescope doctor --self-test`.

mod once;
#[path = "../packaging/self_test/report.rs"]
mod report;

use wavescope_testkit::wavescope;

use crate::machine::Machine;
use report::Report;

fn passes(machine: &Machine) -> Report {
    let report = Report::of(machine.host(wavescope()), &[], 0);
    report.has(&[
        "runtime CUDA 1",
        "way in CUPTI 1",
        "ok kernels 3 empty, 1 hold, 100 step 3 empty, 1 hold, 100 step",
        "ok links 108 with their own calls 108 with their own calls",
        "ok waves 103 kernels with 51432 waves 103 kernels with 51432 waves",
    ]);
    assert!(!report.output.stdout.contains("virtual"));
    assert_eq!(report.kept(), None);
    report
}

mod on_gpu {
    #[test]
    #[ignore = "needs a GPU: run `cargo xtask nvidia check`"]
    fn every_check_passes() {
        super::passes(&super::Machine::gpu());
    }
}
