//! The tables of what exists, which are filled from the catalog once the trace has been read.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rusqlite::Result;
use wavescope_trace::{Subject, ThreadId};

use super::{Tables, Threads, execute, insert, known, nonzero, pid};
use crate::names::Name;
use crate::terminal::command_line;
use crate::{Catalog, Gpus, TraceFile, TracedProcess};

impl Tables<'_> {
    pub fn fill_state(&self, catalog: &Catalog, mut threads: Threads) -> Result<()> {
        let gpus = catalog.gpus();
        self.fill_symbols(catalog)?;
        for process in &catalog.processes {
            let file = catalog.file_of(process);
            self.fill_process(process, file)?;
            self.fill_devices(process, file, &gpus)?;
            self.fill_threads(process, threads.remove(&process.number).unwrap_or_default())?;
            self.fill_streams(process)?;
            self.fill_code_objects(process)?;
            self.fill_sites(process)?;
            self.fill_remarks(process)?;
        }
        catalog
            .files
            .iter()
            .try_for_each(|file| self.fill_file(file))
    }

    fn fill_file(&self, file: &TraceFile) -> Result<()> {
        let (run, end) = (file.run.as_ref(), file.end.as_ref());
        insert!(
            self.table("files")?,
            file.path.display().to_string(),
            known(&file.host()),
            file.rank(),
            run.and_then(|run| known(&run.command)).map(command_line),
            file.start_ns(),
            end.map(|end| file.aligned(end.time)),
            end.and_then(|end| end.status),
            end.and_then(|end| end.signal),
            file.report.complete,
            file.report
                .damage
                .iter()
                .map(|damage| damage.bytes)
                .sum::<u64>(),
            run.and_then(|run| known(&run.traced)),
            run.and_then(|run| known(&run.clock)),
            run.and_then(|run| nonzero(run.wall_clock_ns)),
            run.map(|run| &run.producer),
        )
    }

    fn fill_process(&self, process: &TracedProcess, file: &TraceFile) -> Result<()> {
        let Some(record) = &process.record else {
            return Ok(());
        };
        let end = process.end.as_ref();
        insert!(
            self.table("processes")?,
            pid(process),
            nonzero(record.parent),
            known(&record.command).map(command_line),
            end.map(|end| end.ending.as_str()),
            known(&file.host()),
            file.rank(),
            process.label(Subject::Process, 0),
            process.aligned(record.time),
            end.map(|end| process.aligned(end.time)),
            file.path.display().to_string(),
            process.number,
        )
    }

    fn fill_devices(&self, process: &TracedProcess, file: &TraceFile, gpus: &Gpus) -> Result<()> {
        let mut table = self.table("_devices")?;
        process.devices.values().try_for_each(|device| {
            insert!(
                table,
                pid(process),
                device.index,
                gpus.get(process, device.id).map(|gpu| &gpu.identity),
                known(&device.name),
                known(&device.architecture),
                known(&device.pci_address),
                known(&device.uuid),
                device.is_virtual,
                known(&device.vendor),
                nonzero(device.compute_units),
                nonzero(device.wave_size),
                nonzero(device.waves_per_unit),
                nonzero(device.clock_mhz),
                nonzero(device.memory_bytes),
                process.label(Subject::Device, device.id.0),
                known(&file.host()),
                process.number,
                device.id,
            )
        })
    }

    fn fill_threads(&self, process: &TracedProcess, active: HashSet<ThreadId>) -> Result<()> {
        let mut table = self.table("threads")?;
        let mut threads: BTreeSet<_> = active.into_iter().map(|thread| thread.0).collect();
        let named = process
            .labels
            .keys()
            .filter(|(subject, _)| *subject == Subject::Thread);
        threads.extend(named.map(|&(_, id)| id));
        threads.into_iter().try_for_each(|tid| {
            insert!(
                table,
                pid(process),
                tid,
                process.label(Subject::Thread, tid),
                process.number
            )
        })
    }

    fn fill_streams(&self, process: &TracedProcess) -> Result<()> {
        let mut table = self.table("streams")?;
        process.streams.values().try_for_each(|stream| {
            let name = process.label(Subject::Stream, stream.id.0);
            insert!(
                table,
                pid(process),
                stream.id,
                name,
                stream.handle,
                process.number
            )
        })
    }

    fn fill_code_objects(&self, process: &TracedProcess) -> Result<()> {
        let mut table = self.table("code_objects")?;
        process
            .code_objects
            .values()
            .try_for_each(|(object, unloaded)| {
                insert!(
                    table,
                    pid(process),
                    object.id,
                    object.device.and_then(|id| process.devices.get(&id)?.index),
                    object.uri,
                    object.address,
                    object.bytes,
                    process.aligned(object.time),
                    unloaded.map(|time| process.aligned(time)),
                    process.number,
                )
            })
    }

    fn fill_symbols(&self, catalog: &Catalog) -> Result<()> {
        let mut table = self.table("symbols")?;
        if table.0.is_none() {
            return Ok(());
        }
        let mut symbols = catalog.processes.iter().flat_map(|process| {
            process
                .symbols
                .values()
                .map(move |symbol| (process, symbol))
        });
        let mangled: HashSet<_> = symbols.clone().map(|(_, symbol)| &symbol.name).collect();
        let names: HashMap<_, _> = mangled
            .iter()
            .zip(Name::of_kernels(mangled.iter().copied()))
            .collect();
        symbols.try_for_each(|(process, symbol)| {
            let name = &names[&&symbol.name];
            insert!(
                table,
                pid(process),
                symbol.id,
                symbol.code_object,
                name.full,
                symbol.name,
                (symbol.address.0 != 0).then_some(symbol.address),
                symbol.internal,
                symbol.vector_registers,
                symbol.accumulation_registers,
                symbol.scalar_registers,
                symbol.wave_size,
                symbol.argument_bytes,
                process.knows_shared_bytes().then_some(symbol.shared_bytes),
                process
                    .knows_scratch_bytes()
                    .then_some(symbol.scratch_bytes),
                name.short,
                process.number,
            )
        })
    }

    fn fill_sites(&self, process: &TracedProcess) -> Result<()> {
        let mut table = self.table("_sites")?;
        if table.0.is_none() {
            return Ok(());
        }
        let names = Name::of_kernels(process.sites.values().map(|site| &site.function));
        let mut sites = process.sites.values().zip(names);
        sites.try_for_each(|(site, name)| {
            let name = known(&site.function).map(|_| &name);
            insert!(
                table,
                process.number,
                site.id,
                name.map(|name| &name.full),
                name.map(|name| &name.short),
                known(&site.function),
                site.offset,
                known(&site.file),
                site.line,
                site.code_object,
            )
        })
    }

    fn fill_remarks(&self, process: &TracedProcess) -> Result<()> {
        let (pid, number) = (
            pid(process),
            process.record.as_ref().map(|_| process.number),
        );
        let mut table = self.table("runtimes")?;
        for runtime in &process.runtimes {
            insert!(
                table,
                pid,
                runtime.name,
                runtime.path,
                runtime.way_in,
                number
            )?;
        }
        let mut table = self.table("notices")?;
        for notice in &process.notices {
            insert!(
                table,
                pid,
                notice.severity.as_str(),
                notice.topic,
                notice.message,
                number
            )?;
        }
        let mut table = self.table("losses")?;
        for (cause, count) in &process.losses {
            insert!(table, pid, cause, count, number)?;
        }
        Ok(())
    }
}
