//! Lists of launch numbers, as people write them.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::Error;

/// Launch numbers, such as `1,5-8,100-`. Each kernel's launches are numbered from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launches(Vec<RangeInclusive<u64>>);

impl Launches {
    /// Whether this launch is among them.
    pub fn contains(&self, launch: u64) -> bool {
        self.0.iter().any(|range| range.contains(&launch))
    }
}

impl FromStr for Launches {
    type Err = Error;

    /// Brackets and spaces are allowed, as in AMD's `[1, 2, [5-8]]`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let range = |word: &str| {
            let (first, last) = match word.split_once(['-', ':']) {
                Some((first, "")) => (first.parse().ok()?, u64::MAX),
                Some((first, last)) => (first.parse().ok()?, last.parse().ok()?),
                None => word.parse().map(|only| (only, only)).ok()?,
            };
            (1 <= first && first <= last).then_some(first..=last)
        };
        let tight: Vec<_> = text.split(['-', '–']).map(str::trim).collect();
        let tight = tight.join("-");
        let words = tight.split(|c: char| ",[]".contains(c) || c.is_whitespace());
        let ranges: Option<Vec<_>> = words.filter(|word| !word.is_empty()).map(range).collect();
        let ranges = ranges.filter(|ranges| !ranges.is_empty());
        ranges.map(Self).ok_or_else(|| Error::Setting {
            what: "list of launches",
            text: text.into(),
            problem: "write numbers from 1 and ranges, such as 1,5-8,100-".into(),
        })
    }
}

impl fmt::Display for Launches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |range: &RangeInclusive<u64>| match range.clone().into_inner() {
            (first, u64::MAX) => format!("{first}-"),
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(word).collect::<Vec<_>>().join(","))
    }
}
