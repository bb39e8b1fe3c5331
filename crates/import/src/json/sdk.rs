//! rocprofv3's JSON.

use foldhash::HashMap;
use serde_json::Value;
use wavescope_trace::Text;

use super::scan::{Cursor, Scan};
use super::stream::{self, Break, Step, Stream};
use crate::columns::whole;
use crate::fault::Fault;
use crate::operations::describe_transfer;
use crate::row::{BLOCK, Field, GRID, Kind, Row};
use crate::stage::Stage;
use crate::{Content, agents};

/// The members that records refer to.
const DEFINITIONS: [&str; 5] = [
    "metadata",
    "agents",
    "counters",
    "strings",
    "kernel_symbols",
];

const REGISTERS: [Field; 3] = [
    Field::VectorRegisters,
    Field::AccumulationRegisters,
    Field::ScalarRegisters,
];

const MOST_PROCESSES: usize = 1 << 16;

/// What the file defines for one process.
#[derive(Default)]
struct Process {
    pid: Option<u64>,
    /// For each kind of record, the names of its operations.
    operations: Vec<Vec<Text>>,
    /// The name and the registers of each kernel.
    kernels: HashMap<u64, (Text, [Option<u64>; 3])>,
    counters: HashMap<u64, Text>,
    /// A bit for each of [`DEFINITIONS`] that has been read.
    defined: u8,
    /// Lists of records that came before those.
    postponed: Vec<Vec<u8>>,
}

/// rocprofv3 writes definitions first. A file that has them later takes a second pass.
pub fn parse(content: &Content, stage: &mut Stage) -> Result<(), Fault> {
    let mut processes: Vec<Process> = Vec::new();
    for is_first in [true, false] {
        if !is_first && processes.iter().all(|process| process.postponed.is_empty()) {
            break;
        }
        stream::read(content, stage, |stream, stage| {
            stream.object(|key, stream| {
                if key != b"rocprofiler-sdk-tool" {
                    return stream.skip();
                }
                let mut place = 0;
                stream.array(|stream| {
                    if place == MOST_PROCESSES {
                        let cause = "it lists over 65,536 processes, which is the limit";
                        return Err(Break::Fault(Fault::past_limit(cause)));
                    }
                    stage.scope = place as u64;
                    processes.resize_with(processes.len().max(place + 1), Process::default);
                    let process = &mut processes[place];
                    place += 1;
                    stream.object(|key, stream| process.member(key, is_first, stream, stage))
                })
            })
        })?;
    }
    Ok(())
}

impl Process {
    fn member(
        &mut self,
        key: &[u8],
        is_first: bool,
        stream: &mut Stream,
        stage: &mut Stage,
    ) -> Step {
        if let b"buffer_records" | b"callback_records" = key {
            let is_due = match is_first {
                true => self.defined.count_ones() as usize == DEFINITIONS.len(),
                false => self.postponed.iter().any(|postponed| postponed == key),
            };
            if is_due {
                return stream.object(|list, stream| self.records(list, stream, stage));
            } else if is_first && self.postponed.len() < 2 {
                self.postponed.push(key.into());
            }
        } else if let Some(place) = DEFINITIONS.iter().position(|name| name.as_bytes() == key)
            && is_first
        {
            self.defined |= 1 << place;
            return match key {
                b"metadata" => stream.value().map(|value| self.metadata(&value, stage)),
                b"strings" => stream.object(|key, stream| self.strings(key, stream, stage)),
                _ => stream.array(|stream| stream.value().map(|v| self.define(key, &v, stage))),
            };
        }
        stream.skip()
    }

    fn metadata(&mut self, metadata: &Value, stage: &mut Stage) {
        self.pid = metadata["pid"].as_u64();
        stage.about.host = agents::text(&metadata["node"]["hostname"]);
        let command = match &metadata["command"] {
            Value::Array(words) => words.iter().filter_map(Value::as_str).collect(),
            line => Vec::from_iter(line.as_str().unwrap_or_default().split(' ')),
        };
        if let Some(pid) = self.pid.and_then(|pid| pid.try_into().ok()) {
            let command = command.join("\0").into();
            stage.about.processes.insert(pid, (0, command));
        }
    }

