//! What a comparison needs to know of one run.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use wavescope_trace::{Direction, Event, FunctionId, SymbolId, Text, Timing};

use super::noise::Profile;
use super::pace::Pace;
use super::series::Series;
use crate::names::{self, UNKNOWN_FUNCTION, UNKNOWN_KERNEL};
use crate::sort::Spool;
use crate::summary::Summary;
use crate::{Catalog, Error, Source, TracedProcess};

/// The most range names that are kept apart.
const MOST_RANGES: usize = 1 << 16;

/// How much of the time before the first GPU work and after the last may be chance. Loading
/// libraries and starting a runtime vary far more than work does.
const START_UP_NOISE: f64 = 0.5;

/// A sort of row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One of the program's kernels.
    Kernel,
    /// Copies in one direction, or fills.
    Copy,
    /// A runtime's function.
    Call,
    /// Ranges of one name.
    Range,
}

/// All that has one name.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    /// With the unfinished.
    pub count: u64,
    /// `None` if none finished.
    pub profile: Option<Profile>,
}

impl Measured {
    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        if let Some(profile) = &other.profile {
            self.profile.get_or_insert_default().add(profile);
        }
    }
}

/// One run, ready to be compared.
pub struct Run {
    pub(super) summary: Summary,
    /// Kernels are under their mangled names.
    pub(super) rows: BTreeMap<(Kind, Text), Measured>,
    pub(super) wall: Option<Profile>,
    pub(super) busy: Option<Profile>,
}

impl Run {
    /// Reads the sources twice: for the totals, which are those of a summary, and for their spread.
    pub fn read(sources: &mut [Box<dyn Source>]) -> Result<Self, Error> {
        let summary = Summary::read(sources)?;
        let mut pass = Pass::default();
        let catalog = Catalog::read(sources, |process, event| {
            pass.add(process, event);
            Ok(())
        })?;
        pass.fold();
        let busy_ns = (summary.devices.iter()).map(|gpu| gpu.busy_ns as f64).sum();
        Ok(Self {
            wall: (summary.wall_ns > 0)
                .then(|| pass.wall(&catalog, summary.wall_ns as f64))
                .transpose()?,
            busy: (busy_ns > 0.0).then(|| pass.work.scaled_to(busy_ns)),
            rows: pass.rows,
            summary,
        })
    }
}

/// What a process's own ids call a row.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Id {
    Kernel(Option<SymbolId>),
    /// The direction, unless it is a fill, and whether a GPU did it.
    Transfer(Option<Direction>, bool),
    Call(FunctionId),
    Range([Text; 2]),
}

/// A row of one process.
struct Lane {
    /// `None` for the runtime's own kernels, which the copies that they do stand for.
    row: Option<(Kind, Text)>,
    count: u64,
    series: Series,
}

#[derive(Default)]
struct Pass {
    /// The file that the lanes and paces are of.
    file: usize,
    lanes: HashMap<(usize, Id), Lane>,
    /// Kernels and transfers are apart, since a file does not keep the order between them.
    paces: HashMap<(usize, bool), Pace>,
    range_names: foldhash::HashSet<[Text; 2]>,
    rows: BTreeMap<(Kind, Text), Measured>,
    /// The sum of all GPU work.
    work: Profile,
    /// The pace that has the most steps.
    pace: Option<Pace>,
    spool: Spool,
}

impl Pass {
    fn add(&mut self, process: &TracedProcess, event: &Event) {
        if process.file != self.file {
            self.fold();
            self.file = process.file;
        }
        let (id, span) = match event {
            Event::Kernel(kernel) => (Id::Kernel(kernel.symbol), kernel.work.span),
            Event::Transfer(copy) => {
                let direction = (!copy.is_fill).then_some(copy.direction);
                (
                    Id::Transfer(direction, copy.work.timing != Timing::Host),
                    copy.work.span,
                )
            }
            Event::Call(call) => (Id::Call(call.function), call.span),
            Event::Range(range) => {
                let mut name = [range.domain.clone(), range.name.clone()];
                if self.range_names.len() < MOST_RANGES {
                    self.range_names.insert(name.clone());
                } else if !self.range_names.contains(&name) {
                    name = [Text::default(), names::OTHER_RANGES.into()];
                }
                (Id::Range(name), range.span)
            }
            _ => return,
        };
        if let Id::Kernel(_) | Id::Transfer(..) = id {
            let key = (process.number, matches!(id, Id::Kernel(_)));
            let pace = self.paces.entry(key);
            pace.or_insert_with(|| Pace::new(&self.spool))
                .add(process, span);
        }
        let lane = self.lanes.entry((process.number, id));
        let lane = lane.or_insert_with_key(|(_, id)| Lane {
            row: row_of(process, id),
            count: 0,
            series: Series::default(),
        });
        lane.count += 1;
        if let Some(length) = span.duration() {
            lane.series.add(length);
        }
    }

    /// Adds the latest file's processes to the run.
    fn fold(&mut self) {
        // In a fixed order, so that the result does not depend on a hash.
        let mut lanes: Vec<_> = self.lanes.drain().collect();
        lanes.sort_by(|(a, one), (b, other)| {
            (one.count, a.0, &one.row)
                .cmp(&(other.count, b.0, &other.row))
                .reverse()
        });
        for ((_, id), Lane { row, count, series }) in lanes {
            let Some(row) = row else { continue };
            let profile = (series.count > 0).then(|| series.profile());
            if let (Id::Kernel(_) | Id::Transfer(_, true), Some(profile)) = (id, &profile) {
                self.work.add(profile);
            }
            self.rows
                .entry(row)
                .or_default()
                .add(&Measured { count, profile });
        }
        let paces = self.paces.drain().map(|(_, pace)| pace);
        self.pace = paces.chain(self.pace.take()).max_by_key(Pace::weight);
    }

    fn wall(&mut self, catalog: &Catalog, wall_ns: f64) -> Result<Profile, Error> {
        let paced = self.pace.take().map(|pace| pace.profile(catalog));
        let mut wall = paced.transpose()?.unwrap_or_default();
        let edges_ns = (wall_ns - wall.total_ns).max(0.0);
        wall.add(&Profile::once(edges_ns, edges_ns * START_UP_NOISE));
        Ok(wall.scaled_to(wall_ns))
    }
}

fn row_of(process: &TracedProcess, id: &Id) -> Option<(Kind, Text)> {
    Some(match id {
        Id::Kernel(symbol) => match symbol.and_then(|id| process.symbols.get(&id)) {
            Some(symbol) if symbol.internal => return None,
            Some(symbol) => (Kind::Kernel, symbol.name.clone()),
            None => (Kind::Kernel, UNKNOWN_KERNEL.into()),
        },
        Id::Transfer(direction, _) => (
            Kind::Copy,
            direction.map_or(names::FILL, names::of_copy).into(),
        ),
        Id::Call(function) => {
            let name = process
                .functions
                .get(function)
                .map(|function| function.name.clone());
            (Kind::Call, name.unwrap_or_else(|| UNKNOWN_FUNCTION.into()))
        }
        Id::Range([domain, name]) if domain.is_empty() => (Kind::Range, name.clone()),
        Id::Range([domain, name]) => (Kind::Range, format!("{domain}: {name}").into()),
    })
}
