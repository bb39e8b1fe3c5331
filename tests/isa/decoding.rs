//! The decoder agrees with LLVM's disassembler on each instruction's name, length, operands and
//! modifiers.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use object::{Object, ObjectSection};
use wavescope_testkit::{Build, source, temp_dir, tool};
use wavescope_vgpu_isa::Arch;
use wavescope_vgpu_isa::listing::list;

use crate::disassembly::{Line, disassemble};
use crate::execution::{Device, MI210, devices, programs};

/// Compares every line, and returns the names of the instructions compared.
fn assert_agreement(arch: Arch, lines: &[Line]) -> BTreeSet<String> {
    let differences = lines
        .iter()
        .filter_map(|line| match list(arch, line.start()) {
            Some(listing) => line.difference(&listing),
            None => Some(format!("{} {:08x?} is unsupported", line.text, line.words)),
        });
    let differences: Vec<_> = differences.collect();
    let first = differences[..differences.len().min(20)].join("\n");
    assert!(
        differences.is_empty(),
        "{} differ on {arch:?}:\n{first}",
        differences.len()
    );
    lines.iter().map(|line| line.name().into()).collect()
}

/// The code objects for `target` in the offload bundles of an executable or a library.
fn code_objects(file: &Path, target: &str) -> Vec<Vec<u8>> {
    const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
    let bytes = fs::read(file).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let section = elf
        .section_by_name(".hip_fatbin")
        .map_or(&[][..], |section| section.data().unwrap());
    let mut objects = Vec::new();
    for start in (0..section.len()).step_by(4096) {
        let bundle = &section[start..];
        let number = |at: usize| usize::from_le_bytes(bundle[at..][..8].try_into().unwrap());
        if !bundle.starts_with(MAGIC) {
            continue;
        }
        let mut at = MAGIC.len() + 8;
        for _ in 0..number(MAGIC.len()) {
            let [offset, size, name_length] = [at, at + 8, at + 16].map(number);
            if str::from_utf8(&bundle[at + 24..][..name_length])
                .unwrap()
                .contains(target)
            {
                objects.push(bundle[offset..][..size].to_vec());
            }
            at += 24 + name_length;
        }
    }
    objects
}

