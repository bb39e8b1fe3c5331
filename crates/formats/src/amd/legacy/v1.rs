//! `rocprof`'s files: `X.csv`, and with statistics `X.stats.csv` and its like, and `X.json`.

use std::io;

use super::{CounterColumns, copy_name, launch_columns};
use crate::amd::chrome::Chrome;
use crate::amd::domain::Group;
use crate::amd::run::{Row, Scope};
use crate::amd::statistics::{Statistics, ranked};
use crate::amd::text::Table;
use crate::amd::{Files, Sink};

const KERNELS: &str = "Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,\
    arch_vgpr,accum_vgpr,sgpr,wave_size,sig,obj";
const STATISTICS: &str = "Name,Calls,TotalDurationNs,AverageNs,Percentage";

pub struct V1<'a> {
    scope: &'a Scope<'a>,
    files: &'a Files<'a>,
    counters: CounterColumns<'a>,
    kernels: Table<'a>,
    timeline: Option<Box<Chrome<'a>>>,
    /// How many dispatches each queue has had.
    queues: Vec<u64>,
}

impl<'a> V1<'a> {
    pub fn new(scope: &'a Scope, files: &'a Files) -> io::Result<Self> {
        let (options, counters) = (scope.options, CounterColumns::new(scope));
        let times = match (options.stats, options.timestamps) {
            (true, _) => "DispatchNs,BeginNs,EndNs,CompleteNs,DurationNs",
            (false, true) => "DispatchNs,BeginNs,EndNs,CompleteNs",
            (false, false) => "",
        };
        let mut kernels = Table::new(files, files.create(".csv")?);
        let columns = KERNELS.split(',').map(String::from).chain(counters.names());
        for column in columns.chain(times.split_terminator(',').map(String::from)) {
            // Only the pass that makes statistics quotes them.
            match options.stats {
                true => kernels.text(&column),
                false => kernels.plain(&column),
            };
        }
        kernels.end_row()?;
        let timeline = options.stats.then(|| files.create(".json")).transpose()?;
        Ok(Self {
            scope,
            files,
            counters,
            kernels,
            timeline: timeline.map(|output| Box::new(Chrome::new(scope, output))),
            queues: Vec::new(),
        })
    }
}

impl Sink for V1<'_> {
    fn row(&mut self, row: &Row) -> io::Result<()> {
        if let Some(timeline) = &mut self.timeline {
            timeline.row(row)?;
        }
        let Some(dispatch) = self.counters.dispatch(row) else {
            return Ok(());
        };
        let (table, launch, options) = (&mut self.kernels, dispatch.launch, self.scope.options);
        let queue = launch.queue.saturating_sub(1) as usize;
        self.queues.resize(self.queues.len().max(queue + 1), 0);
        table
            .number(dispatch.id - 1)
            .text(self.scope.names.get(row.name));
        table
            .number(launch.agent.node)
            .number(queue)
            .number(self.queues[queue]);
        self.queues[queue] += 1;
        launch_columns(table.numbers([self.scope.pid, row.thread]), dispatch);
        table
            .bare("0x0")
            .bare(format_args!("{:#x}", dispatch.symbol.symbol.address.0));
        self.counters
            .write(table, dispatch, |value| match value.fract() {
                0.0 => format!("{value:.0}"),
                _ => format!("{value:.10}"),
            });
        if options.stats || options.timestamps {
            table.numbers([launch.time, row.start, row.end, row.end]);
        }
        table
            .numbers(options.stats.then(|| row.duration()))
            .end_row()
    }

    fn finish(self: Box<Self>, statistics: &Statistics) -> io::Result<()> {
        for (whole, lines) in statistics.groups(&self.scope.names) {
            let ending = match whole.group {
                Group::Kernel => ".stats.csv",
                Group::Hip => ".hip_stats.csv",
                Group::Hsa => ".hsa_stats.csv",
                Group::MemoryCopy => ".copy_stats.csv",
                _ => continue,
            };
            let mut table = Table::create(self.files, ending, STATISTICS)?;
            for (line, percent) in ranked(lines) {
                let is_copy = line.group == Group::MemoryCopy;
                table.text(if is_copy {
                    copy_name(line.name)
                } else {
                    line.name
                });
                table.numbers([line.calls, line.total, line.total / line.calls]);
                table.bare(format_args!("{percent:?}")).end_row()?;
            }
            table.finish()?;
        }
        if let Some(timeline) = self.timeline {
            timeline.finish(statistics)?;
        }
        self.kernels.finish()
    }
}
