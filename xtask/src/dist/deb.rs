//! The Debian package.
//!
//! Our libraries, headers and commands have AMD's names, so they stay in a prefix of their own.
//! Every file outside it has `wavescope` in its name.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use wavescope_testkit::repository;

use super::{VERSION, copy_tree, files_below};
use crate::setup::glibc;
use crate::shell::Shell;

pub const PREFIX: &str = "usr/lib/wavescope";

/// Packs the installation at `prefix` into a file in `dir`. The tree is laid out at `root`.
pub fn build(prefix: &Path, root: &Path, dir: &Path, licences: &str) -> Result<PathBuf> {
    lay_out(prefix, root)?;
    document(&root.join("usr/share/doc/wavescope"), licences)?;
    for page in files_below(&root.join("usr/share/man"))? {
        compress(&page)?;
    }
    describe(root)?;
    // Whatever the umask is, and with only the program executable.
    let chmod = |arguments: &[&str]| {
        let mut chmod = Command::new("chmod");
        chmod.current_dir(root).args(arguments).run()
    };
    chmod(&["--recursive", "a-xs,u=rwX,go=rX", "."])?;
    chmod(&["755", &format!("{PREFIX}/bin/wavescope")])?;

    let deb = dir.join(format!("wavescope_{VERSION}_amd64.deb"));
    let mut pack = Command::new("dpkg-deb");
    // The dpkg of the oldest systems knows no zstd.
    pack.args(["--root-owner-group", "-Zxz", "--build"]);
    pack.args([root, &deb]).read()?;
    Ok(deb)
}

fn lay_out(prefix: &Path, root: &Path) -> Result<()> {
    let (usr, private) = (root.join("usr"), root.join(PREFIX));
    copy_tree(prefix, &private)?;
    let share = usr.join("share");
    fs::rename(private.join("share"), &share)?;
    // Debian's zsh looks for packages' completions under another name.
    let zsh = share.join("zsh");
    fs::rename(zsh.join("site-functions"), zsh.join("vendor-completions"))?;
    fs::create_dir(usr.join("bin"))?;
    symlink("../lib/wavescope/bin/wavescope", usr.join("bin/wavescope"))?;
    Ok(())
}

fn document(dir: &Path, licences: &str) -> Result<()> {
    fs::create_dir_all(dir)?;
    let license = fs::read_to_string(repository().join("LICENSE"))?;
    fs::write(dir.join("copyright"), format!("{license}\n{licences}"))?;

    let date = Command::new("date").args(["--utc", "--rfc-email"]).read()?;
    let changelog = format!(
        "wavescope ({VERSION}) unstable; urgency=medium\n\n  * Version {VERSION}.\n\n -- {}  {date}",
        maintainer()
    );
    fs::write(dir.join("changelog"), changelog)?;
    compress(&dir.join("changelog"))
}

/// Writes the files that dpkg reads.
fn describe(root: &Path) -> Result<()> {
    let mut files = files_below(root)?;
    files.retain(|file| !file.is_symlink());
    let (mut md5sum, mut kibibytes) = (Command::new("md5sum"), 0);
    for file in &files {
        md5sum.arg(file.strip_prefix(root)?);
        kibibytes += file.metadata()?.len().div_ceil(1024);
    }
    let control = format!(
        include_str!("control.in"),
        version = VERSION,
        maintainer = maintainer(),
        kibibytes = kibibytes,
        glibc = glibc::VERSION,
        prefix = PREFIX,
    );
    let dir = root.join("DEBIAN");
    fs::create_dir(&dir)?;
    fs::write(dir.join("md5sums"), md5sum.current_dir(root).read()?)?;
    fs::write(dir.join("control"), control).context("cannot write the control file")
}

/// Whoever makes the package, by the variables that Debian's own tools read.
fn maintainer() -> String {
    let name = env::var("DEBFULLNAME").unwrap_or_else(|_| "The Wavescope developers".into());
    let address = env::var("DEBEMAIL").unwrap_or_else(|_| "nobody@wavescope.invalid".into());
    format!("{name} <{address}>")
}

fn compress(file: &Path) -> Result<()> {
    Command::new("gzip")
        .args(["-9", "--no-name"])
        .arg(file)
        .run()
}
