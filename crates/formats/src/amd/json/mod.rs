//! rocprofv3's JSON file.
//!
//! Each domain has a list of its own. The longest goes straight to the file, and the others wait
//! in temporary ones.

pub mod objects;

use std::collections::BTreeSet;
use std::io;

use serde_json::{Value, json};
use wavescope_trace::{CodeObject, Samples, SiteId};

use super::domain::Group;
use super::kinds::{self, Operations};
use super::run::{Detail, Dispatch, KernelSymbol, Row, Scope};
use super::statistics::Statistics;
use super::text::{Integer, Output};
use super::{Files, Sink};

/// The lists in `buffer_records`.
const BUFFERED: [(Group, &str); 10] = [
    (Group::Kernel, "kernel_dispatch"),
    (Group::Hip, "hip_api"),
    (Group::Hsa, "hsa_api"),
    (Group::Marker, "marker_api"),
    (Group::Rccl, "rccl_api"),
    (Group::MemoryCopy, "memory_copy"),
    (Group::MemoryAllocation, "memory_allocation"),
    (Group::RocDecode, "rocdecode_api"),
    (Group::RocJpeg, "rocjpeg_api"),
    (Group::PcSampling, "pc_sample_host_trap"),
];

/// The lists that follow those of the groups.
const MARKER_NAMES: usize = Group::COUNT;
const STALLS: usize = Group::COUNT + 1;

pub struct Json<'a> {
    scope: &'a Scope<'a>,
    files: &'a Files<'a>,
    output: Output,
    longest: usize,
    is_longest_begun: bool,
    waiting: [Option<Output>; STALLS + 1],
    operations: Operations,
    /// The names of the ranges that kernels are called by.
    renamings: BTreeSet<u32>,
    sites: Vec<SiteId>,
}

impl<'a> Json<'a> {
    pub fn new(scope: &'a Scope, files: &'a Files) -> io::Result<Self> {
        let longest = BUFFERED
            .iter()
            .max_by_key(|(group, _)| scope.counts[*group as usize]);
        let (longest, key) = longest.expect("there are lists");
        let mut output = files.create("_results.json")?;
        output
            .raw("{\"rocprofiler-sdk-tool\":[{\"metadata\":")
            .display(objects::metadata(scope));
        output.raw(",\"buffer_records\":{\"").raw(key).raw("\":[");
        let mut sites: Vec<_> = scope.process().sites.keys().copied().collect();
        sites.sort_unstable();
        Ok(Self {
            scope,
            files,
            output,
            longest: *longest as usize,
            is_longest_begun: false,
            waiting: Default::default(),
            operations: Operations::default(),
            renamings: BTreeSet::new(),
            sites,
        })
    }

    /// Where a list's next item goes.
    #[inline]
    fn item(&mut self, list: usize) -> io::Result<&mut Output> {
        if list == self.longest {
            let is_begun = std::mem::replace(&mut self.is_longest_begun, true);
            return Ok(self.output.raw(if is_begun { ",\n" } else { "" }));
        }
        Ok(match &mut self.waiting[list] {
            Some(output) => output.raw(",\n"),
            absent => absent.insert(Output::new(self.files.unnamed()?.into_file())),
        })
    }

    fn list(&mut self, before: &str, key: &str, list: usize) -> io::Result<()> {
        self.output.raw(before).quoted(key).raw(":[");
        if let Some(waiting) = self.waiting[list].take() {
            self.output.append(waiting)?;
        }
        self.output.raw("]");
        Ok(())
    }

    fn samples(&mut self, samples: &Samples, time: u64) -> io::Result<()> {
        let site = self.scope.process().sites.get(&samples.site);
        let code_object = site.and_then(|site| self.scope.code_object_id(site.code_object?));
        let mut record = json!({
            "pc": {
                "code_object_id": code_object.unwrap_or(0),
                "code_object_offset": site.map_or(0, |site| site.offset),
            },
            "exec_mask": 0,
            "timestamp": time,
            "dispatch_id": 0,
            "corr_id": {"internal": 0, "external": 0},
        });
        let mut list = Group::PcSampling as usize;
        if !samples.stall.is_empty() {
            record["snapshot"] = json!({"stall_reason": samples.stall.to_string_lossy()});
            list = STALLS;
        }
        let index = self
            .sites
            .binary_search(&samples.site)
            .map_or(-1, |index| index as i64);
        let item = json!({"record": record, "inst_index": index}).to_string();
        super::samples::rows(samples)?.try_for_each(|_| self.item(list)?.raw(&item).end_row())
    }

