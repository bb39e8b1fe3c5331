//! Where a program runs: on a GPU, or on the stand-in.

use std::any::Any;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use wavescope_testkit::{Build, Run, TempDir, temp_dir, tool, wavescope};

/// Tests that measure the GPU's times have it to themselves.
static GPU: RwLock<()> = RwLock::new(());

pub enum Machine {
    /// With its hold on [`GPU`].
    Gpu(#[expect(dead_code, reason = "it is only held")] Box<dyn Any>),
    StandIn {
        /// The CUPTI whose headers it is built against.
        release: &'static str,
        /// Holds its libraries under their usual names.
        dir: TempDir,
    },
}

/// `wavescope record -- PROGRAM`.
pub fn record(program: impl AsRef<Path>) -> Run {
    wavescope().args(["record", "--"]).arg(program.as_ref())
}

/// Where a release's wheel was unpacked to. It has `include` and `lib`.
pub fn cupti_dir(release: &str) -> PathBuf {
    let package = if release < "13" { "cuda_cupti" } else { "cu13" };
    tool(&format!("nvidia/cupti-{release}/nvidia/{package}"))
}

pub fn cupti_file(release: &str) -> String {
    format!("libcupti.so.{}", &release[..2])
}

/// NVIDIA's headers. They are named as the system's, since a release never changes and need not be
/// hashed.
pub fn header_flags(packages: impl IntoIterator<Item = PathBuf>) -> impl Iterator<Item = String> {
    let common = ["runtime", "crt", "nvtx"].map(|name| tool(&format!("nvidia/{name}/nvidia/cu13")));
    let dirs = packages.into_iter().chain(common);
    dirs.map(|dir| format!("-isystem{}/include", dir.display()))
}

/// For the plain compiler, with NVIDIA's headers.
pub fn with_headers(file: &str, packages: impl IntoIterator<Item = PathBuf>) -> Build {
    Build::host(format!("tests/nvidia/{file}")).flags(header_flags(packages))
}

fn driver() -> PathBuf {
    let build = with_headers("stand_in/driver.cpp", []);
    build.flag("-Wl,-soname,libcuda.so.1").library()
}

pub fn stand_in_cupti(release: &str) -> PathBuf {
    with_headers("stand_in/cupti.cpp", [cupti_dir(release)])
        .flags(["-O1", &format!("-Wl,-soname,{}", cupti_file(release))])
        .flag(driver())
        .library()
}

impl Machine {
    pub fn gpu() -> Self {
        Self::Gpu(Box::new(GPU.read().unwrap_or_else(PoisonError::into_inner)))
    }

    /// No other test uses it meanwhile.
    pub fn whole_gpu() -> Self {
        Self::Gpu(Box::new(
            GPU.write().unwrap_or_else(PoisonError::into_inner),
        ))
    }

    pub fn stand_in(release: &'static str) -> Self {
        let machine = Self::without_cupti(release);
        machine.install(release, "");
        machine
    }

    pub fn without_cupti(release: &'static str) -> Self {
        let dir = temp_dir();
        symlink(driver(), dir.path().join("libcuda.so.1")).unwrap();
        Self::StandIn { release, dir }
    }

    /// Puts a stand-in CUPTI into `dir`, which if relative starts beside the driver.
    pub fn install(&self, release: &str, dir: impl AsRef<Path>) -> PathBuf {
        let Self::StandIn { dir: root, .. } = self else {
            panic!("only for the stand-in");
        };
        let dir = root.path().join(dir);
        std::fs::create_dir_all(&dir).unwrap();
        let file = dir.join(cupti_file(release));
        symlink(stand_in_cupti(release), &file).unwrap();
        file
    }

    /// Makes `command` see this machine's libraries, and no others.
    pub fn host(&self, command: Run) -> Run {
        let Self::StandIn { dir, .. } = self else {
            let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
            return command.env("LD_LIBRARY_PATH", inherited);
        };
        ["WAVESCOPE_CUPTI", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
            .into_iter()
            .fold(command.env_remove("VIRTUAL_ENV"), Run::env_remove)
            .env("LD_LIBRARY_PATH", dir.path())
    }

    /// Builds one of `programs/`.
    pub fn program(&self, name: &str) -> PathBuf {
        let (file, uses_cupti) = (format!("programs/{name}.cpp"), name == "own_profiler");
        let build = match self {
            Self::Gpu(_) if uses_cupti => Build::cuda(format!("tests/nvidia/{file}")).link_cupti(),
            Self::Gpu(_) => Build::cuda(format!("tests/nvidia/{file}")),
            // The stand-in finds a kernel's name among the program's exports.
            Self::StandIn { release, .. } => {
                with_headers(&file, uses_cupti.then(|| cupti_dir(release)))
                    .flags(["-rdynamic", "-fno-ipa-icf"])
                    .flags(uses_cupti.then(|| stand_in_cupti(release)))
                    .flag(driver())
            }
        };
        build.program()
    }

    pub fn record(&self, program: impl AsRef<Path>) -> Run {
        self.host(record(program))
    }

    /// Records a function of `programs/scenarios.cpp`.
    pub fn scenario(&self, name: &str) -> Run {
        let command = self.record(self.program("scenarios"));
        command.args([name, &self.patience_ms().to_string()])
    }

    /// How long finished work may take to reach the collector. On a GPU it is the documented
    /// bound; the stand-in also runs on machines that are overloaded.
    pub fn patience_ms(&self) -> i64 {
        match self {
            Self::Gpu(_) => 1000,
            Self::StandIn { .. } => 3000,
        }
    }
}
