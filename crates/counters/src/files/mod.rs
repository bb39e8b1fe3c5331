//! Users' own definitions, in AMD's YAML or in the older `metrics.xml`, told apart by content.

mod xml;
mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use xml::attributes;

use crate::{Definition, Error, Source};

/// The largest file that is read. AMD's own is under 1 MiB.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

fn wrong(path: &Path, line: Option<usize>, problem: impl Into<String>) -> Error {
    Error::File {
        path: path.into(),
        line,
        problem: problem.into(),
    }
}

/// A file that a person wrote, in UTF-8, UTF-16 or Latin-1, with its line ends made `\n`.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| wrong(path, None, format!("{error}; check the file's name")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let problem = "it is larger than 16 MiB; check that it is the right file";
        return Err(wrong(path, None, problem));
    }
    let wide = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8(bytes)
            .unwrap_or_else(|error| error.as_bytes().iter().map(|&b| char::from(b)).collect()),
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Ok(text.replace('\r', "\n").replace('\u{a0}', " "))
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
