//! Debian packages: installed on the machine, or unpacked from any suite into a directory.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wavescope_testkit::cache_dir;

use super::{lock, provide};
use crate::shell::{Shell, say, which};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub fn is_installed(package: &str) -> bool {
    let query = ["--show", "--showformat=${db:Status-Status}", package];
    let status = Command::new("dpkg-query").args(query).read();
    status.is_ok_and(|status| status.starts_with("installed"))
}

/// Installs those of `packages` that the machine lacks.
pub fn install(packages: &[&str]) -> Result<()> {
    let mut missing = packages.to_vec();
    missing.retain(|package| !is_installed(package));
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    ensure!(
        which("apt-get").is_some(),
        "this machine has no apt to install {names} with; use Debian 12"
    );
    say(format!("Installing {names} on this machine, with apt"));
    // An unrelated source that cannot be reached fails the update. If that matters, so does the
    // installation.
    let _ = privileged_apt().arg("update").read();
    let install = ["install", "--yes", "--no-install-recommends"];
    privileged_apt().args(install).args(missing).read()?;
    Ok(())
}

/// Installs all of a `.deb` file, even on a machine that is set to leave documentation out.
pub fn install_file(deb: &Path) -> Result<()> {
    let mut apt = privileged_apt();
    apt.args(["-o", "DPkg::Options::=--path-include=*", "install", "--yes"]);
    apt.arg(deb).read().map(drop)
}

pub fn purge(package: &str) -> Result<()> {
    let purge = ["purge", "--yes", package];
    privileged_apt().args(purge).read().map(drop)
}

fn privileged_apt() -> Command {
    let is_root = rustix::process::geteuid().is_root();
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
    command.args(["-o", "DPkg::Lock::Timeout=600"]);
    command
}

/// Unpacks `packages` of `suite`, and nothing else, into `dir`.
pub fn unpack(suite: &str, packages: &[&str], dir: &Path) -> Result<()> {
    let contents = format!("{} from Debian {suite}", packages.join(" "));
    provide(dir, &contents, || {
        Suite::open(suite)?.extract(&["download"], packages, dir)
    })
}

/// Unpacks `packages` of `suite` and all that they depend on into `dir`, then calls `adjust`.
pub fn unpack_with_dependencies(
    suite: &str,
    packages: &[&str],
    dir: &Path,
    adjust: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let names = packages.join(" ");
    let contents = format!("{names} and their dependencies from Debian {suite}");
    provide(dir, &contents, || {
        let verb = ["install", "--download-only", "--no-install-recommends"];
        Suite::open(suite)?.extract(&verb, packages, dir)?;
        adjust()
    })
}

/// An apt that knows one suite, believes that nothing is installed, and needs no privileges.
struct Suite {
    state: PathBuf,
    _guard: File,
}

impl Suite {
    fn open(name: &str) -> Result<Self> {
        let state = cache_dir().join("apt").join(name);
        let _guard = lock(&state.join("in-use"))?;
        for dir in ["lists/partial", "empty"] {
            fs::create_dir_all(state.join(dir))?;
        }
        let source = format!("deb [signed-by={KEYRING}] {} {name} main\n", mirror()?);
        fs::write(state.join("sources.list"), source)?;
        fs::write(state.join("status"), "")?;
        let dir = state.display();
        let configuration = format!(
            r#"Dir::State "{dir}";
Dir::State::status "{dir}/status";
Dir::Cache "{dir}";
Dir::Etc::sourcelist "{dir}/sources.list";
Dir::Etc::sourceparts "{dir}/empty";
Dir::Etc::preferences "{dir}/status";
Dir::Etc::preferencesparts "{dir}/empty";
APT::Sandbox::User "root";
Acquire::Retries "3";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"#
        );
        fs::write(state.join("apt.conf"), configuration)?;
        let suite = Self { state, _guard };
        let update = suite.apt().args(["update", "--error-on=any"]).read();
        update.with_context(|| {
            format!("cannot read Debian {name}; is debian-archive-keyring up to date?")
        })?;
        Ok(suite)
    }

    fn apt(&self) -> Command {
        let mut command = Command::new("apt-get");
        command
            .arg("--config-file")
            .arg(self.state.join("apt.conf"));
        command.arg("--yes");
        command
    }

    fn extract(&self, verb: &[&str], packages: &[&str], dir: &Path) -> Result<()> {
        let archives = self.state.join("archives");
        if archives.exists() {
            fs::remove_dir_all(&archives)?;
        }
        fs::create_dir_all(archives.join("partial"))?;
        let mut download = self.apt();
        download.args(verb).args(packages);
        download.current_dir(&archives).read()?;
        for entry in fs::read_dir(&archives)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "deb") {
                let mut extract = Command::new("dpkg-deb");
                extract.arg("--extract").arg(path).arg(dir).read()?;
            }
        }
        Ok(fs::remove_dir_all(archives)?)
    }
}

/// The mirror from which this machine takes its own release of Debian.
fn mirror() -> Result<String> {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let value = |key| release.lines().find_map(|line| line.strip_prefix(key));
    let codename = value("VERSION_CODENAME=").filter(|_| value("ID=") == Some("debian"));
    let codename = codename.context("Debian's packages can be fetched only on Debian")?;
    let sources = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format"])
        .arg("$(RELEASE) $(COMPONENT) $(REPO_URI)")
        .read()?;
    let mirror = [codename, "stable", "oldstable"].iter().find_map(|suite| {
        let prefix = format!("{suite} main ");
        sources.lines().find_map(|line| line.strip_prefix(&prefix))
    });
    let mirror = mirror.with_context(|| format!("apt has no source for {codename} main"))?;
    Ok(mirror.into())
}