    /// The lists that name things, apart from markers.
    fn strings(&self) -> Value {
        let names = &self.scope.names;
        let renaming =
            |&name: &u32| json!({"key": name + 1, "value": names.get(super::run::NameId(name))});
        let sites = self
            .sites
            .iter()
            .map(|&site| self.scope.describe_site(site));
        let (instructions, comments): (Vec<String>, Vec<String>) = sites
            .map(|[instruction, comment]| (instruction, comment))
            .unzip();
        json!({
            "callback_records": self.operations.describe(kinds::CALLBACKS, names),
            "buffer_records": self.operations.describe(kinds::BUFFERED, names),
            "correlation_id": {"external": self.renamings.iter().map(renaming).collect::<Value>()},
            "counters": {"dimension_ids": [objects::dimension()]},
            "pc_sample_instructions": instructions,
            "pc_sample_comments": comments,
            "att_filenames": [],
            "code_object_snapshot_filenames": [""],
        })
    }

    fn catalogue(&self, statistics: &Statistics) -> Value {
        let (scope, process) = (self.scope, self.scope.process());
        let counters = scope.agents.in_use().flat_map(|agent| {
            (process.counters.values()).map(|counter| objects::counter(counter, agent))
        });
        let code_objects = (process.code_objects.values().zip(1..))
            .map(|((object, _), id)| objects::code_object(id, object, scope));
        let no_object = objects::blank(objects::code_object(0, &CodeObject::default(), scope));
        let kernels = scope
            .kernels
            .iter()
            .map(|kernel| objects::kernel_symbol(kernel, scope));
        let no_kernel = objects::blank(objects::kernel_symbol(&KernelSymbol::blank(), scope));
        let summary = statistics
            .groups(&scope.names)
            .into_iter()
            .map(|(whole, mut lines)| {
                lines.sort_by_key(|line| line.name);
                let mut stats = objects::statistics(&whole);
                let operations = lines
                    .iter()
                    .map(|line| json!({"key": line.name, "value": objects::statistics(line)}));
                stats["operations"] = operations.collect();
                json!({"domain": whole.name, "stats": stats})
            });
        let code_objects: Value = [no_object].into_iter().chain(code_objects).collect();
        let kernels: Value = [no_kernel].into_iter().chain(kernels).collect();
        json!({
            "agents": scope.agents.0.iter().map(objects::agent).collect::<Value>(),
            "counters": counters.collect::<Value>(),
            "code_objects": code_objects,
            "kernel_symbols": kernels,
            "host_functions": [objects::blank_host_function()],
            "summary": summary.collect::<Value>(),
        })
    }

    /// Adds the fields of an object to the one that is open.
    fn fields(&mut self, object: &Value) {
        for (key, value) in object.as_object().into_iter().flatten() {
            self.output.raw(",\n").quoted(key).raw(":").display(value);
        }
    }
}

fn handle(output: &mut Output, key: &str, handle: impl Integer) {
    output
        .raw(",\"")
        .raw(key)
        .raw("\":{\"handle\":")
        .number(handle)
        .raw("}");
}

fn dispatch_info(output: &mut Output, dispatch: &Dispatch) {
    output.raw(",\"dispatch_info\":{\"size\":72");
    handle(output, "agent_id", dispatch.launch.agent.handle());
    handle(output, "queue_id", dispatch.launch.queue);
    output
        .field("kernel_id", dispatch.symbol.id)
        .field("dispatch_id", dispatch.id);
    output.field("private_segment_size", dispatch.kernel.scratch_bytes);
    output.field("group_segment_size", dispatch.kernel.shared_bytes);
    let workgroup = dispatch.kernel.threads.map(u64::from);
    for (key, [x, y, z]) in [
        ("workgroup_size", workgroup),
        ("grid_size", dispatch.grid()),
    ] {
        output
            .raw(",\"")
            .raw(key)
            .raw("\":{\"x\":")
            .number(x)
            .field("y", y)
            .field("z", z)
            .raw("}");
    }
    output.raw("}");
}

