//! What `record` itself says and does.

use std::fs;

use serde_json::json;
use wavescope_testkit::{Output, Run, Trace, temp_dir, wavescope};

use crate::work;

fn record() -> Run {
    wavescope().arg("record")
}

/// Asserts that all that was said is one error, with these words in its cause and remedy.
#[track_caller]
fn assert_explained(output: &Output, words: [&str; 2]) {
    assert_eq!(output.stderr.matches("wavescope: ").count(), 1, "{output}");
    output
        .assert_stderr_has(words[0])
        .assert_stderr_has(words[1]);
    assert!(!output.stdout.contains("ran"));
}

#[test]
fn a_missing_program_is_explained_and_leaves_no_file() {
    let dir = temp_dir();
    let command = record().current_dir(dir.path());
    let output = command.args(["--", "./absent"]).exit_with(127);
    assert_explained(&output, ["./absent", "check"]);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn an_unwritable_output_is_explained_before_the_program_starts() {
    let dir = temp_dir();
    fs::write(dir.path().join("taken"), "precious").unwrap();
    for (path, force, remedy) in [
        ("absent/run.wscope", None, "make its directory first"),
        (".", None, "it is a directory"),
        ("taken", None, "add --force"),
        ("/dev/full", Some("--force"), "free some space"),
    ] {
        let command = record().current_dir(dir.path()).args(force);
        let output = command.args(["-o", path, "--", "echo", "ran"]).exit_with(1);
        assert_explained(&output, [&format!("cannot write {path}"), remedy]);
    }
    assert_eq!(fs::read(dir.path().join("taken")).unwrap(), b"precious");
}

#[test]
fn no_trace_is_overwritten_unless_forced() {
    let dir = temp_dir();
    let run = |options: &[&str], word| {
        let command = record().current_dir(dir.path()).args(options);
        command.args(["--", "echo", word]).succeed();
    };
    run(&[], "first");
    run(&[], "second");
    run(&["--force"], "third");
    let command = |file| Trace::at(dir.path().join(file)).texts("SELECT command FROM files");
    assert_eq!(command("run.wscope"), ["echo third"]);
    assert_eq!(command("run.2.wscope"), ["echo second"]);
}

#[test]
fn a_program_that_uses_no_gpu_gets_a_warning_and_keeps_its_status() {
    let command = record().args(["--quiet", "--", "sh", "-c", "echo out; exit 7"]);
    let recording = command.try_trace();
    let output = &recording.output;
    assert_eq!((output.status.code(), &*output.stdout), (Some(7), "out\n"));
    assert_explained(output, ["no GPU work", "wavescope doctor"]);
    assert_eq!(
        recording.table("SELECT status, complete FROM files"),
        json!([[7, 1]])
    );
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_program_that_launches_nothing_gets_the_likely_cause() {
    let output = work("no_work").try_trace().output;
    assert_eq!(output.status.code(), Some(3));
    output.assert_stderr_has("started a GPU runtime but launched no kernel or copy");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn only_what_is_asked_for_is_recorded() {
    let counts = "SELECT (SELECT count(*) FROM kernels WHERE NOT internal) AS kernels,
        (SELECT count(*) FROM copies) AS copies, (SELECT count(*) FROM ranges) AS ranges,
        (SELECT count(*) FROM allocations WHERE NOT internal) AS allocations,
        (SELECT count(*) FROM calls WHERE name = 'hipGraphLaunch') AS launches,
        (SELECT count(*) FROM calls WHERE name = 'hipGraphInstantiate') AS others,
        (SELECT count(*) FROM calls WHERE name = 'hsa_agent_get_info') > 0 AS hsa";
    for (list, expected) in [
        ("kernel", [120, 0, 0, 0, 0, 0, 0]),
        ("copy,marker", [0, 41, 41, 0, 0, 0, 0]),
        ("memory,api", [0, 0, 0, 2, 40, 0, 0]),
        ("all", [120, 41, 41, 2, 40, 1, 1]),
    ] {
        let recording = work("graph_nodes").options(["--trace", list]).trace();
        assert_eq!(recording.table(counts), json!([expected]), "{list}");
    }
}

#[test]
fn f9_each_rank_writes_its_own_file() {
    let dir = temp_dir();
    let variables = [
        ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
        ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
        ["PMI_RANK", "PMI_SIZE"],
    ];
    let start = |rank: usize| {
        let [name, size] = variables[rank % 3];
        let command = wavescope_testkit::record("true")
            .option("-o")
            .option(dir.path().join("job.wscope"));
        command.env(name, rank.to_string()).env(size, "6").spawn()
    };
    for running in Vec::from_iter((0..6).map(start)) {
        assert!(running.finish().status.success());
    }
    let trace = Trace::at(dir.path());
    let query =
        "SELECT rank FROM files WHERE complete AND file LIKE '%/job.rank' || rank || '.wscope'";
    assert_eq!(trace.column::<u32>(query), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn force_replaces_a_file_only_once_the_program_has_started() {
    use std::os::unix::fs::PermissionsExt;
    let dir = temp_dir();
    let [old, broken] = ["old", "broken"].map(|name| dir.path().join(name));
    fs::write(&old, "precious").unwrap();
    fs::write(&broken, "#!/no/such/interpreter\n").unwrap();
    fs::set_permissions(&broken, PermissionsExt::from_mode(0o755)).unwrap();
    let force = |program: &std::path::Path, file| {
        wavescope_testkit::record(program)
            .options(["--force", "-o"])
            .option(file)
    };
    assert!(!force(&broken, &old).output().status.success());
    force(&broken, &broken)
        .exit_with(1)
        .assert_stderr_has("is the program itself");
    assert_eq!(fs::read(&old).unwrap(), b"precious");
    force("true".as_ref(), &old).succeed();
    assert!(fs::read(&old).unwrap().starts_with(b"\x89WSCOPE"));
    assert_eq!(dir.path().read_dir().unwrap().count(), 2);
}
