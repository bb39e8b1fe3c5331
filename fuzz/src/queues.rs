//! All that the virtual GPU reads from a program's memory: packets, commands, a code object's
//! symbols, and a kernel's descriptor and instructions, which it runs.
//!
//! The memory holds a queue that starts the counters and runs a kernel. An input replaces one part.

use std::collections::BTreeMap;
use std::ptr;

use wavescope_vgpu::Model;
use wavescope_vgpu::rig::{BASE, Commands, Page, QUEUE, RING, RING_BYTES, WRITTEN};
use wavescope_vgpu_isa::{Arch, listing};

use crate::choosing;

// Where the other parts lie. None is longer than the ring.
const ELF: usize = 0;
const PM4: usize = 0x600;
const SIGNAL: usize = 0x800;
const DATA: usize = 0xa00;
const KERNEL: usize = 0xc00;

const S_ENDPGM: u32 = 0xbf81_0000;
/// Sets `GRBM_PERFCOUNTER0_SELECT`, and starts counting.
const START_COUNTERS: [u32; 6] = [0xc001_7900, 0x1840, 0, 0xc001_7900, 0x1808, 1];

/// What the first byte chooses. Its top bit chooses the model.
const PARTS: [(usize, Commands); 5] = [
    (RING, Commands::Aql),
    (RING, Commands::Sdma),
    (PM4, Commands::Aql),
    (ELF, Commands::Aql),
    (KERNEL, Commands::Aql),
];

pub fn run(bytes: &[u8]) {
    let _ = outcome(bytes);
}

fn outcome(bytes: &[u8]) -> Result<(), String> {
    let [choice, part @ ..] = bytes else {
        return Ok(());
    };
    let (place, commands) = PARTS[usize::from(choice & 0x7f) % PARTS.len()];
    let model = [Model::Mi210, Model::Mi300x][usize::from(choice >> 7)];
    let part = &part[..part.len().min(RING_BYTES)];
    let pm4_words = if place == PM4 {
        part.len() / 4
    } else {
        START_COUNTERS.len()
    };
    let written = match commands {
        Commands::Sdma => part.len(),
        Commands::Aql if place == RING => part.len().div_ceil(64),
        Commands::Aql => 2,
    };
    with_fenced_page(|page| {
        page.put(ELF, &code_object());
        page.put(WRITTEN, &[written as u32]);
        // It has scratch memory, a signal for the runtime, and takes times.
        page.put(QUEUE + 140, &[64 << 12]);
        page.put(QUEUE + 180, &[8, 0, 0, at(SIGNAL + 64)]);
        page.put(RING, &[run_pm4(pm4_words), dispatch()].concat());
        page.put(PM4, &START_COUNTERS);
        page.put(KERNEL, &[S_ENDPGM; 256]);
        page.put(KERNEL, &descriptor());
        page.0[place..][..part.len()].copy_from_slice(part);
        page.run(model, commands)
    })
}

/// Lends a page of zeros, to stray from which is a crash.
fn with_fenced_page<T>(work: impl FnOnce(&mut Page) -> T) -> T {
    let (bytes, flags) = (size_of::<Page>(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, and its middle page is lent only while it lasts.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), 3 * bytes, libc::PROT_NONE, flags, -1, 0);
        let page = start.wrapping_byte_add(bytes);
        assert_eq!(
            libc::mprotect(page, bytes, libc::PROT_READ | libc::PROT_WRITE),
            0
        );
        let result = work(&mut *page.cast());
        libc::munmap(start, 3 * bytes);
        result
    }
}

fn at(offset: usize) -> u32 {
    BASE as u32 + offset as u32
}

fn packet(words: &[u32]) -> Vec<u32> {
    let mut packet = words.to_vec();
    packet.resize(14, 0);
    packet.extend([at(SIGNAL), 0]);
    packet
}

fn run_pm4(words: usize) -> Vec<u32> {
    packet(&[1 << 16, 0xc002_3f00, at(PM4), 0, words as u32])
}

/// Two waves, with a little private memory and LDS.
fn dispatch() -> Vec<u32> {
    packet(&[
        2,
        1 << 16 | 72,
        1,
        72,
        1,
        1,
        64,
        256,
        at(KERNEL),
        0,
        at(DATA),
    ])
}

