//! The oldest C library that the packages support, to link against and to run on.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{conda, stacks, tools};

/// That of RHEL 8 and Debian 10.
pub const VERSION: &str = "2.28";

/// glibc [`VERSION`], with its headers and a `libgcc_s` that runs on it.
pub struct OldGlibc {
    prefix: PathBuf,
}

impl OldGlibc {
    pub fn ensure() -> Result<Self> {
        let prefix = tools::dir(&format!("glibc-{VERSION}"));
        let sysroot = format!("sysroot_linux-64={VERSION}");
        conda::create(&prefix, &[&sysroot, "libgcc-ng=9"])?;
        let glibc = Self { prefix };
        let command = [vec!["cc".into()], glibc.compiler_flags()].concat();
        stacks::write_script(&glibc.compiler(), &command, &[])?;
        Ok(glibc)
    }

    /// The machine's own C compiler, with [`Self::compiler_flags`].
    pub fn compiler(&self) -> PathBuf {
        self.prefix.join("cc")
    }

    /// A sysroot alone is not enough: GCC finds the machine's start files and libraries first.
    pub fn compiler_flags(&self) -> Vec<String> {
        let sysroot = self.sysroot().display().to_string();
        let mut flags = vec![
            format!("--sysroot={sysroot}"),
            format!("-B{sysroot}/usr/lib64"),
            format!("-L{sysroot}/usr/lib64"),
        ];
        flags.extend((self.library_dirs()).map(|dir| format!("-L{}", dir.display())));
        flags
    }

    pub fn dynamic_linker(&self) -> PathBuf {
        self.sysroot().join("lib64/ld-linux-x86-64.so.2")
    }

    /// Where a program that runs on it finds its libraries.
    pub fn library_dirs(&self) -> [PathBuf; 2] {
        [self.sysroot().join("lib64"), self.prefix.join("lib")]
    }

    /// Makes an executable run on it, with whatever libraries it loads.
    pub fn adopt(&self, program: &Path) -> Result<()> {
        let mut patchelf = Command::new(tools::packagers()?.join("bin/patchelf"));
        let (linker, dirs) = (self.dynamic_linker(), self.library_dirs());
        stacks::redirect(&mut patchelf, program, &linker, &dirs)
    }

    fn sysroot(&self) -> PathBuf {
        self.prefix.join("x86_64-conda-linux-gnu/sysroot")
    }
}
