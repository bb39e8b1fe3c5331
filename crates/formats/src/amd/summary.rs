//! The text of rocprofv3's `--summary`.

use std::fmt::Write;

use regex_lite::Regex;
use wavescope_analysis::terminal::escape;
use wavescope_analysis::{Error, Source};

use super::Options;
use super::run::{Names, Run, Step, View};
use super::statistics::{Line, Statistics, ranked};
use super::text::scientific;

/// Which tables a summary has.
#[derive(Clone, Debug, Default)]
pub struct SummaryOptions {
    /// `--summary`: one of all domains.
    pub overall: bool,
    /// `--summary-per-domain`: one for each.
    pub per_domain: bool,
    /// `--summary-groups`: one for each pattern, of the domains whose whole name it matches.
    pub groups: Vec<String>,
    /// `--summary-units`
    pub unit: Unit,
}

/// A unit of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// Seconds.
    Sec,
    /// Milliseconds.
    Msec,
    /// Microseconds.
    Usec,
    /// Nanoseconds.
    #[default]
    Nsec,
}

impl SummaryOptions {
    /// Fails if a group is not a regular expression.
    pub fn check(&self) -> Result<(), Error> {
        self.patterns().map(drop)
    }

    fn patterns(&self) -> Result<Vec<Regex>, Error> {
        let compile = |group: &String| {
            Regex::new(&format!("^(?:{group})$")).map_err(|cause| Error::Query {
                cause: format!("the summary group \"{}\" is wrong: {cause}", escape(group)),
                remedy: "give a regular expression such as 'KERNEL_DISPATCH|MEMORY_COPY'".into(),
            })
        };
        self.groups.iter().map(compile).collect()
    }
}

/// The id and the summary of each process that [`write`](super::write) gives files.
pub fn summary(
    sources: &mut [Box<dyn Source>],
    options: &Options,
    tables: &SummaryOptions,
) -> Result<Vec<(u32, String)>, Error> {
    let patterns = tables.patterns()?;
    let (run, activity) = Run::read(sources, options, View::Runtime)?;
    let mut processes = Vec::new();
    run.replay(activity, |step| {
        match (step, processes.last_mut()) {
            (Step::Begin(scope), _) => processes.push((scope, Statistics::default())),
            (Step::Row(row), Some((_, statistics))) => statistics.add(row),
            _ => {}
        }
        Ok(())
    })?;
    let texts = processes
        .iter()
        .map(|(scope, statistics)| (scope.pid, text(statistics, &scope.names, tables, &patterns)));
    Ok(texts.collect())
}

fn text(
    statistics: &Statistics,
    names: &Names,
    tables: &SummaryOptions,
    patterns: &[Regex],
) -> String {
    let groups = statistics.groups(names);
    let mut choices: Vec<Vec<_>> = Vec::new();
    if tables.per_domain {
        choices.extend(groups.iter().map(|group| vec![group]));
    }
    for pattern in patterns {
        choices.push(
            groups
                .iter()
                .filter(|(whole, _)| pattern.is_match(whole.name))
                .collect(),
        );
    }
    let mut text = String::new();
    for choice in choices {
        let titles: Vec<_> = choice.iter().map(|(whole, _)| whole.name).collect();
        let lines = choice.iter().flat_map(|(_, lines)| lines.clone()).collect();
        table(
            &mut text,
            &format!("{} SUMMARY", titles.join(" + ")),
            lines,
            tables.unit,
        );
    }
    if tables.overall {
        let lines = groups.into_iter().flat_map(|(_, lines)| lines).collect();
        table(&mut text, "SUMMARY", lines, tables.unit);
    }
    text
}

fn table(text: &mut String, title: &str, lines: Vec<Line>, unit: Unit) {
    if lines.is_empty() {
        return;
    }
    let (unit, divisor) = match unit {
        Unit::Sec => ("sec", 1e9),
        Unit::Msec => ("msec", 1e6),
        Unit::Usec => ("usec", 1e3),
        Unit::Nsec => ("nsec", 1.0),
    };
    let name = lines
        .iter()
        .map(|line| escape(line.name).chars().count())
        .fold(40, usize::max);
    let domain = lines
        .iter()
        .map(|line| line.group.title().len())
        .fold(12, usize::max);
    let widths = [name, domain, 15, 15, 15, 13, 15, 15, 15];
    let headings = format!(
        "NAME,DOMAIN,CALLS,DURATION ({unit}),AVERAGE ({unit}),PERCENT (INC),MIN ({unit}),\
         MAX ({unit}),STDDEV"
    );
    // Names may be wider than the formatter can pad.
    let cell = |text: &mut String, content: &str, width: usize, halves_before: usize| {
        let spare = width.saturating_sub(content.chars().count());
        let before = spare * halves_before / 2;
        let _ = write!(
            text,
            "| {}{content}{} ",
            " ".repeat(before),
            " ".repeat(spare - before)
        );
    };
    *text += &format!("\nROCPROFV3 {title}:\n\n");
    (headings.split(',').zip(widths)).for_each(|(heading, width)| cell(text, heading, width, 1));
    *text += &format!(
        "|\n|{}|\n",
        widths.map(|width| "-".repeat(width + 2)).join("|")
    );
    for (line, percent) in ranked(lines) {
        let time = |time: u64| (time as f64 / divisor).to_string();
        let cells = [
            escape(line.name).to_string(),
            line.group.title().into(),
            line.calls.to_string(),
            time(line.total),
            scientific(line.mean / divisor, 3),
            format!("{percent:.6}"),
            time(line.least),
            time(line.most),
            scientific(line.deviation / divisor, 3),
        ];
        for (column, (content, width)) in cells.iter().zip(widths).enumerate() {
            cell(text, content, width, if column < 2 { 0 } else { 2 });
        }
        *text += "|\n";
    }
    text.push('\n');
}
