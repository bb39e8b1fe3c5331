//! The result, as text that can go into a public bug report.

use std::fmt;

use wavescope_analysis::terminal::{counted, escape, width, wrap};

/// Paths that begin so name nobody. Of any other, only the last part is shown.
const PUBLIC_PLACES: [&str; 6] = ["/dev/", "/etc/", "/opt/rocm", "/proc/", "/sys/", "/usr/"];
/// Where the column of what was expected begins, and its width.
const MARGIN: usize = 29;
const COLUMN: usize = 36;

/// What came of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// What was found is right.
    Passed,
    /// It is not.
    Failed,
    /// This machine lacks something that the check needs.
    NotChecked,
}

/// One line of the report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// A word or two, by which the manual explains it.
    pub name: &'static str,
    /// What came of it.
    pub outcome: Outcome,
    /// Empty if it was not checked.
    pub expected: String,
    /// If it was not checked, the cause and the remedy.
    pub found: String,
}

impl Check {
    pub(crate) fn new(name: &'static str, passed: bool, expected: String, found: String) -> Self {
        let outcome = if passed {
            Outcome::Passed
        } else {
            Outcome::Failed
        };
        Self {
            name,
            outcome,
            expected,
            found,
        }
    }

    pub(crate) fn equal(name: &'static str, expected: String, found: String) -> Self {
        Self::new(name, expected == found, expected, found)
    }

    /// Passes if there are no faults.
    pub fn faults(name: &'static str, expected: &str, faults: &[&str]) -> Self {
        match faults {
            [] => Self::equal(name, expected.into(), expected.into()),
            _ => Self::new(name, false, expected.into(), faults.join("; ")),
        }
    }

    /// One that could not be made. `cause` includes the remedy.
    pub fn skipped(name: &'static str, cause: &str) -> Self {
        Self {
            outcome: Outcome::NotChecked,
            ..Self::new(name, false, String::new(), cause.into())
        }
    }
}

/// A heading with what is known of its subject, and the checks of that.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// The subject.
    pub title: String,
    /// Each with a label.
    pub facts: Vec<(&'static str, String)>,
    /// In the order made.
    pub checks: Vec<Check>,
}

impl Section {
    /// One that is still empty.
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |lead: &str, text: &str| {
            writeln!(f, "{}", wrap(lead, &escape(&anonymous(text))).trim_end())
        };
        line("", &self.title)?;
        for (label, fact) in &self.facts {
            line(&format!("  {label:<13}"), fact)?;
        }
        if self
            .checks
            .iter()
            .any(|check| check.outcome != Outcome::NotChecked)
        {
            line(&format!("{:MARGIN$}{:COLUMN$}", "", "expected"), "found")?;
        }
        for check in &self.checks {
            let outcome = match check.outcome {
                Outcome::Passed => "ok",
                Outcome::Failed => "FAILED",
                Outcome::NotChecked => "not checked",
            };
            let lead = format!("  {outcome:<13}{:<14}", check.name);
            let (expected, found) = (&check.expected, &check.found);
            if check.outcome == Outcome::NotChecked {
                line(&lead, found)?;
            } else if width(expected).max(width(found)) < COLUMN {
                line(&format!("{lead}{expected:COLUMN$}"), found)?;
            } else {
                line(&lead, expected)?;
                line(&format!("{:>MARGIN$}", "found: "), found)?;
            }
        }
        Ok(())
    }
}

/// Leaves out the directories that may be named after a user, a project or a machine.
fn anonymous(text: &str) -> String {
    let shorten = |word: &str| {
        let starts_path = |&(at, _): &(usize, _)| !word[..at].ends_with(char::is_alphanumeric);
        let (start, _) = word.match_indices('/').find(starts_path)?;
        let (before, path) = word.split_at(start);
        let is_public = PUBLIC_PLACES.iter().any(|place| path.starts_with(place));
        (!is_public).then(|| format!("{before}...{}", &path[path.rfind('/').unwrap_or(0)..]))
    };
    let words = text.split_whitespace();
    Vec::from_iter(words.map(|word| shorten(word).unwrap_or(word.into()))).join(" ")
}

/// The counts of a whole self-test. `Display` gives its verdict.
#[derive(Clone, Copy, Debug, Default)]
pub struct Verdict {
    passed: u64,
    failed: u64,
    not_checked: u64,
}

impl Verdict {
    /// Counts a section's checks.
    pub fn add(&mut self, section: &Section) {
        for check in &section.checks {
            *match check.outcome {
                Outcome::Passed => &mut self.passed,
                Outcome::Failed => &mut self.failed,
                Outcome::NotChecked => &mut self.not_checked,
            } += 1;
        }
    }

    /// Whether any check failed.
    pub fn has_failed(&self) -> bool {
        self.failed > 0
    }

    /// Whether something was checked, and nothing failed.
    pub fn has_passed(&self) -> bool {
        self.passed > 0 && !self.has_failed()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let made = counted(self.passed + self.failed, "check", "checks");
        match (self.passed, self.failed) {
            (0, 0) => return f.write_str("Nothing was checked."),
            (_, 0) => write!(f, "Passed: {made}")?,
            (_, failed) => write!(f, "FAILED: {failed} of {made}")?,
        }
        match self.not_checked {
            0 => f.write_str("."),
            count => write!(f, "; {count} more could not be made."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_directories_are_left_out() {
        for (text, shown) in [
            (
                "at /home/ada/env/lib/libcupti.so.13",
                "at .../libcupti.so.13",
            ),
            ("(/scratch/ada/a.so: no file)", "(.../a.so: no file)"),
            ("X=/opt/ada/lib:/home/ada/lib", "X=.../lib"),
            (
                "in /etc/modprobe.d, push/pop",
                "in /etc/modprobe.d, push/pop",
            ),
            ("/opt/rocm-7.0.0/lib/a.so", "/opt/rocm-7.0.0/lib/a.so"),
        ] {
            assert_eq!(anonymous(text), shown);
        }
    }
}
