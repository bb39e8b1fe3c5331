//! Where `export` writes, and where it refuses to.

use std::fs;

use wavescope_testkit::{Run, Trace, wavescope_path};

use crate::fixture::*;

fn trace() -> Trace {
    Fixture::new().add(kernel(SAXPY, work(1, 2))).write()
}

fn files_beside(trace: &Trace) -> usize {
    fs::read_dir(trace.path().parent().unwrap())
        .unwrap()
        .count()
        - 1
}

#[test]
fn a_file_is_overwritten_only_when_forced() {
    let trace = trace();
    let path = trace.path().with_extension("pftrace");
    fs::write(&path, "precious").unwrap();
    let export = || {
        command("export", &trace)
            .args(["--format", "perfetto", "-o"])
            .arg(&path)
    };
    export().exit_with(1).assert_stderr_has("--force");
    assert_eq!(fs::read(&path).unwrap(), b"precious");
    export().arg("--force").succeed();
    assert_eq!(
        fs::read(&path).unwrap(),
        fs::read(trace.perfetto().path()).unwrap()
    );
    assert_eq!(files_beside(&trace), 1);
}

#[test]
fn the_trace_itself_is_never_overwritten() {
    let trace = trace();
    let export = command("export", &trace)
        .args(["--force", "-o"])
        .arg(trace.path());
    export
        .exit_with(1)
        .assert_stderr_has("is one of the traces to read");
    assert_eq!(trace.int("SELECT count(*) FROM kernels"), 1);
}

#[test]
fn an_unwritable_place_gets_one_message_with_a_remedy() {
    let trace = trace();
    let path = trace.path().with_file_name("missing/run.pftrace");
    let output = command("export", &trace).arg("-o").arg(&path).exit_with(1);
    output
        .assert_stderr_has("cannot write")
        .assert_stderr_has("help: choose another place");
}

#[test]
fn a_failed_export_leaves_the_old_file_and_nothing_else() {
    let trace = trace();
    let path = trace.path().with_extension("pftrace");
    fs::write(&path, "precious").unwrap();
    // No file may grow, as on a full disk. The message goes through a pipe, which still can.
    let script = r#"trap '' XFSZ; (ulimit -f 0; "$@" 2>&1; echo "status $?") | cat"#;
    let shell = Run::new("sh")
        .args(["-c", script, "sh"])
        .arg(wavescope_path());
    let output = shell
        .arg("export")
        .arg(trace.path())
        .args(["--force", "-o"])
        .arg(&path)
        .succeed();
    output
        .assert_stdout_has("File too large")
        .assert_stdout_has("status 1");
    assert_eq!(
        (fs::read(&path).unwrap(), files_beside(&trace)),
        (b"precious".into(), 1)
    );
}
