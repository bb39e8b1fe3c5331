//! Each way of installing, tried as a user would: outside the checkout, and then moved elsewhere.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wavescope_testkit::{repository, temp_dir};

use super::example::{self, Example};
use super::{Packages, build_for, copy_tree, deb, fresh_dir};
use crate::setup::glibc::{self, OldGlibc};
use crate::setup::{apt, tools};
use crate::shell::{Shell, cargo, say};

struct Trials<'a> {
    packages: &'a Packages,
    glibc: &'a OldGlibc,
    example: Example,
}

pub fn run(packages: &Packages, glibc: &OldGlibc) -> Result<()> {
    tools::ensure_for_trials()?;
    let dir = temp_dir();
    let trials = Trials {
        packages,
        glibc,
        example: Example::build(&packages.prefix, dir.path().join("heat"))?,
    };
    let attempt = |name: &str, trial: &dyn Fn(&Path) -> Result<()>| {
        say(format!("Trying {name}"));
        let start = Instant::now();
        trial(temp_dir().path()).with_context(|| format!("{name} does not work"))?;
        println!("{name:<20} works {:5} s", start.elapsed().as_secs());
        anyhow::Ok(())
    };
    attempt("pip install", &|dir| trials.wheel(dir))?;
    attempt("apt install", &|dir| trials.deb(dir))?;
    let old = format!("glibc {}", glibc::VERSION);
    attempt(&old, &|dir| trials.old_glibc(dir))?;
    attempt("cargo install --git", &|dir| trials.cargo(dir))
}

impl Trials<'_> {
    /// Records with the installation at `prefix`, moves it, and records again.
    fn record_and_move(&self, prefix: &Path) -> Result<()> {
        self.example.record(prefix.join("bin/wavescope"))?;
        let moved = prefix.with_file_name("moved");
        fs::rename(prefix, &moved)?;
        self.example.record(moved.join("bin/wavescope")).map(drop)
    }

    fn wheel(&self, dir: &Path) -> Result<()> {
        let prefix = dir.join("venv");
        Command::new("python3").arg("-mvenv").arg(&prefix).read()?;
        let python = || {
            let mut python = Command::new(prefix.join("bin/python"));
            python.arg("-I").current_dir(dir);
            python
        };
        let install = ["-mpip", "install", "--no-index"];
        python().args(install).arg(&self.packages.wheel).read()?;
        let help = python().args(["-mwavescope.cluster", "--help"]).read()?;
        ensure!(help.starts_with("usage: "), "the package said {help}");
        self.record_and_move(&prefix)
    }

    fn deb(&self, dir: &Path) -> Result<()> {
        ensure!(
            !apt::is_installed("wavescope"),
            "this machine has the package already, and the trial would remove it"
        );
        let moved = dir.join("moved");
        apt::install_file(&self.packages.deb)?;
        let outcome = self.use_installed_deb(&moved);
        apt::purge("wavescope")?;
        outcome?;
        for path in [deb::PREFIX, "usr/bin/wavescope"] {
            let is_gone = Path::new("/").join(path).symlink_metadata().is_err();
            ensure!(is_gone, "/{path} was left behind");
        }
        self.record_with_own_libraries(&moved.join("bin/wavescope"))
    }

    /// Leaves a copy of its prefix at `copy`.
    fn use_installed_deb(&self, copy: &Path) -> Result<()> {
        let prefix = Path::new("/").join(deb::PREFIX);
        let dpkg = |verb| Command::new("dpkg").args([verb, "wavescope"]).read();
        let differences = dpkg("--verify")?;
        ensure!(differences.is_empty(), "dpkg --verify:\n{differences}");
        for path in dpkg("--listfiles")?.lines().map(Path::new) {
            let is_ours = path.is_dir() || path.to_string_lossy().contains("wavescope");
            ensure!(is_ours, "another package may have {}", path.display());
        }
        let man = Command::new("man").args(["wavescope", "record"]).read()?;
        ensure!(man.contains("EXAMPLES"), "man shows\n{man}");
        for (shell, question) in [
            (
                "zsh",
                "autoload compinit; compinit -D; print $_comps[wavescope]",
            ),
            (
                "fish",
                "complete -C 'wavescope ' >/dev/null; complete wavescope",
            ),
        ] {
            let mut shell = Command::new(shell);
            shell.env("HOME", copy.with_file_name(""));
            let answer = shell.args(["-c", question]).read()?;
            ensure!(answer.contains("wavescope"), "{shell:?} has no completions");
        }
        self.record_with_own_libraries(Path::new("wavescope"))?;
        copy_tree(&prefix, copy)
    }

    fn record_with_own_libraries(&self, wavescope: &Path) -> Result<()> {
        let has_unpacked = self.example.record(wavescope)?;
        ensure!(!has_unpacked, "it did not use the libraries beside it");
        Ok(())
    }

    /// Both Wavescope and the programs that it records run on the old library's dynamic linker.
    fn old_glibc(&self, dir: &Path) -> Result<()> {
        let prefix = dir.join("prefix");
        copy_tree(&self.packages.prefix, &prefix)?;
        let wavescope = prefix.join("bin/wavescope");
        self.glibc.adopt(&wavescope)?;
        example::check_marker_on(self.glibc, &prefix, dir)?;
        let example = Example::build_on(self.glibc, &prefix, dir.join("heat"))?;
        example.record(wavescope).map(drop)
    }

    /// Other people's crates are not compiled again: it starts from a copy of the packages' build.
    fn cargo(&self, dir: &Path) -> Result<()> {
        // Cargo keeps a clone for each address, so the address stays the same.
        let origin = fresh_dir(self.packages.build_dir.join("origin.git"))?;
        snapshot(&origin)?;
        let (prefix, build_dir) = (dir.join("cargo"), dir.join("target"));
        let built = self.packages.build_dir.join("release");
        copy_tree(&built, &build_dir.join("release"))?;
        // Cargo would take ours as fresh too, and never run `build.rs` in its own clone.
        let mut forget = Command::new("find");
        forget.arg(&build_dir);
        forget.args(["-path", "*/.fingerprint/wavescope*", "-delete"]);
        forget.run()?;

        let mut install = cargo("install");
        install.current_dir(dir).args(["--locked", "--git"]);
        install.arg(format!("file://{}", origin.display()));
        install.args(["wavescope", "--root"]).arg(&prefix);
        build_for(self.glibc, &build_dir, &mut install).run()?;
        fs::remove_dir_all(build_dir)?;
        self.record_and_move(&prefix)
    }
}

/// Makes a repository at `origin` whose one commit is the working tree. The checkout's own may be
/// shallow, on no branch, behind the files, or absent.
fn snapshot(origin: &Path) -> Result<()> {
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear().env("GIT_CONFIG_NOSYSTEM", "1");
        git.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("GIT_DIR", origin).current_dir(repository());
        git.args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"]);
        git.args(arguments).read().map(drop)
    };
    git(&["init", "--bare"])?;
    git(&["--work-tree=.", "add", "--all"])?;
    git(&["--work-tree=.", "commit", "--message=The working tree"])
}
