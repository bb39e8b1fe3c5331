//! A process, as `/proc` shows it.

use std::fs;

/// One of a process's files, such as `cmdline`. Empty if the process has gone.
pub fn read(pid: u32, file: &str) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

/// A process's command line, with a zero between its words.
pub fn command(pid: u32) -> Vec<u8> {
    let mut bytes = read(pid, "cmdline");
    bytes.pop_if(|last| *last == 0);
    bytes
}

/// The ids of all processes.
pub fn all() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// A variable's value in the contents of an `environ` file.
pub fn variable<'a>(environment: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut entries = environment.split(|&byte| byte == 0);
    entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
}

/// What matters of a `stat` file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    /// Such as `R` for running, `S` for asleep, and `Z` for ended.
    pub state: char,
    /// The parent's id.
    pub parent: u32,
    /// When it started, in the system's ticks.
    pub start_time: Option<u64>,
    /// How it ended, as `wait` would tell.
    pub exit_code: Option<i32>,
}

impl Stat {
    /// That of a process or a thread. `None` if it has gone.
    pub fn of(id: u32) -> Option<Self> {
        Self::parse(&read(id, "stat"))
    }

    /// `None` unless it has a state and a parent.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        // The second field is a name in brackets, which may hold anything.
        let after_name = bytes.iter().rposition(|&byte| byte == b')')? + 1;
        let fields = str::from_utf8(&bytes[after_name..]).ok()?;
        // They are numbered as in the manual.
        let field = |number: usize| fields.split_whitespace().nth(number - 3);
        Some(Self {
            state: field(3)?.parse().ok()?,
            parent: field(4)?.parse().ok()?,
            start_time: field(22).and_then(|text| text.parse().ok()),
            exit_code: field(52).and_then(|text| text.parse().ok()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_look_like_the_fields_after_it() {
        let numbers = Vec::from_iter((4..=52).map(|number| number.to_string())).join(" ");
        let text = [b"7 (a) R 1 \xff\n) S ", numbers.as_bytes(), b"\n"].concat();
        let expected = Stat {
            state: 'S',
            parent: 4,
            start_time: Some(22),
            exit_code: Some(52),
        };
        assert_eq!(Stat::parse(&text), Some(expected));
        assert_eq!(Stat::parse(b""), None);
    }

    #[test]
    fn this_process_is_found_with_its_parent() {
        let id = std::process::id();
        assert!(all().any(|other| other == id));
        let parent = std::os::unix::process::parent_id();
        assert_eq!(Stat::of(id).unwrap().parent, parent);
    }

    #[test]
    fn a_variable_is_found_by_its_whole_name() {
        let environment = b"AB=1\0A=2=3\0B=\0";
        let values = ["A", "B", "C"].map(|name| variable(environment, name));
        assert_eq!(values, [Some(&b"2=3"[..]), Some(b""), None]);
    }
}
