//! A trace as rocprofv3 would have seen it: processes, each with its rows.

mod activity;
mod correlations;
mod replay;
mod row;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use wavescope_analysis::names::{FILL, Name, UNKNOWN_FUNCTION, UNKNOWN_KERNEL};
use wavescope_analysis::{Catalog, Caveat, Error, Source, TraceFile, TracedProcess};
use wavescope_trace::{CodeObjectId, Event, Role, SiteId, StreamId, Symbol, SymbolId, Text};

pub use activity::{Activity, NameId, Names};
pub use row::*;

use super::agents::Agents;
use super::domain::{Domain, Group};
use super::{KernelNames, Options, demangle};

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

/// What one process's rows refer to.
pub struct Scope<'a> {
    pub options: &'a Options,
    pub pid: u32,
    pub agents: Agents,
    /// A kernel's id is its place here, counted from 1.
    pub kernels: Vec<KernelSymbol>,
    /// About how many rows each group has.
    pub counts: [u64; Group::COUNT],
    pub names: Arc<Names>,
    pub caveats: Arc<Vec<Caveat>>,
    catalog: Arc<Catalog>,
    number: usize,
    functions: HashMap<u32, Function>,
    kernel_ids: HashMap<SymbolId, usize>,
    streams: HashMap<StreamId, u32>,
    fixed_names: FixedNames,
}

/// A kernel that could be launched.
pub struct KernelSymbol {
    pub id: u32,
    pub symbol: Symbol,
    /// The place of its code object among the process's, counted from 1; 0 if it has none.
    pub code_object: usize,
    pub forms: Name,
    /// The form that was asked for.
    pub name: NameId,
}

impl KernelSymbol {
    /// AMD's tools name a kernel by its descriptor's symbol.
    pub fn descriptor_name(&self) -> String {
        match self.code_object {
            0 => self.symbol.name.to_string(),
            _ => format!("{}.kd", self.symbol.name),
        }
    }

    pub fn blank() -> Self {
        Self {
            id: 0,
            symbol: Symbol::default(),
            code_object: 0,
            forms: Name::plain(String::new()),
            name: NameId(0),
        }
    }
}

#[derive(Clone, Copy)]
struct Function {
    domain: Domain,
    operation: Option<u16>,
    name: NameId,
    role: Role,
}

#[derive(Clone, Copy)]
struct FixedNames {
    unknown_function: NameId,
    copies: [NameId; COPY_OPERATIONS.len()],
    allocations: [NameId; ALLOCATION_OPERATIONS.len()],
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

impl<'a> Scope<'a> {
    fn new(
        catalog: &Arc<Catalog>,
        number: usize,
        census: &Census,
        forms: &HashMap<Text, Name>,
        names: &mut Names,
        options: &'a Options,
    ) -> Self {
        let process = &catalog.processes[number];
        let functions = process.functions.values().map(|function| {
            let (domain, operation) = Domain::of_function(Some(function));
            let described = Function {
                domain,
                operation,
                name: names.add(function.name.as_bytes()),
                role: function.role,
            };
            (function.id.0.into(), described)
        });
        let functions = functions.collect();
        let code_objects: BTreeMap<CodeObjectId, _> =
            process.code_objects.keys().copied().zip(1..).collect();
        // These two come last, in this order, which is how a replay finds them.
        let stand_ins = [
            (census.has_fill, FILL),
            (census.has_unknown_kernel, UNKNOWN_KERNEL),
        ];
        let stand_ins = stand_ins
            .iter()
            .filter(|(is_needed, _)| *is_needed)
            .map(|(_, name)| Symbol {
                name: (*name).into(),
                ..Symbol::default()
            });
        let symbols = process.symbols.values().cloned().chain(stand_ins);
        let kernels = symbols.zip(1..).map(|(symbol, id)| {
            let plain = || Name::plain(symbol.name.to_string());
            let forms = forms.get(&symbol.name).cloned().unwrap_or_else(plain);
            let code_object = symbol.code_object.and_then(|id| code_objects.get(&id));
            let mut kernel = KernelSymbol {
                id,
                code_object: code_object.copied().unwrap_or(0),
                symbol,
                forms,
                name: NameId(0),
            };
            kernel.name = match options.kernel_names {
                KernelNames::Demangled => names.add(kernel.forms.full.as_bytes()),
                KernelNames::Mangled => names.add(kernel.descriptor_name().as_bytes()),
                KernelNames::Truncated => names.add(kernel.forms.short.as_bytes()),
            };
            kernel
        });
        let streams = process
            .streams
            .values()
            .filter(|stream| stream.handle.0 != 0);
        Self {
            options,
            pid: process.pid().unwrap_or(0),
            agents: Agents::new(
                &catalog.file_of(process).nodes,
                process,
                options.agent_index,
            ),
            kernels: kernels.collect(),
            counts: census.counts,
            names: Arc::default(),
            caveats: Arc::default(),
            catalog: Arc::clone(catalog),
            number,
            functions,
            kernel_ids: process.symbols.keys().copied().zip(0..).collect(),
            streams: streams.map(|stream| stream.id).zip(1..).collect(),
            fixed_names: FixedNames {
                unknown_function: names.add(UNKNOWN_FUNCTION.as_bytes()),
                copies: COPY_OPERATIONS.map(|name| names.add(name.as_bytes())),
                allocations: ALLOCATION_OPERATIONS.map(|name| names.add(name.as_bytes())),
            },
        }
    }

    pub fn process(&self) -> &TracedProcess {
        &self.catalog.processes[self.number]
    }

    pub fn file(&self) -> &TraceFile {
        self.catalog.file_of(self.process())
    }

    /// An instruction as its function and offset, and its source line.
    pub fn describe_site(&self, id: SiteId) -> [String; 2] {
        let Some(site) = self.process().sites.get(&id) else {
            return Default::default();
        };
        let line = site.line.map(|line| format!("{}:{line}", site.file));
        [
            format!("{}+{:#x}", site.function, site.offset),
            line.unwrap_or_default(),
        ]
    }

    /// The place of a code object among the process's, counted from 1.
    pub fn code_object_id(&self, id: CodeObjectId) -> Option<usize> {
        let mut ids = self.process().code_objects.keys();
        ids.position(|&other| other == id).map(|place| place + 1)
    }

    /// A number for the machine.
    pub fn node_id(&self) -> u32 {
        FixedState::default().hash_one(self.file().host()) as u32
    }

    /// The words of its command.
    pub fn command(&self) -> Vec<String> {
        let own = self.process().record.as_ref().map(|record| &record.command);
        let command = own.or(self.file().run.as_ref().map(|run| &run.command));
        let command = command.map(Text::to_string).unwrap_or_default();
        command.split_terminator('\0').map(String::from).collect()
    }

    /// Its first and last moment.
    pub fn span(&self) -> [u64; 2] {
        let (process, mut extent) = (self.process(), self.process().extent);
        let start = process.record.as_ref().map(|record| record.time);
        let end = process.end.as_ref().map(|end| end.time);
        start
            .into_iter()
            .chain(end)
            .for_each(|time| extent.cover(time));
        extent.bounds().unwrap_or_default().map(|time| time.0)
    }
}
