//! Compiling test programs, each of which is cached by its content.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::cache::cached;
use crate::{Run, Stack, installation, repository, stack};

const DEFAULT_ARCH: &str = "gfx90a";
const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
enum Product {
    Program,
    Library,
    CodeObject { bundled: bool },
}

/// One source file and how to compile it. The extension gives the language: `.c`, `.cpp`, `.hip`,
/// or `.s` for a code object. Relative paths start at the repository's root.
#[derive(Clone)]
#[must_use]
pub struct Build {
    stack: Option<Stack>,
    source: PathBuf,
    archs: Vec<String>,
    includes: Vec<PathBuf>,
    flags: Vec<String>,
    libraries: Vec<String>,
    uses_installation: bool,
    uses_nvcc: bool,
}

impl Build {
    /// Compiles with the machine's own `cc` or `c++`. Needs no ROCm.
    pub fn host(source: impl AsRef<Path>) -> Self {
        Self {
            stack: None,
            source: repository().join(source),
            archs: Vec::new(),
            includes: vec![repository().join("tests/include")],
            flags: Vec::new(),
            libraries: Vec::new(),
            uses_installation: false,
            uses_nvcc: false,
        }
    }

    /// Compiles as CUDA, with the machine's own `nvcc` and for its GPU.
    pub fn cuda(source: impl AsRef<Path>) -> Self {
        Self {
            uses_nvcc: true,
            ..Self::host(source)
        }
    }

    /// Links the CUPTI of the toolkit that `nvcc` belongs to.
    pub fn link_cupti(self) -> Self {
        let dirs = env::var_os("PATH").unwrap_or_default();
        let nvcc = env::split_paths(&dirs).find_map(|dir| dir.join("nvcc").canonicalize().ok());
        let nvcc = nvcc.expect("nvcc on PATH");
        let toolkit = nvcc.ancestors().nth(2).expect("the toolkit's directory");
        let roots = [toolkit.into(), toolkit.join("extras/CUPTI")].map(|dir| text(&dir));
        let flags = roots.map(|root| {
            let search = format!("-Xlinker=-rpath={root}/lib64");
            [
                format!("-I{root}/include"),
                format!("-L{root}/lib64"),
                search,
            ]
        });
        self.flags(flags.concat()).link("cupti")
    }

    /// Compiles for the current stack and links none of its libraries. `dlopen` finds them.
    pub fn unlinked(source: impl AsRef<Path>) -> Self {
        Self::host(source).on(stack())
    }

    /// Compiles for the current stack and links HIP.
    pub fn hip(source: impl AsRef<Path>) -> Self {
        Self::unlinked(source).link("amdhip64")
    }

    /// Compiles for the current stack and links HSA.
    pub fn hsa(source: impl AsRef<Path>) -> Self {
        Self::unlinked(source).link("hsa-runtime64")
    }

    /// Compiles for `stack`.
    pub fn on(mut self, stack: &Stack) -> Self {
        self.stack = Some(stack.clone());
        self
    }

    /// Adds a GPU architecture. With none, it is gfx90a.
    pub fn arch(mut self, arch: &str) -> Self {
        self.archs.push(arch.into());
        self
    }

    /// Adds a compiler argument. It comes after `-O2` and the source, so it can override the
    /// first, or be the path of a library that another `Build` made.
    pub fn flag(mut self, flag: impl AsRef<Path>) -> Self {
        self.flags.push(text(flag.as_ref()));
        self
    }

    /// Adds several compiler arguments.
    pub fn flags(self, flags: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        flags.into_iter().fold(self, Self::flag)
    }

    /// Adds a directory of headers. `tests/include` is always one.
    pub fn include(mut self, dir: impl AsRef<Path>) -> Self {
        self.includes.push(repository().join(dir));
        self
    }

    /// Links `libNAME.so`.
    pub fn link(mut self, name: &str) -> Self {
        self.libraries.push(format!("-l{name}"));
        self
    }

    /// Links one of Wavescope's libraries, such as `roctx64`, with Wavescope's headers. The
    /// result does not say where the library is: `record` or `LD_LIBRARY_PATH` must supply one.
    pub fn link_installed(mut self, name: &str) -> Self {
        self.uses_installation = true;
        self.include(installation().join("include")).link(name)
    }

    /// Builds an executable.
    #[track_caller]
    pub fn program(self) -> PathBuf {
        self.finish(Product::Program)
    }

    /// Builds a shared library.
    #[track_caller]
    pub fn library(self) -> PathBuf {
        self.finish(Product::Library)
    }

    /// Builds the device code for one architecture, as a bare ELF file.
    #[track_caller]
    pub fn code_object(self) -> PathBuf {
        self.finish(Product::CodeObject { bundled: false })
    }

    /// Builds the device code as an offload bundle.
    #[track_caller]
    pub fn bundle(self) -> PathBuf {
        self.finish(Product::CodeObject { bundled: true })
    }

