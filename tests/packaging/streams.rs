//! What every command does with a terminal, and with a pipe that its reader has left.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use wavescope_testkit::{Run, TempDir, repository, temp_dir, wavescope_path};

use crate::help::commands;

/// A use of each command that prints, with `t` for a trace.
const USES: &[&str] = &[
    "record -- true",
    "attach --environment",
    "summary t",
    "summary t --json",
    "advise t",
    "advise t --json",
    "diff t t",
    "diff t t --json",
    "sql t -q SELECT(name)FROM(kernels)",
    "sql t -q SELECT(name)FROM(kernels) --format csv",
    "sql t -q SELECT(name)FROM(kernels) --format json",
    "export t --format csv -o out --force",
    "devices --virtual-gpu",
    "devices --virtual-gpu --json",
    "counters --virtual-gpu",
    "counters --virtual-gpu --json",
    "doctor /bin/true",
    "vgpu -- true",
    "install --prefix prefix",
    "completions bash",
    "rocprofv3 --virtual-gpu --list-avail",
    "rocprofv3 --version",
    "rocprofv3-avail --virtual-gpu list",
    "rocprofv2 --virtual-gpu --list-counters",
    "rocprof --virtual-gpu --list-basic",
    "--version",
];

/// Uses that refuse a terminal, or would not end on one.
const PIPED_USES: &[&str] = &[
    "report t -o /dev/stdout",
    "export t -o /dev/stdout",
    "view t --no-open",
];

fn with_trace() -> TempDir {
    let dir = temp_dir();
    let trace = repository().join("tests/nvidia/fixtures/cupti-13.5.wscope");
    fs::copy(trace, dir.path().join("t")).unwrap();
    dir
}

/// [`USES`], and the help of every command.
fn all_uses() -> Vec<String> {
    let helps = commands().into_iter().map(|name| name + " --help");
    let uses = USES.iter().chain(&["--help"]).map(ToString::to_string);
    uses.chain(helps).collect()
}

fn closed_pipe() -> Stdio {
    let (_, mut writer) = io::pipe().unwrap();
    // A process that another test is starting may hold the other end for a moment.
    while writer.write(&[0]).is_ok() {}
    writer.into()
}

fn command(dir: &Path, line: &str) -> Command {
    let mut command = Command::new(wavescope_path());
    command.args(line.split(' ')).current_dir(dir);
    command.env_remove("CLICOLOR_FORCE");
    command
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let (dir, uses) = (with_trace(), all_uses());
    for line in (uses.iter().map(String::as_str)).chain(PIPED_USES.iter().copied()) {
        let output = command(dir.path(), line).stdout(closed_pipe()).output();
        let output = output.unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let complains = said.contains("error") || said.contains("pipe");
        assert!(output.status.success() && !complains, "{line}: {output:?}");
    }
}

#[test]
fn a_closed_pipe_for_messages_changes_no_status_and_other_pipes_get_no_colour() {
    let dir = with_trace();
    let failures = [("summary missing", 1), ("summary --wrong", 2)];
    let uses = all_uses();
    let successes = uses.iter().map(|line| (&**line, 0));
    for (line, status) in successes.chain(failures) {
        let output = command(dir.path(), line).stderr(closed_pipe()).output();
        let output = output.unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}: {output:?}");
        assert!(!output.stdout.contains(&0x1b), "{line}: {output:?}");
    }
    let mistake = command(dir.path(), "summary --wrong").output().unwrap();
    assert!(!mistake.stderr.contains(&0x1b), "{mistake:?}");
}

/// Whether these uses set a colour or a style on a terminal, on either stream.
fn is_styled(lines: &[String], no_color: &str) -> bool {
    let dir = with_trace();
    let quoted = |line: &String| format!("\"$PROGRAM\" '{}';", line.replace(' ', "' '"));
    let script = String::from_iter(lines.iter().map(quoted)) + "true";
    let output = Run::new("script")
        .args(["-qec", &script, "/dev/null"])
        .env("PROGRAM", wavescope_path())
        .env("SHELL", "/bin/sh")
        .env("TERM", "xterm-256color")
        .env("NO_COLOR", no_color)
        .env("WAVESCOPE_PROGRESS_DELAY", "0")
        .env_remove("CLICOLOR")
        .env_remove("CLICOLOR_FORCE")
        .current_dir(dir.path())
        .succeed();
    output.assert_stdout_has("Usage:");
    let is_parameter = |c: char| c.is_ascii_digit() || c == ';';
    let mut sequences = output.stdout.split("\x1b[").skip(1);
    sequences.any(|rest| rest.trim_start_matches(is_parameter).starts_with('m'))
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let mut uses = all_uses();
    uses.extend(["summary --wrong", "summary missing"].map(String::from));
    assert!(!is_styled(&uses, "1"));
    assert!(is_styled(&["--help".into()], ""));
    assert!(is_styled(&["summary --wrong".into()], ""));
}
