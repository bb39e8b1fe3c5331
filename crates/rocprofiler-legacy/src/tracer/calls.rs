//! Calls of HIP and HSA, for callbacks and for pools.
//!
//! The observer sees a call's arguments and result, and within that the subscriber sees the id
//! that its GPU work will carry. A [`Call`] on the thread joins the two.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use wavescope_probe::trace::Time;
use wavescope_probe::{OpenCall, clock, guard, thread};
use wavescope_rocm::observer::{Args, Interest};
use wavescope_rocm_api::{self as api, ApiFunction, TRACER_ARGS_OFFSET, Table};

use super::names::{self, Hip};
use super::pool::Record;
use super::{CALLBACKS, Domain, POOLS};
use crate::{hooks, tool};

/// Room for `hip_api_data_t` of any version, and so for `hsa_api_data_t`.
type Data = [u64; 190];
const PHASE: usize = 1;
const HSA_RESULT: usize = 2;
const HSA_ARGS_OFFSET: usize = 24;
const HSA_PHASE_DATA_OFFSET: usize = 112;

struct Call {
    function: &'static ApiFunction,
    args: Option<Args>,
    /// Set once the subscriber has seen it, if a tool wants it.
    operation: Option<(Domain, u32)>,
    correlation: u64,
    span: [Time; 2],
    /// Set if a callback has seen it enter.
    data: Option<Box<(Data, u64)>>,
}