    fn define(&mut self, list: &[u8], item: &Value, stage: &mut Stage) {
        let id = agents::number(
            &item[if list == b"kernel_symbols" {
                "kernel_id"
            } else {
                "id"
            }],
        );
        let Some(id) = id else { return };
        match list {
            b"agents" => {
                let index = item["gpu_index"].as_u64();
                let index = index.or(item["logical_node_type_id"].as_u64());
                let agent = agents::of_sdk(item, item["type"] == 2, index);
                stage.about.agents.insert(id, agent);
            }
            b"counters" => drop(self.counters.insert(id, agents::text(&item["name"]))),
            _ => {
                let keys = ["arch_vgpr_count", "accum_vgpr_count", "sgpr_count"];
                let registers = keys.map(|key| item[key].as_u64());
                let name = agents::text(&item["kernel_name"]);
                self.kernels.insert(id, (name, registers));
            }
        }
    }

    fn strings(&mut self, key: &[u8], stream: &mut Stream, stage: &mut Stage) -> Step {
        match key {
            b"buffer_records" => stream.array(|stream| {
                let kind = stream.value()?;
                let names = kind["operations"].as_array().into_iter().flatten();
                self.operations.push(names.map(agents::text).collect());
                Ok(())
            }),
            b"marker_api" => stream.pieces(|cursor| {
                let (mut row, mut message) = (Row::new(Kind::Message), Default::default());
                cursor.object(|key, cursor| {
                    match (key, cursor.token()?) {
                        (b"key", token) => row.set(Field::Correlation, whole(token.raw)),
                        (b"value", token) => message = token.text(),
                        _ => {}
                    }
                    Ok(())
                })?;
                stage.add(Kind::Message, &mut row, &message);
                Ok(())
            }),
            _ => stream.skip(),
        }
    }

    fn records(&self, list: &[u8], stream: &mut Stream, stage: &mut Stage) -> Step {
        stream.pieces(|cursor| {
            let mut record = Record {
                row: Row::new(Kind::Call),
                kind: None,
                operation: None,
                kernel: None,
                values: Vec::new(),
            };
            record.scan(cursor)?;
            self.add(list, record, stage);
            Ok(())
        })
    }

    fn add(&self, list: &[u8], record: Record, stage: &mut Stage) {
        let mut row = record.row;
        row.set(Field::Pid, self.pid);
        let place = |number: Option<u64>| usize::try_from(number?).ok();
        let names = place(record.kind).and_then(|kind| self.operations.get(kind));
        let operation = names.and_then(|names| names.get(place(record.operation)?));
        let operation = operation.map_or(&b""[..], Text::as_bytes);
        if let Some((name, registers)) = record.kernel.and_then(|id| self.kernels.get(&id)) {
            row.set(Field::Name, stage.names.place(name.as_bytes()));
            for (field, &count) in REGISTERS.into_iter().zip(registers) {
                row.set(field, count);
            }
        }
        match list {
            b"kernel_dispatch" => stage.add(Kind::Kernel, &mut row, b""),
            b"counter_collection" => {
                for (id, value) in record.values {
                    let name = self.counters.get(&id).cloned();
                    let name = name.unwrap_or_else(|| format!("counter {id}").into());
                    let name = stage.names.place(name.as_bytes());
                    stage.add_reading(&mut row, name, value);
                }
            }
            b"memory_copy" => {
                describe_transfer(&mut row, operation);
                stage.add(Kind::Copy, &mut row, b"");
            }
            b"memory_allocation" if operation.ends_with(b"FREE") => {
                stage.add(Kind::Free, &mut row, b"");
            }
            b"memory_allocation" => stage.add(Kind::Allocate, &mut row, b""),
            b"marker_api" => match marker_kind(operation) {
                Some(kind) => stage.add(kind, &mut row, b""),
                None => stage.add(Kind::Call, &mut row, operation),
            },
            _ if list.ends_with(b"_api") => stage.add(Kind::Call, &mut row, operation),
            _ => stage.pass_over(list, 1),
        }
    }
}

