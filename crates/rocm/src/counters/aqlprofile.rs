//! AMD's aqlprofile library, which writes the counters' commands for every real GPU.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::Path;
use std::sync::Mutex;

use wavescope_counters::{Dimension, Event, Hardware, Values};
use wavescope_probe::libraries::Library;
use wavescope_probe::lock;

use super::memory::Buffer;
use super::program::Program;
use super::{Error, Readings};
use crate::hsa::packet::Packet;
use crate::hsa::runtime::{Agent, SUCCESS, Status};

type Shape = Vec<(Dimension, usize)>;
type Slots = Vec<(RawEvent, u64, u64)>;

#[repr(C)]
struct AgentInfo {
    architecture: *const c_char,
    dies: u32,
    engines: u32,
    units: u32,
    arrays_per_engine: u32,
    pci_domain: u32,
    pci_location: u32,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct RawEvent {
    instance: u32,
    number: u32,
    accumulation: u32,
    block: u32,
}

#[repr(C)]
struct RawProfile {
    agent: u64,
    events: *const RawEvent,
    count: u32,
}

#[repr(C)]
struct BlockQuery {
    name: *const c_char,
    id: u32,
    instances: u32,
}

/// Calls one of the library's functions, and turns its status into a result.
macro_rules! call {
    ($library:expr, $name:literal($($argument:expr => $type:ty),*)) => {
        match $library.function::<unsafe extern "C" fn($($type),*) -> Status>($name) {
            Some(function) => check($name, function($($argument),*)),
            None => Err(Error::Refused(format!(
                "{} lacks {}; install the aqlprofile of ROCm 6.2 or later",
                $library.path.to_string_lossy(),
                $name.to_string_lossy()
            ))),
        }
    };
}

fn check(function: &CStr, status: Status) -> Result<(), Error> {
    match status {
        SUCCESS => Ok(()),
        _ => Err(Error::Refused(format!(
            "{} failed with status {status:#x}; check that this aqlprofile knows the GPU and the counters",
            function.to_string_lossy()
        ))),
    }
}

/// A GPU as the library knows it.
#[derive(Clone)]
pub struct Gpu {
    library: Library,
    handle: u64,
}

impl Gpu {
    pub fn open(file: &Path, hardware: &Hardware) -> Result<Self, Error> {
        /// The library never forgets one.
        static KNOWN: Mutex<Vec<(Hardware, Gpu)>> = Mutex::new(Vec::new());
        if let Some((_, gpu)) = lock(&KNOWN).iter().find(|(other, _)| other == hardware) {
            return Ok(gpu.clone());
        }
        let library = Library::open(file).map_err(|cause| {
            Error::Refused(format!(
                "aqlprofile cannot be loaded: {cause}; install it again"
            ))
        })?;
        let get = |name| hardware.get(name) as u32;
        let architecture = CString::new(hardware.architecture()).unwrap_or_default();
        let info = AgentInfo {
            architecture: architecture.as_ptr(),
            dies: get("num_xcc").max(1),
            engines: get("array_count") / get("simd_arrays_per_engine").max(1),
            units: get("simd_count") / get("simd_per_cu").max(1),
            arrays_per_engine: get("simd_arrays_per_engine"),
            pci_domain: get("domain"),
            pci_location: get("location_id"),
        };
        const WITH_PCI_ADDRESS: u32 = 2;
        let mut handle = 0;
        // SAFETY: these are the functions' signatures. The older reads only the start of `info`.
        unsafe {
            call!(library, c"aqlprofile_register_agent_info"(&mut handle => &mut u64, &info => &AgentInfo, WITH_PCI_ADDRESS => u32))
                .or_else(|_| call!(library, c"aqlprofile_register_agent"(&mut handle => &mut u64, &info => &AgentInfo)))
        }?;
        let gpu = Self { library, handle };
        lock(&KNOWN).push((hardware.clone(), gpu.clone()));
        Ok(gpu)
    }

    fn profile(&self, events: &[RawEvent]) -> RawProfile {
        RawProfile {
            agent: self.handle,
            events: events.as_ptr(),
            count: events.len() as u32,
        }
    }

    /// The event on its block's first instance, and how many instances there are.
    fn find(&self, event: &Event) -> Result<(RawEvent, u32), Error> {
        const BLOCK_ID: u32 = 5;
        let name = CString::new(&*event.block).unwrap_or_default();
        let mut query = BlockQuery {
            name: name.as_ptr(),
            id: 0,
            instances: 0,
        };
        // SAFETY: this is the function's signature for that attribute.
        unsafe {
            call!(self.library, c"aqlprofile_get_pmc_info"(&self.profile(&[]) => &RawProfile, BLOCK_ID => u32, &mut query => &mut BlockQuery))
        }?;
        let first = RawEvent {
            instance: 0,
            number: event.number,
            accumulation: event.accumulation as u32,
            block: query.id,
        };
        Ok((first, query.instances))
    }