    #[track_caller]
    fn finish(self, product: Product) -> PathBuf {
        assert!(self.source.is_file(), "no file {}", self.source.display());
        let arguments = self.arguments(product);
        // The key holds no path of the checkout, so that checkouts share their results.
        let mut key = DefaultHasher::new();
        (&self.stack, &arguments).hash(&mut key);
        self.hash_with_includes(&self.source, &mut BTreeSet::new(), &mut key);

        let stem = self.source.file_stem().expect("a file name").display();
        let name = match product {
            Product::Program => stem.to_string(),
            Product::Library => format!("lib{stem}.so"),
            Product::CodeObject { bundled: false } => format!("{stem}.hsaco"),
            Product::CodeObject { bundled: true } => format!("{stem}.hipfb"),
        };
        cached(&key, &name, |output| {
            let mut compiler = Run::new(self.compiler()).timeout(COMPILE_TIMEOUT);
            for dir in &self.includes {
                compiler = compiler.arg("-I").arg(dir);
            }
            if self.uses_installation {
                compiler = compiler.arg("-L").arg(installation().join("lib"));
            }
            let compiler = compiler.args(&arguments).arg("-o").arg(output);
            let dir = self.source.parent().expect("a directory");
            compiler.current_dir(dir).succeed();
        })
    }

    fn is(&self, extension: &str) -> bool {
        self.source.extension().is_some_and(|e| e == extension)
    }

    fn compiler(&self) -> PathBuf {
        match (&self.stack, self.is("c") || self.is("s")) {
            (Some(stack), true) => stack.llvm("clang"),
            (Some(stack), false) => stack.llvm("clang++"),
            (None, _) if self.uses_nvcc => "nvcc".into(),
            (None, true) => "cc".into(),
            (None, false) => "c++".into(),
        }
    }

    fn arguments(&self, product: Product) -> Vec<String> {
        let file = text(self.source.file_name().expect("a file name").as_ref());
        let mut archs: Vec<&str> = self.archs.iter().map(String::as_str).collect();
        if archs.is_empty() {
            archs.push(DEFAULT_ARCH);
        }
        let mut line = Vec::new();
        if self.is("s") {
            line.extend(words(&["--target=amdgcn-amd-amdhsa", "-nogpulib", &file]));
            line.push(format!("-mcpu={}", archs[0]));
            line.extend_from_slice(&self.flags);
            return line;
        }

        if self.uses_nvcc {
            let options = ["-forward-unknown-to-host-compiler", "-x=cu", "-arch=native"];
            line.extend(words(&options));
        }
        line.extend(words(&["-O2", "-pthread"]));
        if !self.is("c") {
            line.push("-std=c++17".into());
        }
        if let Some(stack) = &self.stack {
            line.extend_from_slice(&stack.compile_flags);
            line.push("-D__HIP_PLATFORM_AMD__".into());
            if self.is("hip") {
                line.extend_from_slice(&stack.hip_flags);
                line.extend(archs.iter().map(|arch| format!("--offload-arch={arch}")));
            }
        }
        line.extend(words(match product {
            Product::Program => &[],
            Product::Library => &["-shared", "-fPIC"],
            Product::CodeObject { bundled: true } => &["-c", "--cuda-device-only"],
            Product::CodeObject { bundled: false } => {
                &["-c", "--cuda-device-only", "--no-gpu-bundle-output"]
            }
        }));
        line.push(file);
        line.extend_from_slice(&self.flags);
        if matches!(product, Product::Program | Product::Library) {
            if let Some(stack) = &self.stack {
                line.extend_from_slice(&stack.link_flags);
            }
            line.extend_from_slice(&self.libraries);
            line.extend(words(&["-ldl", "-lm"]));
        }
        line
    }

    /// Hashes a file and the files that it includes, apart from the stack's and the system's.
    fn hash_with_includes(
        &self,
        file: &Path,
        seen: &mut BTreeSet<PathBuf>,
        key: &mut DefaultHasher,
    ) {
        let Ok(file) = file.canonicalize() else {
            return;
        };
        if !seen.insert(file.clone()) {
            return;
        }
        let contents = fs::read(&file).expect("a readable source file");
        contents.hash(key);
        let includes = self.includes.iter().map(PathBuf::as_path);
        let dirs: Vec<_> = file.parent().into_iter().chain(includes).collect();
        for name in String::from_utf8_lossy(&contents)
            .lines()
            .flat_map(included)
        {
            for dir in &dirs {
                let header = dir.join(name);
                if header.is_file() {
                    self.hash_with_includes(&header, seen, key);
                }
            }
        }
    }
}

/// The file that a line names, if it is an `#include`.
fn included(line: &str) -> Option<&str> {
    let directive = line.trim_start().strip_prefix('#')?.trim_start();
    let operand = directive.strip_prefix("include")?;
    operand.split(['"', '<', '>']).nth(1)
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

fn text(path: &Path) -> String {
    path.to_str().expect("a UTF-8 path").into()
}
