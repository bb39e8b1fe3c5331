//! Writes traces by hand.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use wavescope_testkit::{Run as Command, Trace, wavescope};
use wavescope_trace::*;

pub const PID: u32 = 100;
pub const MAIN_THREAD: ThreadId = ThreadId(100);
pub const LAUNCH: FunctionId = FunctionId(1);
pub const MEMCPY: FunctionId = FunctionId(2);
pub const SAXPY: SymbolId = SymbolId(1);
pub const SCALE: SymbolId = SymbolId(2);
/// The runtime's own kernel.
pub const BLIT: SymbolId = SymbolId(3);
/// The program's device 0.
pub const GPU: DeviceId = DeviceId(7);

/// Text that breaks careless writers.
pub const AWKWARD: &str = "a,b \"q\" \\ line\nbreak\r\t\x1b[31m\x7f\u{9b} é計";

/// A trace under construction. Events go to the latest process.
pub struct Fixture {
    pub run: Run,
    /// `None` leaves the file cut short.
    pub end: Option<RunEnd>,
    processes: BTreeMap<ProcessKey, Vec<Event>>,
}

impl Fixture {
    /// A run from 0 to 1 ms, with no process.
    pub fn empty() -> Self {
        Self {
            run: Run {
                host: "alpha".into(),
                command: "./app\0two words".into(),
                traced: "kernel,copy".into(),
                wall_clock_ns: 1_700_000_000_000_000_000,
                ..Run::default()
            },
            end: Some(RunEnd {
                time: Time(1_000_000),
                status: Some(0),
                signal: None,
            }),
            processes: BTreeMap::new(),
        }
    }

    /// A run with one process.
    pub fn new() -> Self {
        let mut fixture = Self::empty();
        fixture.process(PID);
        fixture
    }

    /// Starts a process that has the functions, symbols and device named above.
    pub fn process(&mut self, pid: u32) -> &mut Self {
        self.processes
            .insert(ProcessKey(self.processes.len() as u32 + 1), Vec::new());
        self.add(Process {
            pid,
            parent: 1,
            command: "./app".into(),
            time: Time(0),
        });
        self.add(Runtime {
            name: "hip".into(),
            path: "/lib/hip.so".into(),
            way_in: "table".into(),
        });
        for (id, name, role) in [
            (LAUNCH, "hipLaunchKernel", Role::Launch),
            (MEMCPY, "hipMemcpy", Role::Copy),
        ] {
            self.add(Function {
                id,
                name: name.into(),
                domain: "hip".into(),
                role,
            });
        }
        self.add(device(GPU, 0, "0000:c1:00.0"));
        self.add(Stream {
            id: StreamId(1),
            handle: Address(0x50),
        });
        self.add(symbol(SAXPY, "_Z5saxpyifPfS_"));
        self.add(symbol(SCALE, "_ZN4blas5scaleIfEEvPT_"));
        self.add(Symbol {
            internal: true,
            ..symbol(BLIT, "__amd_rocclr_copyBuffer")
        })
    }

    pub fn add(&mut self, event: impl Into<Event>) -> &mut Self {
        let mut process = self.processes.last_entry().expect("a process");
        process.get_mut().push(event.into());
        self
    }

    /// Writes each event in a frame of its own, so that it is read in the order given.
    pub fn write_to(&self, path: &Path) {
        let mut writer = Writer::new(File::create(path).unwrap()).unwrap();
        let mut append = |process, events: &[Event]| {
            let mut batch = Batch::new(process);
            for event in events {
                batch.push(event);
                writer.append(&batch.seal().unwrap()).unwrap();
            }
        };
        append(ProcessKey::RUN, &[self.run.clone().into()]);
        for (&process, events) in &self.processes {
            append(process, events);
        }
        append(
            ProcessKey::RUN,
            self.end.clone().map(Event::from).as_slice(),
        );
    }

    pub fn write(&self) -> Trace {
        let trace = Trace::temporary();
        self.write_to(trace.path());
        trace
    }
}

/// `wavescope NAME TRACE`.
pub fn command(name: &str, trace: &Trace) -> Command {
    wavescope().arg(name).arg(trace.path())
}

pub fn span(start: u64, end: u64) -> Span {
    Span::new(Time(start), Time(end))
}

pub fn device(id: DeviceId, index: u32, pci_address: &str) -> Device {
    Device {
        id,
        index: Some(index),
        vendor: "AMD".into(),
        name: "Instinct MI210".into(),
        architecture: "gfx90a".into(),
        pci_address: pci_address.into(),
        ..Device::default()
    }
}

pub fn symbol(id: SymbolId, name: impl Into<Text>) -> Symbol {
    Symbol {
        id,
        name: name.into(),
        vector_registers: Some(24),
        scalar_registers: Some(16),
        wave_size: Some(64),
        ..Symbol::default()
    }
}

/// Work on stream 1 of [`GPU`].
pub fn work(start: u64, end: u64) -> Work {
    Work {
        thread: Some(MAIN_THREAD),
        span: span(start, end),
        device: Some(GPU),
        stream: Some(StreamId(1)),
        ..Work::default()
    }
}

/// Work that the call with this correlation launched.
pub fn caused(correlation: u64, start: u64, end: u64) -> Work {
    Work {
        correlation: Some(CorrelationId(correlation)),
        ..work(start, end)
    }
}

/// Work that was queued and never ran.
pub fn unfinished(queued: u64) -> Work {
    Work {
        queued: Some(Time(queued)),
        span: Span::default(),
        ..work(0, 0)
    }
}

pub fn kernel(symbol: SymbolId, work: Work) -> Kernel {
    Kernel {
        work,
        symbol: Some(symbol),
        blocks: [8, 3, 2],
        threads: [64, 2, 1],
        shared_bytes: 512,
        ..Kernel::default()
    }
}

pub fn on_gpu(address: u64) -> Place {
    Place {
        space: Space::Device,
        device: Some(GPU),
        address: Some(Address(address)),
    }
}

pub fn upload(bytes: u64, work: Work) -> Transfer {
    Transfer {
        work,
        is_fill: false,
        direction: Direction::HostToDevice,
        bytes: Some(bytes),
        source: Place {
            space: Space::Pinned,
            device: None,
            address: Some(Address(0x100)),
        },
        destination: on_gpu(0x200),
    }
}

pub fn fill(bytes: u64, work: Work) -> Transfer {
    Transfer {
        is_fill: true,
        direction: Direction::Unknown,
        source: Place::default(),
        ..upload(bytes, work)
    }
}

pub fn call(function: FunctionId, correlation: u64, start: u64, end: u64) -> Call {
    Call {
        thread: MAIN_THREAD,
        function,
        correlation: CorrelationId(correlation),
        span: span(start, end),
        status: Some(0),
    }
}

/// A pushed range, or with no depth a start/stop range.
pub fn range(name: impl Into<Text>, depth: Option<u32>, start: u64, end: u64) -> Range {
    Range {
        thread: MAIN_THREAD,
        name: name.into(),
        span: span(start, end),
        depth,
        ..Range::default()
    }
}

pub fn allocation(address: u64, bytes: u64, time: u64) -> Memory {
    Memory {
        thread: MAIN_THREAD,
        time: Time(time),
        place: on_gpu(address),
        bytes,
        ..Memory::default()
    }
}

pub fn free(address: u64, bytes: u64, time: u64) -> Memory {
    Memory {
        is_free: true,
        ..allocation(address, bytes, time)
    }
}
