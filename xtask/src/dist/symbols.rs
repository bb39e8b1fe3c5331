//! Checks that the executable and its libraries ask for nothing that the oldest glibc lacks.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::files_below;
use crate::setup::glibc;
use crate::setup::stacks::is_elf;
use crate::shell::{Shell, say};

pub fn check(prefix: &Path) -> Result<()> {
    let mut files = files_below(prefix)?;
    files.retain(|file| is_elf(file));
    ensure!(files.len() > 1, "{} has no libraries", prefix.display());
    for file in &files {
        let mut nm = Command::new("nm");
        nm.args(["--dynamic", "--undefined-only"]).arg(file);
        let imports = nm.read()?;
        let unmet: Vec<_> = imports.lines().filter(|line| !is_met(line)).collect();
        ensure!(
            unmet.is_empty(),
            "{} needs more than glibc {}:\n{}",
            file.display(),
            glibc::VERSION,
            unmet.join("\n")
        );
    }
    let (count, version) = (files.len(), glibc::VERSION);
    say(format!("All {count} binaries need at most glibc {version}"));
    Ok(())
}

/// Judges a line of `nm`. A function that the old library lacks does not fail the linking of a
/// shared library: it is left without a version, and fails the loading.
fn is_met(line: &str) -> bool {
    let numbers = |version: &str| -> Option<Vec<u32>> {
        version.split('.').map(|part| part.parse().ok()).collect()
    };
    let (kind, symbol) = line.trim().split_once(' ').unwrap_or_default();
    match symbol.split_once('@') {
        Some((_, version)) => match version.strip_prefix("GLIBC_") {
            Some(version) => numbers(version).is_some_and(|it| Some(it) <= numbers(glibc::VERSION)),
            None => version.starts_with("GCC_"),
        },
        None => kind == "w" || symbol.starts_with("wavescope_"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_old_library_has_may_be_needed() {
        for (line, expected) in [
            ("  U read@GLIBC_2.2.5", true),
            ("  U pipe2@GLIBC_2.9", true),
            ("  w statx@GLIBC_2.28", true),
            ("  w gettid", true),
            ("  U _Unwind_Resume@GCC_3.0", true),
            ("  U wavescope_roctxMarkA", true),
            ("  U gettid", false),
            ("  U pow@GLIBC_2.29", false),
            ("  w gettid@GLIBC_2.30", false),
            ("  U _dl_sym@GLIBC_PRIVATE", false),
        ] {
            assert_eq!(is_met(line), expected, "{line}");
        }
    }
}
