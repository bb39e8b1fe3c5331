//! Users' own definitions, in AMD's YAML or in the older `metrics.xml`, told apart by content.

mod tags;
mod text;
mod xml;
mod yaml;

use std::path::Path;

pub use tags::attributes;
pub use text::{MAX_FILE_BYTES, read_text};

use crate::{Definition, Error, Source};

fn wrong(path: &Path, line: Option<usize>, problem: impl Into<String>) -> Error {
    Error::File {
        path: path.into(),
        line,
        problem: problem.into(),
    }
}

/// What a file defines for one architecture.
pub fn load(path: &Path, architecture: &str) -> Result<Vec<Definition>, Error> {
    parse(&read_text(path)?, path, architecture)
}

/// The same for text that came from `path`.
pub fn parse(text: &str, path: &Path, architecture: &str) -> Result<Vec<Definition>, Error> {
    let is_comment = |line: &&str| line.starts_with('#') && !line.starts_with("#include");
    let mut lines = text.lines().map(str::trim);
    match lines.find(|line| !line.is_empty() && !is_comment(line)) {
        Some(first) if first.starts_with(['<', '#']) => xml::parse(text, path, architecture),
        Some(_) => yaml::parse(text, path, architecture),
        None => Err(wrong(path, None, "it is empty; check that it was saved")),
    }
}

/// A counter's source, from the three fields that both formats have.
fn source(
    name: &str,
    [block, event, formula]: [Option<&str>; 3],
    derived: fn(String) -> Source,
) -> Result<Source, String> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !name.chars().all(is_word) || !name.starts_with(|c: char| !c.is_ascii_digit()) {
        return Err(format!(
            "{name:?} cannot name a counter; use letters, digits and _"
        ));
    }
    let number = |event: &str| match event.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => event.parse(),
    };
    match (block, event, formula.filter(|text| !text.is_empty())) {
        (_, _, Some(formula)) => Ok(derived(formula.trim().into())),
        (Some(block), Some(event), None) => Ok(Source::Event {
            block: block.trim().to_uppercase(),
            number: number(event.trim())
                .map_err(|_| format!("the event of {name} must be a number, not {event:?}"))?,
        }),
        _ => Err(format!(
            "{name} needs an expression, or a block and an event"
        )),
    }
}

fn one_line(description: &str) -> String {
    let words: Vec<_> = description.split_whitespace().collect();
    words.join(" ")
}
