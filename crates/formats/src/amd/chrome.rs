//! Chrome's trace format, with the categories and arguments that PyTorch's Kineto gives it.

use std::io;

use foldhash::HashSet;
use serde_json::{Value, json};
use wavescope_trace::{Direction, Role, Space, Subject, Transfer};

use super::run::{Detail, Dispatch, Launch, Marker, Row, Scope};
use super::statistics::Statistics;
use super::text::Output;
use super::{Domain, Sink};

pub struct Chrome<'a> {
    scope: &'a Scope<'a>,
    output: Output,
    /// Process and thread ids that have a name. A GPU is a process, and its streams are threads.
    named: HashSet<(u32, u32)>,
    /// Keeps GPUs' ids clear of the process's own, which can be small in a container.
    first_gpu_pid: u32,
}

impl<'a> Chrome<'a> {
    pub fn new(scope: &'a Scope, mut output: Output) -> Self {
        let devices = scope.agents.in_use().filter_map(|agent| {
            let device = agent.device.as_ref()?;
            Some(json!({
                "id": agent.device_index(),
                "name": agent.product,
                "totalGlobalMem": device.memory_bytes,
                "warpSize": device.wave_size,
                "numSms": device.compute_units,
            }))
        });
        output.raw("{\"schemaVersion\": 1,\n\"displayTimeUnit\": \"ns\",\n");
        // Holistic Trace Analysis looks for the rank with a pattern that needs the space.
        let rank = scope.file().rank().unwrap_or(0);
        output
            .raw("\"distributedInfo\": {\"rank\": ")
            .number(rank)
            .raw("},\n");
        output
            .raw("\"deviceProperties\": ")
            .display(devices.collect::<Value>());
        output
            .raw(",\n\"caveats\": ")
            .display(json!(*scope.caveats));
        output.raw(",\n\"traceEvents\": [\n");
        output.display(naming(
            "process_name",
            (scope.pid, 0),
            &scope.command().join(" "),
        ));
        let clashes = scope
            .agents
            .in_use()
            .any(|agent| agent.device_index() == scope.pid);
        Self {
            scope,
            output,
            named: HashSet::default(),
            first_gpu_pid: if clashes { 1 << 22 } else { 0 },
        }
    }

    /// Begins an event, and leaves it open.
    #[inline]
    fn event(
        &mut self,
        phase: &str,
        category: &str,
        name: &str,
        (pid, tid): (u32, u32),
        time: u64,
    ) -> &mut Output {
        let output = self
            .output
            .raw(",\n{\"ph\":\"")
            .raw(phase)
            .raw("\",\"cat\":\"")
            .raw(category);
        output
            .raw("\",\"name\":")
            .quoted(name)
            .field("pid", pid)
            .field("tid", tid);
        microseconds(output.raw(",\"ts\":"), time)
    }

    /// Begins a complete event, and leaves its arguments open.
    #[inline]
    fn slice(&mut self, category: &str, name: &str, track: (u32, u32), row: &Row) -> &mut Output {
        let output = self
            .event("X", category, name, track, row.start)
            .raw(",\"dur\":");
        microseconds(output, row.duration())
            .raw(",\"args\":{\"External id\":")
            .number(row.correlation)
    }

    fn host_track(&mut self, thread: u32) -> (u32, u32) {
        let track = (self.scope.pid, thread);
        if self.named.insert(track)
            && let Some(name) = self.scope.process().label(Subject::Thread, thread)
        {
            self.output
                .raw(",\n")
                .display(naming("thread_name", track, &name.to_string_lossy()));
        }
        track
    }

    /// Begins the event of some GPU work, after the end of its arrow.
    fn work(&mut self, category: &str, name: &str, launch: &Launch, row: &Row) -> &mut Output {
        let (lane, number) = match self.scope.options.group_by_queue {
            true => ("queue", launch.queue),
            false => ("stream", launch.stream),
        };
        // Kineto's readers take stream 0 for the host.
        let (device, stream) = (launch.agent.device_index(), number + 1);
        let track = (self.first_gpu_pid.wrapping_add(device), stream);
        if self.named.insert(track) {
            let names = [
                ("process_name", format!("GPU {device}")),
                ("thread_name", format!("{lane} {stream}")),
            ];
            for (what, name) in names {
                self.output.raw(",\n").display(naming(what, track, &name));
            }
        }
        let arrow = self.event("f", "ac2g", "ac2g", track, row.start);
        arrow.field("id", row.correlation).raw(",\"bp\":\"e\"}");
        let output = self
            .slice(category, name, track, row)
            .field("device", device);
        output
            .field("stream", stream)
            .field("correlation", row.correlation)
    }

