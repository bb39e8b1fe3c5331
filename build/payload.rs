//! Collects files, and writes the `wavescope_cli::Payload` expression that holds them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

pub struct Payload {
    out_dir: PathBuf,
    entries: Vec<String>,
    digest: DefaultHasher,
}

impl Payload {
    pub fn new(out_dir: &Path) -> Self {
        Self {
            out_dir: out_dir.into(),
            entries: Vec::new(),
            digest: DefaultHasher::new(),
        }
    }

    /// Adds a file at `path` under the prefix.
    pub fn add(&mut self, path: &str, contents: &[u8]) -> io::Result<()> {
        (path, contents).hash(&mut self.digest);
        let copy = format!("/embedded-{}", self.entries.len());
        fs::write(self.out_dir.join(&copy[1..]), contents)?;
        let bytes = format!("include_bytes!(concat!(env!(\"OUT_DIR\"), {copy:?}))");
        let entry = format!("({path:?}, wavescope_cli::Content::File({bytes}))");
        self.entries.push(entry);
        Ok(())
    }

    pub fn copy(&mut self, path: &str, source: &Path) -> io::Result<()> {
        self.add(path, &fs::read(source)?)
    }

    /// Adds the files under a directory of the source tree, at the same paths.
    pub fn copy_tree(&mut self, path: &Path) -> io::Result<()> {
        if !path.is_dir() {
            return self.copy(&path.to_string_lossy(), path);
        }
        let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        let mut paths = entries.iter().map(fs::DirEntry::path);
        paths.try_for_each(|child| self.copy_tree(&child))
    }

    /// Adds a symbolic link.
    pub fn link(&mut self, path: &str, target: &str) {
        (path, target).hash(&mut self.digest);
        let entry = format!("({path:?}, wavescope_cli::Content::Link({target:?}))");
        self.entries.push(entry);
    }

    pub fn finish(self) -> io::Result<()> {
        let expression = format!(
            "wavescope_cli::Payload {{ digest: \"{:016x}\", entries: &[\n{}\n] }}\n",
            self.digest.finish(),
            self.entries.join(",\n")
        );
        fs::write(self.out_dir.join("payload.rs"), expression)
    }
}
