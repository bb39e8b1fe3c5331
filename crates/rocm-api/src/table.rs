//! Bounded access to a table that a library has handed over.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{ApiFunction, Table};

/// A library's own copy of a [`Table`]. No access goes past the size that the table states.
#[derive(Clone, Copy, Debug)]
pub struct RawTable {
    table: Table,
    entries: &'static [AtomicUsize],
    /// The slots that this version lacks although it has later ones.
    gaps: &'static [u16],
}

impl RawTable {
    /// Reads the table's header. A null pointer makes an empty table.
    ///
    /// # Safety
    /// `pointer` is null, or points at a writable table of this kind that is as long as it states
    /// and that outlives every use of the result.
    pub unsafe fn new(table: Table, pointer: *mut c_void) -> Self {
        let mut raw = Self {
            table,
            entries: &[],
            gaps: &[],
        };
        if pointer.is_null() {
            return raw;
        }
        // SAFETY: an HSA table begins with four 32-bit words, of which the first is its major
        // version and the second its size. The others begin with their size in 64 bits.
        let (header, major, size) = unsafe {
            if table.is_hsa() {
                let [major, size] = pointer.cast::<[u32; 2]>().read();
                (16, major, size as usize)
            } else {
                (8, 0, pointer.cast::<usize>().read())
            }
        };
        let count = size.saturating_sub(header) / size_of::<usize>();
        // SAFETY: these entries lie within the stated size.
        raw.entries = unsafe { std::slice::from_raw_parts(pointer.byte_add(header).cast(), count) };
        if table == Table::HsaAmdExt && major == 1 {
            raw.gaps = early_amd_ext_gaps(count);
        }
        raw
    }

    /// Which table this is.
    pub fn table(&self) -> Table {
        self.table
    }

    /// The address in the function's slot, unless the slot is absent or null.
    pub fn entry(&self, function: &ApiFunction) -> Option<usize> {
        Some(self.cell(function)?.load(Ordering::Acquire)).filter(|&address| address != 0)
    }

    /// Puts `new` in the function's slot and returns what was there. An absent or null slot is
    /// left alone, since there would be nothing for the replacement to call.
    ///
    /// The library will call `new`, so it must be a function with the slot's signature.
    pub fn replace(&self, function: &ApiFunction, new: usize) -> Option<usize> {
        self.entry(function)?;
        Some(self.cell(function)?.swap(new, Ordering::AcqRel))
    }

    /// How many entries a newer library has beyond those that the model describes.
    pub fn unknown_entries(&self) -> usize {
        self.entries
            .len()
            .saturating_sub(self.table.functions().len())
    }

    fn cell(&self, function: &ApiFunction) -> Option<&AtomicUsize> {
        if function.table != self.table || self.gaps.contains(&function.slot) {
            return None;
        }
        let skipped = self.gaps.iter().filter(|&&gap| gap < function.slot).count();
        self.entries.get(usize::from(function.slot) - skipped)
    }
}

/// Version 1 of the AMD extension table grew in the middle: first by three SPM functions (slots 49
/// to 51), then by two for copy engines (16 and 17). Only its length tells the layouts apart.
fn early_amd_ext_gaps(count: usize) -> &'static [u16] {
    match count {
        ..=48 => &[16, 17, 49, 50, 51],
        49..=51 => &[16, 17],
        52 => &[16],
        _ => &[],
    }
}
