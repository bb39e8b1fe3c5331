//! Which launches are counted.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use regex_lite::Regex;

use crate::{Error, Request};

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

/// Decides for each launch, in order, whether it is counted.
pub struct Selector {
    include: Option<Regex>,
    exclude: Option<Regex>,
    launches: Option<Launches>,
    dispatches: Option<Launches>,
    dispatched: u64,
    /// For each kernel, how often it has been launched; `None` if its name rules it out.
    seen: HashMap<Vec<u8>, Option<u64>>,
}

impl Selector {
    /// Fails if a pattern is no regular expression.
    pub fn new(request: &Request) -> Result<Self, Error> {
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|error| Error::Setting {
                what: "regular expression",
                text: pattern.clone(),
                problem: format!("{error}; put \\ before a bracket that is part of the name"),
            })
        };
        Ok(Self {
            include: request.kernels.as_ref().map(compile).transpose()?,
            exclude: request.skip_kernels.as_ref().map(compile).transpose()?,
            launches: request.launches.clone(),
            dispatches: request.dispatches.clone(),
            dispatched: 0,
            seen: HashMap::new(),
        })
    }

    /// Notes a launch of this kernel, and says whether to count it.
    pub fn admit(&mut self, mangled: &[u8]) -> bool {
        self.dispatched += 1;
        if !self.seen.contains_key(mangled) {
            let count = self.is_named(mangled).then_some(0);
            self.seen.insert(mangled.into(), count);
        }
        let Some(Some(count)) = self.seen.get_mut(mangled) else {
            return false;
        };
        *count += 1;
        self.launches.as_ref().is_none_or(|l| l.contains(*count))
            && (self.dispatches.as_ref()).is_none_or(|list| list.contains(self.dispatched))
    }

    /// A pattern may match anywhere in the demangled name.
    fn is_named(&self, mangled: &[u8]) -> bool {
        if self.include.is_none() && self.exclude.is_none() {
            return true;
        }
        let demangled = || {
            let parsing = ParseOptions::default().recursion_limit(256);
            let stem = mangled.split(|&byte| byte == b'.').next()?;
            let symbol = Symbol::new_with_options(stem, &parsing).ok()?;
            let printing = DemangleOptions::default().recursion_limit(256);
            symbol.demangle_with_options(&printing).ok()
        };
        let name = mangled.starts_with(b"_Z").then(demangled).flatten();
        let name = name.unwrap_or_else(|| String::from_utf8_lossy(mangled).into());
        let matches = |pattern: &Regex| pattern.is_match(&name);
        self.include.as_ref().is_none_or(matches) && !self.exclude.as_ref().is_some_and(matches)
    }
}
