//! The kernels, made on the spot for whatever GPU is there.

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use wavescope_probe::libraries::Library;

use super::Obstacle;
use super::functions::call;

const HIP: &str = include_str!("kernels.hip");
const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");

/// What compiles them, and the code to load. `target` is an AMD GPU's, and `runtime` its HIP.
pub fn kernels(runtime: &Path, target: Option<&str>) -> Result<(&'static str, Vec<u8>)> {
    let Some(target) = target else {
        return Ok(("the driver", PTX.into()));
    };
    let option = format!("--offload-arch={target}");
    let first = match with_hiprtc(runtime, &option) {
        Ok(code) => return Ok(("hiprtc", code)),
        Err(cause) => cause,
    };
    match with_hipcc(runtime, &option) {
        Ok(code) => Ok(("hipcc", code)),
        Err(second) => bail!(Obstacle(format!(
            "nothing compiles kernels for {target} (hiprtc: {first:#}; hipcc: {second:#}); install \
             the hiprtc and comgr of this ROCm, or put its hipcc on PATH"
        ))),
    }
}

fn with_hiprtc(runtime: &Path, option: &str) -> Result<Vec<u8>> {
    // It is beside HIP and has the same version. An older HIP holds it itself.
    let name = runtime.file_name().unwrap_or_default().to_string_lossy();
    let apart = runtime.with_file_name(name.replace("amdhip64", "hiprtc"));
    let library = Library::open(if apart.exists() { &apart } else { runtime });
    let library = library.map_err(|cause| anyhow!(cause))?;

    let (source, option) = (CString::new(HIP)?, CString::new(option)?);
    let mut program = 0;
    // SAFETY: as in hiprtc.h. The strings end in NUL, and there are no headers.
    let compiled = unsafe {
        call!(library, c"hiprtcCreateProgram", &mut program => &mut usize,
            source.as_ptr() => *const c_char, c"kernels.hip".as_ptr() => *const c_char,
            0 => i32, 0 => usize, 0 => usize)?;
        call!(library, c"hiprtcCompileProgram",
            program => usize, 1 => i32, &option.as_ptr() => &*const c_char)
    };
    // SAFETY: as in hiprtc.h. The buffer has the size that the library asks for, and room for a NUL.
    let fetch = |measure, get| unsafe {
        let mut size = 0;
        call!(library, measure, program => usize, &mut size => &mut usize)?;
        let mut bytes = vec![0; size + 1];
        call!(library, get, program => usize, bytes.as_mut_ptr() => *mut u8).map(|()| bytes)
    };
    if let Err(error) = compiled {
        let log = fetch(c"hiprtcGetProgramLogSize", c"hiprtcGetProgramLog");
        return Err(complaint(&log.unwrap_or_default()).unwrap_or(error));
    }
    fetch(c"hiprtcGetCodeSize", c"hiprtcGetCode")
}

fn with_hipcc(runtime: &Path, option: &str) -> Result<Vec<u8>> {
    let path = env::var_os("PATH").unwrap_or_default();
    let lib = runtime.parent().filter(|dir| dir.ends_with("lib"));
    let own = lib.map(|dir| dir.with_file_name("bin"));
    let dirs: Vec<PathBuf> = own.into_iter().chain(env::split_paths(&path)).collect();
    let mut files = dirs.iter().map(|dir| dir.join("hipcc"));
    let hipcc = files.find(|file| file.is_file()).context("there is none")?;

    let dir = tempfile::tempdir()?;
    let [source, code] = ["kernels.hip", "kernels.co"].map(|name| dir.path().join(name));
    fs::write(&source, HIP)?;
    let mut command = Command::new(hipcc);
    command.args(["--cuda-device-only", "-c", "-O2", option]);
    // The compiler is no part of the recording.
    command.env_remove("LD_PRELOAD").env_remove("HSA_TOOLS_LIB");
    let output = command.arg(source).arg("-o").arg(&code).output()?;
    let failure = || complaint(&output.stderr).unwrap_or_else(|| anyhow!(output.status));
    ensure!(output.status.success(), failure());
    Ok(fs::read(code)?)
}

/// The first error in a compiler's log.
fn complaint(log: &[u8]) -> Option<anyhow::Error> {
    let log = String::from_utf8_lossy(log);
    let line = log
        .split(['\n', '\0'])
        .find(|line| line.contains("error"))?;
    Some(anyhow!(line.to_owned()))
}