/// The code follows it, and finds the address of `DATA` in its first two scalar registers.
fn descriptor() -> [u32; 16] {
    let mut words = [0; 16];
    (words[4], words[13], words[14]) = (64, 2 << 1, 1 << 3);
    words
}

/// As little of a code object as names the kernel.
fn code_object() -> Vec<u32> {
    let text = |text: &[u8; 4]| u32::from_le_bytes(*text);
    let header = [
        text(b"\x7fELF"),
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        64,
        0,
        0,
        0,
        0,
        0,
        1,
        0,
    ];
    let dynamic_segment = [2, 0, 0, 0, 120, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    let tags = [[4, 184], [6, 192], [5, 216], [0, 0]].map(|[tag, place]| [tag, 0, place, 0]);
    let (hash, symbol) = ([1, 1], [0, 0, KERNEL as u32, 0, 64, 0]);
    let name = [text(b"k.kd"), 0];
    [
        &header[..],
        &dynamic_segment,
        tags.as_flattened(),
        &hash,
        &symbol,
        &name,
    ]
    .concat()
}

/// One encoding of each instruction that there is.
fn instructions() -> Vec<u32> {
    // Only SOP1 and VOP1 have opcodes in their lower halves.
    let lower = [0xbe80_0000, 0x7e00_0000].map(|top| (0..512).map(move |low| top | low << 8));
    let words = (0..=0xffff).map(|top| top << 16);
    let mut by_name = BTreeMap::new();
    for word in words.chain(lower.into_iter().flatten()) {
        if let Some(listing) = listing::list(Arch::Gfx942, [word, 0]) {
            by_name.entry(listing.name).or_insert(word);
        }
    }
    by_name.into_values().collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |choice, words: &[u32]| {
        choosing(
            choice,
            Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())),
        )
    };
    let (from, to, signal) = (at(KERNEL), at(DATA), at(SIGNAL));
    let packets = [
        dispatch(),
        packet(&[3, 0, signal]),
        packet(&[5, 0, signal]),
        packet(&[2 << 16, 0, signal, 0, 0, 0, 1, 0, 0]),
    ];
    let copies: [&[u32]; 7] = [
        &[0, 1, 63, 0, from, 0, to, 0],
        &[
            0x401,
            from,
            0,
            0,
            15 << 13,
            63,
            to,
            0,
            0,
            15 << 13,
            63,
            0x1_0003,
            1,
        ],
        &[5, to, 0, 1, 6, 0],
        &[0xb000_0008, to, 0, 0, 1, 0],
        &[47 << 25 | 10, to, 0, 1, 0, 0, 0, 0],
        &[2 << 30 | 11, to, 0, 7, 63],
        &[0x20d, to, 0],
    ];
    let commands: [&[u32]; 7] = [
        &[0xc000_2300, 1 << 24 | 3, 0xc001_7600, 0x20b, 1],
        &[
            0xc001_7900,
            0x1808,
            1 << 10 | 2,
            0xc004_4000,
            0x1_0500,
            0xd040,
            0,
            to,
            0,
        ],
        &[0xc003_3700, 0x500, to, 0, 1],
        &[0xc004_1e00, 39, to, 0, 1, 0],
        &[0xc005_3c00, 0x13, to, 0, 0, 1, 0],
        &[0xc005_5000, 3 << 29 | 3 << 20, from, 0, to, 0, 16],
        &[0xc000_5800, 1 << 29],
    ];
    let mut seeds = Vec::from_iter(packets.map(|packet| seed(0, &packet)));
    seeds.extend(copies.map(|words| seed(1, words)));
    seeds.extend(commands.map(|words| seed(2, &[&START_COUNTERS, words].concat())));
    seeds.push(seed(3, &code_object()));
    for seed in &seeds {
        assert_eq!(outcome(seed), Ok(()), "{seed:02x?}");
    }
    // After an instruction of one word, this is `v_cndmask_b32`.
    let kernel = |word| seed(0x84, &[&descriptor()[..], &[word, 0]].concat());
    assert!(
        outcome(&kernel(u32::MAX))
            .unwrap_err()
            .starts_with("kernel k:")
    );
    seeds.extend(instructions().into_iter().map(kernel));
    seeds
}
