//! Which launches are counted.

use std::collections::HashMap;
use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use regex_lite::Regex;

use crate::{Error, Launches, Request};

/// Demangling runs on the stack of whichever of the program's threads launches the kernel.
const RECURSION_LIMIT: u32 = 256;

/// A short mangled name can stand for one of any length. Beyond this it is left mangled, as it is
/// in reports.
const MAX_DEMANGLED_BYTES: usize = 1 << 20;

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
        let name = demangle(mangled).unwrap_or_else(|| String::from_utf8_lossy(mangled).into());
        let matches = |pattern: &Regex| pattern.is_match(&name);
        self.include.as_ref().is_none_or(matches) && !self.exclude.as_ref().is_some_and(matches)
    }
}

fn demangle(mangled: &[u8]) -> Option<String> {
    if !mangled.starts_with(b"_Z") {
        return None;
    }
    let stem = mangled.split(|&byte| byte == b'.').next()?;
    let parsing = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
    let symbol = Symbol::new_with_options(stem, &parsing).ok()?;
    let printing = DemangleOptions::default().recursion_limit(RECURSION_LIMIT);
    let mut name = Bounded(String::new());
    symbol.structured_demangle(&mut name, &printing).ok()?;
    Some(name.0)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_are_chosen_by_name_and_number() {
        let request = Request {
            kernels: Some("scale<f".into()),
            launches: "[2, [4 - 5]] 7-".parse().ok(),
            ..Request::default()
        };
        let mut selector = Selector::new(&request).unwrap();
        let mut chosen = Vec::new();
        for launch in 1..=8 {
            assert!(!selector.admit(b"_ZN4blas5scaleIdEEvPT_"));
            chosen.extend(selector.admit(b"_ZN4blas5scaleIfEEvPT_").then_some(launch));
        }
        assert_eq!(chosen, [2, 4, 5, 7, 8]);
        for wrong in ["0", "", "3-2", "a"] {
            assert!(wrong.parse::<Launches>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_name_that_expands_too_far_is_matched_mangled() {
        // `k(t<int, int>, t<t<int, int>, t<int, int>>, ...)`: each type is twice the one before.
        let doubling = |levels| {
            let level = |n| {
                let id = char::from_digit(n, 36).unwrap().to_ascii_uppercase();
                format!("S_IS{id}_S{id}_E")
            };
            format!("_Z1k1tIiiE{}", String::from_iter((0..levels).map(level)))
        };
        let admits = |pattern: &str, levels| {
            let request = Request {
                kernels: Some(pattern.into()),
                ..Request::default()
            };
            let mut selector = Selector::new(&request).unwrap();
            selector.admit(doubling(levels).as_bytes())
        };
        for (levels, expected) in [
            (10, [true, false]),
            (18, [false, true]),
            (36, [false, true]),
        ] {
            let admitted =
                [r"^k\(t<int, int>, t<t<", "^_Z1k"].map(|pattern| admits(pattern, levels));
            assert_eq!(admitted, expected, "{levels}");
        }
    }
}
