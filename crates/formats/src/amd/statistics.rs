//! The lengths of one process's rows, by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use wavescope_analysis::summary::Durations;
use wavescope_trace::{Span, Time};

use super::domain::Group;
use super::run::{NameId, Names, Row};

#[derive(Default)]
pub struct Statistics(HashMap<(Group, NameId), Durations>);

/// The statistics of a name, or of a whole group.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub group: Group,
    pub name: &'a str,
    pub calls: u64,
    pub total: u64,
    pub squares: u64,
    pub mean: f64,
    pub least: u64,
    pub most: u64,
    pub deviation: f64,
}

impl<'a> Line<'a> {
    fn new(group: Group, name: &'a str, durations: &Durations) -> Self {
        let statistics = durations.statistics(0);
        Self {
            group,
            name,
            calls: statistics.count,
            total: statistics.total_ns.unwrap_or(0),
            squares: durations.squares().try_into().unwrap_or(u64::MAX),
            mean: statistics.mean_ns.unwrap_or(0.0),
            least: statistics.min_ns.unwrap_or(0),
            most: statistics.max_ns.unwrap_or(0),
            deviation: statistics.stddev_ns.unwrap_or(0.0),
        }
    }
}

impl Statistics {
    #[inline]
    pub fn add(&mut self, row: &Row) {
        let group = row.domain.group();
        if !matches!(group, Group::Counters | Group::PcSampling) {
            let span = Span::new(Time(row.start), Time(row.end));
            self.0.entry((group, row.name)).or_default().add(span);
        }
    }

    /// Each group as a whole, with its names.
    pub fn groups<'a>(&self, names: &'a Names) -> Vec<(Line<'a>, Vec<Line<'a>>)> {
        let mut groups: BTreeMap<Group, (Durations, Vec<_>)> = BTreeMap::new();
        for (&(group, name), durations) in &self.0 {
            let (whole, lines) = groups.entry(group).or_default();
            whole.merge(durations);
            lines.push(Line::new(group, names.get(name), durations));
        }
        let whole =
            |(group, (whole, lines)): (Group, _)| (Line::new(group, group.title(), &whole), lines);
        groups.into_iter().map(whole).collect()
    }
}

/// The longest first, each with its percentage of them all.
pub fn ranked(mut lines: Vec<Line<'_>>) -> impl Iterator<Item = (Line<'_>, f64)> {
    lines.sort_by_key(|line| (Reverse(line.total), line.name, line.group));
    let whole = lines
        .iter()
        .map(|line| line.total as f64)
        .sum::<f64>()
        .max(1.0);
    (lines.into_iter()).map(move |line| (line, 100.0 * line.total as f64 / whole))
}
