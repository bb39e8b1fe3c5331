//! Every other ROCm test relies on its programs running on the stack that was chosen.

use std::fs;
use std::path::Path;

use wavescope_testkit::{Build, Run, source, stack};

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn a_program_that_is_not_linked_to_hip_opens_the_chosen_stack() {
    let program = Build::unlinked("tests/packaging/programs/open_hip.c").program();
    let output = Run::new(program).succeed();
    let real = |path: &Path| path.canonicalize().unwrap();
    let found: Vec<_> = output.stdout.lines().map(|l| real(l.as_ref())).collect();
    let wanted = [stack().hip_library(), stack().hsa_library()];
    assert_eq!(found, wanted.map(|path| real(&path)));
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn device_code_is_built_for_the_chosen_architecture() {
    let kernel = "#include <hip/hip_runtime.h>\n__global__ void one(int *p) { *p = 1; }\n";
    let assembly = ".text\ns_endpgm\n";
    for file in [source("one.hip", kernel), source("end.s", assembly)] {
        for (arch, machine) in [("gfx90a", 0x3f), ("gfx1030", 0x36)] {
            let elf = fs::read(Build::hip(&file).arch(arch).code_object()).unwrap();
            // The magic number, and the low byte of `e_flags`.
            assert_eq!((&elf[..4], elf[48]), (&b"\x7fELF"[..], machine));
        }
    }
    let bundle = fs::read(Build::hip(source("one.hip", kernel)).bundle()).unwrap();
    assert!(bundle.starts_with(b"__CLANG_OFFLOAD_BUNDLE__"));
}
