//! The ROCm stacks on which the tests run.
//!
//! No stack needs a chroot or a mount. A program built for one names the stack's libraries in its
//! RPATH, and the stack's dynamic linker too where the machine's C library is too old for them.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use wavescope_testkit::Stack;

use super::{apt, conda, lock};
use crate::shell::{Shell, say};

/// The stacks that are set up here, named by HIP's version. Tests run on all of them.
pub const NAMES: [&str; 4] = ["5.2", "5.7", "6.3", "6.4"];

const LIBRARY_DIR: &str = "usr/lib/x86_64-linux-gnu";
const DEBIAN_PACKAGES: [&str; 3] = ["hipcc", "libamdhip64-dev", "rocminfo"];

/// Sets up the stacks called `names`, or those in [`NAMES`] if there are none.
pub fn ensure_all(names: &[String]) -> Result<Vec<Stack>> {
    if names.is_empty() {
        return NAMES.into_iter().map(ensure).collect();
    }
    names.iter().map(|name| ensure(name)).collect()
}

/// Sets up one of [`NAMES`], or reads the description of a stack that was built by hand.
pub fn ensure(name: &str) -> Result<Stack> {
    let stack = match name {
        "5.2" => debian_12(name)?,
        "5.7" => debian_suite(name, "trixie")?,
        "6.3" => conda_forge(name)?,
        "6.4" => debian_suite(name, "forky")?,
        _ => {
            return Stack::load(name).with_context(|| {
                format!(
                    "no ROCm stack {name}: choose from {}, or describe your own in {}",
                    NAMES.join(", "),
                    Stack::description(name).display()
                )
            });
        }
    };
    let (major, minor) = stack.version;
    if format!("{major}.{minor}") != name {
        say(format!("The stack {name} holds HIP {major}.{minor}"));
    }
    describe(&stack)?;
    Ok(stack)
}

/// The machine's own packages.
fn debian_12(name: &str) -> Result<Stack> {
    apt::install(&[&DEBIAN_PACKAGES[..], &["libhsa-runtime-dev", "g++"]].concat())?;
    let root = Path::new("/");
    let library_dir = root.join(LIBRARY_DIR);
    let bitcode = library_dir.join("amdgcn/bitcode");
    let (version, hip_flags) = hip_headers(root, &bitcode)?;
    Ok(Stack {
        name: name.into(),
        version,
        has_register: false,
        library_dir,
        llvm_dir: "/usr/lib/llvm-15/bin".into(),
        rocminfo: "/usr/bin/rocminfo".into(),
        compile_flags: Vec::new(),
        hip_flags,
        link_flags: Vec::new(),
    })
}

/// A newer Debian's packages, with their C library and everything else that they need.
fn debian_suite(name: &str, suite: &str) -> Result<Stack> {
    let root = Stack::dir(name).join("root");
    let packages = [&DEBIAN_PACKAGES[..], &["patchelf"]].concat();
    apt::unpack_with_dependencies(suite, &packages, &root, || relocate(&root))?;

    let llvm = llvm_prefix(&root)?;
    let resources = children(&llvm.join("lib/clang"))?.pop();
    let bitcode = resources.context("no clang")?.join("amdgcn/bitcode");
    let (version, hip_flags) = hip_headers(&root, &bitcode)?;
    let library_dir = root.join(LIBRARY_DIR);
    let mut link_flags = search_flags(&library_dir);
    link_flags.push(flag("-Wl,--dynamic-linker=", &dynamic_linker(&root)));
    Ok(Stack {
        name: name.into(),
        version,
        has_register: library_dir.join("librocprofiler-register.so.0").exists(),
        library_dir,
        llvm_dir: llvm.join("bin"),
        rocminfo: root.join("usr/bin/rocminfo"),
        compile_flags: vec![flag("--sysroot=", &root)],
        hip_flags,
        link_flags,
    })
}

/// conda-forge's runtimes and compiler. It has no HIP headers or `rocminfo`, so Debian's serve.
fn conda_forge(name: &str) -> Result<Stack> {
    let dir = Stack::dir(name);
    let [env, headers, utilities] = ["env", "headers", "utilities"].map(|part| dir.join(part));
    let specs = [
        "hip-runtime-amd=6.3.3",
        "rocr-runtime=6.3.3",
        "rocm-device-libs=6.4.3",
        "clangxx=19",
        "clang-tools=19",
        "lld=19",
        "llvm-tools=19",
    ];
    conda::create(&env, &specs)?;
    apt::unpack("forky", &["libamdhip64-dev"], &headers)?;
    apt::unpack("bookworm", &["rocminfo"], &utilities)?;

    let library_dir = env.join("lib");
    let rocminfo = dir.join("rocminfo");
    let command = [
        "env".into(),
        flag("LD_LIBRARY_PATH=", &library_dir),
        flag("", &utilities.join("usr/bin/rocminfo")),
    ];
    write_script(&rocminfo, &command, &[])?;
    let includes = [headers.join("usr/include"), env.join("include")];
    Ok(Stack {
        name: name.into(),
        version: (6, 3),
        has_register: false,
        llvm_dir: env.join("bin"),
        rocminfo,
        compile_flags: includes.map(|dir| flag("-idirafter", &dir)).into(),
        hip_flags: hip_headers(&headers, &library_dir.join("amdgcn/bitcode"))?.1,
        link_flags: search_flags(&library_dir),
        library_dir,
    })
}

