//! The functions that set up and control tracing.

use crate::abi::*;
use crate::buffer::Buffer;
use crate::context::{Context, Filter};
use crate::domains::work;
use crate::kinds::Domain;
use crate::{callback_thread, tables, tools};

pub fn force_configure(configure: Option<ConfigureFunc>) -> Result {
    tools::force(configure)
}

pub fn is_initialized(status: &mut i32) -> Result {
    *status = tools::INITIALIZATION.get();
    Ok(())
}

pub fn is_finalized(status: &mut i32) -> Result {
    *status = tools::FINALIZATION.get();
    Ok(())
}

pub fn create_context(id: &mut ContextId) -> Result {
    if id.handle != 0 {
        return Err(Status::ERROR_CONTEXT_ID_NOT_ZERO);
    }
    *id = Context::create(tools::initializing()?)?.id;
    Ok(())
}

pub fn start_context(id: ContextId) -> Result {
    let context = Context::find(id)?;
    if tools::FINALIZATION.has_begun() {
        return Err(Status::ERROR_CONFIGURATION_LOCKED);
    }
    context.start()
}

pub fn stop_context(id: ContextId) -> Result {
    Context::find(id)?.stop()
}

pub fn context_is_active(id: ContextId, status: &mut i32) -> Result {
    *status = 0;
    *status = Context::find(id)?.is_active().into();
    Ok(())
}

pub fn context_is_valid(id: ContextId, status: &mut i32) -> Result {
    let found = Context::find(id);
    *status = found.is_ok().into();
    found.map(drop)
}

/// A context that may still be given services.
pub(super) fn unlocked(id: ContextId) -> Result<&'static Context> {
    let tool = tools::initializing()?;
    Some(Context::find(id)?)
        .filter(|context| context.tool == tool)
        .ok_or(Status::ERROR_CONFIGURATION_LOCKED)
}

/// # Safety
/// `first` is null, or points at `count` values.
pub(super) unsafe fn list<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    match (first.is_null(), count) {
        (_, 0) => Ok(&[]),
        (true, _) => Err(Status::ERROR_INVALID_ARGUMENT),
        // SAFETY: the caller's promise.
        (false, _) => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

pub unsafe fn configure_callback_tracing_service(
    context: ContextId,
    kind: CallbackTracingKind,
    operations: *const i32,
    count: usize,
    callback: CallbackTracingCb,
    data: ToolData,
) -> Result {
    let context = unlocked(context)?;
    // SAFETY: the tool passes an array and its length.
    let filter = Filter::of_operations(Domain::of_callback(kind)?, unsafe {
        list(operations, count)
    }?)?;
    context.add_callback(kind, filter, callback, data)
}

pub unsafe fn configure_buffer_tracing_service(
    context: ContextId,
    kind: BufferTracingKind,
    operations: *const i32,
    count: usize,
    buffer: BufferId,
) -> Result {
    let context = unlocked(context)?;
    // SAFETY: the tool passes an array and its length.
    let filter = Filter::of_operations(Domain::of_buffer(kind)?, unsafe {
        list(operations, count)
    }?)?;
    context.add_buffer(kind, filter, Buffer::find(buffer)?)
}

pub unsafe fn configure_external_correlation_id_request_service(
    context: ContextId,
    kinds: *const ExternalCorrelationIdRequestKind,
    count: usize,
    callback: ExternalCorrelationIdRequestCb,
    data: ToolData,
) -> Result {
    // SAFETY: the tool passes an array and its length.
    unlocked(context)?
        .external_ids
        .set_request(unsafe { list(kinds, count) }?, callback, data)
}

pub fn push_external_correlation_id(context: ContextId, thread: ThreadId, id: UserData) -> Result {
    Context::find(context)?.external_ids.push(thread, id);
    Ok(())
}

pub fn pop_external_correlation_id(
    context: ContextId,
    thread: ThreadId,
    id: Option<&mut UserData>,
) -> Result {
    let popped = Context::find(context)?.external_ids.pop(thread);
    if let Some(id) = id {
        *id = popped;
    }
    Ok(())
}

pub fn create_buffer(
    context: ContextId,
    size: usize,
    watermark: usize,
    policy: BufferPolicy,
    callback: BufferTracingCb,
    data: ToolData,
    id: &mut BufferId,
) -> Result {
    let context = unlocked(context)?;
    if Buffer::find(*id).is_ok() {
        return Err(Status::ERROR_SERVICE_ALREADY_CONFIGURED);
    }
    *id = Buffer::create(context, size, watermark, policy, callback, data)?.id;
    Ok(())
}

pub fn destroy_buffer(id: BufferId) -> Result {
    Buffer::find(id)?.destroy()
}

pub fn flush_buffer(id: BufferId) -> Result {
    if tools::FINALIZATION.is_done() {
        return Err(Status::ERROR_FINALIZED);
    }
    let buffer = Buffer::find(id)?;
    work::report_finished();
    crate::sampling::flush();
    buffer.flush()
}

pub fn create_callback_thread(id: &mut CallbackThread) -> Result {
    tools::initializing()?;
    *id = callback_thread::create()?;
    Ok(())
}

pub fn assign_callback_thread(buffer: BufferId, thread: CallbackThread) -> Result {
    tools::initializing()?;
    let thread = callback_thread::find(thread)?;
    Buffer::find(buffer)?.assign(thread);
    Ok(())
}

pub fn at_internal_thread_create(
    before: Option<InternalThreadLibraryCb>,
    after: Option<InternalThreadLibraryCb>,
    libraries: i32,
    data: ToolData,
) -> Result {
    // The runtimes do not announce their threads, so only ours can be.
    if libraries & RuntimeLibrary::LIBRARY.0 != 0 {
        callback_thread::watch(before, after, data);
    }
    Ok(())
}

pub fn at_intercept_table_registration(
    callback: InterceptLibraryCb,
    chosen: i32,
    data: ToolData,
) -> Result {
    if tools::INITIALIZATION.is_done() {
        tools::initializing()?;
    }
    tables::watch(callback, chosen, data);
    Ok(())
}
