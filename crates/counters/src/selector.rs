//! Which launches are counted.

use std::collections::HashMap;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use regex_lite::Regex;

use crate::{Error, Launches, Request};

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
