//! Defines each process, function, device, stream, symbol and counter when it is first used.

use foldhash::{HashMap, HashSet};
use wavescope_analysis::names::UNKNOWN_FUNCTION;
use wavescope_trace::{
    Address, Counter, CounterId, Device, DeviceId, Event, Function, FunctionId, Notice, Place,
    Process, ProcessKey, Space, Stream, StreamId, Symbol, SymbolId, Time,
};

use crate::agents::{NTH_CPU, NTH_GPU};
use crate::operations::{SPACES, describe_function, kernel_name};
use crate::row::{Field, Row};
use crate::stage::{About, Names};

/// A name, three numbers of registers, the wave size, and whether it is the runtime's own.
type SymbolKey = (u64, [Option<u32>; 4], bool);

/// What one process has defined so far.
#[derive(Default)]
struct Defined {
    functions: HashMap<Option<u64>, FunctionId>,
    devices: HashMap<u64, DeviceId>,
    streams: HashMap<u64, StreamId>,
    stream_ids: HashSet<u32>,
    /// The latest id that a stream got in place of its number.
    last_substitute: u32,
    symbols: HashMap<SymbolKey, SymbolId>,
    counters: HashSet<u64>,
}

impl Defined {
    fn claim_stream_id(&mut self, number: u64) -> StreamId {
        if let Ok(id) = number.try_into()
            && self.stream_ids.insert(id)
        {
            return StreamId(id);
        }
        let mut id = self.last_substitute.max(self.streams.len() as u32) + 1;
        while !self.stream_ids.insert(id) {
            id += 1;
        }
        self.last_substitute = id;
        StreamId(id)
    }
}

pub struct Definitions<'a> {
    pub about: &'a About,
    pub names: &'a Names,
    start: Time,
    /// What holds for every process.
    gaps: Vec<Notice>,
    visit: &'a mut dyn FnMut(ProcessKey, &Event),
    keys: HashMap<u32, ProcessKey>,
    /// The process with key 1 is first.
    defined: Vec<Defined>,
}

impl<'a> Definitions<'a> {
    pub fn new(
        about: &'a About,
        names: &'a Names,
        start: Time,
        gaps: Vec<Notice>,
        visit: &'a mut dyn FnMut(ProcessKey, &Event),
    ) -> Self {
        Self {
            about,
            names,
            start,
            gaps,
            visit,
            keys: HashMap::default(),
            defined: Vec::new(),
        }
    }

    #[inline]
    pub fn emit(&mut self, process: ProcessKey, event: impl Into<Event>) {
        (self.visit)(process, &event.into());
    }

    #[inline]
    fn of(&mut self, process: ProcessKey) -> &mut Defined {
        &mut self.defined[process.0 as usize - 1]
    }

    /// A row's process, or with `any`, whichever there is. Pid 0 stands for one that is not known.
    #[inline]
    pub fn process(&mut self, row: &Row, any: bool) -> ProcessKey {
        let pid = row.small(Field::Pid).or(self.about.pid).unwrap_or(0);
        match self.keys.get(&pid) {
            Some(&key) => key,
            None if any && !self.defined.is_empty() => ProcessKey(1),
            None => self.begin(pid),
        }
    }

    #[cold]
    fn begin(&mut self, pid: u32) -> ProcessKey {
        self.defined.push(Defined::default());
        let (key, about) = (ProcessKey(self.defined.len() as u32), self.about);
        self.keys.insert(pid, key);
        let (parent, command) = about.processes.get(&pid).cloned().unwrap_or_default();
        let process = Process {
            pid,
            parent,
            command,
            time: self.start,
        };
        self.emit(key, process);
        for label in about.labels.get(&pid).into_iter().flatten() {
            self.emit(key, label.clone());
        }
        for notice in self.gaps.clone() {
            self.emit(key, notice);
        }
        key
    }

    /// `None` if there are no more ids.
    #[inline]
    pub fn function(&mut self, process: ProcessKey, name: Option<u64>) -> Option<FunctionId> {
        let functions = &mut self.of(process).functions;
        if let Some(&id) = functions.get(&name) {
            return Some(id);
        }
        let id = FunctionId(functions.len().try_into().ok()?);
        functions.insert(name, id);
        let name = name.map_or(UNKNOWN_FUNCTION.into(), |name| self.names.get(name).clone());
        let (domain, role) = describe_function(&name.to_string_lossy());
        let function = Function {
            id,
            name,
            domain: domain.into(),
            role,
        };
        self.emit(process, function);
        Some(id)
    }

