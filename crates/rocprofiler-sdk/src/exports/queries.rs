//! The functions that only answer questions.

use std::ffi::{CStr, c_char};

use crate::abi::*;
use crate::kinds::Domain;
use crate::{VERSION, agents, arguments, clock, foreign, status, tables};

pub fn get_version(
    major: Option<&mut u32>,
    minor: Option<&mut u32>,
    patch: Option<&mut u32>,
) -> Result {
    for (place, value) in [
        (major, VERSION.major),
        (minor, VERSION.minor),
        (patch, VERSION.patch),
    ] {
        put(place, value);
    }
    Ok(())
}

pub fn get_version_triplet(version: &mut VersionTriplet) -> Result {
    *version = VERSION;
    Ok(())
}

pub fn get_timestamp(time: &mut Timestamp) -> Result {
    *time = clock::now();
    Ok(())
}

pub fn get_thread_id(thread: &mut ThreadId) -> Result {
    *thread = wavescope_probe::thread::id().0.into();
    Ok(())
}

type Text = Result<Option<&'static CStr>>;

pub fn get_status_name(status: Status) -> Text {
    Ok(Status::NAMES.full(status.0))
}

pub fn get_status_string(status: Status) -> Text {
    Ok(status::meaning(status))
}

pub fn get_pc_sampling_instruction_type_name(kind: PcSamplingInstructionType) -> Text {
    Ok(PcSamplingInstructionType::NAMES.full(kind.0))
}

pub fn get_pc_sampling_instruction_not_issued_reason_name(
    reason: PcSamplingInstructionNotIssuedReason,
) -> Text {
    Ok(PcSamplingInstructionNotIssuedReason::NAMES.full(reason.0))
}

pub fn query_available_agents(
    version: AgentVersion,
    callback: QueryAvailableAgentsCb,
    agent_size: usize,
    data: ToolData,
) -> Result {
    if version != AgentVersion::_0 {
        return Err(Status::ERROR_INVALID_ARGUMENT);
    }
    if agent_size > size_of::<Agent>() {
        return Err(Status::ERROR_INCOMPATIBLE_ABI);
    }
    let mut agents: Vec<_> = agents::all()
        .iter()
        .map(|agent| (&raw const *agent).cast())
        .collect();
    // SAFETY: the callback gets an array of agents and its length.
    foreign::call(|| unsafe { callback(version, agents.as_mut_ptr(), agents.len(), data.0) })
        .into_result()
}

fn put<T>(place: Option<&mut T>, value: T) {
    if let Some(place) = place {
        *place = value;
    }
}

type NameOut<'a> = Option<&'a mut *const c_char>;
type LengthOut<'a> = Option<&'a mut u64>;

fn give_name(
    found: Option<&'static CStr>,
    missing: Status,
    name: NameOut,
    length: LengthOut,
) -> Result {
    put(name, found.map_or(std::ptr::null(), CStr::as_ptr));
    put(length, found.map_or(0, CStr::count_bytes) as u64);
    found.map(drop).ok_or(missing)
}

fn give_kind_name(names: Names, kind: i32, name: NameOut, length: LengthOut) -> Result {
    give_name(
        names.short(kind),
        Status::ERROR_KIND_NOT_FOUND,
        name,
        length,
    )
}

pub fn query_callback_tracing_kind_name(
    kind: CallbackTracingKind,
    name: NameOut,
    length: LengthOut,
) -> Result {
    give_kind_name(CallbackTracingKind::NAMES, kind.0, name, length)
}

pub fn query_buffer_tracing_kind_name(
    kind: BufferTracingKind,
    name: NameOut,
    length: LengthOut,
) -> Result {
    give_kind_name(BufferTracingKind::NAMES, kind.0, name, length)
}

pub fn query_external_correlation_id_request_kind_name(
    kind: ExternalCorrelationIdRequestKind,
    name: NameOut,
    length: LengthOut,
) -> Result {
    give_kind_name(
        ExternalCorrelationIdRequestKind::NAMES,
        kind.0,
        name,
        length,
    )
}

pub fn query_intercept_table_name(
    table: InterceptTable,
    name: NameOut,
    length: LengthOut,
) -> Result {
    give_name(
        tables::name(table),
        Status::ERROR_KIND_NOT_FOUND,
        name,
        length,
    )
}

pub fn query_callback_tracing_kind_operation_name(
    kind: CallbackTracingKind,
    operation: i32,
    name: NameOut,
    length: LengthOut,
) -> Result {
    let found = Domain::of_callback(kind)?.operation_name(operation);
    give_name(found, Status::ERROR_OPERATION_NOT_FOUND, name, length)
}

