//! `metrics.xml`, which only looks like XML: values need no quotes, `#` starts a comment, and
//! `#include "FILE"` brings in another file.
//!
//! Metrics stand in sections named after an architecture, or `global`. A section may have a `base`.

use std::collections::HashMap;
use std::path::Path;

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
                    let definition = tag.definition().map_err(here)?;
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

/// Each attribute of a file in this notation: its line, `TAG.NAME`, and its value.
pub fn attributes(text: &str, path: &Path) -> Result<Vec<(usize, String, String)>, Error> {
    let (mut found, mut line) = (Vec::new(), 1);
    let (mut counted, mut rest) = (0, skip_comments(text));
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        line += text[std::mem::replace(&mut counted, start)..start]
            .matches('\n')
            .count();
        let here = |problem| wrong(path, Some(line), problem);
        let stray = || "this is outside any tag; start a comment with #".to_owned();
        let inside = rest.strip_prefix('<').ok_or_else(stray).map_err(here)?;
        let (tag, after) = Tag::parse(inside.trim_start_matches('/')).map_err(here)?;
        let attributes = tag.attributes.into_iter();
        found.extend(attributes.map(|(key, value)| (line, format!("{}.{key}", tag.name), value)));
        rest = skip_comments(after);
    }
    Ok(found)
}

fn skip_comments(mut text: &str) -> &str {
    while text.trim_start().starts_with('#') {
        text = text.trim_start().split_once('\n').unwrap_or_default().1;
    }
    text.trim_start()
}

struct Tag {
    name: String,
    attributes: Vec<(String, String)>,
}

impl Tag {
    /// Reads from after the `<` to the `>`, and gives what follows.
    fn parse(text: &str) -> Result<(Self, &str), String> {
        let (name, mut rest) = word(text, ">/");
        let mut tag = Self {
            name: name.to_lowercase(),
            attributes: Vec::new(),
        };
        loop {
            rest = skip_comments(rest);
            if let Some(after) = rest.strip_prefix('>').or(rest.strip_prefix("/>")) {
                return Ok((tag, after));
            }
            let (key, after) = word(rest, "=<>");
            let Some(after) = after.trim_start().strip_prefix('=') else {
                return Err(format!(
                    "<{name} has no >, or a value with spaces and no quotes; add what is missing"
                ));
            };
            let after = after.trim_start();
            let value;
            (value, rest) = match after.chars().next() {
                Some(quote @ ('"' | '\'')) => (after[1..].split_once(quote))
                    .ok_or_else(|| format!("the value of {key} has no closing quote; add one"))?,
                _ => match word(after, ">") {
                    (value, end) if value.ends_with('/') && end.starts_with('>') => {
                        (&value[..value.len() - 1], end)
                    }
                    unquoted => unquoted,
                },
            };
            tag.attributes.push((key.to_lowercase(), unescape(value)));
        }
    }

    fn get(&self, key: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|(other, _)| other == key);
        found.map(|(_, value)| value.as_str())
    }

    fn definition(&self) -> Result<Definition, String> {
        let name = self.get("name").ok_or("a metric has no name; add one")?;
        let fields = ["block", "event", "expr"].map(|key| self.get(key));
        Ok(Definition {
            name: name.into(),
            description: one_line(self.get("descr").unwrap_or_default()),
            unit: self.get("unit").unwrap_or_default().into(),
            source: source(name, fields, Source::LegacyFormula)?,
        })
    }
}

fn word<'a>(text: &'a str, stops: &str) -> (&'a str, &'a str) {
    let end = text.find(|c: char| c.is_whitespace() || stops.contains(c));
    text.split_at(end.unwrap_or(text.len()))
}

fn unescape(text: &str) -> String {
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&amp;", "&"),
    ];
    (entities.iter()).fold(text.into(), |text, (from, to)| text.replace(from, to))
}
