//! `metrics.xml`, which only looks like XML: values need no quotes, `#` starts a comment, and
//! `#include "FILE"` brings in another file.
//!
//! Metrics stand in sections named after an architecture, or `global`. A section may have a `base`.

use std::collections::HashMap;
use std::path::Path;

use super::tags::Tag;
use super::{one_line, read_text, source, wrong};
use crate::{Definition, Error, Source};

/// How many files one may bring in, directly or not.
const MAX_INCLUDES: usize = 32;

#[derive(Default)]
struct Section {
    bases: Vec<String>,
    definitions: Vec<Definition>,
}

#[derive(Default)]
struct Sections {
    by_name: HashMap<String, Section>,
    includes: usize,
}

pub(super) fn parse(text: &str, path: &Path, architecture: &str) -> Result<Vec<Definition>, Error> {
    let mut sections = Sections::default();
    sections.read(text, path)?;
    // An architecture with no section of its own takes its generation's: gfx9 for gfx900.
    let generation = architecture.get(..architecture.len().saturating_sub(2));
    let own = Some(architecture).filter(|name| sections.by_name.contains_key(*name));
    // The most specific comes first here, and last in the result, where it wins.
    let mut wanted = vec!["global".to_owned()];
    wanted.extend(own.or(generation).map(String::from));
    let mut found = Vec::new();
    while let Some(name) = wanted.pop() {
        if let Some(section) = sections.by_name.remove(&name) {
            wanted.extend(section.bases);
            found.push(section.definitions);
        }
    }
    Ok(found.into_iter().rev().flatten().collect())
}

impl Sections {
    fn read(&mut self, text: &str, path: &Path) -> Result<(), Error> {
        let mut section = "global".to_owned();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let start = text.len() - rest.len();
            let here = |problem: String| {
                let line = text[..start].matches('\n').count() + 1;
                wrong(path, Some(line), problem)
            };
            let until = |end: &str| rest.split_once(end).unwrap_or((rest, ""));
            if rest.starts_with("<!--") {
                rest = until("-->").1;
            } else if rest.starts_with("</") || rest.starts_with("<?") {
                let (tag, after) = until(">");
                if tag[2..].trim().eq_ignore_ascii_case(&section) {
                    section = "global".into();
                }
                rest = after;
            } else if let Some(inside) = rest.strip_prefix('<') {
                let (tag, after) = Tag::parse(inside).map_err(here)?;
                if tag.name == "metric" {
                    let definition = definition(&tag).map_err(here)?;
                    let entry = self.by_name.entry(section.clone()).or_default();
                    entry.definitions.push(definition);
                } else {
                    let entry = self.by_name.entry(tag.name.clone()).or_default();
                    entry.bases.extend(tag.get("base").map(str::to_lowercase));
                    section = tag.name;
                }
                rest = after;
            } else if let Some(name) = until("\n").0.strip_prefix("#include") {
                self.includes += 1;
                if self.includes > MAX_INCLUDES {
                    return Err(here(format!(
                        "more than {MAX_INCLUDES} files are included; see that none includes itself"
                    )));
                }
                let other = path.with_file_name(name.trim().trim_matches(['"', '\'']));
                self.read(&read_text(&other)?, &other)?;
                rest = until("\n").1;
            } else if rest.starts_with('#') {
                rest = until("\n").1;
            } else {
                let stray: String = until("\n").0.chars().take(40).collect();
                return Err(here(format!(
                    "{stray:?} is outside any tag; start a comment with #"
                )));
            }
            rest = rest.trim_start();
        }
        Ok(())
    }
}

fn definition(tag: &Tag) -> Result<Definition, String> {
    let name = tag.get("name").ok_or("a metric has no name; add one")?;
    let fields = ["block", "event", "expr"].map(|key| tag.get(key));
    Ok(Definition {
        name: name.into(),
        description: one_line(tag.get("descr").unwrap_or_default()),
        unit: tag.get("unit").unwrap_or_default().into(),
        source: source(name, fields, Source::LegacyFormula)?,
    })
}