/// What one of ROCTx's operations makes, if it makes a marker.
pub fn marker_kind(operation: &[u8]) -> Option<Kind> {
    match operation {
        b"roctxMarkA" => Some(Kind::Mark),
        b"roctxThreadRangeA" | b"roctxRangePushA" | b"roctxRangePop" => Some(Kind::Range),
        b"roctxProcessRangeA" | b"roctxRangeStartA" | b"roctxRangeStop" => Some(Kind::Started),
        _ => None,
    }
}

struct Record {
    row: Row,
    kind: Option<u64>,
    operation: Option<u64>,
    kernel: Option<u64>,
    /// By the id of their counter.
    values: Vec<(u64, f64)>,
}

/// A number, alone or within a handle or a correlation id.
fn number(cursor: &mut Cursor) -> Scan<Option<u64>> {
    if cursor.peek()? != b'{' {
        return Ok(whole(cursor.token()?.raw));
    }
    let mut number = None;
    cursor.object(|key, cursor| {
        let token = cursor.token()?;
        if let b"handle" | b"internal" | b"value" = key {
            number = whole(token.raw);
        }
        Ok(())
    })?;
    Ok(number.filter(|&handle| handle != u64::MAX))
}

impl Record {
    fn scan(&mut self, cursor: &mut Cursor) -> Scan<()> {
        cursor.object(|key, cursor| {
            let field = match key {
                b"dispatch_info" | b"dispatch_data" => return self.scan(cursor),
                b"grid_size" => return self.scan_sizes(GRID, cursor),
                b"workgroup_size" => return self.scan_sizes(BLOCK, cursor),
                b"records" => return cursor.array(|cursor| self.scan_value(cursor)),
                b"kind" => return number(cursor).map(|kind| self.kind = kind),
                b"operation" => return number(cursor).map(|id| self.operation = id),
                b"kernel_id" => return number(cursor).map(|id| self.kernel = id),
                b"start_timestamp" => Field::Start,
                b"end_timestamp" => Field::End,
                b"thread_id" => Field::Thread,
                b"correlation_id" => Field::Correlation,
                b"dispatch_id" => Field::Dispatch,
                b"agent_id" => Field::Agent,
                b"queue_id" => Field::Queue,
                b"stream_id" => Field::Stream,
                b"group_segment_size" => Field::Shared,
                b"private_segment_size" => Field::Scratch,
                b"bytes" | b"allocation_size" => Field::Bytes,
                b"src_agent_id" => Field::SourceAgent,
                b"dst_agent_id" => Field::DestinationAgent,
                b"src_address" => Field::SourceAddress,
                b"address" | b"dst_address" => Field::Address,
                _ => return cursor.skip(),
            };
            number(cursor).map(|number| self.row.set(field, number))
        })
    }

    fn scan_sizes(&mut self, fields: [Field; 3], cursor: &mut Cursor) -> Scan<()> {
        cursor.object(|key, cursor| {
            let size = number(cursor)?;
            if let [axis @ b'x'..=b'z'] = key {
                self.row.set(fields[usize::from(axis - b'x')], size);
            }
            Ok(())
        })
    }

    fn scan_value(&mut self, cursor: &mut Cursor) -> Scan<()> {
        let (mut counter, mut value) = (None, f64::NAN);
        cursor.object(|key, cursor| {
            match key {
                b"counter_id" => counter = number(cursor)?,
                b"value" => {
                    let text = str::from_utf8(cursor.token()?.raw).unwrap_or_default();
                    value = text.parse().unwrap_or(f64::NAN);
                }
                _ => cursor.skip()?,
            }
            Ok(())
        })?;
        self.values.extend(counter.map(|counter| (counter, value)));
        Ok(())
    }
}
