//! The part of a tool's library that turns records into calls of its methods.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use wavescope_probe::lock;

use crate::abi::Record;
use crate::{Event, Function, FunctionId, Symbol, SymbolId, Tool};

/// A tool, and the names that its records refer to.
pub struct Runner<T> {
    tool: OnceLock<T>,
    is_over: AtomicBool,
    /// A symbol stays after its unloading, since ids are not reused and its kernels may still run.
    symbols: Mutex<BTreeMap<SymbolId, Arc<Symbol>>>,
    functions: Mutex<BTreeMap<FunctionId, Arc<Function>>>,
}

impl<T: Tool> Runner<T> {
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self {
            tool: OnceLock::new(),
            is_over: AtomicBool::new(false),
            symbols: Mutex::new(BTreeMap::new()),
            functions: Mutex::new(BTreeMap::new()),
        }
    }

    pub fn receive(&self, record: Record<'_>) {
        self.run(|tool| {
            if let Some(event) = record.read() {
                self.route(tool, event);
            }
        });
    }

    pub fn finish(&self) {
        self.run(|tool| {
            self.is_over.store(true, Relaxed);
            tool.finish();
        });
    }

    fn run(&self, step: impl FnOnce(&T)) {
        let step = AssertUnwindSafe(|| step(self.tool.get_or_init(T::default)));
        if !self.is_over.load(Relaxed)
            && catch_unwind(step).is_err()
            && !self.is_over.swap(true, Relaxed)
        {
            complain::<T>("it panicked, and is told nothing more");
        }
    }

    fn route(&self, tool: &T, event: Event) {
        match &event {
            Event::Kernel(kernel) => {
                let symbol = kernel
                    .symbol
                    .and_then(|id| lock(&self.symbols).get(&id).cloned());
                tool.kernel(kernel, symbol.as_deref());
            }
            Event::Call(call) => {
                let function = lock(&self.functions).get(&call.function).cloned();
                tool.call(call, &function.unwrap_or_default());
            }
            Event::Transfer(transfer) => tool.transfer(transfer),
            Event::Memory(memory) => tool.memory(memory),
            Event::Collective(collective) => tool.collective(collective),
            Event::Range(range) => tool.range(range),
            Event::Mark(mark) => tool.mark(mark),
            Event::Notice(notice) => tool.notice(notice),
            Event::Function(function) => {
                lock(&self.functions).insert(function.id, function.clone().into());
            }
            Event::Symbol(symbol) => {
                lock(&self.symbols).insert(symbol.id, symbol.clone().into());
                tool.definition(&event);
            }
            _ if event.kind() < wavescope_trace::FIRST_ACTIVITY_KIND => tool.definition(&event),
            _ => {}
        }
    }
}

/// Prints a warning that concerns the tool `T`.
pub fn complain<T>(message: impl Display) {
    let line = format!(
        "wavescope: warning: tool {}: {message}\n",
        std::any::type_name::<T>()
    );
    _ = std::io::stderr().write_all(line.as_bytes());
}
