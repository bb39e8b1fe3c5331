//! Keeps buffers usable in a forked child.
//!
//! The child has none of the other threads, so no lock may be held by one of them at that moment.

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;

use wavescope_probe::lock;

use crate::buffer::{BUFFERS, State};
use crate::callback_thread::{Queue, WORKERS};
use crate::context::Contexts;
use crate::sampling::launches::LAUNCHES;

#[derive(Default)]
struct Held {
    buffers: Vec<MutexGuard<'static, State>>,
    queues: Vec<MutexGuard<'static, Queue>>,
    _others: Vec<Box<dyn Any>>,
}

thread_local! {
    static HELD: Cell<Option<ManuallyDrop<Held>>> = const { Cell::new(None) };
}

pub fn watch() {
    // SAFETY: the handlers are in a library that is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Elsewhere no thread holds two of these locks at once, so any order will do.
extern "C" fn before() {
    let (buffers, workers) = (lock(&BUFFERS), lock(&WORKERS));
    let mut held = Held {
        buffers: buffers.iter().map(|&buffer| lock(&buffer.state)).collect(),
        queues: workers.iter().map(|&worker| lock(&worker.queue)).collect(),
        _others: vec![Box::new(buffers), Box::new(workers)],
    };
    for context in Contexts::alive() {
        held._others
            .push(Box::new(lock(&context.external_ids.stacks)));
        if let Some(service) = context.sampling() {
            held._others.push(Box::new(lock(&service.gpus)));
        }
    }
    held._others.push(Box::new(lock(&LAUNCHES)));
    HELD.set(Some(ManuallyDrop::new(held)));
}

fn release() -> Held {
    HELD.take()
        .map(ManuallyDrop::into_inner)
        .unwrap_or_default()
}

extern "C" fn in_parent() {
    release();
}

extern "C" fn in_child() {
    let mut held = release();
    held.buffers.iter_mut().for_each(|state| state.clear());
    held.queues
        .iter_mut()
        .for_each(|queue| **queue = Queue::default());
}
