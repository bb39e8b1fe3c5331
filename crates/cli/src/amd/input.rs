//! The input files of AMD's commands, told apart by content.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use wavescope_counters::files;

use super::flags::{Flag, Settings};
use crate::error::Remedy;

/// One setting of a text or XML file.
pub struct Line {
    /// The file and the line.
    pub origin: String,
    /// `pmc`, `range`, `gpu` or `kernel`.
    pub key: &'static str,
    pub words: Vec<String>,
}

/// What an input file holds.
pub enum Input {
    Lines(Vec<Line>),
    /// The jobs of a JSON or YAML file, each with where it is.
    Jobs(Vec<(String, Settings)>),
}

fn origin(path: &Path, line: usize) -> String {
    format!("{}, line {line}", path.display())
}

/// `table` has the flags that a job may set.
pub fn read(path: &Path, table: &'static [Flag]) -> Result<Input> {
    let text = files::read_text(path)?;
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#') && *line != "---");
    let input = match first.unwrap_or_default() {
        first if first.starts_with('<') => Input::Lines(xml(&text, path)?),
        first if first.starts_with('{') => {
            let document = serde_json::from_str(&text).with_context(|| path.display().to_string());
            Input::Jobs(jobs(
                &document.remedy("correct the JSON")?,
                &text,
                path,
                table,
            )?)
        }
        _ if text
            .lines()
            .any(|line| line.trim_start().starts_with("jobs:")) =>
        {
            let document = serde_saphyr::from_str(&text)
                .map_err(|error| anyhow!("{}: {}", path.display(), error.without_snippet()));
            Input::Jobs(jobs(
                &document.remedy("correct the YAML")?,
                &text,
                path,
                table,
            )?)
        }
        _ => Input::Lines(plain(&text, path)?),
    };
    match &input {
        Input::Lines(lines) if lines.is_empty() => Err(anyhow!("{} is empty", path.display()))
            .remedy("give it a line such as `pmc: SQ_WAVES GRBM_COUNT`"),
        _ => Ok(input),
    }
}

fn line(origin: String, key: &'static str, value: &str) -> Line {
    let value = if key == "range" {
        value.replace([' ', '\t'], "")
    } else {
        value.into()
    };
    let words = value.split(|c: char| c.is_whitespace() || ",;\"'".contains(c));
    Line {
        origin,
        key,
        words: words
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect(),
    }
}

fn plain(text: &str, path: &Path) -> Result<Vec<Line>> {
    const KEYS: [&str; 4] = ["pmc", "range", "gpu", "kernel"];
    let mut lines = Vec::new();
    for (number, whole) in (1..).zip(text.lines()) {
        let content = whole.split('#').next().unwrap_or_default().trim();
        let (key, value) = content.split_once(':').unwrap_or((content, ""));
        let key = KEYS
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(key.trim()));
        let origin = origin(path, number);
        match key.map(|key| line(origin.clone(), key, value)) {
            _ if content.is_empty() => {}
            Some(line) if !line.words.is_empty() => lines.push(line),
            // People leave a filter blank to mean none.
            Some(line) if line.key != "pmc" => {}
            Some(_) => {
                return Err(anyhow!("{origin}: it names no counter"))
                    .remedy("name one, or remove the line");
            }
            None => {
                let start: String = content.chars().take(40).collect();
                return Err(anyhow!("{origin}: {start:?} is no setting")).remedy(
                    "start the line with pmc:, range:, gpu: or kernel:, or with # for a comment",
                );
            }
        }
    }
    Ok(lines)
}

fn xml(text: &str, path: &Path) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (number, attribute, value) in files::attributes(text, path)? {
        let origin = origin(path, number);
        let key = match &*attribute {
            "metric.name" => "pmc",
            "metric.range" => "range",
            "metric.gpu_index" => "gpu",
            "metric.kernel" => "kernel",
            _ => {
                return Err(anyhow!("{origin}: {attribute} is not supported"))
                    .remedy("keep only <metric> tags with name, range, gpu_index and kernel");
            }
        };
        lines.extend(Some(line(origin, key, &value)).filter(|line| !line.words.is_empty()));
    }
    Ok(lines)
}

fn jobs(
    document: &Value,
    text: &str,
    path: &Path,
    table: &'static [Flag],
) -> Result<Vec<(String, Settings)>> {
    let shape = || anyhow!("{} has no list of jobs", path.display());
    let remedy = "write `jobs:` and under it an entry for each run, such as `- pmc: [SQ_WAVES]`";
    let list = document["jobs"].as_array().filter(|list| !list.is_empty());
    let list = list.and_then(|list| {
        list.iter()
            .map(Value::as_object)
            .collect::<Option<Vec<_>>>()
    });
    // Keys come in the order of the text, so each is looked for after the one before.
    let mut position = 0;
    let mut locate = |key: &str| {
        position += text[position..].find(key).unwrap_or(0);
        let place = origin(path, text[..position].matches('\n').count() + 1);
        position += if text[position..].starts_with(key) {
            key.len()
        } else {
            0
        };
        place
    };
    let mut jobs = Vec::new();
    for job in list.ok_or_else(shape).remedy(remedy)? {
        let (mut settings, mut start) = (Settings::new(table), None);
        for (key, value) in job.iter().filter(|(_, value)| !value.is_null()) {
            let place = locate(key);
            let spelling = format!("--{}", key.replace('_', "-"));
            settings
                .set(&spelling, words(value))
                .with_context(|| place.clone())?;
            if key.starts_with("pmc") || start.is_none() {
                start = Some(place);
            }
        }
        jobs.push((
            start.unwrap_or_else(|| path.display().to_string()),
            settings,
        ));
    }
    Ok(jobs)
}

fn words(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(words).collect(),
        other => vec![other.to_string()],
    }
}
