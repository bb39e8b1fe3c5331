//! A program that Wavescope starts behaves as it does on its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use wavescope_testkit::{Build, Run, Running, Signal, temp_dir, vgpu, wavescope, wavescope_path};

const RELAYED: [Signal; 5] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
];

#[test]
fn arguments_streams_and_status_pass_through() {
    let script = r#"cat; printf '[%s]' "$@"; echo oops >&2; exit 42"#;
    let command = vgpu("sh").args(["-c", script, "sh", "--gpus", "", "a b", "--"]);
    let output = command.input("in ").exit_with(42);
    assert_eq!(output.stdout, "in [--gpus][][a b][--]");
    assert_eq!(output.stderr, "oops\n");
}

#[test]
fn death_by_a_signal_is_passed_on() {
    for signal in [Signal::KILL, Signal::SEGV, Signal::INT, Signal::PIPE] {
        let script = format!("ulimit -c 0; kill -{} $$", signal.as_raw());
        let output = vgpu("sh").args(["-c", &script]).output();
        assert_eq!(output.status.signal(), Some(signal.as_raw()), "{output}");
    }
}

/// Sends each relayed signal with `send`, and checks that the program got it exactly once.
fn check_delivery(program_args: &[&str], send: fn(&Running, Signal)) {
    let program = Build::host("tests/packaging/programs/count_signals.c").program();
    let mut running = vgpu(program).args(program_args).spawn();
    let mut expected = String::from("ready\n");
    running.wait_for_stdout(&expected);
    for signal in RELAYED {
        send(&running, signal);
        expected += &format!("got {}\n", signal.as_raw());
        running.wait_for_stdout(&format!("got {}\n", signal.as_raw()));
    }
    // Signals are forwarded in order, so any surplus one arrives before this.
    running.signal(Signal::USR2);
    let output = running.finish();
    assert_eq!((output.status.code(), output.stdout), (Some(7), expected));
}

#[test]
fn a_signal_sent_to_wavescope_alone_is_forwarded_once() {
    check_delivery(&[], Running::signal);
}

#[test]
fn a_signal_sent_to_the_whole_job_is_not_repeated() {
    check_delivery(&[], Running::signal_group);
}

#[test]
fn a_program_that_left_the_process_group_still_gets_the_jobs_signals() {
    check_delivery(&["leave"], Running::signal_group);
}

#[test]
fn ignored_and_blocked_signals_are_inherited() {
    let report = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"];
    for setup in [
        ["--default-signal", "--default-signal"],
        ["--ignore-signal=HUP,PIPE,CHLD", "--block-signal=TERM,ALRM"],
    ] {
        let start = Run::new("env").args(setup);
        let direct = start.clone().args(report).succeed();
        let launched = start.arg(wavescope_path()).args(["vgpu", "--"]);
        assert_eq!(launched.args(report).succeed().stdout, direct.stdout);
    }
}

#[test]
fn a_closed_stream_stays_closed() {
    let script = r#"exec "$0" vgpu -- test ! -e /proc/self/fd/0 <&-"#;
    let command = Run::new("sh").args(["-c", script]);
    command.arg(wavescope_path()).succeed();
}

#[test]
fn the_users_own_preload_is_kept() {
    let command = vgpu("printenv").arg("LD_PRELOAD");
    let output = command.env("LD_PRELOAD", "libm.so.6").succeed();
    output.assert_stdout_has("/libwavescope_vgpu.so:libm.so.6\n");
}

#[test]
fn a_program_that_cannot_run_is_explained_with_a_shells_status() {
    let dir = temp_dir();
    for (name, text, mode) in [("data", "", 0o644), ("orphan", "#!/absent\n", 0o755)] {
        let path = dir.path().join(name);
        // Written by another process: a thread of ours that forks could keep the file busy.
        Run::new("tee").arg(&path).input(text).succeed();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }
    for (program, status, cause, remedy) in [
        ("./absent", 127, "there is no such file", "check the path"),
        ("absent", 127, "no such program on PATH", "check the name"),
        ("2", 127, "no such program on PATH", "--virtual-gpu=2"),
        ("orphan", 127, "no such program on PATH", "write ./orphan"),
        ("./orphan", 127, "interpreter", "#! line"),
        ("./data", 126, "it is not executable", "chmod +x"),
        ("./", 126, "it is a directory", "the program inside"),
    ] {
        let output = vgpu(program).current_dir(dir.path()).exit_with(status);
        output.assert_stderr_has(cause).assert_stderr_has(remedy);
        assert_eq!(output.stderr.lines().count(), 2, "{output}");
    }
}

#[test]
fn a_bad_setting_is_refused_before_the_program_starts() {
    let command = wavescope().args(["vgpu", "--gpus", "9", "--", "echo", "ran"]);
    let output = command.exit_with(1);
    assert_eq!(output.assert_stderr_has("from 1 to 8").stdout, "");
}
