//! Reading only a part of a run: a window of time, named ranges, some processes, some GPUs.
//!
//! [`Cut::apply`] wraps each source in one that gives that part alone, so that a report needs to
//! know nothing of cuts. A [`survey`] of the run's state decides what stays of each process,
//! [`ranges`] finds where the named ranges are, and a [`sieve`] then judges each record.

mod ranges;
mod sieve;
mod source;
mod stretches;
mod survey;

use std::sync::Arc;

use crate::caveats::abridged;
use crate::terminal::{duration, escape};
use crate::{Error, Source};
use source::{Harvest, Part};
use survey::Survey;

/// How many things an error lists before it only counts them.
const MOST_LISTED: usize = 12;

/// What to keep. A record must suit every field that is set, and any one entry of a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cut {
    /// Where the window starts, in nanoseconds since the start of the run.
    pub from_ns: Option<u64>,
    /// Where it ends.
    pub to_ns: Option<u64>,
    /// Names of ranges, in which `*` stands for any text.
    pub ranges: Vec<String>,
    /// Process ids.
    pub pids: Vec<u32>,
    /// Ranks within a parallel job.
    pub ranks: Vec<u32>,
    /// GPUs: the number that the program used, a PCI address or a UUID.
    pub devices: Vec<String>,
}

impl Cut {
    /// The sources that have a share in the cut, each giving only that share.
    ///
    /// A cut that matches nothing is an error: here if one field is to blame, and otherwise when the
    /// last source is read.
    pub fn apply(&self, mut sources: Vec<Box<dyn Source>>) -> Result<Vec<Box<dyn Source>>, Error> {
        if *self == Self::default() {
            return Ok(sources);
        }
        let survey = Survey::take(&mut sources)?;
        let plans = survey.plans(self)?;
        let mut parts: Vec<_> = (sources.into_iter().zip(plans))
            .filter_map(|(source, plan)| Some((source, plan?)))
            .collect();
        if !self.ranges.is_empty() {
            ranges::find(&self.ranges, &mut parts)?;
        }
        let harvest = Arc::new(Harvest::new(self, parts.len(), survey.length_ns()));
        let parts = parts.into_iter().map(|(source, plan)| {
            let part = Part::new(source, plan, Arc::clone(&harvest))?;
            Ok(Box::new(part) as _)
        });
        parts.collect()
    }

    fn has_window(&self) -> bool {
        self.from_ns.is_some() || self.to_ns.is_some()
    }

    /// Such as `range "step", rank 0, the time from 1.00 s`.
    fn describe(&self) -> String {
        let numbers = |all: &[u32]| all.iter().map(u32::to_string).collect();
        let lists: [(_, _, Vec<String>); 4] = [
            (
                "range",
                "ranges",
                self.ranges.iter().map(|name| quoted(name)).collect(),
            ),
            ("rank", "ranks", numbers(&self.ranks)),
            ("process", "processes", numbers(&self.pids)),
            (
                "GPU",
                "GPUs",
                self.devices
                    .iter()
                    .map(|name| escape(name).into())
                    .collect(),
            ),
        ];
        let parts = lists
            .into_iter()
            .filter_map(|(one, many, names)| match names.len() {
                0 => None,
                1 => Some(format!("{one} {}", names[0])),
                _ => Some(format!("{many} {}", some(names))),
            });
        let mut parts: Vec<_> = parts.collect();
        if self.has_window() {
            let edge = |word, time: Option<u64>| Some(format!(" {word} {}", exactly(time?)));
            let edges = [edge("from", self.from_ns), edge("to", self.to_ns)];
            parts.push(format!(
                "the time{}",
                String::from_iter(edges.into_iter().flatten())
            ));
        }
        parts.join(", ")
    }
}

/// A time with all its digits, since the edges of a narrow window share their first three.
fn exactly(nanoseconds: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let time = nanoseconds as f64;
    match units.into_iter().find(|&(unit, _)| time >= unit) {
        Some((unit, name)) => format!("{} {name}", time / unit),
        None => duration(time),
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", crate::terminal::clip(&escape(name), 80))
}

/// "a, b and c", or the first few of many.
fn some(items: Vec<String>) -> String {
    abridged(items, MOST_LISTED)
}
