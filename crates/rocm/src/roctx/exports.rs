//! The functions behind our `libroctx64.so.4` and `librocprofiler-sdk-roctx.so.1`. Most are
//! exported by way of [`tables`](super::tables).
//!
//! Each text is null or ends in NUL, and each other pointer is null or valid, as in ROCTx's own
//! libraries. That is the reason for every `unsafe` here.

#![allow(non_snake_case, reason = "the names are ROCTx's")]

use std::ffi::{c_char, c_int};
use std::ptr::null;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use wavescope_probe::{guard, markers, thread};

use super::{CALLBACK_DOMAIN, Callback, CallbackData, Operation, bytes};
use crate::work::streams::StreamHandle;

/// A tracer that the program brings, such as roctracer.
static TRACER: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());

#[inline(always)]
pub(super) fn tell_tracer(operation: Operation, message: *const c_char, id: u64) {
    if let Some(tracer) =
        // SAFETY: the pointer is null, or the callback that was registered.
        unsafe { std::mem::transmute::<*mut (), Option<Callback>>(TRACER.load(Acquire)) }
    {
        // SAFETY: these are the arguments that such a callback takes.
        unsafe {
            tracer(
                CALLBACK_DOMAIN,
                operation as u32,
                &CallbackData { message, id },
            )
        };
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn wavescope_roctxRegisterTracerCallback(tracer: *mut ()) {
    TRACER.store(tracer, Release);
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctx_version_major() -> u32 {
    4
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_roctx_version_minor() -> u32 {
    1
}

#[inline]
pub unsafe extern "C" fn roctxMarkA(message: *const c_char) {
    tell_tracer(Operation::Mark, message, 0);
    // SAFETY: see the top of the file.
    guard(|| markers::mark(unsafe { bytes(message) }));
}

#[inline]
pub unsafe extern "C" fn roctxRangePushA(message: *const c_char) -> c_int {
    tell_tracer(Operation::Push, message, 0);
    // SAFETY: see the top of the file.
    guard(|| markers::push(unsafe { bytes(message) }) as c_int).unwrap_or(0)
}

#[inline]
pub extern "C" fn roctxRangePop() -> c_int {
    let depth = guard(markers::pop).flatten();
    tell_tracer(Operation::Pop, null(), 0);
    depth.map_or(-1, |depth| depth as c_int)
}

#[inline]
pub unsafe extern "C" fn roctxRangeStartA(message: *const c_char) -> u64 {
    // SAFETY: see the top of the file.
    let id = guard(|| markers::start(unsafe { bytes(message) })).unwrap_or(0);
    tell_tracer(Operation::Start, message, id);
    id
}

#[inline]
pub extern "C" fn roctxRangeStop(id: u64) {
    guard(|| markers::stop(id));
    tell_tracer(Operation::Stop, null(), id);
}

#[inline]
pub extern "C" fn roctxProfilerPause(_thread: u64) -> c_int {
    guard(|| super::pause(true));
    0
}

#[inline]
pub extern "C" fn roctxProfilerResume(_thread: u64) -> c_int {
    guard(|| super::pause(false));
    0
}

#[inline]
pub extern "C" fn roctxGetThreadId(id: Option<&mut u64>) -> c_int {
    id.map_or(-1, |id| {
        *id = thread::id().0.into();
        0
    })
}

/// Runs a naming function, whose status says nothing of whether anyone listens.
///
/// # Safety
/// `name` is null or ends in NUL.
unsafe fn naming(name: *const c_char, apply: impl FnOnce(&[u8])) -> c_int {
    // SAFETY: as the caller promises.
    guard(|| apply(unsafe { bytes(name) }));
    0
}

#[inline]
pub unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    // SAFETY: see the top of the file.
    unsafe { naming(name, super::name_thread) }
}

#[inline]
pub unsafe extern "C" fn roctxNameHsaAgent(name: *const c_char, agent: u64) -> c_int {
    // SAFETY: see the top of the file.
    unsafe { naming(name, |name| super::name_agent(agent, name)) }
}

#[inline]
pub unsafe extern "C" fn roctxNameHipDevice(name: *const c_char, index: c_int) -> c_int {
    // SAFETY: see the top of the file.
    unsafe { naming(name, |name| super::name_hip_device(index, name)) }
}

#[inline]
pub unsafe extern "C" fn roctxNameHipStream(name: *const c_char, stream: u64) -> c_int {
    // SAFETY: see the top of the file.
    unsafe { naming(name, |name| super::name_stream(StreamHandle(stream), name)) }
}
