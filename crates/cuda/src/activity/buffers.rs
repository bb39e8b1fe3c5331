//! The buffers that CUPTI writes records into. They are lent, returned, read, zeroed and lent
//! again, so that a launching thread meets no allocation, page fault or zeroing.

use std::ffi::c_void;
use std::sync::{Condvar, Mutex};
use std::time::Instant;
use std::{mem, ptr, slice};

use wavescope_probe::{guard, lock};

use super::layout::{Layout, Slot};
use crate::cupti::abi::Completion;

pub const BUFFER_BYTES: usize = 4 << 20;

/// With this many waiting to be read, CUPTI gets no more, and drops records and counts them.
const MOST_RETURNED: usize = 64;

/// More than this many unused buffers are freed.
const MOST_SPARE: usize = 16;

/// The address of a buffer. It is from `calloc`, since a tool that takes CUPTI's callbacks from
/// us without our knowing is handed the lent ones, and may `free` them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer(usize);

/// A buffer that CUPTI is done with.
pub struct Returned {
    pub buffer: Buffer,
    used: usize,
    /// By kind, if CUPTI described them.
    pub layouts: Vec<(u32, Layout)>,
}

struct Pool {
    spare: Vec<Buffer>,
    /// The oldest first.
    lent: Vec<Buffer>,
    returned: Vec<Returned>,
    is_closing: bool,
    is_woken: bool,
}

/// CUPTI holds locks of its own when it takes this one, so call nothing while holding it.
static POOL: Mutex<Pool> = Mutex::new(Pool {
    spare: Vec::new(),
    lent: Vec::new(),
    returned: Vec::new(),
    is_closing: false,
    is_woken: false,
});

static NEWS: Condvar = Condvar::new();

impl Buffer {
    fn new() -> Option<Self> {
        // SAFETY: any size may be asked for.
        let memory = unsafe { libc::calloc(1, BUFFER_BYTES) };
        (!memory.is_null()).then(|| Self(memory.expose_provenance()))
    }

    /// Copies the start of a lent buffer, which CUPTI may be writing. False if that cannot be done.
    pub fn copy_to(self, copy: &mut [u8]) -> bool {
        read_memory(self.0, copy) == copy.len()
    }
}

/// Copies as much of our own memory as is mapped at `address`, and says how much that is. The
/// kernel does the copying, so neither a writer nor an unmapped page can harm us.
pub fn read_memory(address: usize, copy: &mut [u8]) -> usize {
    let span = |iov_base| libc::iovec {
        iov_base,
        iov_len: copy.len(),
    };
    let from = span(ptr::with_exposed_provenance_mut(address));
    let to = libc::iovec {
        iov_base: copy.as_mut_ptr().cast(),
        ..from
    };
    // SAFETY: `to` describes memory that we may write, and the kernel checks `from`.
    let copied = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) };
    copied.max(0) as usize
}

impl Returned {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the buffer is ours alone again, and at least this long.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.buffer.0), self.used) }
    }

    /// Makes the buffer ready to be lent again.
    pub fn recycle(self) {
        let memory = ptr::with_exposed_provenance_mut::<u8>(self.buffer.0);
        // SAFETY: as in `bytes`. CUPTI wrote nothing beyond that.
        unsafe { memory.write_bytes(0, self.used) };
        let mut pool = lock(&POOL);
        if pool.spare.len() < MOST_SPARE {
            return pool.spare.push(self.buffer);
        }
        drop(pool);
        // SAFETY: the memory is from `calloc`, and nothing refers to it any more.
        unsafe { libc::free(memory.cast()) };
    }
}

/// Makes buffers whose pages exist already, enough for one launching thread.
pub fn prepare() {
    const PAGE: usize = 4096;
    for buffer in (0..3).filter_map(|_| Buffer::new()) {
        for page in (buffer.0..buffer.0 + BUFFER_BYTES).step_by(PAGE) {
            // SAFETY: the address is within a buffer that nobody else has yet.
            unsafe { ptr::with_exposed_provenance_mut::<u8>(page).write_volatile(0) };
        }
        lock(&POOL).spare.push(buffer);
    }
}