pub fn query_buffer_tracing_kind_operation_name(
    kind: BufferTracingKind,
    operation: i32,
    name: NameOut,
    length: LengthOut,
) -> Result {
    let found = Domain::of_buffer(kind)?.operation_name(operation);
    give_name(found, Status::ERROR_OPERATION_NOT_FOUND, name, length)
}

/// Visits each value until a visit returns something other than 0.
fn each(mut values: impl Iterator<Item = i32>, mut visit: impl FnMut(i32) -> i32) -> Result {
    values.any(|value| foreign::call(|| visit(value)) != 0);
    Ok(())
}

/// The operations of a kind that the iteration over kinds gave. One that cannot be traced has none.
fn operations(domain: Result<&Domain>, names: Names, kind: i32) -> Result<std::ops::Range<i32>> {
    names.full(kind).ok_or(Status::ERROR_KIND_NOT_FOUND)?;
    Ok(0..domain.map_or(0, Domain::operation_count))
}

pub fn iterate_callback_tracing_kinds(callback: CallbackTracingKindCb, data: ToolData) -> Result {
    // SAFETY: the callback takes any kind.
    each(CallbackTracingKind::NAMES.values(), |kind| unsafe {
        callback(CallbackTracingKind(kind), data.0)
    })
}

pub fn iterate_buffer_tracing_kinds(callback: BufferTracingKindCb, data: ToolData) -> Result {
    // SAFETY: the callback takes any kind.
    each(BufferTracingKind::NAMES.values(), |kind| unsafe {
        callback(BufferTracingKind(kind), data.0)
    })
}

pub fn iterate_callback_tracing_kind_operations(
    kind: CallbackTracingKind,
    callback: CallbackTracingKindOperationCb,
    data: ToolData,
) -> Result {
    let all = operations(
        Domain::of_callback(kind),
        CallbackTracingKind::NAMES,
        kind.0,
    )?;
    // SAFETY: the callback takes any operation.
    each(all, |operation| unsafe {
        callback(kind, operation, data.0)
    })
}

pub fn iterate_buffer_tracing_kind_operations(
    kind: BufferTracingKind,
    callback: BufferTracingKindOperationCb,
    data: ToolData,
) -> Result {
    let all = operations(Domain::of_buffer(kind), BufferTracingKind::NAMES, kind.0)?;
    // SAFETY: the callback takes any operation.
    each(all, |operation| unsafe {
        callback(kind, operation, data.0)
    })
}

pub unsafe fn iterate_callback_tracing_kind_operation_args(
    record: CallbackTracingRecord,
    callback: CallbackTracingOperationArgsCb,
    max_dereferences: i32,
    data: ToolData,
) -> Result {
    let function = Domain::of_callback(record.kind)?.function(record.operation)?;
    if record.payload.is_null() {
        return Err(Status::ERROR_INVALID_ARGUMENT);
    }
    // SAFETY: the record is one that we made, so its arguments follow the payload's size, and the
    // call is still open. The callback gets text that outlives it.
    unsafe {
        arguments::describe(
            function,
            record.payload.byte_add(8).cast(),
            max_dereferences > 0,
            |a| {
                callback(
                    record.kind,
                    record.operation,
                    a.number,
                    a.address,
                    a.indirections,
                    a.c_type,
                    a.name,
                    a.text,
                    a.dereferences,
                    data.0,
                )
            },
        );
    }
    Ok(())
}

pub unsafe fn iterate_buffer_tracing_record_args(
    header: RecordHeader,
    callback: BufferTracingOperationArgsCb,
    data: ToolData,
) -> Result {
    if header.category != BufferCategory::TRACING.0 as u32 || header.payload.is_null() {
        return Err(Status::ERROR_INVALID_ARGUMENT);
    }
    let kind = BufferTracingKind(header.kind as i32);
    let domain = Domain::of_buffer(kind)?;
    if domain.extended != kind {
        return Err(Status::ERROR_NOT_IMPLEMENTED);
    }
    let record = header.payload.cast::<BufferTracingHipApiRecord>();
    // SAFETY: an extended record is a plain one followed by the arguments. The call is long over,
    // so nothing is dereferenced but text, which was copied.
    unsafe {
        let operation = (*record).operation;
        arguments::describe(
            domain.function(operation)?,
            record.add(1).cast(),
            false,
            |a| {
                callback(
                    kind,
                    operation,
                    a.number,
                    a.address,
                    a.indirections,
                    a.c_type,
                    a.name,
                    a.text,
                    data.0,
                )
            },
        );
    }
    Ok(())
}
