//! The counters of one architecture.

use std::collections::HashMap;
use std::path::Path;

use crate::{Error, Metric, builtin, files, metric};

/// Names for several metrics at once, each of which means the same on both vendors.
pub const SETS: [(&str, &[&str]); 3] = [
    (
        "compute",
        &[
            "waves",
            "instructions",
            "fp16_ops",
            "fp32_ops",
            "fp64_ops",
            "matrix_ops",
        ],
    ),
    (
        "memory",
        &["dram_read_bytes", "dram_write_bytes", "l2_hit_percent"],
    ),
    (
        "roofline",
        &[
            "fp16_ops",
            "fp32_ops",
            "fp64_ops",
            "matrix_ops",
            "dram_read_bytes",
            "dram_write_bytes",
        ],
    ),
];

/// Where a counter's value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The hardware counts it.
    Event {
        /// The part of the GPU that does.
        block: String,
        /// The event's number there.
        number: u32,
    },
    /// It is worked out from others.
    Formula(String),
    /// The same, where a bare name is the sum over the whole GPU, as in `metrics.xml`.
    LegacyFormula(String),
}

/// One counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// What it is asked for by.
    pub name: String,
    /// One line; may be empty.
    pub description: String,
    /// What its values are in; may be empty.
    pub unit: String,
    /// How it is found.
    pub source: Source,
}

/// The counters of one architecture, built in or the user's.
#[derive(Clone, Debug)]
pub struct Catalogue {
    architecture: String,
    definitions: Vec<Definition>,
    exact: HashMap<String, usize>,
    lower_case: HashMap<String, usize>,
}

impl Catalogue {
    /// What Wavescope knows of an architecture such as `gfx90a` or `sm_90`, which may be nothing.
    pub fn builtin(architecture: &str) -> Self {
        let mut catalogue = Self {
            architecture: architecture.into(),
            definitions: Vec::new(),
            exact: HashMap::new(),
            lower_case: HashMap::new(),
        };
        builtin::add_to(&mut catalogue);
        catalogue
    }

    /// The same, and then the definitions in these [files].
    pub fn with_files(architecture: &str, paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let mut catalogue = Self::builtin(architecture);
        for path in paths {
            for new in files::load(path.as_ref(), architecture)? {
                // The `metrics.xml` that we ship repeats built-in formulas, which keep their meaning.
                let is_repeated = matches!(
                    (catalogue.get(&new.name).map(|old| &old.source), &new.source),
                    (Some(Source::Formula(old)), Source::LegacyFormula(new)) if old == new
                );
                if !is_repeated {
                    catalogue.add(new);
                }
            }
        }
        Ok(catalogue)
    }

    /// The architecture that it is for.
    pub fn architecture(&self) -> &str {
        &self.architecture
    }

    /// Whether that is one of NVIDIA's.
    pub fn is_nvidia(&self) -> bool {
        self.architecture.starts_with("sm_")
    }

    /// Adds a definition, or replaces the one of that name in its place.
    pub fn add(&mut self, definition: Definition) {
        let next = self.definitions.len();
        let index = *self.exact.entry(definition.name.clone()).or_insert(next);
        let lower_case = definition.name.to_lowercase();
        self.lower_case.entry(lower_case).or_insert(index);
        match self.definitions.get_mut(index) {
            Some(old) => *old = definition,
            None => self.definitions.push(definition),
        }
    }

    /// All of them, in the order in which they were first added.
    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    /// The one of this name, or failing that, of this name in another letter case.
    pub fn get(&self, name: &str) -> Option<&Definition> {
        let index = self.exact.get(name);
        let index = index.or_else(|| self.lower_case.get(&name.to_lowercase()))?;
        self.definitions.get(*index)
    }

    /// Resolves a counter's name, or `NAME[N]` for one instance of it.
    pub fn compile(&self, name: &str) -> Result<Metric, Error> {
        metric::compile(self, name)
    }

    /// NVIDIA's own metrics are too many to list, and CUPTI judges their names.
    pub(crate) fn passes_on(&self, name: &str) -> bool {
        self.is_nvidia() && name.contains("__")
    }

    pub(crate) fn unknown(&self, name: &str, used_by: Option<&String>) -> Error {
        let names = self.definitions.iter().map(|known| &known.name);
        let near = names.filter(|known| known.len().abs_diff(name.len()) <= 2);
        let wanted = name.to_lowercase();
        let distance = |known: &str| strsim::levenshtein(&known.to_lowercase(), &wanted);
        let like = near.map(|known| (distance(known), known)).min();
        Error::Unknown {
            name: name.into(),
            architecture: self.architecture.clone(),
            used_by: used_by.cloned(),
            like: like
                .filter(|&(distance, _)| distance <= 2.min(name.len() / 3))
                .map(|(_, known)| known.clone()),
        }
    }
}
