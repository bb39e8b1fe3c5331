//! Other processes, as `/proc` shows them.

use std::os::unix::fs::MetadataExt;
use std::{fs, iter};

use anyhow::{Result, anyhow};
use wavescope_system::process::{self, Stat};

use crate::error::Remedy;

/// More generations than any job has. It ends a search that meets reused pids.
const MOST_GENERATIONS: usize = 256;

pub fn is_running(pid: u32) -> bool {
    Stat::of(pid).is_some_and(|stat| !"ZX".contains(stat.state))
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
    let parent = |&pid: &u32| Some(Stat::of(pid)?.parent).filter(|&parent| parent > 0);
    iter::successors(Some(pid), parent).take(MOST_GENERATIONS)
}

pub fn descends_from(pid: u32, ancestor: u32) -> bool {
    lineage(pid).any(|pid| pid == ancestor)
}

/// Whether the process, or one below it, was started with a variable that is not empty.
pub fn any_has_variable(root: u32, name: &str) -> bool {
    let mut tree = process::all().filter(|&pid| descends_from(pid, root));
    tree.any(|pid| {
        let environment = process::read(pid, "environ");
        process::variable(&environment, name).is_some_and(|value| !value.is_empty())
    })
}