thread_local! {
    /// The innermost call that this thread is in, or null.
    static CURRENT: Cell<*mut Call> = const { Cell::new(null_mut()) };
    /// The call that a HIP with no table has reported. Empty between calls.
    static REPORTED: UnsafeCell<ManuallyDrop<Option<Call>>> = const { UnsafeCell::new(ManuallyDrop::new(None)) };
    /// Freed whenever it becomes empty.
    static EXTERNAL_IDS: ManuallyDrop<RefCell<Vec<u64>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

pub fn push_external_id(id: u64) {
    EXTERNAL_IDS.with(|ids| ids.borrow_mut().push(id));
}

pub fn pop_external_id() -> Option<u64> {
    EXTERNAL_IDS.with(|ids| {
        let mut ids = ids.borrow_mut();
        let id = ids.pop();
        if ids.is_empty() {
            *ids = Vec::new();
        }
        id
    })
}

fn is_hip(function: &ApiFunction) -> bool {
    matches!(function.table, Table::HipRuntime | Table::HipCompiler)
}

fn operation(function: &ApiFunction) -> Option<(Domain, u32)> {
    match usize::from(function.index) {
        index if index < names::hsa_functions().len() => Some((Domain::HsaApi, index as u32)),
        _ => Some((Domain::HipApi, Hip::known()?.id(function)?)),
    }
}

pub fn interest(function: &ApiFunction) -> Interest {
    let (has_callback, has_pool) = match operation(function) {
        Some((domain, id)) => (
            CALLBACKS.get(domain, id).is_some(),
            POOLS.get(domain, id).is_some(),
        ),
        None if is_hip(function) && Hip::known().is_none() => (
            CALLBACKS.has_any(Domain::HipApi),
            POOLS.has_any(Domain::HipApi),
        ),
        None => (false, false),
    };
    match (has_callback, has_pool) {
        (true, _) => Interest::Arguments,
        (_, true) => Interest::Times,
        _ => Interest::None,
    }
}

pub fn around(function: &'static ApiFunction, args: Args, call: &mut dyn FnMut() -> u64) -> u64 {
    /// Also when an exception unwinds through the call.
    struct Restore(*mut Call);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let mut open = Call::new(function, Some(args));
    let outer = Restore(CURRENT.replace(&raw mut open));
    let result = call();
    drop(outer);
    guard(|| open.leave(result));
    result
}

pub fn hip_entered(function: &'static ApiFunction, args: Option<Args>) {
    // SAFETY: the place is this thread's, and a thread is in one such call at most.
    let place = unsafe { &mut **REPORTED.with(UnsafeCell::get) };
    CURRENT.set(place.insert(Call::new(function, args)));
}

pub fn hip_left() {
    CURRENT.set(null_mut());
    // SAFETY: as above.
    if let Some(call) = unsafe { (**REPORTED.with(UnsafeCell::get)).take() } {
        call.leave(0);
    }
}

/// Runs `work` on the observer's view of a call that the subscriber sees, if there is one.
fn with_current(seen: &OpenCall, work: impl FnOnce(&mut Call)) {
    // A tool's own calls may come while the one that it is being told of is borrowed.
    if !tool::is_running() {
        // SAFETY: the pointer is null, or to a call of this thread's that has not returned.
        let current = unsafe { CURRENT.get().as_mut() };
        current
            .filter(|call| call.function.index == seen.function.id.0)
            .map(work);
    }
}

pub fn entered(seen: &OpenCall) {
    with_current(seen, |call| {
        if call.operation.is_none() {
            call.enter(seen);
        }
    });
}

pub fn ended(seen: &OpenCall, end: Time) {
    with_current(seen, |call| call.span[1] = end);
}

impl Call {
    fn new(function: &'static ApiFunction, args: Option<Args>) -> Self {
        Self {
            function,
            args,
            operation: None,
            correlation: 0,
            span: [Time(0); 2],
            data: None,
        }
    }

    fn enter(&mut self, seen: &OpenCall) {
        if is_hip(self.function) && Hip::known().is_none() && Hip::ask().is_some() {
            hooks::refresh();
        }
        (self.operation, self.correlation) = (operation(self.function), seen.correlation.0);
        self.span = [seen.start; 2];
        if let Some(((domain, id), args)) = self.operation.zip(self.args)
            && let Some(callback) = CALLBACKS.get(domain, id)
        {
            let (data, phase_data) = &mut **self.data.insert(Box::new(([0; _], 0)));
            data[0] = self.correlation;
            let offset = match domain {
                Domain::HsaApi => Some(HSA_PHASE_DATA_OFFSET),
                _ => Hip::known().and_then(|hip| hip.phase_data_offset),
            };
            lay_out(self.function, args, data);
            if let Some(offset) = offset {
                data[offset / 8] = std::ptr::from_mut(phase_data) as u64;
            }
            // SAFETY: that is the domain's data.
            unsafe { callback.call(domain, id, data.as_mut_ptr().cast()) };
        }
    }

    fn leave(self, result: u64) {
        let Some((domain, id)) = self.operation else {
            return;
        };
        if let Some((mut data, callback)) = self.data.zip(CALLBACKS.get(domain, id)) {
            data.0[PHASE] = 1;
            if domain == Domain::HsaApi {
                data.0[HSA_RESULT] = result;
            }
            // SAFETY: that is the domain's data.
            unsafe { callback.call(domain, id, data.0.as_mut_ptr().cast()) };
        }
        if let Some(pool) = POOLS.get(domain, id) {
            let mut clock = clock::Converter::default();
            let record = Record {
                span: self.span.map(|time| clock.nanoseconds(time)),
                place: [
                    u64::from(std::process::id()) | u64::from(thread::id().0) << 32,
                    0,
                ],
                ..Record::new(domain, id, self.correlation)
            };
            let external = |id| Record {
                place: [id, 0],
                ..Record::new(Domain::External, 1, self.correlation)
            };
            match EXTERNAL_IDS.with(|ids| ids.borrow().last().copied()) {
                Some(id) => pool.write(&[external(id), record]),
                None => pool.write(&[record]),
            }
        }
    }
}

/// Puts each argument where the callback's data has it.
fn lay_out(function: &ApiFunction, args: Args, data: &mut Data) {
    // SAFETY: any bytes are valid as words, and the other way round.
    let (_, bytes, _) = unsafe { data.align_to_mut::<u8>() };
    let mut put =
        |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
    let plain = function
        .name
        .strip_suffix("_spt")
        .and_then(api::find)
        .unwrap_or(function);
    let mut gap = 0;
    for (param, like) in function.params.iter().zip(plain.params) {
        let offset = match is_hip(function) {
            true => like
                .tracer_offset
                .map(|offset| TRACER_ARGS_OFFSET + usize::from(offset)),
            false => Some(HSA_ARGS_OFFSET + gap + usize::from(param.offset)),
        };
        let Some((offset, value)) = offset.zip(args.bytes(param)) else {
            continue;
        };
        put(offset, value);
        // This one pointer is followed by a copy of what it points at.
        if (function.name, param.name) == ("hsa_amd_memory_async_copy_rect", "range") {
            gap = 16;
            // SAFETY: it is null, or points at the `hsa_dim3_t` that HSA is about to read.
            let range = unsafe { (args.get(param).unwrap_or(0) as *const [u8; 12]).as_ref() };
            range.inspect(|range| put(offset + 8, *range));
        }
    }
}