    fn kernel(&mut self, name: &str, dispatch: &Dispatch, row: &Row) {
        let (kernel, [_, _, registers, ..]) = (&dispatch.kernel, dispatch.resources());
        let output = self.work("kernel", name, &dispatch.launch, row);
        output
            .field("registers per thread", registers)
            .field("shared memory", kernel.shared_bytes);
        output.display(format_args!(
            ",\"grid\":{:?},\"block\":{:?}",
            kernel.blocks, kernel.threads
        ));
        for &(_, name, value) in &dispatch.counters {
            output.raw(",").quoted(name).raw(":").display(json!(value));
        }
    }

    fn transfer(&mut self, transfer: &Transfer, launch: &Launch, row: &Row) {
        let [from, to] = [transfer.source, transfer.destination].map(|place| match place.space {
            Space::Unknown => "Unknown",
            Space::Pageable => "Pageable",
            Space::Pinned => "Pinned",
            Space::Device => "Device",
            Space::Managed => "Managed",
        });
        let way = match transfer.direction {
            Direction::Unknown => "Unknown",
            Direction::HostToDevice => "HtoD",
            Direction::DeviceToHost => "DtoH",
            Direction::DeviceToDevice => "DtoD",
            Direction::HostToHost => "HtoH",
        };
        let output = match transfer.is_fill {
            true => self.work("gpu_memset", &format!("Memset ({to})"), launch, row),
            false => self.work(
                "gpu_memcpy",
                &format!("Memcpy {way} ({from} -> {to})"),
                launch,
                row,
            ),
        };
        if let Some(bytes) = transfer.bytes {
            let bandwidth = json!(bytes as f64 / row.duration() as f64);
            output
                .field("bytes", bytes)
                .raw(",\"memory bandwidth (GB/s)\":")
                .display(bandwidth);
        }
    }
}

fn naming(what: &str, (pid, tid): (u32, u32), name: &str) -> Value {
    json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "ts": 0, "args": {"name": name}})
}

#[inline]
fn microseconds(output: &mut Output, time: u64) -> &mut Output {
    let point = match time % 1000 {
        0..10 => ".00",
        10..100 => ".0",
        _ => ".",
    };
    output.number(time / 1000).raw(point).number(time % 1000)
}

impl Sink for Chrome<'_> {
    fn row(&mut self, row: &Row) -> io::Result<()> {
        let name = self.scope.names.get(row.name);
        let host = self.host_track(row.thread);
        match row.detail {
            Detail::Call { role, .. } => {
                if matches!(role, Role::Launch | Role::Copy) {
                    self.event("s", "ac2g", "ac2g", host, row.start)
                        .field("id", row.correlation)
                        .raw("}");
                }
                let is_runtime = matches!(row.domain, Domain::HipRuntime | Domain::HipCompiler);
                let category = if is_runtime {
                    "cuda_runtime"
                } else {
                    "cuda_driver"
                };
                self.slice(category, name, host, row)
                    .field("correlation", row.correlation);
            }
            Detail::Marker(Marker::Pushed) => drop(self.slice("user_annotation", name, host, row)),
            Detail::Marker(Marker::Started) => {
                for (phase, time) in [("b", row.start), ("e", row.end)] {
                    let event = self.event(phase, "user_annotation", name, host, time);
                    event.field("id", row.correlation).raw("}");
                }
                return self.output.end_row();
            }
            Detail::Marker(Marker::Mark) => {
                self.event("i", "user_annotation", name, host, row.start)
                    .raw(",\"s\":\"t\",\"args\":{");
            }
            Detail::Kernel(dispatch) => match dispatch.fill {
                Some(fill) => self.transfer(fill, &dispatch.launch, row),
                None => self.kernel(name, dispatch, row),
            },
            Detail::Copy(copy) => self.transfer(copy.transfer, &copy.launch, row),
            Detail::Memory(memory, holder) => {
                let output = self.event("i", "cpu_instant_event", "[memory]", host, row.end);
                let sign = if memory.is_free { "-" } else { "" };
                output
                    .raw(",\"s\":\"t\",\"args\":{\"Bytes\":")
                    .raw(sign)
                    .number(memory.bytes);
                output.field("Addr", memory.place.address.unwrap_or_default().0);
                output.field("Device Type", u8::from(holder.is_gpu));
                output.field(
                    "Device Id",
                    if holder.is_gpu {
                        holder.device_index().into()
                    } else {
                        -1_i64
                    },
                );
            }
            Detail::Counters(_) | Detail::Samples(_) => return Ok(()),
        }
        self.output.raw("}}").end_row()
    }

    fn finish(mut self: Box<Self>, _: &Statistics) -> io::Result<()> {
        self.output.raw("\n]}\n").flush()
    }
}
