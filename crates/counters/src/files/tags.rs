//! The tags of AMD's notation that looks like XML, in which values need no quotes.

use std::path::Path;

use super::wrong;
use crate::Error;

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

pub(super) struct Tag {
    pub name: String,
    attributes: Vec<(String, String)>,
}

impl Tag {
    /// Reads from after the `<` to the `>`, and gives what follows.
    pub fn parse(text: &str) -> Result<(Self, &str), String> {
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

    pub fn get(&self, key: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|(other, _)| other == key);
        found.map(|(_, value)| value.as_str())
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
