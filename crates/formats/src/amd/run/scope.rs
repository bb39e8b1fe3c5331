//! What one process's rows refer to, numbered and named as rocprofv3 would.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use wavescope_analysis::names::{FILL, Name, UNKNOWN_FUNCTION, UNKNOWN_KERNEL};
use wavescope_analysis::{Catalog, Caveat, TraceFile, TracedProcess};
use wavescope_trace::{CodeObjectId, Role, SiteId, StreamId, Symbol, SymbolId, Text};

use super::{ALLOCATION_OPERATIONS, COPY_OPERATIONS, Census, NameId, Names};
use crate::amd::agents::Agents;
use crate::amd::domain::{Domain, Group};
use crate::amd::{KernelNames, Options};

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
    code_objects: HashMap<CodeObjectId, usize>,
    pub(super) number: usize,
    pub(super) functions: HashMap<u32, Function>,
    pub(super) kernel_ids: HashMap<SymbolId, usize>,
    pub(super) streams: HashMap<StreamId, u32>,
    pub(super) fixed_names: FixedNames,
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
pub(super) struct Function {
    pub domain: Domain,
    pub operation: Option<u16>,
    pub name: NameId,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub(super) struct FixedNames {
    pub unknown_function: NameId,
    pub copies: [NameId; COPY_OPERATIONS.len()],
    pub allocations: [NameId; ALLOCATION_OPERATIONS.len()],
}

impl<'a> Scope<'a> {
    pub(super) fn new(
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
        let code_objects: HashMap<_, _> = process.code_objects.keys().copied().zip(1..).collect();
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
            code_objects,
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
        self.code_objects.get(&id).copied()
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
