//! Lets stream callbacks run on a HIP up to 5.3, where any profiler makes them hang.
//!
//! To hold a stream while its callback runs, that HIP adds 1 to the marker's signal, and takes it
//! off afterwards. With a profiler attached, its handler first waits for all signals to reach 0,
//! that one included. So inside that handler we answer for that signal without the added 1.

use std::cell::Cell;

use wavescope_probe::libraries;
use wavescope_rocm_api::RawTable;

use super::runtime::{SUCCESS, Signal, Status, real};
use crate::hip;

type Handler = unsafe extern "C" fn(i64, usize) -> bool;

const LESS_THAN: u32 = 2;

thread_local! {
    /// The signal that holds the stream whose handler this thread is in.
    static HOLDING: Cell<Signal> = const { Cell::new(Signal::NONE) };
}

struct Registration {
    holding: Signal,
    handler: Handler,
    data: usize,
}

pub fn replace_functions(table: &RawTable) {
    for function in table.table().functions() {
        let ours = match function.name {
            "hsa_amd_signal_async_handler" => register as *const (),
            "hsa_signal_load_relaxed" => load as *const (),
            _ => continue,
        };
        table.replace(function, ours as usize);
    }
}

unsafe extern "C" fn register(
    signal: Signal,
    condition: u32,
    value: i64,
    handler: Option<Handler>,
    data: usize,
) -> Status {
    // SAFETY: the arguments are the caller's own, or a handler of ours with its data.
    let forward = |handler: usize, data| unsafe {
        real::hsa_amd_signal_async_handler(signal, condition, value, handler, data)
    };
    // The handler registers itself again while it waits for earlier work.
    let holding = match (condition, value) {
        (LESS_THAN, 2) => signal,
        _ => HOLDING.get(),
    };
    let is_hips = |handler: &Handler| {
        holding != Signal::NONE
            && crate::hook(|| libraries::find_at(hip::LIBRARY, *handler as usize))
                .is_some_and(|library| library.is_some())
    };
    let Some(handler) = handler.filter(is_hips) else {
        return forward(handler.map_or(0, |handler| handler as usize), data);
    };
    let registration = Box::into_raw(Box::new(Registration {
        holding,
        handler,
        data,
    }));
    let status = forward(handle as *const () as usize, registration as usize);
    if status != SUCCESS {
        // SAFETY: HSA has not kept it.
        drop(unsafe { Box::from_raw(registration) });
    }
    status
}

unsafe extern "C" fn handle(value: i64, registration: *mut Registration) -> bool {
    // SAFETY: this is the box from `register`, which HSA forgets when we answer false.
    unsafe {
        HOLDING.set((*registration).holding);
        let is_kept = ((*registration).handler)(value, (*registration).data);
        HOLDING.set(Signal::NONE);
        if !is_kept {
            drop(Box::from_raw(registration));
        }
        is_kept
    }
}

unsafe extern "C" fn load(signal: Signal) -> i64 {
    // SAFETY: the argument is the caller's own.
    unsafe { real::hsa_signal_load_relaxed(signal) - i64::from(signal == HOLDING.get()) }
}