/// The version of the HIP headers under `root`, and the flags that compile HIP with them.
fn hip_headers(root: &Path, bitcode: &Path) -> Result<((u32, u32), Vec<String>)> {
    let file = root.join("usr/share/hip/version");
    let text = fs::read_to_string(&file).with_context(|| format!("no {}", file.display()))?;
    let part = |name: &str| -> Result<u32> {
        let key = format!("HIP_VERSION_{name}=");
        let value = text.lines().find_map(|line| line.strip_prefix(&key));
        Ok(value.context("an unreadable HIP version")?.parse()?)
    };
    let (major, minor, patch) = (part("MAJOR")?, part("MINOR")?, part("PATCH")?);
    let flags = vec![
        format!("--hip-version={major}.{minor}.{patch}"),
        flag("--rocm-path=", &root.join("usr")),
        flag("--rocm-device-lib-path=", bitcode),
    ];
    Ok(((major, minor), flags))
}

/// Unlike RUNPATH, a program's RPATH also serves its libraries' dependencies and `dlopen`.
fn search_flags(library_dir: &Path) -> Vec<String> {
    vec![
        "-fuse-ld=lld".into(),
        flag("-L", library_dir),
        flag("-Wl,--disable-new-dtags,-rpath,", library_dir),
    ]
}

/// Lets the compiler and `rocminfo` run from where they were unpacked. HIP and HSA stay untouched.
fn relocate(root: &Path) -> Result<()> {
    for dir in ["lib", "lib64"] {
        symlink(format!("usr/{dir}"), root.join(dir))?;
    }
    let llvm = llvm_prefix(root)?;
    let mut libraries = children(&root.join(LIBRARY_DIR))?;
    libraries.extend(children(&llvm.join("lib"))?);
    for library in libraries {
        // A RUNPATH would hide the program's RPATH.
        if (is_named(&library, "libLLVM") || is_named(&library, "libclang")) && is_elf(&library) {
            patchelf(root).arg("--remove-rpath").arg(library).read()?;
        }
    }
    let mut programs = children(&llvm.join("bin"))?;
    programs.push(root.join("usr/bin/rocminfo"));
    let dirs = [root.join(LIBRARY_DIR), llvm.join("lib")];
    for program in programs.iter().filter(|path| is_elf(path)) {
        redirect(&mut patchelf(root), program, &dynamic_linker(root), &dirs)?;
    }
    Ok(())
}

/// Has `patchelf` give an executable another dynamic linker, and the libraries in `dirs`.
pub(super) fn redirect(
    patchelf: &mut Command,
    program: &Path,
    linker: &Path,
    dirs: &[PathBuf],
) -> Result<()> {
    patchelf.arg("--set-interpreter").arg(linker);
    patchelf.args(["--force-rpath", "--set-rpath"]);
    patchelf.arg(std::env::join_paths(dirs)?).arg(program);
    patchelf.read().map(drop)
}

fn patchelf(root: &Path) -> Command {
    let mut command = Command::new(dynamic_linker(root));
    command.arg("--library-path").arg(root.join(LIBRARY_DIR));
    command.arg(root.join("usr/bin/patchelf"));
    command
}

fn dynamic_linker(root: &Path) -> PathBuf {
    root.join(LIBRARY_DIR).join("ld-linux-x86-64.so.2")
}

fn llvm_prefix(root: &Path) -> Result<PathBuf> {
    let mut dirs = children(&root.join("usr/lib"))?.into_iter();
    let llvm = dirs.find(|dir| is_named(dir, "llvm-") && dir.join("bin/clang").exists());
    llvm.context("the packages hold no clang")
}

/// Writes the file that tests read, and a `hipcc` for trying things by hand.
fn describe(stack: &Stack) -> Result<()> {
    let dir = Stack::dir(&stack.name);
    let _guard = lock(&dir.join("stack.lock"))?;
    let description = serde_json::to_string_pretty(stack)? + "\n";
    replace(&Stack::description(&stack.name), &description, 0o644)?;

    let mut command = vec![flag("", &stack.llvm("clang++"))];
    command.extend(["-O2", "-std=c++17", "-Qunused-arguments"].map(String::from));
    command.extend_from_slice(&stack.compile_flags);
    command.extend_from_slice(&stack.hip_flags);
    let link = [&stack.link_flags[..], &["-lamdhip64".into()]].concat();
    write_script(&dir.join("hipcc"), &command, &link)
}

/// Writes a script that runs `before`, its own arguments and `after` as one command.
pub(super) fn write_script(path: &Path, before: &[String], after: &[String]) -> Result<()> {
    let quote = |word: &String| format!(" '{}'", word.replace('\'', r"'\''"));
    let [before, after] = [before, after].map(|words| words.iter().map(quote).collect::<String>());
    let script = format!("#!/bin/sh\nexec{before} \"$@\"{after}\n");
    replace(path, &script, 0o755)
}

/// Changes a file in one step, since another run may be reading it.
fn replace(path: &Path, contents: &str, mode: u32) -> Result<()> {
    let partial = path.with_added_extension(std::process::id().to_string());
    fs::write(&partial, contents)?;
    fs::set_permissions(&partial, fs::Permissions::from_mode(mode))?;
    Ok(fs::rename(partial, path)?)
}

fn flag(prefix: &str, path: &Path) -> String {
    format!("{prefix}{}", path.display())
}

pub fn children(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).with_context(|| format!("no {}", dir.display()))?;
    entries.map(|entry| Ok(entry?.path())).collect()
}

fn is_named(path: &Path, prefix: &str) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(prefix.as_bytes())
}

/// Whether this is an ELF file, and not just a link to one.
pub fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    !path.is_symlink() && read.is_ok() && magic == *b"\x7fELF"
}
