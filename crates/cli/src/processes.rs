//! Other processes, as `/proc` shows them.

use std::os::unix::fs::MetadataExt;
use std::{fs, iter};

use anyhow::{Result, anyhow};

use crate::error::Remedy;

/// More generations than any job has. It ends a search that meets reused pids.
const MOST_GENERATIONS: usize = 256;

/// A process's state letter, and its parent.
fn state(pid: u32) -> Option<(char, u32)> {
    let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    // The name before these may hold anything.
    let mut fields = text.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.chars().next()?, fields.next()?.parse().ok()?))
}

pub fn is_running(pid: u32) -> bool {
    state(pid).is_some_and(|(letter, _)| !"ZX".contains(letter))
}

/// Fails unless the process runs, as our user.
pub fn check_is_ours(pid: u32) -> Result<()> {
    let folder = fs::metadata(format!("/proc/{pid}")).ok();
    match folder.filter(|_| is_running(pid)).map(|it| it.uid()) {
        None => Err(anyhow!("there is no process {pid}"))
            .remedy("it may have ended; `ps -u \"$USER\"` lists those that run"),
        Some(user) if user != rustix::process::geteuid().as_raw() => {
            Err(anyhow!("process {pid} belongs to another user")).remedy(format!(
                "run this as that user, as with `sudo -u '#{user}'`"
            ))
        }
        Some(_) => Ok(()),
    }
}

/// The process, its parent, and so on.
pub fn lineage(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |&pid: &u32| Some(state(pid)?.1).filter(|&parent| parent > 0);
    iter::successors(Some(pid), parent).take(MOST_GENERATIONS)
}

pub fn descends_from(pid: u32, ancestor: u32) -> bool {
    lineage(pid).any(|pid| pid == ancestor)
}

/// The words of one of a process's files, such as `cmdline` or `environ`.
pub fn words(pid: u32, file: &str) -> Vec<u8> {
    let mut bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    bytes.pop_if(|last| *last == 0);
    bytes
}

/// Whether the process, or one below it, was started with a variable that is not empty.
pub fn any_has_variable(root: u32, name: &str) -> bool {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| descends_from(pid, root)).any(|pid| {
        let environment = words(pid, "environ");
        let mut variables = environment.split(|&byte| byte == 0);
        variables.any(|it| matches!(it.strip_prefix(name.as_bytes()), Some([b'=', _, ..])))
    })
}
