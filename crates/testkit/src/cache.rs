//! Files that are made once, for all tests and checkouts, and are found by a hash.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::cache_dir;

/// Saves generated source text as a file called `name`, for a [`Build`](crate::Build).
pub fn source(name: &str, text: &str) -> PathBuf {
    let mut key = DefaultHasher::new();
    text.hash(&mut key);
    cached(&key, name, |path| {
        fs::write(path, text).expect("a writable cache");
    })
}

/// The file `name` of the cache entry `key`. If it is missing, `make` writes it.
pub(crate) fn cached(key: &DefaultHasher, name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let dir = cache_dir().join(format!("programs/{:016x}", key.finish()));
    let path = dir.join(name);
    if !path.exists() {
        let _guard = lock(&dir);
        if !path.exists() {
            let partial = dir.join("partial");
            make(&partial);
            fs::rename(&partial, &path).expect("a finished cache entry");
        }
    }
    path
}

/// Creates `dir` and keeps other threads and processes out of it until the result is dropped.
pub(crate) fn lock(dir: &Path) -> File {
    let locked = fs::create_dir_all(dir).and_then(|()| {
        let handle = File::open(dir)?;
        handle.lock()?;
        Ok(handle)
    });
    locked.unwrap_or_else(|error| panic!("cannot lock {}: {error}", dir.display()))
}
