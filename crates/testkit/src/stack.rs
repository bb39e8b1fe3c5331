//! A ROCm stack: runtimes, headers and a compiler that belong together.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::cache_dir;

/// The environment variable that names the stack of a test run.
pub const STACK_VARIABLE: &str = "WAVESCOPE_TEST_ROCM";

/// The contents of `rocm/NAME/stack.json` in the cache. All paths are absolute.
#[derive(Clone, Debug, Deserialize, Hash, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Stack {
    /// The name of the stack's directory.
    pub name: String,
    /// HIP's major and minor version.
    pub version: (u32, u32),
    /// Whether the runtimes hand their tables to rocprofiler-register.
    pub has_register: bool,
    /// The directory of `libamdhip64.so` and `libhsa-runtime64.so`.
    pub library_dir: PathBuf,
    /// The directory of `clang` and the other LLVM tools.
    pub llvm_dir: PathBuf,
    /// A `rocminfo` that runs on these runtimes.
    pub rocminfo: PathBuf,
    /// What `clang` needs to find the stack's system, HSA and HIP headers.
    pub compile_flags: Vec<String>,
    /// What it also needs to compile the HIP language.
    pub hip_flags: Vec<String>,
    /// What it needs to link a program that finds these runtimes, also by `dlopen`, with no help
    /// from the environment.
    pub link_flags: Vec<String>,
}

impl Stack {
    /// The directory of the stack called `name`.
    pub fn dir(name: &str) -> PathBuf {
        cache_dir().join("rocm").join(name)
    }

    /// The file that describes the stack called `name`.
    pub fn description(name: &str) -> PathBuf {
        Self::dir(name).join("stack.json")
    }

    /// Reads the description of the stack called `name`.
    pub fn load(name: &str) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(Self::description(name))?)?)
    }

    /// Whether HIP has this version or a later one.
    pub fn at_least(&self, major: u32, minor: u32) -> bool {
        self.version >= (major, minor)
    }

    /// The HIP runtime.
    pub fn hip_library(&self) -> PathBuf {
        self.library_dir.join("libamdhip64.so")
    }

    /// The HSA runtime.
    pub fn hsa_library(&self) -> PathBuf {
        self.library_dir.join("libhsa-runtime64.so")
    }

    /// An LLVM tool, such as `llvm-objdump`.
    pub fn llvm(&self, tool: &str) -> PathBuf {
        self.llvm_dir.join(tool)
    }
}

/// The stack of this test run.
pub fn stack() -> &'static Stack {
    static STACK: OnceLock<Stack> = OnceLock::new();
    STACK.get_or_init(|| {
        let Ok(name) = env::var(STACK_VARIABLE) else {
            panic!("this test needs ROCm: run `cargo xtask test`, or set {STACK_VARIABLE}")
        };
        Stack::load(&name).unwrap_or_else(|error| {
            panic!(
                "cannot read {}: {error}; run `cargo xtask setup --rocm {name}`",
                Stack::description(&name).display()
            )
        })
    })
}
