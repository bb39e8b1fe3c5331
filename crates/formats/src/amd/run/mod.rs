//! A trace as rocprofv3 would have seen it: processes, each with its rows.

mod activity;
mod correlations;
mod replay;
mod row;
mod scope;

use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use wavescope_analysis::names::Name;
use wavescope_analysis::{Catalog, Caveat, Error, Source, TracedProcess};
use wavescope_trace::{Event, SymbolId, Text};

pub use activity::{Activity, NameId, Names};
pub use row::*;
pub use scope::{KernelSymbol, Scope};

use super::domain::{Domain, Group};
use super::{Options, demangle};

/// Everything of a run but its activity.
pub struct Run<'a> {
    scopes: Vec<Scope<'a>>,
    /// What is missing from the trace, or doubtful in it.
    pub caveats: Arc<Vec<Caveat>>,
}

/// ROCm does fills, and some copies, with kernels of its own. A trace has both what the program
/// asked for and those kernels.
#[derive(Clone, Copy)]
pub enum View {
    /// As in AMD's tools: the runtime's kernels, and no fills beside them.
    Runtime,
    /// Copies and fills, without the runtime's kernels.
    Program,
}

impl View {
    #[inline]
    fn shows(self, process: &TracedProcess, event: &Event) -> bool {
        match (self, event) {
            (Self::Runtime, Event::Transfer(fill)) if fill.is_fill => {
                let device = fill.work.device.and_then(|id| process.devices.get(&id));
                device.is_none_or(|device| device.vendor != "AMD")
            }
            (Self::Program, Event::Kernel(kernel)) => {
                let symbol = kernel.symbol.and_then(|id| process.symbols.get(&id));
                symbol.is_none_or(|symbol| !symbol.internal)
            }
            _ => true,
        }
    }
}

/// What a replay shows: each process's rows, between a `Begin` and an `End`.
pub enum Step<'a, 'row> {
    Begin(&'a Scope<'a>),
    Row(&'row Row<'row>),
    End,
}

/// What the first pass learns of a process.
#[derive(Clone, Default)]
struct Census {
    counts: [u64; Group::COUNT],
    has_fill: bool,
    has_unknown_kernel: bool,
}

impl<'a> Run<'a> {
    pub fn read(
        sources: &mut [Box<dyn Source>],
        options: &'a Options,
        view: View,
    ) -> Result<(Self, Activity), Error> {
        let (mut activity, mut names) = (Activity::new(), Names::default());
        let mut censuses: Vec<Census> = Vec::new();
        let mut device_readings = 0;
        let catalog = Catalog::read(sources, |process, event| {
            if censuses.len() <= process.number {
                censuses.resize(process.number + 1, Census::default());
            }
            if matches!(event, Event::Reading(reading) if reading.kernel.is_none()) {
                device_readings += 1;
            } else if view.shows(process, event) && censuses[process.number].count(process, event) {
                activity.add(process, event, &mut names);
            }
            Ok(())
        })?;
        let mut caveats = catalog.caveats();
        caveats.extend(left_out(count_unfinished(&catalog), device_readings));
        censuses.resize(catalog.processes.len(), Census::default());

        let is_active = |number: &usize| censuses[*number].counts.iter().any(|&count| count > 0);
        let mut chosen: Vec<_> = (0..censuses.len()).filter(is_active).collect();
        if chosen.is_empty() {
            let first = catalog
                .processes
                .iter()
                .find(|process| process.record.is_some());
            chosen.extend(
                first
                    .or(catalog.processes.first())
                    .map(|process| process.number),
            );
        }
        let (forms, catalog) = (demangle_all(&catalog), Arc::new(catalog));
        let scope = |number: usize| {
            Scope::new(
                &catalog,
                number,
                &censuses[number],
                &forms,
                &mut names,
                options,
            )
        };
        let mut scopes: Vec<_> = chosen.into_iter().map(scope).collect();
        let (names, caveats) = (Arc::new(names), Arc::new(caveats));
        for scope in &mut scopes {
            (scope.names, scope.caveats) = (Arc::clone(&names), Arc::clone(&caveats));
        }
        Ok((Self { scopes, caveats }, activity))
    }

    /// How many processes get files.
    pub fn process_count(&self) -> usize {
        self.scopes.len()
    }

    pub fn replay<'run>(
        &'run self,
        activity: Activity,
        mut visit: impl FnMut(Step<'run, '_>) -> io::Result<()>,
    ) -> Result<(), Error> {
        let mut scopes = self.scopes.iter();
        let mut current: Option<replay::Replay> = None;
        activity.finish()?.for_each(|entry| {
            let is_over = |replay: &mut replay::Replay| replay.process() != entry.process as usize;
            if current.take_if(is_over).is_some() {
                visit(Step::End).map_err(Error::Output)?;
            }
            if current.is_none() {
                let scope =
                    (scopes.next()).ok_or_else(|| Error::temporary("its content has changed"))?;
                visit(Step::Begin(scope)).map_err(Error::Output)?;
                current = Some(replay::Replay::new(scope));
            }
            let replay = current.as_mut().expect("it was just made");
            replay.add(&entry, &mut |row| {
                visit(Step::Row(row)).map_err(Error::Output)
            })
        })?;
        let idle = scopes.flat_map(|scope| [Step::Begin(scope), Step::End]);
        let mut rest = current.map(|_| Step::End).into_iter().chain(idle);
        rest.try_for_each(visit).map_err(Error::Output)
    }
}

/// What the trace holds and rows cannot.
fn left_out(unfinished: u64, device_readings: u64) -> Option<Caveat> {
    let counts = [
        (unfinished, "records that never finished"),
        (device_readings, "readings of a whole device"),
    ];
    let parts = counts.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = parts
        .map(|(count, what)| format!("{what} ({count})"))
        .collect();
    let message = format!(
        "this format has no place for {}; `wavescope sql` shows them",
        parts.join(" or ")
    );
    (!parts.is_empty()).then(|| Caveat::warning("left-out", message))
}

fn count_unfinished(catalog: &Catalog) -> u64 {
    let of_each = catalog
        .processes
        .iter()
        .map(|TracedProcess { counts, .. }| {
            let work = counts.unfinished_kernels + counts.unfinished_transfers;
            work + counts.unfinished_calls + counts.unfinished_ranges
        });
    of_each.sum()
}

fn demangle_all(catalog: &Catalog) -> HashMap<Text, Name> {
    let symbols = catalog
        .processes
        .iter()
        .flat_map(|process| process.symbols.values());
    let mut mangled: Vec<_> = symbols.map(|symbol| symbol.name.clone()).collect();
    mangled.sort();
    mangled.dedup();
    let forms = demangle(&mangled);
    mangled.into_iter().zip(forms).collect()
}

impl Census {
    /// Returns whether the event can become a row.
    #[inline]
    fn count(&mut self, process: &TracedProcess, event: &Event) -> bool {
        let is_unknown =
            |id: Option<SymbolId>| id.is_none_or(|id| !process.symbols.contains_key(&id));
        match event {
            Event::Kernel(kernel) => self.has_unknown_kernel |= is_unknown(kernel.symbol),
            Event::Reading(reading) => self.has_unknown_kernel |= is_unknown(reading.symbol),
            Event::Transfer(transfer) => self.has_fill |= transfer.is_fill,
            _ => {}
        }
        let domain = Domain::of(process, event);
        domain
            .inspect(|domain| self.counts[domain.group() as usize] += 1)
            .is_some()
    }
}
