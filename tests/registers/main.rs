//! Register counts decoded from kernel descriptors, against what the compiler says it used.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol};
use wavescope_rocm_api::descriptor::{Registers, decode};
use wavescope_testkit::{Build, Run, stack};

#[derive(Clone, Copy, PartialEq)]
enum Files {
    VectorOnly,
    Twin,
    Unified,
}

/// Each architecture, the first ROCm whose compiler knows it, its register files, and the granule
/// of its vector registers for each wave size.
type Architecture = (&'static str, (u32, u32), Files, &'static [(u32, u32)]);
const RDNA: &[(u32, u32)] = &[(32, 8), (64, 4)];
const ARCHITECTURES: &[Architecture] = &[
    ("gfx900", (5, 2), Files::VectorOnly, &[(64, 4)]),
    ("gfx906", (5, 2), Files::VectorOnly, &[(64, 4)]),
    ("gfx908", (5, 2), Files::Twin, &[(64, 4)]),
    ("gfx90a", (5, 2), Files::Unified, &[(64, 8)]),
    ("gfx90c", (5, 2), Files::VectorOnly, &[(64, 4)]),
    ("gfx942", (5, 7), Files::Unified, &[(64, 8)]),
    ("gfx950", (6, 4), Files::Unified, &[(64, 8)]),
    ("gfx1010", (5, 2), Files::VectorOnly, RDNA),
    ("gfx1030", (5, 2), Files::VectorOnly, RDNA),
    ("gfx1100", (5, 2), Files::VectorOnly, RDNA),
    ("gfx1151", (6, 3), Files::VectorOnly, RDNA),
    ("gfx1201", (6, 3), Files::VectorOnly, RDNA),
    ("gfx1250", (7, 2), Files::VectorOnly, &[(32, 16)]),
];

/// The numbers that the compiler's metadata gives for each kernel, by its descriptor's name.
fn metadata(code_object: &Path) -> HashMap<String, HashMap<String, u32>> {
    let notes = Run::new(stack().llvm("llvm-readobj"))
        .arg("--notes")
        .arg(code_object)
        .succeed()
        .stdout;
    let kernel = |text: &str| {
        let pairs = text.lines().filter_map(|line| line.split_once(':'));
        let fields: HashMap<_, _> = pairs
            .map(|(key, value)| (key.trim().trim_start_matches('.'), value.trim()))
            .collect();
        let numbers = fields
            .iter()
            .filter_map(|(key, value)| Some((key.to_string(), value.parse().ok()?)));
        Some((fields.get("symbol")?.to_string(), numbers.collect()))
    };
    notes.split("\n  - ").filter_map(kernel).collect()
}

fn expected(used: &HashMap<String, u32>, files: Files, granule: u32, gfx9: bool) -> Registers {
    // Where there are accumulation registers, this count allows for them.
    let allocated = used["vgpr_count"].next_multiple_of(granule);
    let vector = match files {
        Files::Unified => (used["vgpr_count"] - used["agpr_count"]).next_multiple_of(4),
        _ => allocated,
    };
    Registers {
        vector,
        accumulation: if files == Files::Twin {
            allocated
        } else {
            allocated - vector
        },
        scalar: if gfx9 {
            used["sgpr_count"].max(1).next_multiple_of(16)
        } else {
            128
        },
        wave_size: used["wavefront_size"],
    }
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn descriptors_agree_with_the_compiler_on_every_architecture() {
    let known = ARCHITECTURES
        .iter()
        .filter(|(_, (major, minor), ..)| stack().at_least(*major, *minor));
    for &(arch, _, files, waves) in known {
        for &(wave_size, granule) in waves {
            let wave = if wave_size == 64 {
                "-mwavefrontsize64"
            } else {
                "-mno-wavefrontsize64"
            };
            let build = Build::unlinked("tests/registers/kernels.hip").arch(arch);
            let path = build.flags(["-nogpulib", "-nogpuinc", wave]).code_object();
            let kernels = metadata(&path);
            assert_eq!(
                kernels.len(),
                if files == Files::VectorOnly { 4 } else { 6 },
                "{arch}"
            );

            let bytes = fs::read(&path).unwrap();
            let elf = object::File::parse(&*bytes).unwrap();
            for (name, used) in &kernels {
                let symbol = elf.symbol_by_name(name).unwrap();
                let section = elf
                    .section_by_index(symbol.section_index().unwrap())
                    .unwrap();
                let descriptor = section.data_range(symbol.address(), 64).unwrap().unwrap();
                assert_eq!(used["wavefront_size"], wave_size);
                assert_eq!(
                    decode(arch, descriptor.try_into().unwrap()),
                    Some(expected(used, files, granule, arch.starts_with("gfx9"))),
                    "{name} on {arch}, which uses {used:?}"
                );
            }
        }
    }
}

#[test]
fn architectures_are_known_by_any_of_their_names() {
    let blank =
        |arch| decode(arch, &[0; 64]).map(|registers| (registers.accumulation, registers.scalar));
    assert_eq!(blank("gfx90a:sramecc+:xnack-"), Some((4, 16)));
    assert_eq!(blank("gfx9-4-generic"), Some((4, 16)));
    assert_eq!(blank("gfx9-generic"), Some((0, 16)));
    assert_eq!(blank("gfx10-3-generic"), Some((0, 128)));
    for unknown in ["gfx803", "gfx1300", "gfx", "sm_90", ""] {
        assert_eq!(blank(unknown), None);
    }
}
