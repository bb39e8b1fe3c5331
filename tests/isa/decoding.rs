//! The decoder agrees with LLVM's disassembler on each instruction's name, length, operands and
//! modifiers.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use object::{Object, ObjectSection};
use wavescope_testkit::{Build, source, temp_dir};
use wavescope_vgpu_isa::Arch;
use wavescope_vgpu_isa::listing::list;

use crate::disassembly::{Line, disassemble};
use crate::execution::{Device, devices, programs};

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
pub fn compare_file(file: &Path, device: Device) -> BTreeSet<String> {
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

/// Compilers never emit many of the opcodes, so this makes a few instances of every one.
#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn every_supported_opcode_decodes_as_llvm_says() {
    for device in devices() {
        let (mut text, mut supported) = (String::new(), BTreeSet::new());
        let mut first_words = BTreeSet::new();
        for &(fixed, position, count, fields) in ENCODINGS {
            for (opcode, choice) in
                (0..count).flat_map(|opcode| (0..1 << fields.len()).map(move |c| (opcode, c)))
            {
                let chosen = fields
                    .iter()
                    .enumerate()
                    .filter(|(i, _)| choice >> i & 1 == 1);
                let bits = chosen.fold(fixed | opcode << position, |bits, (_, field)| bits | field);
                let words = [bits as u32, (bits >> 32) as u32];
                if let Some(listing) = list(device.arch, words) {
                    // A label starts the disassembler afresh, should it refuse the first word.
                    writeln!(text, "at{}: .long {}, {}", text.len(), words[0], words[1]).unwrap();
                    supported.insert(listing.name);
                    first_words.insert(words[0]);
                }
            }
        }
        let object = Build::unlinked(source("opcodes.s", &text))
            .arch(device.target)
            .code_object();
        let mut lines = disassemble(&object);
        lines.retain(|line| first_words.contains(&line.words[0]));
        let compared = assert_agreement(device.arch, &lines);
        let unconfirmed: Vec<_> = supported.difference(&compared).collect();
        assert_eq!(
            unconfirmed, [""; 0],
            "LLVM does not know these on {}",
            device.target
        );
        assert!(
            supported.len() > 850,
            "only {} opcodes are supported",
            supported.len()
        );
    }
}
