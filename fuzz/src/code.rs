//! What compilers and drivers hand us: instructions, descriptors, ELF files and CUPTI's records.

use std::process::Command;

use wavescope_channel::message::{Message, Receiver};
use wavescope_collector::Assembler;
use wavescope_trace::{Batch, CodeImage, CodeObjectId, ProcessKey, Site};
use wavescope_vgpu_isa::{Arch, listing};

use crate::binary::Binary;
use crate::{choosing, cupti, descriptor, with_file};

pub fn run(bytes: &[u8]) {
    match bytes {
        [0, code @ ..] => instructions(code),
        [1, file @ ..] => sites(file),
        [2, file @ ..] => drop(with_file(file, Binary::read)),
        [3, buffer @ ..] => cupti::run(buffer),
        [4, bytes @ ..] => registers(bytes),
        _ => {}
    }
}

fn instructions(code: &[u8]) {
    for words in code.as_chunks::<4>().0.windows(2).take(16) {
        for arch in [Arch::Gfx90a, Arch::Gfx942] {
            let listing = listing::list(arch, [words[0], words[1]].map(u32::from_le_bytes));
            assert!(listing.is_none_or(|listing| [4, 8].contains(&listing.size)));
        }
    }
}

/// Looks up functions and lines in a code object.
fn sites(file: &[u8]) {
    let mut assembler = Assembler::new(Batch::new(ProcessKey(1)), 0);
    let code_object = CodeObjectId(1);
    let image = CodeImage {
        code_object,
        bytes: file.into(),
    };
    assembler.receive(Message::Whole(&image.into()));
    for offset in (0..1024).step_by(16).chain([u64::MAX]) {
        let site = Site {
            code_object: Some(code_object),
            offset,
            ..Site::default()
        };
        assembler.receive(Message::Whole(&site.into()));
    }
}

/// A kernel's descriptor, and then the name of its architecture.
fn registers(bytes: &[u8]) {
    if let Some((descriptor, arch)) = bytes.split_first_chunk() {
        descriptor::decode(&String::from_utf8_lossy(arch), descriptor);
    }
}

/// A small library with its lines, from the machine's C compiler.
fn library() -> Vec<u8> {
    const SOURCE: &str =
        "static int twice(int x) { return 2 * x; }\nint f(int x) { return twice(x) + 1; }";
    with_file(SOURCE.as_bytes(), |source| {
        let mut compiler = Command::new("cc");
        compiler.args(["-g", "-O1", "-shared", "-nostdlib", "-o", "seed.so", "-xc"]);
        compiler.arg("-Wl,-z,noseparate-code,-z,norelro,-rpath,$ORIGIN");
        assert!(compiler.arg(source).status().unwrap().success());
    });
    std::fs::read("seed.so").unwrap()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let library = library();
    let mut seeds = vec![choosing(1, &library), choosing(2, library)];
    seeds.extend(cupti::seeds().map(|buffer| choosing(3, buffer)));
    for arch in ["gfx90a:xnack-", "gfx908", "gfx11-generic", "gfx1250"] {
        seeds.push(choosing(4, [&[1; 64], arch.as_bytes()].concat()));
    }
    // The top byte of an instruction tells its encoding.
    seeds.extend((0..=255).map(|top| choosing(0, [0, 0, 0, top, 0, 0, 0, 0])));
    seeds
}
