//! The blocks that have counters, and the events of each that are modelled.

use wavescope_vgpu_isa::{Arch, Count, Requests};

/// A kind of hardware block, with its registers' addresses in words.
pub(crate) struct Block {
    pub name: &'static str,
    /// For each counter, the register that selects its event, and the low half of its value.
    pub counters: &'static [(u32, u32)],
    /// The bits of a select register that hold the event.
    pub event_mask: u32,
    /// Each event's number on gfx90a and on gfx942.
    events: &'static [([u32; 2], Source)],
}

/// What makes a counter go up.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Cycles,
    /// Cycles in which a kernel is under way.
    BusyCycles,
    Work(Count),
    Memory(fn(&Requests) -> u64),
    /// Something that cannot happen here, so that zero is its true count.
    Never,
}

/// Stands for the number of an event that an architecture lacks.
const NONE: u32 = u32::MAX;

impl Block {
    pub fn events(&self, arch: Arch) -> impl Iterator<Item = (u32, Source)> {
        let column = usize::from(arch == Arch::Gfx942);
        let events = self.events.iter();
        let events = events.map(move |(numbers, source)| (numbers[column], *source));
        events.filter(|&(number, _)| number != NONE)
    }
}

fn sum(sizes: [u64; 2]) -> u64 {
    sizes[0] + sizes[1]
}

/// Positions in [`BLOCKS`]. A die has one GRBM, an SQ for each engine and a TCC for each channel.
pub(super) const GRBM: usize = 0;
pub(super) const SQ: usize = 1;
pub(super) const TCC: usize = 2;

#[rustfmt::skip]
pub(crate) const BLOCKS: [Block; 3] = {
    use Count::*;
    use Source::*;
    [
        Block {
            name: "GRBM",
            counters: &[(0xd840, 0xd040), (0xd841, 0xd043)],
            event_mask: 0x3f,
            events: &[
                ([0, 0], Cycles),     // COUNT
                ([2, 2], BusyCycles), // GUI_ACTIVE
            ],
        },
        Block {
            name: "SQ",
            counters: &[
                (0xd9c0, 0xd1c0), (0xd9c1, 0xd1c2), (0xd9c2, 0xd1c4), (0xd9c3, 0xd1c6),
                (0xd9c4, 0xd1c8), (0xd9c5, 0xd1ca), (0xd9c6, 0xd1cc), (0xd9c7, 0xd1ce),
            ],
            event_mask: 0x1ff,
            events: &[
                ([4, 4], Work(Waves)),
                ([6, 6], Work(FullWaves)),
                ([7, 7], Work(WavesUnder64)),
                ([8, 8], Work(WavesUnder48)),
                ([9, 9], Work(WavesUnder32)),
                ([10, 10], Work(WavesUnder16)),
                ([14, 14], Work(Items)),
                ([25, 25], Work(Instructions)),
                ([26, 26], Work(VectorAlu)),
                ([27, 27], Work(Add16)),
                ([28, 28], Work(Multiply16)),
                ([29, 29], Work(MultiplyAdd16)),
                ([30, 30], Work(Transcendental16)),
                ([31, 31], Work(Add32)),
                ([32, 32], Work(Multiply32)),
                ([33, 33], Work(MultiplyAdd32)),
                ([34, 34], Work(Transcendental32)),
                ([35, 35], Work(Add64)),
                ([36, 36], Work(Multiply64)),
                ([37, 37], Work(MultiplyAdd64)),
                ([38, 38], Work(Transcendental64)),
                ([41, 41], Work(Conversions)),
                ([53, 57], Work(VectorStores)),
                ([54, 58], Work(VectorLoads)),
                ([55, 59], Work(VectorMemory)),
                ([56, 60], Work(ScalarAlu)),
                ([57, 61], Work(ScalarMemory)),
                ([58, 62], Work(Flat)),
                ([59, NONE], Work(FlatLdsOnly)),
                ([60, 65], Work(Lds)),
                ([61, 66], Work(Gds)),
                ([64, 69], Work(Branches)),
                ([65, 70], Work(Messages)),
                // A matrix instruction would stop the queue: INSTS_MFMA, then by type, then MOPS.
                ([52, 56], Never),
                ([42, 42], Never), ([43, 43], Never), ([44, 44], Never),
                ([45, 45], Never), ([46, 46], Never), ([NONE, 48], Never),
                ([47, 49], Never), ([48, 50], Never), ([49, 51], Never),
                ([50, 52], Never), ([51, 53], Never), ([NONE, 55], Never),
                // No wave is ever switched out: WAVES_RESTORED and WAVES_SAVED.
                ([186, 185], Never), ([187, 186], Never),
            ],
        },
        Block {
            name: "TCC",
            counters: &[(0xdb80, 0xd380), (0xdb82, 0xd382), (0xdb84, 0xd384), (0xdb85, 0xd386)],
            event_mask: 0x3ff,
            // With no cache, each request goes on to memory (EA), an atomic one as a write.
            events: &[
                ([3, 3], Memory(|r| sum(r.reads) + sum(r.writes) + sum(r.atomics))), // REQ
                ([12, 12], Memory(|r| sum(r.reads))),                   // READ
                ([13, 13], Memory(|r| sum(r.writes))),                  // WRITE
                ([14, 14], Memory(|r| sum(r.atomics))),                 // ATOMIC
                ([26, 26], Memory(|r| sum(r.writes) + sum(r.atomics))), // EA_WRREQ
                ([27, 27], Memory(|r| r.writes[1] + r.atomics[1])),     // EA_WRREQ_64B
                ([36, 36], Memory(|r| sum(r.atomics))),                 // EA_ATOMIC
                ([38, 38], Memory(|r| sum(r.reads))),                   // EA_RDREQ
                ([39, 39], Memory(|r| r.reads[0])),                     // EA_RDREQ_32B
                ([NONE, 56], Never),                                    // BUBBLE: 128-byte reads
            ],
        },
    ]
};
