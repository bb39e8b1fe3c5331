//! The files of `rocprofv2`'s `file` plugin. For the prefix `DIR/X` they are `DIR/results_X.csv`,
//! `DIR/hip_api_trace_X.csv` and so on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use super::{CounterColumns, copy_name, launch_columns};
use crate::amd::domain::Group;
use crate::amd::run::{Detail, Marker, Row, Scope};
use crate::amd::statistics::Statistics;
use crate::amd::text::Table;
use crate::amd::{Files, Sink};

const CALLS: &str = "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID";

#[derive(Clone, Copy)]
enum File {
    Results,
    Hip,
    Hsa,
    Activity,
    Copies,
    Markers,
}

impl File {
    fn name_and_columns(self) -> [&'static str; 2] {
        match self {
            Self::Results => [
                "results_",
                "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,\
                 Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,\
                 Start_Timestamp,End_Timestamp,Correlation_ID",
            ],
            Self::Hip => ["hip_api_trace_", CALLS],
            Self::Hsa => ["hsa_api_trace_", CALLS],
            Self::Activity => [
                "hcc_ops_trace_",
                "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID",
            ],
            Self::Copies => [
                "async_copy_trace_",
                "Domain,Operation,Start_Timestamp,Stop_Timestamp,Correlation_ID",
            ],
            Self::Markers => ["roctx_trace_", "Domain,ROCTX_ID,Message,Timestamp"],
        }
    }
}

pub struct V2<'a> {
    scope: &'a Scope<'a>,
    files: &'a Files<'a>,
    counters: CounterColumns<'a>,
    tables: [Option<Table<'a>>; File::Markers as usize + 1],
    /// The end of a range is a row of its own, with the same id and no message.
    ends: BinaryHeap<Reverse<(u64, Reverse<u64>)>>,
    /// Whether GPU work is HIP's activity, HSA's, or both.
    has_hip: bool,
    has_hsa: bool,
}

impl<'a> V2<'a> {
    pub fn new(scope: &'a Scope, files: &'a Files) -> Self {
        let options = scope.options;
        Self {
            scope,
            files,
            counters: CounterColumns::new(scope),
            tables: Default::default(),
            ends: BinaryHeap::new(),
            has_hip: options.wants(crate::amd::Domain::HipRuntime),
            has_hsa: options.wants(crate::amd::Domain::HsaCore),
        }
    }

    fn table(&mut self, file: File) -> io::Result<&mut Table<'a>> {
        let absent = match &mut self.tables[file as usize] {
            Some(table) => return Ok(table),
            absent => absent,
        };
        let [name, columns] = file.name_and_columns();
        let mut table = Table::new(self.files, self.files.create_between(name, ".csv")?);
        table.bare(columns);
        for counter in self
            .counters
            .names()
            .filter(|_| matches!(file, File::Results))
        {
            table.plain(&counter);
        }
        // An empty line follows the header.
        table.end_row()?;
        table.bare("").end_row()?;
        Ok(absent.insert(table))
    }

    fn ends_until(&mut self, time: u64) -> io::Result<()> {
        while let Some(&Reverse((end, Reverse(id)))) = self.ends.peek()
            && end <= time
        {
            self.ends.pop();
            let table = self.table(File::Markers)?;
            table
                .bare("ROCTX_DOMAIN")
                .number(id)
                .bare("")
                .number(end)
                .end_row()?;
        }
        Ok(())
    }
}

impl Sink for V2<'_> {
    fn row(&mut self, row: &Row) -> io::Result<()> {
        let (scope, ending) = (self.scope, [row.start, row.end, row.correlation]);
        let name = scope.names.get(row.name);
        if let Some(dispatch) = self.counters.dispatch(row) {
            let (counters, launch) = (CounterColumns::new(scope), dispatch.launch);
            let table = self.table(File::Results)?.number(dispatch.id - 1);
            table.numbers([launch.agent.node, launch.queue, scope.pid, row.thread]);
            launch_columns(table, dispatch);
            counters.write(table.text(name).numbers(ending), dispatch, |value| {
                format!("{value:.6}")
            });
            table.end_row()?;
        }
        match (row.detail, row.domain.group()) {
            (Detail::Call { .. }, Group::Hip) => self
                .table(File::Hip)?
                .bare("HIP_API_DOMAIN")
                .text(name)
                .numbers(ending)
                .end_row(),
            (Detail::Call { .. }, Group::Hsa) => self
                .table(File::Hsa)?
                .bare("HSA_API_DOMAIN")
                .text(name)
                .numbers(ending)
                .end_row(),
            (Detail::Marker(marker), _) => {
                self.ends_until(row.start)?;
                if marker != Marker::Mark {
                    self.ends.push(Reverse((row.end, Reverse(row.correlation))));
                }
                let table = self.table(File::Markers)?.bare("ROCTX_DOMAIN");
                table
                    .number(row.correlation)
                    .text(name)
                    .number(row.start)
                    .end_row()
            }
            (Detail::Kernel(dispatch), _) if self.has_hip => {
                let table = self.table(File::Activity)?.bare("HIP_OPS_DOMAIN");
                match dispatch.fill {
                    Some(_) => table.word("FillBuffer").bare(""),
                    None => table.word("KernelExecution").text(name),
                };
                table.numbers(ending).end_row()
            }
            (Detail::Copy(_), _) => {
                if self.has_hip {
                    let table = self.table(File::Activity)?.bare("HIP_OPS_DOMAIN");
                    table
                        .word(copy_name(name))
                        .bare("")
                        .numbers(ending)
                        .end_row()?;
                }
                if self.has_hsa || !self.has_hip {
                    let table = self.table(File::Copies)?.bare("HSA_OPS_DOMAIN");
                    table.word("COPY").numbers(ending).end_row()?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn finish(mut self: Box<Self>, _: &Statistics) -> io::Result<()> {
        self.ends_until(u64::MAX)?;
        self.tables
            .into_iter()
            .flatten()
            .try_for_each(Table::finish)
    }
}
