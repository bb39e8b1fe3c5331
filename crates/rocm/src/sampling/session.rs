//! One of HSA's sampling sessions, and the samples that it has handed over.

use std::ffi::c_void;
use std::sync::Mutex;

use wavescope_probe::lock;

use super::{Error, Sample, Settings};
use crate::hsa::runtime::{self, Agent, SUCCESS, Status, real};

/// The GPU writes into one half while the other is emptied. See [`Clearing`] for the size.
const BUFFER_BYTES: usize = 480 << 10;

/// Samples, and how many more the GPU had no room for.
pub type Harvest = (Vec<Sample>, u64);

pub struct Session {
    pub gpu: Agent,
    handle: u64,
    /// HSA fills it from within `flush` and from a thread of its own. Nothing is locked after it.
    inbox: &'static Mutex<Harvest>,
    is_running: bool,
}

type Copy = unsafe extern "C" fn(*mut c_void, usize, *mut Sample) -> Status;

unsafe extern "C" fn receive(
    inbox: &Mutex<Harvest>,
    bytes: usize,
    lost: usize,
    copy: Copy,
    source: *mut c_void,
) {
    crate::hook(|| {
        let mut samples = vec![Sample::default(); bytes.div_ceil(size_of::<Sample>())];
        // SAFETY: there is room for that many bytes, and any bytes make a sample.
        let status = unsafe { copy(source, bytes, samples.as_mut_ptr()) };
        let (kept, missing) = &mut *lock(inbox);
        *missing += lost as u64;
        match status {
            SUCCESS => kept.append(&mut samples),
            _ => *missing += samples.len() as u64,
        }
    });
}

fn check(action: &'static str, status: Status) -> Result<(), Error> {
    match status {
        SUCCESS => Ok(()),
        _ => Err(Error::Refused { action, status }),
    }
}

impl Session {
    /// A session that has not started. HSA must stay running until it is closed or forgotten.
    pub fn open(gpu: Agent, settings: Settings) -> Result<Self, Error> {
        const LATENCY_MICROSECONDS: usize = 1000;
        if !runtime::has_pc_sampling() {
            return Err(Error::OldRuntime);
        }
        let inbox: &'static Mutex<Harvest> = Box::leak(Box::default());
        let _clearing = Clearing::make(gpu)?;
        let mut handle = 0;
        // SAFETY: the callback has HSA's signature, and its data is never freed.
        check("create", unsafe {
            real::hsa_ven_amd_pcs_create(
                gpu,
                settings.method as u32,
                settings.unit as u32,
                settings.interval as usize,
                LATENCY_MICROSECONDS,
                BUFFER_BYTES,
                receive as *const (),
                std::ptr::from_ref(inbox).cast(),
                &mut handle,
            )
        })?;
        let session = Self {
            gpu,
            handle,
            inbox,
            is_running: false,
        };
        // ROCr 6.3 and 6.4 remember which half an earlier session came to, and would wait for ever
        // on the wrong one. A flush while both are empty brings the GPU into step.
        session.flush();
        Ok(session)
    }

    pub fn set_running(&mut self, run: bool) -> Result<(), Error> {
        let (action, call): (_, unsafe fn(_) -> _) = match (self.is_running, run) {
            (false, true) => ("start", real::hsa_ven_amd_pcs_start),
            (true, false) => ("stop", real::hsa_ven_amd_pcs_stop),
            _ => return Ok(()),
        };
        // SAFETY: the session exists.
        check(action, unsafe { call(self.handle) })?;
        self.is_running = run;
        Ok(())
    }

    pub fn is_running(&self) -> bool {
        self.is_running
    }

    /// All that has been sampled since the last call.
    pub fn flush(&self) -> Harvest {
        // SAFETY: the session exists.
        unsafe { real::hsa_ven_amd_pcs_flush(self.handle) };
        std::mem::take(&mut lock(self.inbox))
    }

    pub fn close(self) {
        // SAFETY: the session exists, and is not used again.
        unsafe { real::hsa_ven_amd_pcs_destroy(self.handle) };
    }
}

/// Sees that unused memory follows the buffer that HSA is about to allocate.
///
/// ROCr 6.3 and 6.4 take the buffer's size in bytes for a number of words, and so zero four times
/// too much. The buffer is the smallest free piece that fits, of a 2 MiB block of fine-grained
/// device memory. So the buffer is under a quarter of a block, and this fills the pieces that are
/// too short until it is dropped.
struct Clearing(Vec<*mut c_void>);

impl Clearing {
    const PIECE_BYTES: usize = BUFFER_BYTES + 4096;
    const BLOCK_BYTES: usize = 2 << 20;
    const MOST_PIECES: usize = 1024;

    fn make(gpu: Agent) -> Result<Self, Error> {
        const FINE_GRAINED: u32 = 2;
        let mut pieces = Self(Vec::new());
        let mut pools = gpu.pools().into_iter();
        // Where that memory is not on offer, the program has none to lose.
        let Some(pool) = pools.find(|&pool| runtime::pool_flags(pool) & FINE_GRAINED != 0) else {
            return Ok(pieces);
        };
        while pieces.0.len() < Self::MOST_PIECES {
            let mut piece = std::ptr::null_mut();
            // SAFETY: there is room for the address.
            check("find memory for", unsafe {
                real::hsa_amd_memory_pool_allocate(pool, Self::PIECE_BYTES, 0, &mut piece)
            })?;
            pieces.0.push(piece);
            if let Some(last) = pieces.0.last_chunk::<4>()
                && last.is_sorted_by(|a, b| a.addr() + Self::PIECE_BYTES == b.addr())
                && last[0].addr() / Self::BLOCK_BYTES == last[3].addr() / Self::BLOCK_BYTES
            {
                drop(Self(pieces.0.split_off(pieces.0.len() - 4)));
                return Ok(pieces);
            }
        }
        Err(Error::NoRoom)
    }
}

impl Drop for Clearing {
    fn drop(&mut self) {
        for &piece in &self.0 {
            // SAFETY: the piece is ours, and unused.
            unsafe { real::hsa_amd_memory_pool_free(piece) };
        }
    }
}
