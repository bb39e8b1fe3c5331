//! The threads that run buffer callbacks.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};

use wavescope_probe::{lock, thread};

use crate::abi::*;
use crate::buffer::Buffer;

/// A callback thread. It lives as long as the process, and sleeps while it has nothing to deliver.
pub struct Worker {
    pub queue: Mutex<Queue>,
    wake: Condvar,
}

#[derive(Default)]
pub struct Queue {
    /// The buffers that have a sealed batch, each once.
    due: VecDeque<&'static Buffer>,
    /// False again in a forked child, which starts a thread when it first needs one.
    started: bool,
}

/// The first is shared by all buffers that were not assigned another.
pub static WORKERS: Mutex<Vec<&'static Worker>> = Mutex::new(Vec::new());

/// A tool's callbacks for before and after we start a thread.
type Watcher = ([Option<InternalThreadLibraryCb>; 2], ToolData);
static WATCHERS: Mutex<Vec<Watcher>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: Cell<Option<&'static Worker>> = const { Cell::new(None) };
}

/// The worker that this thread is, if it is one.
pub fn current() -> Option<&'static Worker> {
    CURRENT.get()
}

pub fn watch(
    before: Option<InternalThreadLibraryCb>,
    after: Option<InternalThreadLibraryCb>,
    data: ToolData,
) {
    lock(&WATCHERS).push(([before, after], data));
}

/// Forgets the watchers, whose tools are about to be unloaded.
pub fn unwatch() {
    lock(&WATCHERS).clear();
}

/// Tells the watchers before and after `spawn` starts a thread.
pub fn announcing<T>(spawn: impl FnOnce() -> T) -> T {
    let watchers = lock(&WATCHERS).clone();
    let notify = |moment: usize| {
        for (callbacks, data) in &watchers {
            if let Some(callback) = callbacks[moment] {
                // SAFETY: the tool asked for this call.
                crate::foreign::call(|| unsafe { callback(RuntimeLibrary::LIBRARY, data.0) });
            }
        }
    };
    notify(0);
    let spawned = spawn();
    notify(1);
    spawned
}

pub fn shared() -> Result<&'static Worker> {
    find(CallbackThread { handle: 0 })
}

pub fn create() -> Result<CallbackThread> {
    let handle = {
        let mut workers = lock(&WORKERS);
        // Handle 0 is the shared thread's, whether or not it has started.
        let handle = workers.len().max(1);
        workers.resize_with(handle + 1, Worker::new);
        CallbackThread {
            handle: handle as u64,
        }
    };
    find(handle).map(|_| handle)
}

/// The worker with this handle, running.
pub fn find(id: CallbackThread) -> Result<&'static Worker> {
    let mut workers = lock(&WORKERS);
    if workers.is_empty() {
        workers.push(Worker::new());
    }
    let worker = *workers
        .get(id.handle as usize)
        .ok_or(Status::ERROR_THREAD_NOT_FOUND)?;
    drop(workers);
    worker.start().map(|()| worker)
}

impl Worker {
    fn new() -> &'static Self {
        Box::leak(Box::new(Self {
            queue: Mutex::default(),
            wake: Condvar::new(),
        }))
    }

    fn start(&'static self) -> Result {
        if std::mem::replace(&mut lock(&self.queue).started, true) {
            return Ok(());
        }
        let spawned = announcing(|| thread::spawn("tool", || self.run()));
        lock(&self.queue).started = spawned.is_ok();
        spawned
            .map(drop)
            .map_err(|_| Status::ERROR_OUT_OF_RESOURCES)
    }

    /// Has the buffer's oldest sealed batch delivered.
    pub fn schedule(&'static self, buffer: &'static Buffer) {
        if self.start().is_err() {
            buffer.deliver_next();
            return;
        }
        let mut queue = lock(&self.queue);
        if !queue.due.iter().any(|due| std::ptr::eq(*due, buffer)) {
            queue.due.push_back(buffer);
        }
        drop(queue);
        self.wake.notify_one();
    }

    fn run(&'static self) {
        CURRENT.set(Some(self));
        loop {
            let woken = self
                .wake
                .wait_while(lock(&self.queue), |queue| queue.due.is_empty());
            let next = woken
                .unwrap_or_else(PoisonError::into_inner)
                .due
                .pop_front();
            next.map(Buffer::deliver_next);
        }
    }
}