/// Compares all the device code in `file`, and returns the names of its instructions.
fn compare_file(file: &Path, device: Device) -> BTreeSet<String> {
    let dir = temp_dir();
    let path = dir.path().join("object");
    let mut names = BTreeSet::new();
    for object in code_objects(file, device.target) {
        fs::write(&path, object).unwrap();
        names.extend(assert_agreement(device.arch, &disassemble(&path)));
    }
    names
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn compiled_code_decodes_as_llvm_says() {
    for device in devices() {
        let names: BTreeSet<_> = programs(device)
            .flat_map(|program| compare_file(&program, device))
            .collect();
        assert!(
            names.len() > 300,
            "only {} instructions were compared",
            names.len()
        );
    }
}

/// Compares the gfx90a code of Debian's binaries, which hold `count` different opcodes.
#[track_caller]
fn compare_tools(files: &[String], count: usize) {
    let names = files
        .iter()
        .flat_map(|file| compare_file(&tool(file), MI210));
    assert_eq!(BTreeSet::from_iter(names).len(), count);
}

mod once {
    #[test]
    #[ignore = "needs rocRAND: run `cargo xtask test`"]
    fn rocrand_decodes_as_llvm_says() {
        let library = "rocrand/usr/lib/x86_64-linux-gnu/librocrand.so.1";
        super::compare_tools(&[library.into()], 211);
    }
}

mod opt_in {
    #[test]
    #[ignore = "needs rocPRIM and rocThrust: run `cargo xtask test --opt-in`"]
    fn rocprim_and_rocthrust_decode_as_llvm_says() {
        let files = [
            ("prim", "intrinsics"),
            ("prim", "warp_scan"),
            ("prim", "device_reduce"),
            ("prim", "device_merge_sort"),
            ("thrust", "thrust_complex_transform"),
            ("thrust", "thrust_sort"),
        ];
        let path = |(library, name)| {
            format!("roc{library}/usr/libexec/rocm/libroc{library}-tests/test_{name}")
        };
        super::compare_tools(&files.map(path), 281);
    }
}

/// An encoding: its fixed bits, its opcode's position and count, and its other fields. Each field
/// is given as a value in place in the two words, and is tried with that value and with zero.
type Encoding = (u64, u32, u64, &'static [u64]);

const fn second(bits: u64) -> u64 {
    bits << 32
}

const THREE_SOURCES: &[u64] = &[8, second(0x110), second(0x114 << 9), second(24 << 18)];

#[rustfmt::skip]
const ENCODINGS: &[Encoding] = &[
    (0x8000_0000, 23, 0x60, &[8 << 16, 12 << 8, 16]),
    (0xb000_0000, 23, 29, &[8 << 16, 0x8001]),
    (0xbe80_0000, 8, 256, &[8 << 16, 12]),
    (0xbf00_0000, 16, 128, &[12 << 8, 16]),
    (0xbf80_0000, 16, 128, &[0x7001]),
    (0xc000_0000, 18, 256, &[16 << 6, 2 | 1 << 17 | second(0x1f_fff0)]),
    (0x0000_0110, 25, 62, &[8 << 17, 12 << 9]),
    (0x7e00_0000, 9, 256, &[8 << 17, 0x110]),
    (0x7c00_0110, 17, 256, &[12 << 9]),
    (0xd000_0000, 16, 0x380, THREE_SOURCES),
    (0xd380_4000 | second(3 << 27), 16, 128, THREE_SOURCES),
    (0xd800_0000, 17, 256, &[1 << 16, 0x0305, second(4), second(8 << 8), second(12 << 16), second(16 << 24)]),
    (0xdc00_0010 | second(4), 18, 128, &[1 << 16, second(8 << 8), second(16 << 24)]),
    (0xdc00_5ff0 | second(20 << 16), 18, 128, &[second(8 << 8), second(16 << 24)]),
    (0xdc00_9ff0 | second(4 | 20 << 16), 18, 128, &[1 << 16, second(8 << 8), second(16 << 24)]),
    (0xe000_0000, 18, 128, &[1 << 14, 0x3010 | second(4 | 8 << 8 | 3 << 16 | 20 << 24)]),
];

/// A few instances of every opcode that the interpreter supports, each with its name.
fn instances(arch: Arch) -> Vec<(String, [u32; 2])> {
    let mut instances = Vec::new();
    for &(fixed, position, count, fields) in ENCODINGS {
        for opcode in 0..count {
            for choice in 0..1 << fields.len() {
                let chosen = (0..fields.len()).filter(|i| choice >> i & 1 == 1);
                let bits = chosen.fold(fixed | opcode << position, |bits, i| bits | fields[i]);
                let words = [bits as u32, (bits >> 32) as u32];
                instances.extend(list(arch, words).map(|listing| (listing.name, words)));
            }
        }
    }
    instances
}

/// The list has what the runtimes' own kernels, Quicksilver, rocRAND, rocPRIM and rocThrust use on
/// gfx90a, less `image_load` and `image_store`.
#[test]
fn the_opcodes_that_real_software_uses_are_supported() {
    let missing = |arch| {
        let supported: BTreeSet<_> = instances(arch).into_iter().map(|(name, _)| name).collect();
        let in_use = include_str!("opcodes_in_use.txt").split_whitespace();
        Vec::from_iter(in_use.filter(|name| !supported.contains(*name)))
    };
    assert_eq!(missing(Arch::Gfx90a), [""; 0]);
    let dropped_from_gfx942 = [
        "buffer_invl2",
        "buffer_wbinvl1_vol",
        "v_mac_f32",
        "v_mad_f32",
        "v_madak_f32",
        "v_madmk_f32",
    ];
    assert_eq!(missing(Arch::Gfx942), dropped_from_gfx942);
}

/// Compilers never emit many of the opcodes, so this does not rely on them.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn every_supported_opcode_decodes_as_llvm_says() {
    for device in devices() {
        let (mut text, mut supported) = (String::new(), BTreeSet::new());
        let mut first_words = BTreeSet::new();
        for (name, [first, second]) in instances(device.arch) {
            // A label starts the disassembler afresh, should it refuse the first word.
            writeln!(text, "at{}: .long {first}, {second}", text.len()).unwrap();
            supported.insert(name);
            first_words.insert(first);
        }
        let assembly = Build::unlinked(source("opcodes.s", &text));
        let mut lines = disassemble(&assembly.arch(device.target).code_object());
        lines.retain(|line| first_words.contains(&line.words[0]));
        let compared = assert_agreement(device.arch, &lines);
        let (target, count) = (device.target, compared.len());
        let unconfirmed: Vec<_> = supported.difference(&compared).collect();
        assert_eq!(unconfirmed, [""; 0], "LLVM does not know these on {target}");
        println!("{count} opcodes agree on {target}");
    }
}
