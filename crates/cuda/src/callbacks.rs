//! Where CUPTI calls us, on the program's threads. Each callback goes to whom it concerns.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use wavescope_probe::{emit, guard};
use wavescope_trace::StreamId;

use crate::call_data::Call;
use crate::cupti::abi::{self, CallData, ResourceData, StateData, domain};
use crate::cupti::owned;
use crate::functions::Function;
use crate::session::Session;
use crate::{calls, counters, local_memory, other_tools, restart, streams};

/// # Safety
/// Only CUPTI calls it.
pub unsafe extern "C" fn on_callback(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    let Some(session) = Session::active() else {
        return;
    };
    // SAFETY: the domain and the id say which struct CUPTI passes.
    guard(|| unsafe {
        match (session.functions.get(domain, id), domain, id) {
            (Some(function), ..) => on_call(session, function, &*data.cast()),
            (_, domain::RESOURCE, _) => on_resource(session, id, &*data.cast()),
            (_, domain::STATE, abi::FATAL_ERROR) => on_fatal_error(&*data.cast()),
            _ => {}
        }
    });
}

/// # Safety
/// `data` is what CUPTI passed on the entry to `function`, or on the return from it.
#[inline]
unsafe fn on_call(session: &Session, function: &'static Function, data: &CallData) {
    if calls::is_untraced() {
        return;
    }
    // SAFETY: the caller vouches that the pointers in `data` fit the function.
    let call = unsafe { Call::read(function, data) };
    if function.is_traced.load(Relaxed) {
        if let Some(kernel) = &call.kernel {
            local_memory::note_launch(kernel);
        }
        calls::on_call(function, &call);
        if session.counts_kernels {
            counters::on_call(session, function, &call);
        }
    }
    restart::on_call(session, function, &call);
}

/// # Safety
/// `data` is what CUPTI passed with this `id`.
unsafe fn on_resource(session: &'static Session, id: u32, data: &ResourceData) {
    let cupti = &session.cupti;
    match id {
        abi::CONTEXT_CREATED => {
            // JAX starts CUDA before it loads the library that holds its profiler.
            other_tools::watch_lookups(&cupti.library);
            restart::note_context(data.context);
            // SAFETY: the context lives until `CONTEXT_ENDS`.
            unsafe { counters::context_created(cupti, data.context) };
        }
        abi::CONTEXT_ENDS => counters::context_ends(data.context),
        abi::GRAPH_NODE_CREATED => restart::note_graph(),
        abi::MODULE_LOADED => {
            // SAFETY: for this id the member is null or describes the module's code.
            let code = unsafe {
                let module = data.module.as_ref().filter(|module| !module.code.is_null());
                module.map(|module| std::slice::from_raw_parts(module.code, module.bytes))
            };
            code.inspect(|code| counters::sites::add_module(cupti, code));
        }
        abi::STREAM_CREATED => {
            // SAFETY: the stream has just been made in that context.
            if let Some(id) = unsafe { cupti.stream_id(data.context, data.stream) } {
                streams::define(StreamId(id), Some(data.stream));
            }
        }
        _ => {}
    }
}

/// # Safety
/// `data` is what CUPTI passed.
unsafe fn on_fatal_error(data: &StateData) {
    // SAFETY: the message is null or a string.
    let cause = unsafe { owned(data.message) };
    let (status, cause) = (data.status, cause.to_string_lossy());
    let message = format!("CUDA's later work is missing: CUPTI gave up (error {status}: {cause})");
    emit::warning("cupti", message);
}