pub fn lent() -> Vec<Buffer> {
    lock(&POOL).lent.clone()
}

pub fn take_returned() -> Vec<Returned> {
    mem::take(&mut lock(&POOL).returned)
}

/// Tells the reader to finish.
pub fn close() {
    lock(&POOL).is_closing = true;
    NEWS.notify_one();
}

/// Ends the reader's [`wait`], or else its next one.
pub fn wake() {
    lock(&POOL).is_woken = true;
    NEWS.notify_one();
}

/// Waits until a buffer is returned, or until `deadline`. False once [`close`] has been called.
pub fn wait(deadline: Instant) -> bool {
    let patience = deadline.saturating_duration_since(Instant::now());
    let is_quiet = |pool: &mut Pool| {
        pool.returned.is_empty() && !pool.is_closing && !mem::take(&mut pool.is_woken)
    };
    let woken = NEWS.wait_timeout_while(lock(&POOL), patience, is_quiet);
    woken.is_ok_and(|(pool, _)| !pool.is_closing)
}

fn lend() -> Option<Buffer> {
    let mut pool = lock(&POOL);
    if pool.returned.len() >= MOST_RETURNED {
        return None;
    }
    let buffer = pool.spare.pop().or_else(Buffer::new)?;
    pool.lent.push(buffer);
    Some(buffer)
}

fn take_back(buffer: Buffer, used: usize, layouts: Vec<(u32, Layout)>) {
    let mut pool = lock(&POOL);
    // A buffer that we did not lend is that of a tool whose callbacks ours replaced.
    if let Some(index) = pool.lent.iter().position(|&lent| lent == buffer) {
        pool.lent.remove(index);
        let used = used.min(BUFFER_BYTES);
        pool.returned.push(Returned {
            buffer,
            used,
            layouts,
        });
        drop(pool);
        NEWS.notify_one();
    }
}

pub extern "C" fn request(address: &mut usize, bytes: &mut usize, most_records: &mut usize) {
    let buffer = guard(lend).flatten();
    (*address, *bytes) = buffer.map_or((0, 0), |Buffer(address)| (address, BUFFER_BYTES));
    *most_records = 0;
}

pub extern "C" fn request_v2(
    address: &mut usize,
    bytes: &mut usize,
    most: &mut usize,
    _: *mut c_void,
) {
    request(address, bytes, most);
}

pub extern "C" fn complete(_: *mut c_void, _: u32, address: usize, _: usize, used: usize) {
    guard(|| take_back(Buffer(address), used, Vec::new()));
}

pub unsafe extern "C" fn complete_v2(
    address: usize,
    _: usize,
    used: usize,
    info: Option<&Completion>,
) {
    guard(|| {
        // SAFETY: CUPTI's description is valid during this call.
        let layouts = info.map(|info| unsafe { layouts(info) });
        take_back(Buffer(address), used, layouts.unwrap_or_default());
    });
}

/// # Safety
/// Each pointer in `info` is null, or leads to as many items as it says.
unsafe fn layouts(info: &Completion) -> Vec<(u32, Layout)> {
    unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
        // SAFETY: passed on to the caller.
        let items = (!first.is_null()).then(|| unsafe { slice::from_raw_parts(first, count) });
        items.unwrap_or_default()
    }
    // SAFETY: passed on to the caller.
    let kinds = (0..).zip(unsafe { items(info.layouts, info.layout_count) });
    let described = kinds.filter_map(|(kind, &layout)| {
        let layout = layout?;
        // SAFETY: passed on to the caller.
        let fields = unsafe { items(layout.fields, layout.field_count) }.iter();
        let slots = fields.map(|field| {
            (
                field.id,
                Slot {
                    offset: field.offset,
                    bytes: field.bytes,
                },
            )
        });
        Some((
            kind,
            Layout::described(kind, layout.record_bytes, &Vec::from_iter(slots)),
        ))
    });
    described.collect()
}