    pub fn shape(&self, event: &Event) -> Result<Shape, Error> {
        type Visit =
            unsafe extern "C" fn(c_int, c_int, c_int, c_int, *const c_char, &mut Shape) -> Status;
        unsafe extern "C" fn visit(
            _position: c_int,
            _id: c_int,
            size: c_int,
            _coordinate: c_int,
            name: *const c_char,
            shape: &mut Shape,
        ) -> Status {
            // SAFETY: the library passes a dimension's name.
            let dimension = match unsafe { CStr::from_ptr(name) }.to_bytes() {
                b"XCD" => Dimension::Xcc,
                b"AID" => Dimension::Aid,
                b"SE" => Dimension::ShaderEngine,
                b"SA" => Dimension::ShaderArray,
                b"WGP" => Dimension::Wgp,
                _ => Dimension::Instance,
            };
            shape.push((dimension, size.max(1) as usize));
            SUCCESS
        }
        let (first, mut shape) = (self.find(event)?.0, Shape::new());
        // SAFETY: this is the function's signature, and the callback goes with its data.
        unsafe {
            call!(self.library, c"aqlprofile_iterate_event_coord"(self.handle => u64, first => RawEvent, 0 => u64, visit => Visit, &mut shape => &mut Shape))
        }?;
        Ok(shape)
    }

    /// The library is used only here, and not to read results or to free memory. At exit its
    /// destructors run before ours, while the GPU may still be counting.
    pub fn program(&self, events: &[Event], gpu: Agent) -> Result<Program, Error> {
        type Allocate = extern "C" fn(&mut u64, u64, u32, &mut Memory) -> Status;
        type Free = extern "C" fn(u64, usize);
        type Copy = unsafe extern "C" fn(*mut u8, *const u8, usize, usize) -> Status;
        struct Memory(Agent, Vec<Buffer>);
        extern "C" fn allocate(out: &mut u64, bytes: u64, _: u32, memory: &mut Memory) -> Status {
            const OUT_OF_RESOURCES: Status = 0x1008;
            let Ok(buffer) = Buffer::new(memory.0, bytes.div_ceil(4) as usize) else {
                return OUT_OF_RESOURCES;
            };
            *out = buffer.address();
            memory.1.push(buffer);
            SUCCESS
        }
        extern "C" fn free(_: u64, _: usize) {}
        unsafe extern "C" fn copy(to: *mut u8, from: *const u8, bytes: usize, _: usize) -> Status {
            // SAFETY: the library copies its own commands into host memory from `allocate`.
            unsafe { to.copy_from(from, bytes) };
            SUCCESS
        }

        let (mut firsts, mut all) = (Vec::new(), Vec::new());
        for event in events {
            let (first, instances) = self.find(event)?;
            all.extend((0..instances).map(|instance| RawEvent { instance, ..first }));
            firsts.push((first, self.shape(event)?));
        }
        let (mut handle, mut packets, mut memory) = (0, [[0; 16]; 3], Memory(gpu, Vec::new()));
        // SAFETY: this is the function's signature. It copies the events, and allocates only now.
        unsafe {
            call!(self.library, c"aqlprofile_pmc_create_packets"(
                &mut handle => &mut u64, &mut packets => &mut [[u32; 16]; 3], self.profile(&all) => RawProfile,
                allocate => Allocate, free => Free, copy => Copy, &mut memory => &mut Memory
            ))
        }?;
        let commands = packets.map(|words| u64::from(words[2]) | u64::from(words[3]) << 32);
        let mut buffers = memory.1;
        let is_output = |buffer: &Buffer| !commands.iter().any(|&address| buffer.holds(address));
        let output = buffers.iter().position(is_output).ok_or_else(|| {
            Error::Refused(
                "this aqlprofile has no buffer for results; install another version".into(),
            )
        })?;
        let slots = self.find_slots(handle, &mut buffers[output]);
        // SAFETY: this is the function's signature, and the handle is not used again.
        unsafe {
            let delete = self
                .library
                .function::<unsafe extern "C" fn(u64)>(c"aqlprofile_pmc_delete_packets");
            delete.inspect(|delete| delete(handle));
        }
        let slots = slots?;
        let layout = firsts.into_iter().map(|(first, shape)| {
            let own = slots.iter().filter(|(event, ..)| *event == first);
            let own: Vec<_> = own.map(|&(.., slot)| slot as usize).collect();
            // Some blocks give more values than their dimensions say, and none may be lost.
            match own.len() == shape.iter().map(|(_, size)| size).product() {
                true => (shape, own),
                false => (vec![(Dimension::Instance, own.len().max(1))], own),
            }
        });
        let layout: Vec<_> = layout.collect();
        let results = move || {
            let all: Vec<_> = buffers[output].longs().collect();
            let value = |&slot: &usize| all.get(slot).map_or(f64::NAN, |&value| value as f64);
            let values = layout.iter().map(|(shape, slots)| {
                Values::new(shape.clone(), slots.iter().map(value).collect())
            });
            Readings(values.collect())
        };
        let [start, stop, read] = packets.map(Packet::vendor);
        Ok(Program {
            start,
            read,
            stop,
            results: Box::new(results),
        })
    }

    /// Each event's places in order, with the slot of `output` that holds each. The library tells
    /// that when it is asked for the results while every slot holds its own number.
    fn find_slots(&self, handle: u64, output: &mut Buffer) -> Result<Slots, Error> {
        type Visit = extern "C" fn(RawEvent, u64, u64, &mut Slots) -> Status;
        extern "C" fn visit(event: RawEvent, place: u64, slot: u64, all: &mut Slots) -> Status {
            all.push((
                RawEvent {
                    instance: 0,
                    ..event
                },
                place,
                slot,
            ));
            SUCCESS
        }
        let mut slots = Slots::new();
        output.fill(|slot| slot);
        // SAFETY: this is the function's signature, and the callback goes with its data.
        unsafe {
            call!(self.library, c"aqlprofile_pmc_iterate_data"(handle => u64, visit => Visit, &mut slots => &mut Slots))
        }?;
        output.fill(|_| 0);
        slots.sort_by_key(|&(_, place, _)| place);
        Ok(slots)
    }
}
