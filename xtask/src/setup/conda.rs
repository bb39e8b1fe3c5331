//! Environments of conda-forge packages.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{provide, python};
use crate::shell::{Shell, which};

const CHANNEL: &str = "conda-forge";

/// Stands in for a client, with the conda project's own library. Arguments: channel, prefix, specs.
const RATTLER_SCRIPT: &str = "
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def create(channel, prefix, *specs):
    records = await solve([channel], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)

asyncio.run(create(*sys.argv[1:]))
os._exit(0)  # The library's threads can crash an interpreter that is shutting down.
";

/// The conda client on `PATH`, if there is one.
pub fn client() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(which)
}

/// Creates an environment at `prefix` that holds `specs`.
pub fn create(prefix: &Path, specs: &[&str]) -> Result<()> {
    let contents = format!("{} from {CHANNEL}", specs.join(" "));
    provide(prefix, &contents, || {
        let mut command;
        if let Some(client) = client() {
            command = Command::new(client);
            command.args(["create", "--yes", "--override-channels"]);
            command.args(["--channel", CHANNEL, "--prefix"]);
        } else {
            let rattler = python::environment("rattler", &["py-rattler==0.30.0"])?;
            command = Command::new(rattler.join("bin/python"));
            command.args(["-c", RATTLER_SCRIPT, CHANNEL]);
        }
        command.arg(prefix).args(specs).read()?;
        Ok(())
    })
}
