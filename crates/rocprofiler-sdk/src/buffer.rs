//! Buffers: records gathered into batches, which a callback thread gives to the tool.
//!
//! Writers fill one batch while the callback has the other. The buffer's lock is the only one held
//! while writing, and is never held during a callback.

use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use wavescope_probe::{lock, prepare_to_write};

use crate::abi::*;
use crate::callback_thread::{self, Worker};
use crate::context::Context;
use crate::tools::ToolId;

const FIRST_HANDLE: u64 = 0x10_0000;
const PAGE: usize = 4096;

/// How long to wait for a callback that may itself be waiting for us. A lossless writer then takes
/// one more batch, so a stuck callback costs memory and never deadlocks the program.
const PATIENCE: Duration = Duration::from_millis(500);

pub static BUFFERS: Mutex<Vec<&'static Buffer>> = Mutex::new(Vec::new());

pub struct Buffer {
    pub id: BufferId,
    context: &'static Context,
    watermark: usize,
    lossless: bool,
    callback: BufferTracingCb,
    data: ToolData,
    pub state: Mutex<State>,
    /// Signalled after each callback.
    progress: Condvar,
}

pub struct State {
    /// The bytes that a batch holds. Zero once the buffer is closed.
    capacity: usize,
    open: Batch,
    sealed: VecDeque<Batch>,
    spare: Batch,
    /// How many batches have been sealed, and how many of those the callback is done with.
    sealed_count: u64,
    delivered_count: u64,
    delivering: bool,
    dropped: u64,
    worker: &'static Worker,
}

#[derive(Default)]
struct Batch {
    words: Vec<MaybeUninit<u64>>,
    /// Each record's category, kind and first word.
    records: Vec<(BufferCategory, i32, usize)>,
}

/// A record on its way into a buffer.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub category: BufferCategory,
    pub kind: i32,
    pub words: &'a [MaybeUninit<u64>],
}

impl<'a> Entry<'a> {
    /// The record must be made of whole 64-bit words.
    #[inline(always)]
    pub fn new<T: Copy>(category: BufferCategory, kind: i32, record: &'a T) -> Self {
        const { assert!(align_of::<T>() == align_of::<u64>()) };
        let count = size_of::<T>() / size_of::<u64>();
        // SAFETY: the record is aligned for words, so its size is a multiple of theirs.
        let words = unsafe { std::slice::from_raw_parts((&raw const *record).cast(), count) };
        Self {
            category,
            kind,
            words,
        }
    }

    pub fn counter(record: &'a CounterRecord) -> Self {
        Self::new(BufferCategory::COUNTERS, CounterRecordKind::VALUE.0, record)
    }
}

type Guard<'a> = MutexGuard<'a, State>;

impl State {
    #[inline]
    fn used(&self) -> usize {
        self.open.words.len() * size_of::<u64>()
    }

    fn is_busy(&self) -> bool {
        self.delivered_count < self.sealed_count
    }

    fn seal(&mut self) {
        if !self.open.records.is_empty() {
            let full = mem::replace(&mut self.open, mem::take(&mut self.spare));
            self.sealed.push_back(full);
            self.sealed_count += 1;
        }
    }

    /// Forgets the records, which in a forked child are the parent's to report.
    pub fn clear(&mut self) {
        self.open = Batch::default();
        self.sealed.clear();
        self.delivered_count = self.sealed_count;
        self.delivering = false;
    }
}

