//! Host memory for a GPU's commands and results.

use std::ffi::c_void;

use crate::hsa::runtime::{self, Agent, SUCCESS, real};

/// Zeroed memory that `gpu` can read, write and run commands from; null if there is none.
pub fn allocate(gpu: Agent, bytes: usize) -> *mut c_void {
    /// Older runtimes refuse it, and need none.
    const EXECUTABLE: u32 = 4;
    let cpus = runtime::agents()
        .into_iter()
        .filter(|agent| !agent.is_gpu());
    let Some(pool) = cpus.flat_map(Agent::pools).find(|&pool| is_uncached(pool)) else {
        return std::ptr::null_mut();
    };
    let mut memory = std::ptr::null_mut();
    // SAFETY: HSA stores the address of that many bytes, which nothing else is using.
    unsafe {
        let mut get = |flags| real::hsa_amd_memory_pool_allocate(pool, bytes, flags, &mut memory);
        if get(EXECUTABLE) != SUCCESS && get(0) != SUCCESS {
            return std::ptr::null_mut();
        }
        if real::hsa_amd_agents_allow_access(1, &gpu, 0, memory) != SUCCESS {
            free(memory);
            return std::ptr::null_mut();
        }
        memory.write_bytes(0, bytes);
    }
    memory
}

/// # Safety
/// `memory` is null, or came from [`allocate`] in this run of HSA and is no longer used.
pub unsafe fn free(memory: *mut c_void) {
    if !memory.is_null() {
        // SAFETY: as the caller promises.
        unsafe { real::hsa_amd_memory_pool_free(memory) };
    }
}

/// The pool for kernels' arguments is.
fn is_uncached(pool: u64) -> bool {
    const KERNEL_ARGUMENTS: u32 = 1;
    runtime::pool_flags(pool) & KERNEL_ARGUMENTS != 0
}

/// Such memory, as words. Forget it if HSA has shut down.
pub struct Buffer {
    address: u64,
    words: usize,
}

impl Buffer {
    pub fn new(gpu: Agent, words: usize) -> Result<Self, super::Error> {
        match allocate(gpu, 4 * words.max(1)) as u64 {
            0 => Err(super::Error::Refused(
                "HSA has no memory for the counters; free some pinned memory".into(),
            )),
            address => Ok(Self { address, words }),
        }
    }

    pub fn holding(gpu: Agent, words: &[u32]) -> Result<Self, super::Error> {
        let buffer = Self::new(gpu, words.len())?;
        // SAFETY: the new buffer has room for them.
        unsafe { (buffer.address as *mut u32).copy_from(words.as_ptr(), words.len()) };
        Ok(buffer)
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn holds(&self, address: u64) -> bool {
        (self.address..self.address + 4 * self.words as u64).contains(&address)
    }

    /// Sets each of its 64-bit numbers from that number's index.
    pub fn fill(&mut self, value: impl Fn(u64) -> u64) {
        for index in 0..self.words / 2 {
            // SAFETY: it lies within the buffer, which is page-aligned.
            unsafe {
                (self.address as *mut u64)
                    .add(index)
                    .write(value(index as u64))
            };
        }
    }

    /// Its contents, as 64-bit numbers.
    pub fn longs(&self) -> impl Iterator<Item = u64> {
        // SAFETY: each lies within the buffer, which is page-aligned.
        (0..self.words / 2).map(|i| unsafe { (self.address as *const u64).add(i).read_volatile() })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: it came from `allocate`, and its owner is done with it.
        unsafe { free(self.address as *mut c_void) };
    }
}
