//! A record that has begun and not ended.

use wavescope_trace::{Batch, Event, OpenKey};

/// How much is held of each sort of unfinished record. A program that never ends what it begins
/// would otherwise fill the machine.
pub const MAX_OPEN_BYTES: usize = 128 << 20;

/// What one counts for, besides its name.
pub const OPEN_BYTES: usize = 256;

pub struct Open<R> {
    pub record: R,
    /// Set once the file has the record in its unfinished form.
    key: Option<OpenKey>,
}

impl<R: Clone + Into<Event>> Open<R> {
    #[inline]
    pub fn new(record: R) -> Self {
        Self { record, key: None }
    }

    #[inline]
    pub fn is_stored(&self) -> bool {
        self.key.is_some()
    }

    /// Writes the unfinished form, unless that has been done.
    pub fn store(&mut self, batch: &mut Batch) {
        self.key
            .get_or_insert_with(|| batch.open(&self.record.clone().into()));
    }

    /// Takes back the unfinished form, if any. The caller then writes the final one.
    #[inline]
    pub fn withdraw(self, batch: &mut Batch) -> R {
        if let Some(key) = self.key {
            batch.close(key);
        }
        self.record
    }
}
