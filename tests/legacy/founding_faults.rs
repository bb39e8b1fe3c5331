//! Two faults that users of AMD's libraries reported, replayed as they were reported.

use wavescope_testkit::vgpu;

use crate::{plain, tool, with_tool};

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn self_calling_hook() {
    for (words, symbols) in [("early", 0), ("early tracking", 1)] {
        let preloading = vgpu("sh").args(["-c", r#"LD_PRELOAD="$LD_PRELOAD:$0" exec "$1" 2"#]);
        let output = with_tool(preloading.arg(tool()).arg(plain()), words, "1").succeed();
        let expected = format!(
            "sum 3, wrong 0\nlaunches 2, timed 0, traced 0, symbols {symbols}, metrics 2, queues 0\n"
        );
        assert_eq!(output.stdout, expected);
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn corrupting_interception() {
    let unprofiled = vgpu(plain()).arg("1000").succeed().stdout;
    assert_eq!(unprofiled, "sum 500500, wrong 0\n");
    for (words, mode, timed, traced) in [
        ("", "2", 1000, 0),
        ("roctracer", "1", 0, 1000),
        ("roctracer", "2", 1000, 1000),
    ] {
        let output = with_tool(vgpu(plain()).arg("1000"), words, mode).succeed();
        let told = format!(
            "launches 1000, timed {timed}, traced {traced}, symbols 0, metrics 0, queues 0\n"
        );
        assert_eq!(output.stdout, unprofiled.clone() + &told);
    }
}
