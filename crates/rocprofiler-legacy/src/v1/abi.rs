//! The types of `rocprofiler/rocprofiler.h`.

use std::ffi::{c_char, c_void};

use crate::events;
use crate::hsa::Agent;
use crate::tool::{Failure, ToolData};

pub const INFO_BREAK: i32 = 1;
pub const ERROR: i32 = 0x1000;
pub const INVALID_ARGUMENT: i32 = 0x1001;
pub const INVALID_AGENT: i32 = 0x1004;
pub const NOT_INITIALIZED: i32 = 0x100b;

pub fn error(cause: impl ToString) -> Failure {
    Failure(ERROR, cause.to_string())
}

pub const STANDALONE: u32 = 1;
pub const CREATE_QUEUE: u32 = 2;
pub const SINGLE_GROUP: u32 = 4;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Settings {
    pub intercept_mode: u32,
    pub code_obj_tracking: u32,
    pub memcopy_tracking: u32,
    pub trace_size: u32,
    pub trace_local: u32,
    pub timeout: u64,
    pub timestamp_on: u32,
    pub hsa_intercepting: u32,
    pub k_concurrent: u32,
    pub opt_mode: u32,
    pub obj_dumping: u32,
}

pub const METRIC: u32 = 0;
pub const INT64: u32 = 2;
pub const DOUBLE: u32 = 4;

#[repr(C)]
pub struct Feature {
    pub kind: u32,
    /// Or, with `event`, a block's name.
    pub name: *const c_char,
    pub event: u32,
    parameters: *const c_void,
    parameter_count: u32,
    pub data: Data,
}

#[repr(C)]
pub struct Data {
    pub kind: u32,
    pub bits: u64,
    rest: [u64; 2],
}

/// The address of a context or a pool. It is only ever compared.
pub type Handle = usize;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Group {
    pub index: u32,
    pub features: *const ToolData,
    pub feature_count: u32,
    pub context: Handle,
}

pub type Handler = extern "C" fn(Group, ToolData) -> bool;

#[repr(C)]
pub struct Properties {
    pub queue: u64,
    pub queue_depth: u32,
    pub handler: Option<Handler>,
    pub argument: ToolData,
}

/// When a kernel was queued, began, ended and was reported.
pub type Times = [u64; 4];

#[repr(C)]
pub struct Launch {
    pub agent: Agent,
    pub agent_index: u32,
    pub queue: u64,
    pub queue_index: u64,
    pub queue_id: u32,
    pub completion_signal: u64,
    pub packet: *const [u32; 16],
    pub kernel_name: *const c_char,
    pub kernel_object: u64,
    pub kernel_code: *const c_void,
    pub thread_id: u32,
    pub record: *const Times,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct QueueCallbacks {
    pub dispatch: Option<extern "C" fn(&Launch, ToolData, &mut Group) -> i32>,
    pub create: Option<extern "C" fn(u64, ToolData) -> i32>,
    pub destroy: Option<extern "C" fn(u64, ToolData) -> i32>,
}

pub type EventCallbacks = [Option<extern "C" fn(u32, &events::Data, ToolData) -> i32>; 6];

#[repr(C)]
pub struct HsaCallbacks(pub EventCallbacks);

/// `rocprofiler_info_data_t`, with the member of its union that is for metrics.
#[repr(C)]
pub struct Info {
    pub agent_index: u32,
    pub kind: u32,
    pub name: *const c_char,
    pub instances: u32,
    pub formula: *const c_char,
    pub description: *const c_char,
    pub block: *const c_char,
    pub block_counters: u32,
}

#[repr(C)]
pub struct PoolEntry {
    pub context: Handle,
    pub payload: ToolData,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct PoolProperties {
    pub entries: u32,
    pub payload_bytes: u32,
    pub handler: Option<extern "C" fn(&PoolEntry, ToolData) -> bool>,
    pub argument: ToolData,
}

const _: () = {
    assert!(size_of::<Settings>() == 56 && size_of::<Feature>() == 72 && size_of::<Group>() == 32);
    assert!(size_of::<Launch>() == 96 && size_of::<Info>() == 56 && size_of::<Properties>() == 32);
};
