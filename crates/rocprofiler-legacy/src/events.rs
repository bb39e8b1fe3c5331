//! HSA's events, which roctracer calls `HSA_EVT` and v1 its HSA callbacks. The data is the same.

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;

use wavescope_rocm::observer::{Args, Dispatch};
use wavescope_rocm_api::ApiFunction;

use crate::hsa::{self, Agent};
use crate::{code, tracer, v1};

/// In the order of their ids.
pub const NAMES: [&CStr; 6] = [
    c"ALLOCATE",
    c"DEVICE",
    c"MEMCOPY",
    c"SUBMIT",
    c"KSYMBOL",
    c"CODEOBJ",
];
pub const SUBMIT: u32 = 3;

/// The tag is the event's id, and what follows it is the union that tools are given.
#[repr(C, u32)]
#[allow(dead_code, reason = "tools read the fields")]
pub enum Event {
    Allocate {
        address: u64,
        bytes: u64,
        segment: u32,
        global_flag: u32,
        is_code: c_int,
    },
    Device {
        kind: u32,
        id: u32,
        agent: Agent,
        address: u64,
    },
    Copy {
        destination: u64,
        source: u64,
        bytes: u64,
    },
    Submit {
        packet: *const [u32; 16],
        name: *const c_char,
        queue: u64,
        kind: u32,
        id: u32,
    },
    Symbol(Symbol),
    CodeObject(Loaded),
}

#[repr(C)]
pub struct Symbol {
    pub object: u64,
    pub name: *const c_char,
    pub name_length: u32,
    pub unload: c_int,
}

#[repr(C)]
pub struct Loaded {
    pub storage_type: u32,
    pub storage_file: c_int,
    pub memory_base: u64,
    pub memory_size: u64,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: i64,
    pub uri_length: u32,
    pub uri: *const c_char,
    pub unload: c_int,
}

/// `hsa_evt_data_t` and `rocprofiler_hsa_callback_data_t`.
pub type Data = MaybeUninit<[u64; 9]>;

pub fn report(event: Event) {
    #[repr(C)]
    struct Tagged(u32, Data);
    // SAFETY: that is how such an enum is laid out.
    let Tagged(id, data) = unsafe { std::mem::transmute::<Event, Tagged>(event) };
    tracer::event(id, &data);
    v1::event(id, &data);
}

pub fn is_wanted(id: u32) -> bool {
    tracer::wants_event(id) || v1::wants_event(id)
}

/// The functions that events come from.
#[derive(Clone, Copy)]
pub enum Source {
    RegionAllocate,
    PoolAllocate,
    Free,
    Assign,
    Allow,
    Copy,
    AsyncCopy,
}

/// `None` also if nobody wants that function's events.
pub fn source(function: &ApiFunction) -> Option<Source> {
    let source = match function.name {
        "hsa_memory_allocate" => Source::RegionAllocate,
        "hsa_amd_memory_pool_allocate" => Source::PoolAllocate,
        "hsa_amd_memory_pool_free" => Source::Free,
        "hsa_memory_assign_agent" => Source::Assign,
        "hsa_amd_agents_allow_access" => Source::Allow,
        "hsa_memory_copy" => Source::Copy,
        "hsa_amd_memory_async_copy" | "hsa_amd_memory_async_copy_on_engine" => Source::AsyncCopy,
        _ => return None,
    };
    (0..SUBMIT).any(is_wanted).then_some(source)
}

/// A free is an allocation of no bytes. It comes before the address can be given out again.
pub fn before(source: Source, function: &ApiFunction, args: Args) {
    if let (Source::Free, [address]) = (source, args.first(function)) {
        report(Event::Allocate {
            address,
            bytes: 0,
            segment: 0,
            global_flag: 0,
            is_code: 0,
        });
    }
}

/// # Safety
/// The call has succeeded with these arguments.
pub unsafe fn after(source: Source, function: &ApiFunction, args: Args) {
    let [first, second, third, fourth, fifth] = args.first(function);
    let allocated = |get_info, out: u64| {
        // SAFETY: HSA has stored the address there.
        let address = unsafe { (out as *const u64).read() };
        let [segment, global_flag] =
            [0, 1].map(|what| hsa::number(get_info, first, what).unwrap_or(0));
        report(Event::Allocate {
            address,
            bytes: second,
            segment,
            global_flag,
            is_code: 0,
        });
        address
    };
    let reached = |agent: Agent, address| {
        let (kind, id) = (agent.kind().unwrap_or(0), agent.node().unwrap_or(0));
        report(Event::Device {
            kind,
            id,
            agent,
            address,
        });
    };
    match source {
        Source::RegionAllocate => _ = allocated(c"hsa_region_get_info", third),
        Source::PoolAllocate => {
            let address = allocated(c"hsa_amd_memory_pool_get_info", fourth);
            let agents = hsa::agents().into_iter().flatten();
            agents
                .filter(|agent| agent.reaches(first))
                .for_each(|agent| reached(agent, address));
        }
        Source::Assign => reached(Agent(second), first),
        Source::Allow => {
            for index in 0..first as usize {
                // SAFETY: HSA has read that many agents there.
                reached(
                    unsafe { (second as *const Agent).add(index).read() },
                    fourth,
                );
            }
        }
        Source::Copy => report(Event::Copy {
            destination: first,
            source: second,
            bytes: third,
        }),
        Source::AsyncCopy => report(Event::Copy {
            destination: first,
            source: third,
            bytes: fifth,
        }),
        Source::Free => {}
    }
}

pub fn submitted(dispatch: &Dispatch) {
    if is_wanted(SUBMIT) {
        report(Event::Submit {
            packet: &dispatch.packet,
            name: code::kernel(dispatch.symbol)
                .map_or(c"", |kernel| kernel.symbol)
                .as_ptr(),
            queue: dispatch.hsa_queue,
            kind: hsa::GPU,
            id: dispatch.node.unwrap_or(0),
        });
    }
}
