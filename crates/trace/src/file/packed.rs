//! A frame of activity that the reader leaves for any thread to decode.

use super::decode::{Payload, Table, decompress};
use super::frame::{HEADER_BYTES, Header};
use super::{Block, Form, ReadReport, Rows, rows};
use crate::{Call, Event, Kernel, Range, Record, Text};

/// Smaller frames are decoded sooner than they are handed over.
pub(super) const LEAST_RAW_BYTES: u32 = 16 << 10;

/// Activity of one process, still compressed. Its checksum is right.
pub struct Packed {
    pub(super) header: Header,
    pub(super) offset: u64,
    pub(super) stored: Vec<u8>,
}

/// Takes events. The commonest kinds can be taken many at a time, and then a method pays only for
/// the fields that it uses.
pub trait Visitor {
    /// Takes any event that no other method takes.
    fn visit(&mut self, event: Event);

    /// Records in which the numbers and ids that it never looks at are set. They come unset.
    fn unused(&self) -> (Call, Kernel) {
        Default::default()
    }

    /// Takes calls.
    #[inline(always)]
    fn visit_calls(&mut self, calls: Rows<'_, Call>) {
        calls.for_each(|call| self.visit(call.into()));
    }

    /// Takes kernels.
    #[inline(always)]
    fn visit_kernels(&mut self, kernels: Rows<'_, Kernel>) {
        kernels.for_each(|kernel| self.visit(kernel.into()));
    }

    /// Takes ranges.
    #[inline(always)]
    fn visit_ranges(&mut self, ranges: Rows<'_, Range>) {
        ranges.for_each(|range| self.visit(range.into()));
    }
}

impl<F: FnMut(Event)> Visitor for F {
    #[inline(always)]
    fn visit(&mut self, event: Event) {
        self(event);
    }
}

impl Packed {
    /// Whose it is, and where.
    pub fn block(&self) -> Block {
        Block::new(&self.header, self.offset)
    }

    /// Visits its events. The report is to be [added](ReadReport::add) to that of the file.
    pub fn unpack(self, visitor: &mut impl Visitor) -> ReadReport {
        let (mut report, mut raw) = (ReadReport::default(), Vec::new());
        let decompressor = zstd::bulk::Decompressor::new().ok();
        let payload = decompressor.and_then(|mut decompressor| {
            decompress(&mut decompressor, &self.header, &self.stored, &mut raw)
        });
        let Some(Payload { texts, tables }) = payload else {
            report.skip(self.offset, (HEADER_BYTES + self.stored.len()) as u64);
            return report;
        };
        for table in tables {
            report.unknown_records += match table.shape {
                Some((Form::Whole, kind)) => visit_whole(table, kind, &texts, visitor),
                // Open records are kept among the state.
                _ => table.rows,
            };
        }
        report
    }
}

/// Visits a table of whole records, and returns how many are of a kind that this version lacks.
pub(super) fn visit_whole(
    table: Table<'_>,
    kind: crate::Kind,
    texts: &[Text],
    visitor: &mut impl Visitor,
) -> u64 {
    let (mut unknown, (call, kernel), range) = (0, visitor.unused(), Range::default());
    // A loop for each kind of activity lets the compiler see through every field.
    match kind {
        Call::KIND => rows::for_each(table, texts, &call, |rows| visitor.visit_calls(rows)),
        Kernel::KIND => rows::for_each(table, texts, &kernel, |rows| visitor.visit_kernels(rows)),
        Range::KIND => rows::for_each(table, texts, &range, |rows| visitor.visit_ranges(rows)),
        _ => table.for_each_row(texts, |row| match Event::read(kind, row) {
            Some(event) => visitor.visit(event),
            None => unknown += 1,
        }),
    }
    unknown
}
