//! Finds libraries as the dynamic linker would, without running any of them.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use wavescope_system::machine;

use super::binary::Binary;

const DEFAULT_DIRS: [&str; 3] = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];

pub struct Loader {
    /// `LD_LIBRARY_PATH`.
    environment: Vec<PathBuf>,
    /// The directories in the linker's cache, then its built-in ones.
    system: Vec<PathBuf>,
}

/// A file and all that is loaded with it.
pub struct Closure {
    /// The file comes first.
    pub loaded: Vec<Binary>,
    /// Each name that is asked for, once.
    pub needs: Vec<Need>,
}

pub struct Need {
    pub name: String,
    /// The first file that asks for it.
    pub by: PathBuf,
    pub is_found: bool,
}

impl Loader {
    pub fn new() -> Self {
        let cache = Command::new("/sbin/ldconfig").arg("-p").output();
        let cache = cache.map(|output| output.stdout).unwrap_or_default();
        let mut system = Vec::new();
        for dir in machine::library_directories(&String::from_utf8_lossy(&cache)) {
            system.extend(Some(PathBuf::from(dir)).filter(|dir| !system.contains(dir)));
        }
        system.extend(DEFAULT_DIRS.map(PathBuf::from));
        let list = env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
        let environment = list.iter().flat_map(env::split_paths).collect();
        Self {
            environment,
            system,
        }
    }

    /// Where a program that names no directory of its own finds its libraries.
    pub fn directories(&self) -> impl Iterator<Item = &PathBuf> {
        self.environment.iter().chain(&self.system)
    }

    pub fn closure(&self, file: Binary) -> Closure {
        // Each file's RPATH, followed by those of the files that led to it.
        let mut rpaths = vec![file.rpath.clone()];
        let (mut loaded, mut needs) = (vec![file], Vec::new());
        let mut seen = BTreeSet::new();
        let mut next = 0;
        while next < loaded.len() {
            for name in loaded[next].needed.clone() {
                if !seen.insert(name.clone()) {
                    continue;
                }
                let library = self.find(&name, &loaded[next], &rpaths[next]);
                needs.push(Need {
                    name,
                    by: loaded[next].path.clone(),
                    is_found: library.is_some(),
                });
                if let Some(library) = library {
                    rpaths.push([&library.rpath[..], &rpaths[next]].concat());
                    loaded.push(library);
                }
            }
            next += 1;
        }
        Closure { loaded, needs }
    }

    fn find(&self, name: &str, by: &Binary, rpath: &[PathBuf]) -> Option<Binary> {
        if name.contains('/') {
            return Binary::read(name.as_ref()).ok();
        }
        let rpath = if by.runpath.is_empty() { rpath } else { &[] };
        let lists = [rpath, &self.environment, &by.runpath, &self.system];
        let mut dirs = lists.into_iter().flatten();
        dirs.find_map(|dir| Binary::read(&dir.join(name)).ok())
    }
}