    pub fn is_cpu(&self, agent: Option<u64>) -> bool {
        agent.is_some_and(|agent| match self.about.agents.get(&agent) {
            Some(known) => known.is_none(),
            None => agent & NTH_CPU != 0,
        })
    }

    #[inline]
    pub fn device(&mut self, process: ProcessKey, agent: Option<u64>) -> Option<DeviceId> {
        let key = agent?;
        if let Some(&id) = self.of(process).devices.get(&key) {
            return Some(id);
        } else if self.is_cpu(agent) {
            return None;
        }
        let about = self.about;
        let listed = about.agents.get(&key).and_then(Option::as_ref);
        let alike = about.agents.values().flatten().next();
        let model = listed.or(alike.filter(|_| about.gpus_are_alike));
        let mut device = model.cloned().unwrap_or_else(Device::default);
        let devices = &mut self.of(process).devices;
        device.id = DeviceId(devices.len() as u32);
        device.index = device.index.or((key & !NTH_GPU).try_into().ok());
        devices.insert(key, device.id);
        // Ranks on different hosts number their GPUs alike, and nothing else tells those apart.
        if let Some(rank) = about.rank.filter(|_| about.is_one_of_many)
            && about.host.is_empty()
        {
            device.uuid = format!("rank {rank} device {key}").into();
        }
        let id = device.id;
        self.emit(process, device);
        Some(id)
    }

    /// Where some memory is, from the fields for its space, its agent and its address.
    pub fn place(&mut self, process: ProcessKey, row: &Row, fields: [Field; 3]) -> Place {
        let [space, agent, address] = fields.map(|field| row.get(field));
        let space = space.map(|place| SPACES[place as usize].0);
        let is_gpu = agent.is_some_and(|agent| match self.about.agents.get(&agent) {
            Some(known) => known.is_some(),
            None => agent & NTH_GPU != 0,
        });
        let space = space.or(is_gpu.then_some(Space::Device));
        Place {
            space: space.unwrap_or_default(),
            device: self.device(process, agent.filter(|_| space == Some(Space::Device))),
            address: address.map(Address),
        }
    }

    /// A small number is kept as the stream's id, if that is free. A large one is its handle.
    #[inline]
    pub fn stream(&mut self, process: ProcessKey, number: u64) -> StreamId {
        let defined = self.of(process);
        if let Some(&id) = defined.streams.get(&number) {
            return id;
        }
        let id = defined.claim_stream_id(number);
        defined.streams.insert(number, id);
        let handle = Address(number);
        self.emit(process, Stream { id, handle });
        id
    }

    #[inline]
    pub fn symbol(&mut self, process: ProcessKey, row: &Row, internal: bool) -> Option<SymbolId> {
        use Field::{AccumulationRegisters, ScalarRegisters, VectorRegisters, WaveSize};
        let fields = [
            VectorRegisters,
            AccumulationRegisters,
            ScalarRegisters,
            WaveSize,
        ];
        let key = (
            row.get(Field::Name)?,
            fields.map(|f| row.small(f)),
            internal,
        );
        let symbols = &mut self.of(process).symbols;
        if let Some(&id) = symbols.get(&key) {
            return Some(id);
        }
        let id = SymbolId(symbols.len() as u32);
        symbols.insert(key, id);
        let symbol = Symbol {
            id,
            name: kernel_name(self.names.get(key.0).as_bytes()).into(),
            internal,
            vector_registers: key.1[0],
            accumulation_registers: key.1[1],
            scalar_registers: key.1[2],
            wave_size: key.1[3],
            shared_bytes: row.small(Field::Shared).unwrap_or(0),
            scratch_bytes: row.small(Field::Scratch).unwrap_or(0),
            ..Symbol::default()
        };
        self.emit(process, symbol);
        Some(id)
    }

    pub fn counter(&mut self, process: ProcessKey, name: u64) -> CounterId {
        let id = CounterId(name as u32);
        if self.of(process).counters.insert(name) {
            let counter = Counter {
                id,
                name: self.names.get(name).clone(),
                ..Counter::default()
            };
            self.emit(process, counter);
        }
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_and_a_small_number_never_share_an_id() {
        let (about, names, mut ignore) = (About::default(), Names::default(), |_, _: &Event| {});
        let mut out = Definitions::new(&about, &names, Time(0), Vec::new(), &mut ignore);
        let process = out.process(&Row::new(crate::row::Kind::Call), false);
        let [first, second] = [0x7f00_0000_1000, 0x7f00_0000_2000];
        let ids = [0, first, 2, 5, second, 2, first].map(|number| out.stream(process, number).0);
        assert_eq!(ids, [0, 2, 3, 5, 6, 3, 2]);
    }
}
