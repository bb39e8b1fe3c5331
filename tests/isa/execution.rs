//! Kernels give what the same source gives on the host. Set `SEED` to try other random inputs.

use std::path::PathBuf;

use wavescope_testkit::{Build, Run, stack, vgpu};
use wavescope_vgpu_isa::Arch;

/// A model of the virtual GPU, and its instruction set.
#[derive(Clone, Copy)]
pub struct Device {
    pub model: &'static str,
    pub target: &'static str,
    pub arch: Arch,
}

pub const MI210: Device = Device {
    model: "mi210",
    target: "gfx90a",
    arch: Arch::Gfx90a,
};
const MI300X: Device = Device {
    model: "mi300x",
    target: "gfx942",
    arch: Arch::Gfx942,
};

/// The devices that the current stack can compile for and run on.
pub fn devices() -> impl Iterator<Item = Device> {
    [MI210]
        .into_iter()
        .chain(stack().at_least(6, 3).then_some(MI300X))
}

impl Device {
    /// Compiles one of this area's programs.
    pub fn build(self, name: &str, flags: &[&str]) -> PathBuf {
        let build = Build::hip(format!("tests/isa/programs/{name}.hip")).arch(self.target);
        let build = build.flags(["-ffp-contract=off", "-fwrapv"]).flags(flags);
        // Clang 17's quick register allocator reloads values while some lanes are still off.
        let miscompiles = stack().version == (5, 7) && flags.contains(&"-O0");
        let remedy = ["-mllvm", "-optimize-regalloc"].into_iter();
        build
            .flags(remedy.filter(|_| miscompiles))
            .flags((self.arch == Arch::Gfx942).then_some("-DCDNA3"))
            .program()
    }

    pub fn run(self, program: PathBuf) -> Run {
        vgpu(program).vgpu_set(&format!("model={}", self.model))
    }
}

/// Each program, the levels of optimisation that it is built at, and how many checks it makes.
const ARITHMETIC: Suite = ("arithmetic", &["-O0", "-O2"], 205);
const MACHINERY: Suite = ("machinery", &["-O0", "-O2"], 26);
const MODIFIERS: Suite = ("modifiers", &["-O2"], 82);
type Suite = (&'static str, &'static [&'static str], u32);

/// Every build of the programs that these tests run.
pub fn programs(device: Device) -> impl Iterator<Item = PathBuf> {
    [ARITHMETIC, MACHINERY, MODIFIERS]
        .into_iter()
        .flat_map(move |(name, levels, _)| {
            levels.iter().map(move |level| device.build(name, &[level]))
        })
}

fn check((name, levels, checks): Suite) {
    for device in devices() {
        for level in levels {
            let output = device.run(device.build(name, &[level])).succeed();
            assert_eq!(
                output.stdout,
                format!("{checks} checks, 0 failed\n"),
                "{} {level}",
                device.target
            );
        }
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn arithmetic_matches_the_host() {
    check(ARITHMETIC);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn memory_calls_atomics_and_barriers_match_the_host() {
    check(MACHINERY);
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn modifiers_and_rare_instructions_match_their_definitions() {
    check(MODIFIERS);
}
