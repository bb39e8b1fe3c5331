//! A map for the few keys that events name over and over.

use std::hash::Hash;

use foldhash::HashMap;
use wavescope_trace::{DeviceId, FunctionId, SymbolId};

const SLOTS: usize = 512;

/// Something that [`Slots`] can find quickly.
pub trait Key: Copy + Eq + Hash {
    /// A number whose low bits tend to differ between keys.
    fn slot(self) -> usize;
}

impl Key for FunctionId {
    #[inline]
    fn slot(self) -> usize {
        self.0.into()
    }
}

impl Key for Option<SymbolId> {
    #[inline]
    fn slot(self) -> usize {
        self.map_or(0, |id| id.0 as usize)
    }
}

impl Key for Option<DeviceId> {
    #[inline]
    fn slot(self) -> usize {
        self.map_or(0, |id| id.0 as usize)
    }
}

/// Two addresses of allocations.
impl Key for [usize; 2] {
    #[inline]
    fn slot(self) -> usize {
        (self[0] >> 4) + (self[1] >> 5)
    }
}

/// Two small numbers.
impl Key for [u32; 2] {
    #[inline]
    fn slot(self) -> usize {
        self[0].wrapping_mul(79).wrapping_add(self[1]) as usize
    }
}

/// Values in the order that their keys came. Each slot remembers the place that was last asked for
/// through it, which spares most look-ups the hash table.
pub struct Slots<K, V> {
    pub rows: Vec<(K, V)>,
    places: HashMap<K, usize>,
    slots: [u16; SLOTS],
}

impl<K, V> Default for Slots<K, V> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            places: HashMap::default(),
            slots: [0; SLOTS],
        }
    }
}

impl<K: Key, V> Slots<K, V> {
    /// The place of a key in [`Slots::rows`].
    #[inline(always)]
    pub fn find(&mut self, key: K) -> Option<usize> {
        let place = self.slots[key.slot() % SLOTS].into();
        match self.rows.get::<usize>(place) {
            Some((other, _)) if *other == key => Some(place),
            _ => self.look_up(key),
        }
    }

    #[cold]
    #[inline(never)]
    fn look_up(&mut self, key: K) -> Option<usize> {
        let place = *self.places.get(&key)?;
        // A place that does not fit is merely looked up each time.
        self.slots[key.slot() % SLOTS] = place as u16;
        Some(place)
    }

    /// Adds a key that it lacks, and returns its place.
    #[cold]
    pub fn insert(&mut self, key: K, value: impl FnOnce() -> V) -> usize {
        self.places.insert(key, self.rows.len());
        self.rows.push((key, value()));
        self.rows.len() - 1
    }

    /// The value of a key, which is made if need be.
    #[inline(always)]
    pub fn entry(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        let place = self.slots[key.slot() % SLOTS].into();
        if self
            .rows
            .get::<usize>(place)
            .is_some_and(|row| row.0 == key)
        {
            return &mut self.rows[place].1;
        }
        let place = self.look_up(key).unwrap_or_else(|| self.insert(key, new));
        &mut self.rows[place].1
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.rows.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.rows.iter_mut().map(|(_, value)| value)
    }
}
