//! Pools: records are gathered into batches, which a thread of the pool's gives to the tool.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_char;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use wavescope_probe::{lock, thread};

use super::Domain;
use crate::tool::{self, ToolData};

/// `activity_record_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Record {
    pub domain: u32,
    pub kind: u32,
    pub operation: u32,
    pub correlation: u64,
    pub span: [u64; 2],
    /// The device and the queue; or in the first, the process and the thread, or an external id.
    pub place: [u64; 2],
    /// A copy's bytes, or the address of a kernel's name.
    pub detail: u64,
}

const _: () = assert!(size_of::<Record>() == 64 && size_of::<Properties>() == 48);

impl Record {
    pub(super) fn new(domain: Domain, operation: u32, correlation: u64) -> Self {
        Self {
            domain: domain as u32,
            kind: 0,
            operation,
            correlation,
            span: [0; 2],
            place: [0; 2],
            detail: 0,
        }
    }
}

/// `roctracer_properties_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Properties {
    mode: u32,
    buffer_bytes: usize,
    allocate: Option<extern "C" fn(&mut ToolData, usize, ToolData)>,
    allocate_argument: ToolData,
    pub deliver: Option<unsafe extern "C" fn(*const c_char, *const c_char, ToolData)>,
    deliver_argument: ToolData,
}

/// With this many batches waiting, a writer waits too, but only so long: the tool's callback may
/// need something that the writer holds.
const BACKLOG: usize = 4;
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Default)]
struct State {
    filling: Vec<Record>,
    waiting: VecDeque<Vec<Record>>,
    submitted: u64,
    delivered: u64,
    /// The process that has the pool's thread. A forked child needs its own.
    served_in: Option<u32>,
    is_closed: bool,
}

pub struct Pool {
    properties: Properties,
    /// In records.
    capacity: usize,
    /// What the tool's allocator gave, or null if it has none. Batches are delivered from there.
    memory: ToolData,
    state: Mutex<State>,
    changed: Condvar,
}

thread_local! {
    /// A pool's thread must not wait for a pool.
    static IS_SERVING: Cell<bool> = const { Cell::new(false) };
}

impl Pool {
    /// `None` if the tool's allocator has failed.
    pub fn open(properties: Properties) -> Option<Arc<Self>> {
        // An external id and its call are never parted.
        let capacity = (properties.buffer_bytes / size_of::<Record>()).max(2);
        let mut memory = ToolData(std::ptr::null_mut());
        if let Some(allocate) = properties.allocate {
            tool::call(|| {
                allocate(
                    &mut memory,
                    capacity * size_of::<Record>(),
                    properties.allocate_argument,
                )
            });
            (!memory.0.is_null()).then_some(())?;
        }
        Some(Arc::new(Self {
            properties,
            capacity,
            memory,
            state: Mutex::default(),
            changed: Condvar::new(),
        }))
    }

    /// They stay together, in this order.
    pub fn write(self: &Arc<Self>, records: &[Record]) {
        let mut state = lock(&self.state);
        if state.is_closed {
            return;
        }
        let is_full = state.filling.len() + records.len() > self.capacity;
        if is_full {
            self.submit(&mut state);
        }
        state.filling.extend_from_slice(records);
        if is_full && !IS_SERVING.get() {
            drop(
                self.changed
                    .wait_timeout_while(state, PATIENCE, |state| state.waiting.len() >= BACKLOG),
            );
        }
    }

    fn submit(self: &Arc<Self>, state: &mut State) {
        let process = Some(std::process::id());
        if state.served_in != process {
            if state.served_in.is_some() {
                // The parent delivers what it had submitted.
                state.waiting.clear();
                state.delivered = state.submitted;
            }
            let pool = Arc::clone(self);
            match thread::spawn("pool", move || pool.serve()) {
                Ok(_) => state.served_in = process,
                Err(cause) => {
                    return tool::warn(format_args!(
                        "cannot start a thread to deliver roctracer's records ({cause})"
                    ));
                }
            }
        }
        if !state.filling.is_empty() {
            let batch = std::mem::take(&mut state.filling);
            state.waiting.push_back(batch);
            state.submitted += 1;
            self.changed.notify_all();
        }
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        is_early: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'a, State> {
        self.changed
            .wait_while(state, is_early)
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        IS_SERVING.set(true);
        loop {
            let mut state = self.wait(lock(&self.state), |state| {
                state.waiting.is_empty() && !state.is_closed
            });
            let batch = state.waiting.pop_front();
            drop(state);
            tool::call(|| match &batch {
                Some(batch) => self.deliver(batch),
                None => self.free(),
            });
            lock(&self.state).delivered += 1;
            self.changed.notify_all();
            if batch.is_none() {
                return;
            }
        }
    }

    fn deliver(&self, batch: &[Record]) {
        let (mut begin, bytes) = (batch.as_ptr().cast::<c_char>(), size_of_val(batch));
        // SAFETY: the tool's memory has room for a batch, and only this thread uses it.
        unsafe {
            if !self.memory.0.is_null() {
                self.memory.0.copy_from_nonoverlapping(begin.cast(), bytes);
                begin = self.memory.0.cast();
            }
            if let Some(deliver) = self.properties.deliver {
                deliver(begin, begin.add(bytes), self.properties.deliver_argument);
            }
        }
    }

    fn free(&self) {
        if let Some(allocate) = self.properties.allocate {
            allocate(&mut { self.memory }, 0, self.properties.allocate_argument);
        }
    }

    /// Returns when the tool has had all that was written, unless it is called from a pool's callback.
    pub fn flush(self: &Arc<Self>) {
        self.finish(false);
    }

    /// The same, and the tool's memory is given back.
    pub fn close(self: &Arc<Self>) {
        self.finish(true);
    }

    fn finish(self: &Arc<Self>, is_closing: bool) {
        let mut state = lock(&self.state);
        self.submit(&mut state);
        if is_closing && !std::mem::replace(&mut state.is_closed, true) {
            // The thread's last step counts as a batch.
            state.submitted += 1;
            self.changed.notify_all();
        }
        let last = state.submitted;
        if !IS_SERVING.get() && state.served_in == Some(std::process::id()) {
            drop(self.wait(state, |state| state.delivered < last));
        }
    }
}
