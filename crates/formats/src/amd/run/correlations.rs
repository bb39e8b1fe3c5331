//! Correlation ids as rocprofv3 gives them: from 1, in order of time, and without gaps.

use foldhash::HashMap;

/// GPU work is never further than this many launches from its call.
const REMEMBERED: usize = 1 << 17;

#[derive(Default)]
pub struct Correlations {
    last: u64,
    /// The new ids, by those of the trace.
    recent: HashMap<u64, u64>,
    older: HashMap<u64, u64>,
}

impl Correlations {
    /// An id that nothing shares.
    #[inline]
    pub fn fresh(&mut self) -> u64 {
        self.last += 1;
        self.last
    }

    /// The id of all that had `original` in the trace.
    pub fn shared(&mut self, original: u64) -> u64 {
        if let Some(&id) = self.recent.get(&original).or(self.older.get(&original)) {
            return id;
        }
        if self.recent.len() == REMEMBERED {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        let id = self.fresh();
        self.recent.insert(original, id);
        id
    }
}
