//! `wavescope doctor --self-test`, on the virtual GPU. `tests/nvidia` has it check damaged traces.

mod report;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use object::Endianness;
use object::elf::{FileHeader64, PT_INTERP, ProgramHeader64};
use object::pod::{from_bytes, slice_from_bytes_mut};
use wavescope_testkit::{Build, Run, TempDir, Trace, source, stack, temp_dir};
use wavescope_testkit::{wavescope, wavescope_path};

use report::Report;

/// A machine whose ROCm is the stack's. What is put into `dir` comes first on its paths.
struct Machine {
    dir: TempDir,
}

impl Machine {
    fn new() -> Self {
        let dir = temp_dir();
        let executable = dir.path().join("wavescope");
        let mut flags = stack().link_flags.iter();
        match flags.find_map(|flag| flag.strip_prefix("-Wl,--dynamic-linker=")) {
            Some(linker) => copy_with_linker(&executable, linker),
            None => symlink(wavescope_path(), executable).unwrap(),
        }
        Self { dir }
    }

    fn wavescope(&self) -> Run {
        let dirs = std::env::join_paths([self.dir.path(), &stack().library_dir]).unwrap();
        let command = Run::new(self.dir.path().join("wavescope"));
        command
            .env("LD_LIBRARY_PATH", dirs)
            .env("PATH", self.dir.path())
    }

    fn break_hiprtc(&self) {
        let text = "int hiprtcCreateProgram(void) { return 11; }\n";
        let broken = Build::host(source("hiprtc.c", text)).library();
        symlink(broken, self.dir.path().join("libhiprtc.so")).unwrap();
        symlink(
            stack().hip_library(),
            self.dir.path().join("libamdhip64.so"),
        )
        .unwrap();
    }
}

/// The executable starts itself as the program, so it has to name the stack's dynamic linker itself.
fn copy_with_linker(copy: &Path, linker: &str) {
    let (mut bytes, endian) = (fs::read(wavescope_path()).unwrap(), Endianness::Little);
    let (&header, _) = from_bytes::<FileHeader64<Endianness>>(&bytes).unwrap();
    let (end, table) = (bytes.len(), header.e_phoff.get(endian) as usize);
    let count = header.e_phnum.get(endian).into();
    let (segments, _) =
        slice_from_bytes_mut::<ProgramHeader64<_>>(&mut bytes[table..], count).unwrap();
    let name = segments
        .iter_mut()
        .find(|it| it.p_type.get(endian) == PT_INTERP)
        .unwrap();
    name.p_offset.set(endian, end as u64);
    name.p_filesz.set(endian, linker.len() as u64 + 1);
    bytes.extend(linker.bytes().chain([0]));
    // Another process writes it, since a file that a child of ours still has open cannot be run.
    Run::new("cp")
        .arg("/dev/stdin")
        .arg(copy)
        .input(bytes)
        .succeed();
    fs::set_permissions(copy, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn every_check_passes_on_each_gpu() {
    let machine = Machine::new();
    let report = Report::of(machine.wavescope(), &["--virtual-gpu=2"], 0);
    let (major, minor) = stack().version;
    report.has(&[
        concat!("Wavescope ", env!("CARGO_PKG_VERSION")),
        ", glibc 2.",
        &format!("runtime HIP {major}.{minor}."),
        "kernels compiled by hiprtc",
        ": libhsa-runtime64.so.1.",
        "AMD GPU 1: virtual",
        "ok device at 0000:20:00 at 0000:20:00",
        "ok kernels 3 empty, 1 hold, 100 step 3 empty, 1 hold, 100 step",
        "ok copies h2d 1M, fill 2M, d2d 1M, d2h 2M h2d 1M, fill 2M, d2d 1M, d2h 2M",
        "ok waves 103 kernels with 25716 waves 103 kernels with 25716 waves",
        "Passed: 36 checks. The GPU is virtual, so this proves nothing about hardware.",
    ]);
    assert!(!report.output.stdout.contains(" /"), "{}", report.output);
    assert_eq!((report.kept(), &*report.output.stderr), (None, ""));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_crash_fails_and_keeps_the_trace() {
    let machine = Machine::new();
    let flags = ["--virtual-gpu", "--vgpu-set=fault=selftest_hold"];
    let report = Report::of(machine.wavescope(), &flags, 1);
    report.has(&[
        "unrecorded the same work fails too, with SIGABRT while working on GPU 0",
        "FAILED timed run status 0 found: SIGABRT while working on GPU 0;",
        "not checked all the timed run did not get through its work",
        "FAILED: 2 of 2 checks; 1 more could not be made.",
    ]);
    let trace = Trace::at(report.kept().unwrap().join("amd-timed.wscope"));
    let unfinished = "SELECT name FROM kernels WHERE end_ns IS NULL";
    assert!(trace.texts(unfinished).contains(&"selftest_hold".into()));
}

/// These do not depend on the stack's version, and each takes two runs.
mod once {
    use wavescope_testkit::Stack;

    use super::*;

    #[test]
    #[ignore = "needs ROCm: run `cargo xtask test`"]
    fn counters_that_cannot_be_had_are_not_checked() {
        let machine = Machine::new();
        let passed = "Passed: 17 checks; 1 more could not be made.";
        let command = machine
            .wavescope()
            .env("WAVESCOPE_AQLPROFILE", "/home/ada/absent.so");
        Report::of(command, &["--virtual-gpu"], 0).has(&[
            "not checked waves counters need AMD's library libhsa-amd-aqlprofile64.so, which is not at \
             .../absent.so; install the package",
            passed,
        ]);
        let flags = ["--virtual-gpu", "--vgpu-set=zero-counters=1"];
        Report::of(machine.wavescope(), &flags, 0).has(&[
            "not checked waves some counters are not available",
            "power_dpm_force_performance_level",
        ]);
    }

    #[test]
    #[ignore = "needs ROCm: run `cargo xtask test`"]
    fn without_hiprtc_it_takes_hipcc_or_names_the_remedy() {
        let machine = Machine::new();
        machine.break_hiprtc();
        Report::of(machine.wavescope(), &["--virtual-gpu"], 1).has(&[
            "not checked timed run nothing compiles kernels for gfx90a",
            "(hiprtc: hiprtcCreateProgram gave error 11; hipcc: there is none); install",
            "Nothing was checked.",
        ]);
        let hipcc = Stack::dir(&stack().name).join("hipcc");
        let starter = Build::unlinked("tests/packaging/programs/start_hipcc.c");
        let starter = starter.flag(format!("-DHIPCC={hipcc:?}")).program();
        symlink(starter, machine.dir.path().join("hipcc")).unwrap();
        Report::of(machine.wavescope(), &["--virtual-gpu"], 0)
            .has(&["kernels compiled by hipcc", "Passed: 20 checks."]);
    }
}

#[test]
fn with_no_gpu_nothing_passes() {
    let hidden = [
        "ROCR_VISIBLE_DEVICES",
        "HIP_VISIBLE_DEVICES",
        "CUDA_VISIBLE_DEVICES",
    ];
    let command = (hidden.into_iter()).fold(wavescope(), |command, name| command.env(name, "-1"));
    let report = Report::of(command, &[], 1);
    report.has(&[
        "Nothing was checked.",
        "With --virtual-gpu the self-test needs none.",
    ]);
    assert_eq!(report.kept(), None);
}

#[test]
fn its_flags_need_it() {
    for flag in ["--virtual-gpu", "--keep", "--time-limit=1s"] {
        let output = wavescope().args(["doctor", flag]).exit_with(2);
        output.assert_stderr_has("--self-test");
    }
}
