//! The names of markers, each kept once.

use foldhash::HashMap;
use wavescope_trace::Text;

/// A program may use ever new names, so the table of them is emptied at this size.
const MAX_BYTES: usize = 16 << 20;

/// What a name takes in the table, besides its text.
const ENTRY_BYTES: usize = 256;

/// The rest of a domain's name is left out.
const MAX_DOMAIN_BYTES: usize = 1024;

/// A name in a domain. It holds until [`Names::keep_only`].
#[derive(Clone, Copy)]
pub struct NameId(u32);

/// What is compared of a name at first: its length, its domain, and the words at its two ends.
/// That is all there is to a name of up to 16 bytes.
#[derive(Clone, Copy)]
struct Outline([u64; 3]);

impl Outline {
    #[inline(always)]
    fn of(domain: u16, name: &[u8]) -> Self {
        let ends = match (name.first_chunk(), name.last_chunk()) {
            (Some(&first), Some(&last)) => [first, last].map(u64::from_le_bytes),
            _ => [
                name.iter()
                    .fold(0, |word, &byte| word << 8 | u64::from(byte)),
                0,
            ],
        };
        Self([
            (name.len() as u64) << 16 | u64::from(domain),
            ends[0],
            ends[1],
        ])
    }

    #[inline(always)]
    fn slot(self) -> usize {
        let mixed = (self.0[0] ^ self.0[1]).rotate_left(29) ^ self.0[2];
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize
    }
}

/// The name that was last asked for through each slot, which spares most markers the hash table.
struct Recent(Box<[(Outline, NameId); 256]>);

impl Default for Recent {
    fn default() -> Self {
        // No name is that long.
        Self(Box::new([(Outline([u64::MAX; 3]), NameId(0)); _]))
    }
}

#[derive(Default)]
pub struct Names {
    /// The number of each one's domain, its text, and its domain's.
    texts: Vec<(u16, [Text; 2])>,
    ids: HashMap<u16, HashMap<Text, NameId>>,
    recent: Recent,
    domains: HashMap<u16, Text>,
    bytes: usize,
    /// How many of those outlived the last emptying.
    kept: usize,
}

impl Names {
    pub fn name_domain(&mut self, domain: u16, name: &[u8]) {
        let name = &name[..name.len().min(MAX_DOMAIN_BYTES)];
        self.domains.insert(domain, name.into());
    }

    /// The id of a name that was asked for lately.
    #[inline(always)]
    pub fn recent(&self, domain: u16, name: &[u8]) -> Option<NameId> {
        let outline = Outline::of(domain, name);
        let (Outline([a, b, c]), id) = self.recent.0[outline.slot()];
        let is_alike = a == outline.0[0] && b == outline.0[1] && c == outline.0[2];
        (is_alike && (name.len() <= 16 || self.texts(id)[0].as_bytes() == name)).then_some(id)
    }

    pub fn id(&mut self, domain: u16, name: &[u8]) -> NameId {
        let known = self.ids.entry(domain).or_default().get(name).copied();
        let id = known.unwrap_or_else(|| self.add(domain, name.into()));
        let outline = Outline::of(domain, name);
        self.recent.0[outline.slot()] = (outline, id);
        id
    }

    #[cold]
    fn add(&mut self, domain: u16, name: Text) -> NameId {
        let id = NameId(self.texts.len() as u32);
        self.bytes += ENTRY_BYTES + name.as_bytes().len();
        self.ids.entry(domain).or_default().insert(name.clone(), id);
        let domains_name = self.domains.get(&domain).cloned().unwrap_or_default();
        self.texts.push((domain, [name, domains_name]));
        id
    }

    /// The name, and its domain's.
    #[inline(always)]
    pub fn texts(&self, id: NameId) -> &[Text; 2] {
        &self.texts[id.0 as usize].1
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes >= self.kept + MAX_BYTES
    }

    /// Forgets all other names, and gives these new ids.
    #[cold]
    pub fn keep_only<'a>(&mut self, ids: impl Iterator<Item = &'a mut NameId>) {
        let old = std::mem::take(&mut self.texts);
        self.bytes = 0;
        self.ids.clear();
        self.recent = Recent::default();
        for id in ids {
            let (domain, [name, _]) = &old[id.0 as usize];
            *id = self.id(*domain, name.as_bytes());
        }
        self.kept = self.bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_one_byte_or_in_domain_stay_apart() {
        let mut all = Vec::new();
        for length in 0..20 {
            all.extend([(0, vec![0; length]), (1, vec![0; length])]);
            all.extend((0..length).map(|at| (0, (0..length).map(|n| (n == at).into()).collect())));
        }
        let mut names = Names::default();
        for (number, (domain, name)) in (0..).zip(&all).chain((0..).zip(&all)) {
            assert!(names.recent(*domain, name).is_none_or(|id| id.0 == number));
            assert_eq!(names.id(*domain, name).0, number);
            assert_eq!(names.recent(*domain, name).map(|id| id.0), Some(number));
        }
    }
}
