//! The placeholders in the names of rocprofv3's files.

use std::ffi::{CString, OsString};

use rustix::process::{Pid, getpgrp, getppid, getsid};
use wavescope_formats::amd::PID;

/// `started` is in seconds since the Unix epoch. `%pid%` stays, to be filled in for each process.
pub fn expand(pattern: &str, program: &[OsString], started: u64) -> String {
    let (mut result, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let known = forms(rest).find_map(|(key, after)| match key {
            Key::Variable(name) => Some((safe(&std::env::var(name).unwrap_or_default()), after)),
            Key::Word(word) => Some((value(word, program, started)?, after)),
        });
        let (text, after) = known.unwrap_or((first.into(), &rest[first.len_utf8()..]));
        result += &text;
        rest = after;
    }
    result
}

enum Key<'a> {
    Word(&'a str),
    Variable(&'a str),
}

/// Each way in which the text might begin with a placeholder, and what would follow that.
fn forms(text: &str) -> impl Iterator<Item = (Key<'_>, &str)> {
    let between = |(start, end): (&str, &str)| text.strip_prefix(start)?.split_once(end);
    let variables = [
        ("%env{", "}%"),
        ("%ENV{", "}%"),
        ("$env{", "}"),
        ("$ENV{", "}"),
        ("%q{", "}"),
    ];
    let short = [
        ("%h", "hostname"),
        ("%p", "pid"),
        ("%j", "job"),
        ("%r", "rank"),
        ("%s", "size"),
    ];
    let variables =
        variables.map(|marks| between(marks).map(|(name, rest)| (Key::Variable(name), rest)));
    let words = [("%", "%"), ("{", "}")]
        .map(|marks| between(marks).map(|(word, rest)| (Key::Word(word), rest)));
    let short = short.map(|(mark, word)| Some((Key::Word(word), text.strip_prefix(mark)?)));
    variables.into_iter().chain(words).chain(short).flatten()
}

/// A value must not make a directory, or look like a placeholder.
fn safe(text: &str) -> String {
    text.replace(['/', '%', ' '], "_")
}

fn value(word: &str, program: &[OsString], started: u64) -> Option<String> {
    let variable = |names: &[&str]| names.iter().find_map(|name| std::env::var(name).ok());
    let number = |pid: Option<Pid>| Pid::as_raw(pid).to_string();
    let words: Vec<_> = program.iter().map(|word| word.to_string_lossy()).collect();
    let tag = words
        .first()
        .and_then(|first| first.rsplit('/').next())
        .unwrap_or_default();
    let arguments = words.iter().skip(1).map(|word| &**word);
    let rank = crate::job::rank().map(|rank| rank.to_string());
    Some(match word {
        "pid" => PID.into(),
        "nid" => rank.unwrap_or(PID.into()),
        "rank" => rank.unwrap_or("0".into()),
        "size" => variable(&["SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"])
            .unwrap_or("1".into()),
        "job" => variable(&["SLURM_JOB_ID"]).unwrap_or("0".into()),
        "hostname" => rustix::system::uname().nodename().to_string_lossy().into(),
        "cwd" => std::env::current_dir().ok()?.to_string_lossy().into(),
        "ppid" => number(getppid()),
        "pgid" => number(Some(getpgrp())),
        "psid" => number(getsid(None).ok()),
        "psize" => {
            let siblings =
                std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", number(getppid())));
            siblings
                .unwrap_or_default()
                .split_whitespace()
                .count()
                .max(1)
                .to_string()
        }
        "tag" => safe(tag),
        "argv" => safe(&words.join("_")),
        "argt" => safe(&Vec::from_iter([tag].into_iter().chain(arguments)).join("_")),
        "args" => safe(&Vec::from_iter(arguments).join("_")),
        "launch_date" => date(
            variable(&["ROCPROF_DATE_FORMAT"])
                .as_deref()
                .unwrap_or("%F"),
            started,
        ),
        "launch_time" => date(
            variable(&["ROCPROF_TIME_FORMAT"])
                .as_deref()
                .unwrap_or("%F_%H.%M"),
            started,
        ),
        _ => safe(words.get(word.strip_prefix("arg")?.parse::<usize>().ok()?)?),
    })
}

#[expect(unsafe_code, reason = "only the C library knows the time zone")]
fn date(format: &str, seconds: u64) -> String {
    let (format, mut text) = (CString::new(format).unwrap_or_default(), [0u8; 256]);
    // SAFETY: all zeros is a valid `tm`, and `strftime` is told the buffer's length.
    let length = unsafe {
        let mut local = std::mem::zeroed();
        libc::localtime_r(&(seconds as libc::time_t), &mut local);
        libc::strftime(
            text.as_mut_ptr().cast(),
            text.len(),
            format.as_ptr(),
            &local,
        )
    };
    String::from_utf8_lossy(&text[..length]).into()
}

#[test]
fn every_form_is_expanded_and_other_text_is_kept() {
    let program = ["/bin/my app", "a/b", "50%"].map(OsString::from);
    let name = |pattern| expand(pattern, &program, 1_000_000_000);
    assert_eq!(name("%tag%-{arg1}-%args%"), "my_app-a_b-a_b_50_");
    assert_eq!(name("%p/{pid}/%pid%"), "%pid%/%pid%/%pid%");
    assert_eq!(
        name("%q{CARGO_PKG_NAME}.$env{NO SUCH}.%ENV{NO}%"),
        "wavescope-cli.."
    );
    assert_eq!(name("100% {é} %arg9%"), "100% {é} %arg9%");
    assert!(name("%launch_date%").starts_with("2001-09-0"));
}
