//! The files that travel inside the executable, and how they are put on disk.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::sync::OnceLock;

/// The file, under a prefix, that holds the digest of the payload that was unpacked there.
const DIGEST_FILE: &str = "lib/wavescope.digest";

static CURRENT: OnceLock<&'static Payload> = OnceLock::new();

/// The libraries, headers and package files, as the top package's `build.rs` collects them.
pub struct Payload {
    /// A hash of the entries, made at build time.
    pub digest: &'static str,
    /// Paths under a prefix, and what belongs there. A link comes after its target.
    pub entries: &'static [(&'static str, Content)],
}

/// What belongs at one path.
pub enum Content {
    /// A file with these bytes.
    File(&'static [u8]),
    /// A symbolic link to this relative path.
    Link(&'static str),
}

impl Payload {
    pub(crate) fn register(&'static self) {
        CURRENT.get_or_init(|| self);
    }

    /// The payload of the running executable.
    pub(crate) fn current() -> &'static Self {
        CURRENT.get().expect("`main` registers the payload")
    }

    /// Whether there is an entry at `path`.
    pub(crate) fn has(&self, path: &str) -> bool {
        self.entries.iter().any(|(entry, _)| *entry == path)
    }

    /// Whether `prefix` holds the libraries of this very payload. Sizes are checked as well as
    /// the digest, because cleaners remove single files and a power cut can empty them.
    pub(crate) fn is_in(&self, prefix: &Path) -> bool {
        let is_whole = |(path, content): &(&str, Content)| {
            fs::metadata(prefix.join(path)).is_ok_and(|file| match content {
                Content::File(bytes) => file.len() == bytes.len() as u64,
                Content::Link(_) => true,
            })
        };
        let mut libraries = self.entries.iter().filter(|(path, _)| path.contains(".so"));
        let digest = fs::read_to_string(prefix.join(DIGEST_FILE));
        digest.is_ok_and(|digest| digest == self.digest) && libraries.all(is_whole)
    }

    /// Writes every entry under `prefix`. Several processes may do so at once.
    pub(crate) fn unpack(&self, prefix: &Path) -> io::Result<()> {
        for (path, content) in self.entries {
            let mode = if path.contains(".so") { 0o755 } else { 0o644 };
            let path = prefix.join(path);
            match content {
                Content::File(bytes) => write_file(&path, bytes, mode)?,
                Content::Link(target) => write_link(&path, target)?,
            }
        }
        write_file(&prefix.join(DIGEST_FILE), self.digest.as_bytes(), 0o644)
    }
}

/// Writes a file so that a reader sees the old one or the new one, and a process that has the
/// old one mapped keeps running.
pub(crate) fn write_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    replace(path, |new| {
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(new)?;
        file.write_all(bytes)
    })
}

/// The same for a symbolic link.
pub(crate) fn write_link(path: &Path, target: &str) -> io::Result<()> {
    replace(path, |new| symlink(target, new))
}

fn replace(path: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    fs::create_dir_all(path.parent().expect("a path under a prefix"))?;
    // Random, since ranks on different hosts share a home directory and may share a process id.
    let new = path.with_file_name(format!(".new-{:x}", RandomState::new().hash_one(())));
    let outcome = create(&new).and_then(|()| fs::rename(&new, path));
    if outcome.is_err() {
        let _ = fs::remove_file(&new);
    }
    outcome
}
