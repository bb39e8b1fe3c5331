//! The result files of `rocprof` and `rocprofv2`.

pub mod v1;
pub mod v2;

use super::Domain;
use super::run::{Detail, Dispatch, Row, Scope};
use super::text::Table;

/// Both tools give a dispatch one row, with a column for each counter.
struct CounterColumns<'a> {
    scope: &'a Scope<'a>,
    are_counted: bool,
}

impl<'a> CounterColumns<'a> {
    fn new(scope: &'a Scope) -> Self {
        let are_counted =
            scope.options.wants(Domain::Counters) && !scope.process().counters.is_empty();
        Self { scope, are_counted }
    }

    /// The dispatch, if this is the row that stands for it.
    fn dispatch<'row>(&self, row: &Row<'row>) -> Option<&'row Dispatch<'row>> {
        match row.detail {
            Detail::Counters(dispatch) => Some(dispatch),
            Detail::Kernel(dispatch) if !self.are_counted => Some(dispatch),
            _ => None,
        }
    }

    fn all(&self) -> impl Iterator<Item = &'a wavescope_trace::Counter> {
        self.scope
            .process()
            .counters
            .values()
            .filter(|_| self.are_counted)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.all().map(|counter| counter.name.to_string())
    }

    /// A counter that is not available leaves its field empty.
    fn write(&self, table: &mut Table, dispatch: &Dispatch, format: impl Fn(f64) -> String) {
        for counter in self.all() {
            let found = dispatch.counters.iter().find(|(id, ..)| *id == counter.id);
            table.bare(found.map(|&(.., value)| format(value)).unwrap_or_default());
        }
    }
}

/// Grid, workgroup, LDS, scratch, the three sorts of register, and wave size.
fn launch_columns(table: &mut Table, dispatch: &Dispatch) {
    let of_device = dispatch.launch.agent.properties.get("wave_front_size");
    let wave_size = dispatch
        .symbol
        .symbol
        .wave_size
        .map_or(of_device, u64::from);
    table
        .numbers(dispatch.sizes())
        .numbers(dispatch.resources())
        .number(wave_size);
}

/// What roctracer calls the copies of [`COPY_OPERATIONS`](super::run::COPY_OPERATIONS).
fn copy_name(operation: &str) -> &'static str {
    match operation {
        "MEMORY_COPY_HOST_TO_HOST" => "CopyHostToHost",
        "MEMORY_COPY_HOST_TO_DEVICE" => "CopyHostToDevice",
        "MEMORY_COPY_DEVICE_TO_HOST" => "CopyDeviceToHost",
        "MEMORY_COPY_DEVICE_TO_DEVICE" => "CopyDeviceToDevice",
        _ => "Copy",
    }
}