impl Sink for Json<'_> {
    fn row(&mut self, row: &Row) -> io::Result<()> {
        let (scope, group) = (self.scope, row.domain.group());
        let mut external = 0;
        let size = match row.detail {
            Detail::Samples(samples) => return self.samples(samples, row.start),
            Detail::Marker(_) => {
                let item = self
                    .item(MARKER_NAMES)?
                    .raw("{\"key\":")
                    .number(row.correlation);
                item.raw(",\"value\":")
                    .quoted(scope.names.get(row.name))
                    .raw("}")
                    .end_row()?;
                "{\"size\":64"
            }
            Detail::Kernel(dispatch) | Detail::Counters(dispatch) => {
                if row.name != dispatch.symbol.name {
                    self.renamings.insert(row.name.0);
                    external = row.name.0 + 1;
                }
                if group == Group::Kernel {
                    "{\"size\":184"
                } else {
                    "{\"size\":168"
                }
            }
            Detail::Call { .. } if group == Group::Hip => "{\"size\":176",
            Detail::Call { .. } => "{\"size\":64",
            Detail::Copy(_) => "{\"size\":96",
            Detail::Memory(..) => "{\"size\":88",
        };
        let operation = self.operations.id(row);
        let output = self.item(group as usize)?;
        if group == Group::Counters {
            output
                .raw("{\"thread_id\":")
                .number(row.thread)
                .raw(",\"dispatch_data\":")
                .raw(size);
        } else {
            output
                .raw(size)
                .field("kind", kinds::id(row.domain))
                .field("operation", operation);
            output.field("thread_id", row.thread);
        }
        output
            .raw(",\"correlation_id\":{\"internal\":")
            .number(row.correlation)
            .field("external", external);
        if !matches!(group, Group::Kernel | Group::Counters | Group::MemoryCopy) {
            output.field("ancestor", row.ancestor);
        }
        output
            .raw("}")
            .field("start_timestamp", row.start)
            .field("end_timestamp", row.end);
        match row.detail {
            Detail::Call { status, .. } if group == Group::Hip => {
                output.raw(",\"args\":[],\"retval\":{\"uint64_t_retval\":");
                output.number(status.unwrap_or(0).cast_unsigned()).raw("}");
                handle(output, "stream_id", 0);
            }
            Detail::Kernel(dispatch) => {
                dispatch_info(output, dispatch);
                handle(output, "stream_id", dispatch.launch.stream);
            }
            Detail::Counters(dispatch) => {
                dispatch_info(output, dispatch);
                let records = dispatch.counters.iter().map(|&(id, _, value)| {
                    let id = dispatch.launch.agent.counter_handle(id);
                    json!({"counter_id": objects::handle(id), "value": value})
                });
                output
                    .raw("},\"records\":")
                    .display(records.collect::<Value>());
                handle(output, "stream_id", dispatch.launch.stream);
            }
            Detail::Copy(copy) => {
                handle(output, "dst_agent_id", copy.destination.handle());
                handle(output, "src_agent_id", copy.source.handle());
                output.field("bytes", copy.transfer.bytes.unwrap_or(0));
                handle(output, "stream_id", copy.launch.stream);
            }
            Detail::Memory(memory, holder) => {
                let (holder, bytes) = match memory.is_free {
                    true => (0, 0),
                    false => (holder.handle(), memory.bytes),
                };
                handle(output, "agent_id", holder);
                let address = memory.place.address.unwrap_or_default().0;
                output.display(format_args!(",\"address\":\"{address:#018x}\""));
                handle(output.field("allocation_size", bytes), "stream_id", 0);
            }
            _ => {}
        }
        output.raw("}").end_row()
    }

    fn finish(mut self: Box<Self>, statistics: &Statistics) -> io::Result<()> {
        self.output.raw("],\n\"scratch_memory\":[]");
        for (group, key) in BUFFERED {
            if group as usize != self.longest {
                self.list(",\n", key, group as usize)?;
            }
        }
        self.list(",\n", "pc_sample_stochastic", STALLS)?;
        self.list(
            "},\n\"callback_records\":{",
            "counter_collection",
            Group::Counters as usize,
        )?;
        self.list("},\n\"strings\":{", "marker_api", MARKER_NAMES)?;
        self.fields(&self.strings());
        self.output.raw("}");
        self.fields(&self.catalogue(statistics));
        self.output.raw("}]}\n").flush()
    }
}
