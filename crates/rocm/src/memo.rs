//! Remembering on each thread the last answer from a table that is behind a lock.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Counts the times that something has been taken out of a table.
pub struct Removals(AtomicU64);

impl Removals {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// Call after a removal, and before its key can come back.
    pub fn note(&self) {
        self.0.fetch_add(1, Release);
    }
}

pub struct Memo<K, V>(Cell<Option<(u64, K, V)>>);

impl<K: Copy + Eq, V: Copy> Memo<K, V> {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    /// Asks `look_up`, unless it has answered for this key and nothing has been removed since.
    #[inline(always)]
    pub fn get(
        &self,
        removals: &Removals,
        key: K,
        look_up: impl FnOnce() -> Option<V>,
    ) -> Option<V> {
        let now = removals.0.load(Acquire);
        match self.0.get() {
            Some((then, known, value)) if (then, known) == (now, key) => Some(value),
            _ => look_up().inspect(|&value| self.0.set(Some((now, key, value)))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_holds_for_its_key_until_a_removal() {
        let (memo, removals) = (Memo::new(), Removals::new());
        let get = |key, answer| memo.get(&removals, key, || answer);
        assert_eq!(
            [get(1, None), get(1, Some(5)), get(1, Some(6))],
            [None, Some(5), Some(5)]
        );
        assert_eq!(get(2, Some(7)), Some(7));
        removals.note();
        assert_eq!(get(2, None), None);
    }
}
