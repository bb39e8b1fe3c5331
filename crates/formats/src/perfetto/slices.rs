//! The name, category and arguments of each sort of slice. Arguments are named like SQL columns.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use wavescope_analysis::names::{self, Name, UNKNOWN_FUNCTION, UNKNOWN_KERNEL};
use wavescope_analysis::{Catalog, Gpus, TracedProcess};
use wavescope_trace::{
    Call, DeviceId, Kernel, Mark, Range, Symbol, SymbolId, Text, Transfer, Work,
};

use super::wire::{Slice, Value};

/// The width of a kernel's name on the timeline. Its arguments have the whole of it.
const LABEL_COLUMNS: usize = 120;

type Argument<'a> = (&'static str, Option<Value<'a>>);

/// The label and the full name of each kernel that ran, by mangled name.
pub struct KernelNames(HashMap<Text, (String, String)>);

impl KernelNames {
    /// `launched` holds pairs of process number and symbol.
    pub fn new(catalog: &Catalog, launched: HashSet<(usize, SymbolId)>) -> Self {
        let symbols = launched
            .iter()
            .filter_map(|(process, id)| catalog.processes[*process].symbols.get(id));
        let mut mangled: Vec<_> = symbols.map(|symbol| symbol.name.clone()).collect();
        mangled.sort();
        mangled.dedup();
        let names = Name::of_kernels(&mangled);
        let labels = names::labels(&names, LABEL_COLUMNS).into_iter();
        let forms = labels.zip(names.into_iter().map(|name| name.full));
        Self(mangled.into_iter().zip(forms).collect())
    }
}

/// Describes the activity of one process.
#[derive(Clone, Copy)]
pub struct Describer<'a> {
    pub process: &'a TracedProcess,
    pub gpus: &'a Gpus,
    pub kernel_names: &'a KernelNames,
}

fn number<'a>(name: &'static str, value: Option<impl Into<i64>>) -> Argument<'a> {
    (name, value.map(|value| Value::Number(value.into())))
}

fn text<'a>(name: &'static str, value: impl Into<Cow<'a, str>>) -> Argument<'a> {
    let value = Some(value.into()).filter(|value| !value.is_empty());
    (name, value.map(Value::Text))
}

fn flag<'a>(name: &'static str, value: bool) -> Argument<'a> {
    (name, Some(Value::Flag(value)))
}

impl<'a> Describer<'a> {
    pub fn symbol(self, kernel: &Kernel) -> Option<&'a Symbol> {
        self.process.symbols.get(&kernel.symbol?)
    }

    /// The number that the program knows a device by.
    pub fn index(self, device: Option<DeviceId>) -> Option<u32> {
        self.process.devices.get(&device?)?.index
    }

    pub fn identity(self, device: Option<DeviceId>) -> Option<&'a str> {
        Some(&self.gpus.get(self.process, device?)?.identity)
    }

    pub fn call(self, call: &Call) -> Slice<'a> {
        let function = self.process.functions.get(&call.function);
        Slice {
            category: "call",
            name: function.map_or(UNKNOWN_FUNCTION.into(), |function| {
                function.name.to_string_lossy()
            }),
            arguments: vec![
                number("correlation", Some(call.correlation.0.cast_signed())),
                number("status", call.status),
                flag("unfinished", call.span.end.is_none()),
            ],
            ..Slice::default()
        }
    }

    pub fn kernel(self, kernel: &Kernel) -> Slice<'a> {
        let symbol = self.symbol(kernel);
        let names = symbol.and_then(|symbol| self.kernel_names.0.get(&symbol.name));
        let triple = |[x, y, z]: [u32; 3]| format!("{x} x {y} x {z}");
        let mut arguments = vec![
            text("name", names.map_or("", |(_, full)| full)),
            text(
                "mangled",
                symbol
                    .map(|symbol| symbol.name.to_string_lossy())
                    .unwrap_or_default(),
            ),
            text("blocks", triple(kernel.blocks)),
            text("threads", triple(kernel.threads)),
            number("shared_bytes", Some(kernel.shared_bytes)),
            number("scratch_bytes", Some(kernel.scratch_bytes)),
            number(
                "registers",
                symbol.and_then(|symbol| symbol.vector_registers),
            ),
            number(
                "accumulation_registers",
                symbol.and_then(|symbol| symbol.accumulation_registers),
            ),
            number(
                "scalar_registers",
                symbol.and_then(|symbol| symbol.scalar_registers),
            ),
            number("wave_size", symbol.and_then(|symbol| symbol.wave_size)),
            flag("cooperative", kernel.cooperative),
        ];
        arguments.extend(self.work(&kernel.work));
        let is_internal = symbol.is_some_and(|symbol| symbol.internal);
        Slice {
            category: if is_internal {
                "internal_kernel"
            } else {
                "kernel"
            },
            name: names.map_or(UNKNOWN_KERNEL, |(label, _)| label).into(),
            arguments,
            ..Slice::default()
        }
    }

    pub fn transfer(self, transfer: &Transfer) -> Slice<'a> {
        let Transfer {
            source,
            destination,
            ..
        } = transfer;
        let address =
            |place: &wavescope_trace::Place| place.address.map(|address| Value::Address(address.0));
        let mut arguments = vec![
            number("bytes", transfer.bytes.map(u64::cast_signed)),
            text("destination_space", destination.space.as_str()),
            number("destination_device", self.index(destination.device)),
            ("destination_address", address(destination)),
        ];
        arguments.extend(self.work(&transfer.work));
        let (category, name) = if transfer.is_fill {
            ("fill", names::FILL.into())
        } else {
            arguments.extend([
                text("direction", transfer.direction.as_str()),
                text("source_space", source.space.as_str()),
                number("source_device", self.index(source.device)),
                ("source_address", address(source)),
            ]);
            (
                "copy",
                format!("copy {}", names::of_copy(transfer.direction)).into(),
            )
        };
        Slice {
            category,
            name,
            arguments,
            ..Slice::default()
        }
    }

    fn work(self, work: &Work) -> [Argument<'a>; 10] {
        [
            number("correlation", work.correlation.map(|id| id.0.cast_signed())),
            number("device", self.index(work.device)),
            text("gpu", self.identity(work.device).unwrap_or_default()),
            number("stream", work.stream.map(|id| id.0)),
            number("queue", work.queue.map(|id| id.0)),
            number("graph", work.graph.map(|id| id.0)),
            number("replay", work.replay),
            number("node", work.node),
            text("timing", work.span.end.map_or("", |_| work.timing.as_str())),
            flag("unfinished", work.span.end.is_none()),
        ]
    }
}

pub fn range(range: &Range) -> Slice<'_> {
    Slice {
        category: "range",
        name: range.name.to_string_lossy(),
        arguments: vec![
            text("domain", range.domain.to_string_lossy()),
            number("depth", range.depth),
            number("tid", Some(range.thread.0)),
            flag("unfinished", range.span.end.is_none()),
        ],
        ..Slice::default()
    }
}

pub fn mark(mark: &Mark) -> Slice<'_> {
    Slice {
        category: "mark",
        name: mark.name.to_string_lossy(),
        arguments: vec![text("domain", mark.domain.to_string_lossy())],
        ..Slice::default()
    }
}
