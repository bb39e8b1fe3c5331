//! Pools: records are gathered into batches, which a thread of the pool's gives to the tool.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_char;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, MutexGuard, PoisonError};
use std::time::Duration;

use wavescope_probe::fork::{ForkMutex, InChild};
use wavescope_probe::thread;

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
    has_thread: bool,
    is_closed: bool,
    /// The [`GENERATION`] of the process that all this belongs to.
    generation: u32,
}

/// Is higher in a forked child than in its parent.
static GENERATION: AtomicU32 = AtomicU32::new(0);

impl State {
    /// The records and the thread are the parent's.
    fn for_child(&self) -> Self {
        Self {
            is_closed: self.is_closed,
            generation: GENERATION.load(Relaxed),
            ..Self::default()
        }
    }
}

/// It is never freed, since work that is in flight may still report to one that has been closed.
pub struct Pool {
    properties: Properties,
    /// In records.
    capacity: usize,
    /// What the tool's allocator gave, or null if it has none. Batches are delivered from there.
    memory: ToolData,
    state: ForkMutex<State>,
    changed: Condvar,
}

thread_local! {
    /// A pool's thread must not wait for a pool.
    static IS_SERVING: Cell<bool> = const { Cell::new(false) };
}

impl Pool {
    /// `None` if the tool's allocator has failed.
    pub fn open(properties: Properties) -> Option<&'static Self> {
        extern "C" fn count_fork() {
            GENERATION.fetch_add(1, Relaxed);
        }
        static COUNT_FORKS: InChild = InChild::new(count_fork);
        COUNT_FORKS.install();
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
        Some(Box::leak(Box::new(Self {
            properties,
            capacity,
            memory,
            state: ForkMutex::new(State::default(), State::for_child),
            changed: Condvar::new(),
        })))
    }

    /// What tools know it by.
    pub fn handle(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn state(&'static self) -> MutexGuard<'static, State> {
        let mut state = self.state.lock();
        if state.generation != GENERATION.load(Relaxed) {
            *state = state.for_child();
        }
        state
    }

    /// They stay together, in this order.
    pub fn write(&'static self, records: &[Record]) {
        let mut state = self.state();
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

    fn submit(&'static self, state: &mut State) {
        if !state.has_thread {
            match thread::spawn("pool", || self.serve()) {
                Ok(_) => state.has_thread = true,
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

    fn serve(&'static self) {
        IS_SERVING.set(true);
        loop {
            let mut state = self.wait(self.state(), |state| {
                state.waiting.is_empty() && !state.is_closed
            });
            let batch = state.waiting.pop_front();
            drop(state);
            tool::call(|| match &batch {
                Some(batch) => self.deliver(batch),
                None => self.free(),
            });
            self.state().delivered += 1;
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
    pub fn flush(&'static self) {
        self.finish(false);
    }

    /// The same, and the tool's memory is given back.
    pub fn close(&'static self) {
        self.finish(true);
    }

    fn finish(&'static self, is_closing: bool) {
        let mut state = self.state();
        self.submit(&mut state);
        if is_closing && !std::mem::replace(&mut state.is_closed, true) {
            // The thread's last step counts as a batch.
            state.submitted += 1;
            self.changed.notify_all();
        }
        let last = state.submitted;
        if !IS_SERVING.get() && state.has_thread {
            drop(self.wait(state, |state| state.delivered < last));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ptr::null_mut;
    use std::sync::Barrier;
    use std::sync::atomic::AtomicU64;

    use super::*;

    /// The correlation ids that have been delivered, a decimal digit for each.
    static DELIVERED: AtomicU64 = AtomicU64::new(0);

    unsafe extern "C" fn deliver(begin: *const c_char, end: *const c_char, _: ToolData) {
        let count = (end.addr() - begin.addr()) / size_of::<Record>();
        // SAFETY: a pool passes whole records.
        for record in unsafe { std::slice::from_raw_parts(begin.cast::<Record>(), count) } {
            DELIVERED.store(10 * DELIVERED.load(Relaxed) + record.correlation, Relaxed);
        }
    }

    /// What a child has been given when it has added one record and flushed. 0 if it hangs.
    fn delivered_in_child(pool: &'static Pool) -> i32 {
        let mut status = 0;
        // SAFETY: the child uses only the pool, and ends without running any handler.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(20);
                pool.write(&[Record::new(Domain::HsaApi, 0, 3)]);
                pool.flush();
                libc::_exit(DELIVERED.load(Relaxed) as i32);
            }
            libc::waitpid(child, &mut status, 0);
        }
        libc::WEXITSTATUS(status)
    }

    #[test]
    fn a_child_delivers_only_its_own_records_and_finds_no_lock_held() {
        let properties = Properties {
            mode: 0,
            buffer_bytes: 4096,
            allocate: None,
            allocate_argument: ToolData(null_mut()),
            deliver: Some(deliver),
            deliver_argument: ToolData(null_mut()),
        };
        let pool = Pool::open(properties).unwrap();
        pool.write(&[Record::new(Domain::HsaApi, 0, 1)]);
        pool.flush();
        pool.write(&[Record::new(Domain::HsaApi, 0, 2)]);
        assert_eq!(delivered_in_child(pool), 13);

        let step = Barrier::new(2);
        let while_held = std::thread::scope(|scope| {
            scope.spawn(|| (pool.state(), step.wait(), step.wait()).1);
            step.wait();
            (delivered_in_child(pool), step.wait()).0
        });
        assert_eq!(while_held, 13);
        pool.close();
        assert_eq!(DELIVERED.load(Relaxed), 12);
    }
}
