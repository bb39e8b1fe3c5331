//! AMD's YAML: the list under `rocprofiler-sdk` of ROCm 7, or the map by name of ROCm 6.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::{one_line, source, wrong};
use crate::{Definition, Error, Source};

/// The value of a top-level key, in either form.
#[derive(Deserialize)]
struct Entry {
    counters: Option<Vec<Counter>>,
    /// By architectures, with slashes between them.
    architectures: Option<BTreeMap<String, Choice>>,
    description: Option<String>,
    unit: Option<String>,
}

#[derive(Deserialize)]
struct Counter {
    name: String,
    description: Option<String>,
    unit: Option<String>,
    definitions: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    /// If they are left out, it is for all.
    architectures: Option<Vec<String>>,
    block: Option<String>,
    event: Option<String>,
    expression: Option<String>,
}

pub(super) fn parse(text: &str, path: &Path, architecture: &str) -> Result<Vec<Definition>, Error> {
    let entries: BTreeMap<String, Entry> = serde_saphyr::from_str(text).map_err(|error| {
        let line = error.location().map(|place| place.line() as usize);
        let problem = error.without_snippet().to_string();
        wrong(path, line, format!("{problem}; correct the YAML"))
    })?;
    let mut definitions = Vec::new();
    for (key, entry) in entries {
        let problem = format!("{key} has neither `counters` nor `architectures`; add one");
        for counter in counters(key, entry).ok_or_else(|| wrong(path, None, problem))? {
            for choice in &counter.definitions {
                let fields = [&choice.block, &choice.event, &choice.expression];
                let source =
                    source(&counter.name, fields.map(Option::as_deref), Source::Formula)
                        .map_err(|problem| wrong(path, line_of(text, &counter.name), problem))?;
                let is_ours = |name: &String| name.trim().eq_ignore_ascii_case(architecture);
                if (choice.architectures.as_ref()).is_none_or(|list| list.iter().any(is_ours)) {
                    definitions.push(Definition {
                        name: counter.name.clone(),
                        description: one_line(counter.description.as_deref().unwrap_or_default()),
                        unit: counter.unit.clone().unwrap_or_default(),
                        source,
                    });
                }
            }
        }
    }
    Ok(definitions)
}

fn counters(key: String, entry: Entry) -> Option<Vec<Counter>> {
    let Some(choices) = entry.architectures else {
        return entry.counters;
    };
    let choice = |(list, choice): (String, Choice)| Choice {
        architectures: Some(list.split('/').map(String::from).collect()),
        ..choice
    };
    Some(vec![Counter {
        name: key,
        description: entry.description,
        unit: entry.unit,
        definitions: choices.into_iter().map(choice).collect(),
    }])
}

fn line_of(text: &str, name: &str) -> Option<usize> {
    let defines = |line: &str| {
        let line = line.trim_matches([' ', '-', ':']);
        let value = line.strip_prefix("name:").unwrap_or(line);
        value.trim_matches([' ', '"', '\'']) == name
    };
    text.lines().position(defines).map(|index| index + 1)
}
