//! Why a program cannot be started, in a user's words and with a shell's exit status.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::anyhow;
use rustix::fs::{Access, access};

use crate::error::with_status;

const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// Where `execvp` looks when there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

fn is_path(name: &OsStr) -> bool {
    name.as_encoded_bytes().contains(&b'/')
}

/// The file that `execvp` would run.
pub fn find_program(name: &OsStr) -> io::Result<PathBuf> {
    let check = |path: PathBuf| {
        if fs::metadata(&path)?.is_dir() {
            return Err(io::Error::from_raw_os_error(libc::EISDIR));
        }
        access(&path, Access::EXEC_OK)?;
        Ok(path)
    };
    if is_path(name) {
        return check(name.into());
    }
    let mut failure = io::Error::from_raw_os_error(libc::ENOENT);
    let search_path = env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    for file in env::split_paths(&search_path).map(|dir| dir.join(name)) {
        if file.is_file() {
            match check(file) {
                Ok(path) => return Ok(path),
                Err(error) => failure = error,
            }
        }
    }
    Err(failure)
}

pub fn explain(name: &OsStr, cause: io::Error) -> anyhow::Error {
    let shown = name.display();
    let (why, remedy, status): (String, String, _) = match cause.kind() {
        io::ErrorKind::NotFound if find_program(name).is_ok() => (
            "the interpreter that it names is missing".into(),
            "check a script's #! line, or rebuild a program for this machine".into(),
            NOT_FOUND,
        ),
        io::ErrorKind::NotFound if is_path(name) => (
            "there is no such file".into(),
            "check the path, and that the program has been built".into(),
            NOT_FOUND,
        ),
        io::ErrorKind::NotFound => (
            "there is no such program on PATH".into(),
            match Path::new(name).is_file() {
                true => format!("to run the one in this directory, write ./{shown}"),
                false if name.to_str().is_some_and(|name| name.parse::<u8>().is_ok()) => {
                    format!("for that many virtual GPUs, write --virtual-gpu={shown}")
                }
                false => "check the name, or give the program's path".into(),
            },
            NOT_FOUND,
        ),
        io::ErrorKind::IsADirectory => (
            "it is a directory".into(),
            "name the program inside it".into(),
            NOT_EXECUTABLE,
        ),
        io::ErrorKind::PermissionDenied => (
            "it is not executable".into(),
            "use `chmod +x`, or name its interpreter first, as in `-- python3 train.py`".into(),
            NOT_EXECUTABLE,
        ),
        _ => (
            cause.to_string(),
            "check that it runs without wavescope".into(),
            NOT_EXECUTABLE,
        ),
    };
    with_status(anyhow!("cannot run {shown}: {why}"), remedy, status)
}
