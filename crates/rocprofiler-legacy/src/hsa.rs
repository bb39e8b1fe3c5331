//! Our own questions to HSA.
//!
//! No function's address is kept here. Each call goes to what HSA's table held when it was handed
//! over or, before that, to the public entry point, which is therefore never taken for an original.

use std::ffi::{CStr, c_void};

use wavescope_probe::libraries;
use wavescope_rocm_api as api;

use crate::tool;

pub const SUCCESS: i32 = 0;
pub const GPU: u32 = 1;

/// # Safety
/// `F` is the function's pointer type.
unsafe fn function<F: Copy>(name: &CStr) -> Option<F> {
    let original = api::find(name.to_str().ok()?).and_then(api::original);
    // SAFETY: as the caller promises.
    unsafe {
        let public = || libraries::find("libhsa-runtime64").first()?.function(name);
        (original.map(|address| std::mem::transmute_copy(&address))).or_else(public)
    }
}

/// A 32-bit attribute, by one of the `get_info` functions that take a handle.
pub fn number(get_info: &CStr, handle: u64, attribute: u32) -> Option<u32> {
    // SAFETY: they all have this signature, and check the handle.
    let get = unsafe { function::<extern "C" fn(u64, u32, &mut u32) -> i32>(get_info) }?;
    let mut value = 0;
    (tool::call(|| get(handle, attribute, &mut value)) == SUCCESS).then_some(value)
}

/// A CPU or a GPU.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Agent(pub u64);

impl Agent {
    /// Its `hsa_device_type_t`.
    pub fn kind(self) -> Option<u32> {
        number(c"hsa_agent_get_info", self.0, 17)
    }

    /// Its number in the driver's topology.
    pub fn node(self) -> Option<u32> {
        number(c"hsa_agent_get_info", self.0, 0xa004)
    }

    /// Whether it can reach a pool's memory without being allowed to.
    pub fn reaches(self, pool: u64) -> bool {
        const BY_DEFAULT: u32 = 1;
        type GetInfo = extern "C" fn(Agent, u64, u32, &mut u32) -> i32;
        // SAFETY: this is the function's signature for attribute 0, the access.
        let get = unsafe { function::<GetInfo>(c"hsa_amd_agent_memory_pool_get_info") };
        let mut access = 0;
        get.map(|get| tool::call(|| get(self, pool, 0, &mut access)));
        access == BY_DEFAULT
    }
}

/// `None` if HSA is not running.
pub fn agents() -> Option<Vec<Agent>> {
    type Visit = extern "C" fn(Agent, &mut Vec<Agent>) -> i32;
    extern "C" fn gather(agent: Agent, all: &mut Vec<Agent>) -> i32 {
        all.push(agent);
        SUCCESS
    }
    // SAFETY: this is the function's signature.
    let iterate =
        unsafe { function::<extern "C" fn(Visit, &mut Vec<Agent>) -> i32>(c"hsa_iterate_agents") }?;
    let mut all = Vec::new();
    (tool::call(|| iterate(gather, &mut all)) == SUCCESS).then_some(all)
}

pub type CreateQueue =
    unsafe extern "C" fn(Agent, u32, u32, usize, usize, u32, u32, *mut u64) -> i32;

/// `hsa_queue_create` as the program has it, so that its queues are seen like any other.
pub fn queue_creator() -> Option<CreateQueue> {
    // SAFETY: this is the function's signature.
    unsafe {
        libraries::find("libhsa-runtime64")
            .first()?
            .function(c"hsa_queue_create")
    }
}

/// Where the host can read what a GPU has at this address in a code object.
pub fn host_address(address: u64) -> *const c_void {
    const LOADER: u16 = 0x201;
    type Query = Option<extern "C" fn(u64, &mut *const c_void) -> i32>;
    type GetTable = extern "C" fn(u16, u16, usize, &mut Query) -> i32;
    let (mut query, mut found): (Query, _) = (None, std::ptr::null());
    // SAFETY: this is the function's signature, for a table that is cut after its first entry.
    if let Some(get) = unsafe { function::<GetTable>(c"hsa_system_get_major_extension_table") } {
        get(LOADER, 1, size_of::<Query>(), &mut query);
    }
    query.map(|query| query(address, &mut found));
    found
}