impl Buffer {
    pub fn create(
        context: &'static Context,
        size: usize,
        watermark: usize,
        policy: BufferPolicy,
        callback: BufferTracingCb,
        data: ToolData,
    ) -> Result<&'static Self> {
        if !(0..BufferPolicy::LAST.0).contains(&policy.0) {
            return Err(Status::ERROR_INVALID_ARGUMENT);
        }
        let state = State {
            capacity: size
                .max(1)
                .checked_next_multiple_of(PAGE)
                .ok_or(Status::ERROR_INVALID_ARGUMENT)?,
            open: Batch::default(),
            sealed: VecDeque::new(),
            spare: Batch::default(),
            sealed_count: 0,
            delivered_count: 0,
            delivering: false,
            dropped: 0,
            worker: callback_thread::shared()?,
        };
        let mut buffers = lock(&BUFFERS);
        let buffer = Box::leak(Box::new(Self {
            id: BufferId {
                handle: FIRST_HANDLE + buffers.len() as u64,
            },
            context,
            watermark,
            lossless: policy == BufferPolicy::LOSSLESS,
            callback,
            data,
            state: Mutex::new(state),
            progress: Condvar::new(),
        }));
        buffers.push(buffer);
        Ok(buffer)
    }

    pub fn find(id: BufferId) -> Result<&'static Self> {
        let buffer = lock(&BUFFERS)
            .get(id.handle.wrapping_sub(FIRST_HANDLE) as usize)
            .copied();
        buffer
            .filter(|buffer| lock(&buffer.state).capacity != 0)
            .ok_or(Status::ERROR_BUFFER_NOT_FOUND)
    }

    pub fn of_tool(tool: ToolId) -> Vec<&'static Self> {
        lock(&BUFFERS)
            .iter()
            .copied()
            .filter(|buffer| buffer.context.tool == tool)
            .collect()
    }

    pub fn assign(&self, worker: &'static Worker) {
        lock(&self.state).worker = worker;
    }

    /// Adds a tracing record.
    #[inline(always)]
    pub fn write<T: Copy>(&'static self, kind: BufferTracingKind, record: &T) {
        self.write_together(&[Entry::new(BufferCategory::TRACING, kind.0, record)]);
    }

    /// Adds records that are to reach the callback in one batch, even if that is then too large.
    #[inline(always)]
    pub fn write_together(&'static self, entries: &[Entry<'_>]) {
        let bytes: usize = entries.iter().map(|entry| size_of_val(entry.words)).sum();
        let mut state = lock(&self.state);
        while state.used() + bytes > state.capacity {
            if state.used() == 0 && state.capacity != 0 {
                break;
            }
            match self.make_room(state, entries.len()) {
                Some(again) => state = again,
                None => return,
            }
        }
        let batch = &mut state.open;
        for entry in entries {
            batch
                .records
                .push((entry.category, entry.kind, batch.words.len()));
            batch.words.extend_from_slice(entry.words);
        }
        prepare_to_write(batch.words.as_ptr_range().end);
        prepare_to_write(batch.records.as_ptr_range().end);
        if state.used() >= self.watermark && !state.is_busy() {
            self.send(state);
        }
    }

    /// For records that were lost on their way here.
    pub fn count_as_dropped(&self, count: u64) {
        lock(&self.state).dropped += count;
    }

    /// Takes one step towards having room. `None` if the `count` records are to be dropped.
    #[cold]
    fn make_room(&'static self, mut state: Guard<'static>, count: usize) -> Option<Guard<'static>> {
        if state.capacity == 0 {
            return None;
        }
        if !self.lossless && (state.is_busy() || self.watermark > state.capacity) {
            state.dropped += count as u64;
            return None;
        }
        if state.is_busy() && callback_thread::current().is_none() {
            let sealed = state.sealed_count;
            state = self.wait(state, sealed, PATIENCE);
            if state.sealed_count != sealed {
                return Some(state);
            }
        }
        self.send(state);
        Some(lock(&self.state))
    }

    /// Seals the open batch, and has it delivered.
    #[inline(never)]
    fn send(&'static self, mut state: Guard) {
        state.seal();
        let worker = state.worker;
        drop(state);
        worker.schedule(self);
    }

    /// Waits until `count` batches have been delivered, or for `limit`.
    fn wait<'a>(&self, state: Guard<'a>, count: u64, limit: Duration) -> Guard<'a> {
        let waited = self
            .progress
            .wait_timeout_while(state, limit, |state| state.delivered_count < count);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Returns once the callback has seen every record written so far.
    pub fn flush(&'static self) -> Result {
        self.send(lock(&self.state));
        self.settle()
    }

    /// Returns once the callback has seen every sealed batch, unless that could deadlock.
    pub fn settle(&'static self) -> Result {
        let mut state = lock(&self.state);
        let count = state.sealed_count;
        state = match callback_thread::current() {
            None => self.wait(state, count, Duration::MAX),
            Some(current) if !std::ptr::eq(current, state.worker) => {
                self.wait(state, count, PATIENCE)
            }
            Some(_) => {
                drop(state);
                while self.deliver_next() && lock(&self.state).delivered_count < count {}
                lock(&self.state)
            }
        };
        if state.delivered_count < count {
            Err(Status::ERROR_BUFFER_BUSY)
        } else {
            Ok(())
        }
    }

    pub fn destroy(&self) -> Result {
        let mut state = lock(&self.state);
        if state.is_busy() {
            return Err(Status::ERROR_BUFFER_BUSY);
        }
        state.capacity = 0;
        state.open = Batch::default();
        state.spare = Batch::default();
        Ok(())
    }

    /// Ends the callbacks, so that the tool can go. Waits for one that is running.
    pub fn close(&'static self) {
        let mut state = lock(&self.state);
        state.capacity = 0;
        state.open = Batch::default();
        state.delivered_count += mem::take(&mut state.sealed).len() as u64;
        drop(state);
        self.progress.notify_all();
        // This fails only on a callback thread, which cannot wait for itself.
        _ = self.settle();
    }

    /// Gives the oldest sealed batch to the callback. False if there is none, or if the callback is
    /// already running.
    pub fn deliver_next(&'static self) -> bool {
        let mut state = lock(&self.state);
        if state.delivering {
            return false;
        }
        let Some(mut batch) = state.sealed.pop_front() else {
            return false;
        };
        state.delivering = true;
        let dropped = state.dropped;
        drop(state);

        self.call_back(&mut batch, dropped);

        batch.words.clear();
        batch.records.clear();
        let mut state = lock(&self.state);
        state.spare = batch;
        state.delivering = false;
        state.delivered_count += 1;
        self.progress.notify_all();
        if !state.sealed.is_empty() {
            let worker = state.worker;
            drop(state);
            worker.schedule(self);
        } else if state.used() >= self.watermark.max(1) {
            self.send(state);
        }
        true
    }

    fn call_back(&self, batch: &mut Batch, dropped: u64) {
        let first = batch.words.as_mut_ptr();
        let header = |&(category, kind, word): &(BufferCategory, i32, usize)| RecordHeader {
            category: category.0 as u32,
            kind: kind as u32,
            payload: first.wrapping_add(word).cast(),
        };
        let mut headers: Vec<_> = batch.records.iter().map(header).collect();
        let mut pointers: Vec<_> = headers.iter_mut().map(std::ptr::from_mut).collect();
        // SAFETY: the headers and their records outlive the call.
        crate::foreign::call(|| unsafe {
            (self.callback)(
                self.context.id,
                self.id,
                pointers.as_mut_ptr(),
                pointers.len(),
                self.data.0,
                dropped,
            )
        });
    }
}
