//! What the files are called, and when they are not written.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use wavescope_testkit::{TempDir, Trace, temp_dir};

use crate::fixture::*;
use crate::names_in;

fn trace() -> Trace {
    Fixture::new().add(kernel(SAXPY, work(1, 2))).write()
}

#[test]
fn each_process_that_did_something_gets_its_own_files() {
    let mut fixture = Fixture::empty();
    for (pid, is_active) in [(7, true), (8, false), (9, true), (7, true)] {
        fixture.process(pid);
        if is_active {
            fixture.add(kernel(SAXPY, work(1, 2)));
        }
    }
    let trace = fixture.write();
    for (name, expected) in [
        ("run.db", ["run_7-2.db", "run_7.db", "run_9.db"]),
        ("%pid%/run.db", ["7", "7-2", "9"]),
    ] {
        let folder = temp_dir();
        let export = command("export", &trace).args(["--format=rocpd", "-o", name]);
        export
            .current_dir(folder.path())
            .succeed()
            .assert_stdout_has(expected[2]);
        assert_eq!(names_in(&folder), expected);
    }
}

#[test]
fn one_file_in_the_way_stops_them_all() {
    let (trace, folder) = (trace(), temp_dir());
    let precious = folder.path().join("x_agent_info.csv");
    fs::write(&precious, "precious").unwrap();
    let export = command("export", &trace)
        .args(["--format=csv", "-o", "x"])
        .current_dir(folder.path());
    export
        .clone()
        .exit_with(1)
        .assert_stderr_has("x_agent_info.csv exists")
        .assert_stderr_has("--force");
    assert_eq!(names_in(&folder), ["x_agent_info.csv"]);
    assert_eq!(fs::read(&precious).unwrap(), b"precious");
    export.arg("--force").succeed();
    assert_eq!(names_in(&folder).len(), 4);
}

#[test]
fn the_trace_itself_is_never_overwritten() {
    let trace = trace();
    let export = command("export", &trace)
        .args(["--format=json", "--force", "-o"])
        .arg(trace.path());
    export
        .exit_with(1)
        .assert_stderr_has("is one of the traces to read");
    assert_eq!(trace.int("SELECT count(*) FROM kernels"), 1);
}

#[test]
fn a_link_to_another_file_system_is_kept_and_its_file_replaced() {
    let (trace, folder) = (trace(), temp_dir());
    let elsewhere = TempDir::new_in("/dev/shm").unwrap();
    let devices = [&folder, &elsewhere].map(|folder| fs::metadata(folder).unwrap().dev());
    assert_ne!(devices[0], devices[1], "set TMPDIR to a folder on a disk");
    let (link, file) = (folder.path().join("a.json"), elsewhere.path().join("b"));
    fs::write(&file, "old").unwrap();
    symlink(&file, &link).unwrap();
    for name in ["a.json", "plain.json"] {
        let export = command("export", &trace).args(["--format=json", "--force", "-o", name]);
        export.current_dir(folder.path()).succeed();
    }
    let plain = fs::read(folder.path().join("plain.json")).unwrap();
    assert_eq!(fs::read(&file).unwrap(), plain);
    assert_eq!(fs::read_link(&link).unwrap(), file);
    assert_eq!(names_in(&folder), ["a.json", "plain.json"]);
    assert_eq!(names_in(&elsewhere), ["b"]);
}

mod once {
    use super::*;

    #[test]
    #[ignore = "needs OTF2: run `cargo xtask test`"]
    fn otf2_is_three_names_or_else_says_what_to_install() {
        let (trace, folder) = (trace(), temp_dir());
        let export = command("export", &trace)
            .args(["--format=otf2", "-o", "run.otf2"])
            .current_dir(folder.path());
        let without = export.clone().env("WAVESCOPE_OTF2_LIBRARY", "libm.so.6");
        without
            .exit_with(1)
            .assert_stderr_has("apt install otf2-tools");
        export.succeed();
        assert_eq!(names_in(&folder), ["run", "run.def", "run.otf2"]);
    }
}
