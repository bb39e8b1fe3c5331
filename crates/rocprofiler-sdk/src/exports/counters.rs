//! The functions that describe and read hardware counters.

use std::ffi::{c_char, c_void};

use wavescope_counters::{Definition, Source};
use wavescope_rocm::counters::hardware;

use super::services::{list, unlocked};
use crate::abi::*;
use crate::buffer::Buffer;
use crate::context::{Context, Counting};
use crate::counters::catalogue::{self, Counter};
use crate::counters::config::Config;
use crate::counters::dispatch::{self, Destination};
use crate::counters::{device, instances};
use crate::{agents, foreign, tools};

pub fn iterate_agent_supported_counters(
    agent: AgentId,
    callback: AvailableCountersCb,
    data: ToolData,
) -> Result {
    let mut ids = catalogue::of_agent(agent)?;
    // SAFETY: the callback gets an array of ids and its length.
    foreign::call(|| unsafe { callback(agent, ids.as_mut_ptr(), ids.len(), data.0) }).into_result()
}

pub unsafe fn query_counter_info(
    id: CounterId,
    version: CounterInfoVersionId,
    info: *mut c_void,
) -> Result {
    if info.is_null() {
        return Err(Status::ERROR_INVALID_ARGUMENT);
    }
    let counter = Counter::find(id)?;
    let first = counter.info();
    match version {
        // SAFETY: the tool passes a struct of the version that it names.
        CounterInfoVersionId::_0 => unsafe { info.cast::<CounterInfoV0>().write(first) },
        CounterInfoVersionId::_1 => {
            let layout = counter.layout()?;
            let second = CounterInfoV1 {
                size: CounterInfoV1::SIZE,
                id,
                name: first.name,
                description: first.description,
                block: first.block,
                expression: first.expression,
                bits: first.bits,
                dimensions_count: layout.dimensions.len() as u64,
                dimensions: layout.dimension_pointers.as_ptr().cast_mut(),
                dimensions_instances_count: layout.instance_pointers.len() as u64,
                dimensions_instances: layout.instance_pointers.as_ptr().cast_mut(),
            };
            // SAFETY: as above.
            unsafe { info.cast::<CounterInfoV1>().write(second) };
        }
        _ => return Err(Status::ERROR_INCOMPATIBLE_ABI),
    }
    Ok(())
}

pub fn iterate_counter_dimensions(
    id: CounterId,
    callback: AvailableDimensionsCb,
    data: ToolData,
) -> Result {
    let dimensions = Counter::find(id)?.layout()?.dimensions;
    // SAFETY: the callback gets an array and its length. AMD's library ignores its result too.
    foreign::call(|| unsafe { callback(id, dimensions.as_ptr(), dimensions.len(), data.0) });
    Ok(())
}

pub fn query_counter_instance_count(agent: AgentId, id: CounterId, count: &mut usize) -> Result {
    *count = 0;
    let (node, counter) = (agents::find(agent)?.node_id, Counter::find(id)?);
    let hardware = hardware(node);
    if hardware.architecture() != counter.hardware.architecture() {
        return Err(Status::ERROR_METRIC_NOT_VALID_FOR_AGENT);
    }
    *count = instances::blank(&hardware, &counter.metric)?.data().len();
    Ok(())
}

pub fn query_record_counter_id(instance: CounterInstanceId, id: &mut CounterId) -> Result {
    *id = instances::counter_of(instance);
    Ok(())
}

pub fn query_record_dimension_position(
    instance: CounterInstanceId,
    dimension: CounterDimensionId,
    position: &mut usize,
) -> Result {
    *position = instances::position(instance, dimension)?;
    Ok(())
}

/// # Safety
/// `first` is null, or points at `length` bytes.
unsafe fn text(first: *const c_char, length: usize) -> Result<String> {
    // SAFETY: the caller's promise.
    let bytes = unsafe { list(first.cast::<u8>(), length) }?;
    // Some tools count the NUL.
    Ok(String::from_utf8_lossy(bytes).trim_end_matches('\0').into())
}

#[allow(
    clippy::too_many_arguments,
    reason = "the signature is the interface's"
)]
pub unsafe fn create_counter(
    name: *const c_char,
    name_length: usize,
    formula: *const c_char,
    formula_length: usize,
    description: *const c_char,
    description_length: usize,
    agent: AgentId,
    id: &mut CounterId,
) -> Result {
    // SAFETY: the tool passes texts and their lengths.
    let definition = unsafe {
        Definition {
            name: text(name, name_length)?,
            description: text(description, description_length).unwrap_or_default(),
            unit: String::new(),
            source: Source::Formula(text(formula, formula_length)?),
        }
    };
    *id = catalogue::create(agent, definition)?;
    Ok(())
}

pub unsafe fn load_counter_definition(
    yaml: *const c_char,
    length: usize,
    flags: CounterFlag,
) -> Result {
    if length as u64 > wavescope_counters::files::MAX_FILE_BYTES {
        return Err(Status::ERROR_OUT_OF_RESOURCES);
    }
    // SAFETY: the tool passes a text and its length.
    let yaml = unsafe { text(yaml, length) }?;
    catalogue::load(yaml, flags == CounterFlag::APPEND_DEFINITION)
}

pub unsafe fn create_counter_config(
    agent: AgentId,
    counters: *mut CounterId,
    count: usize,
    id: &mut CounterConfigId,
) -> Result {
    // SAFETY: the tool passes an array and its length.
    *id = Config::create(agent, unsafe { list(counters, count) }?, *id)?;
    Ok(())
}

pub fn destroy_counter_config(id: CounterConfigId) -> Result {
    Config::destroy(id)
}

fn count_dispatches(context: &Context, service: dispatch::Service) -> Result {
    context.add_dispatch_counting(service)?;
    dispatch::enlist();
    Ok(())
}

pub fn configure_buffer_dispatch_counting_service(
    context: ContextId,
    buffer: BufferId,
    choose: DispatchCountingServiceCb,
    data: ToolData,
) -> Result {
    let context = unlocked(context)?;
    let service = dispatch::Service {
        choose: (choose, data),
        destination: Destination::Buffer(Buffer::find(buffer)?),
    };
    count_dispatches(context, service)
}

pub fn configure_callback_dispatch_counting_service(
    context: ContextId,
    choose: DispatchCountingServiceCb,
    choose_data: ToolData,
    receive: DispatchCountingRecordCb,
    receive_data: ToolData,
) -> Result {
    let service = dispatch::Service {
        choose: (choose, choose_data),
        destination: Destination::Callback(receive, receive_data),
    };
    count_dispatches(unlocked(context)?, service)
}

pub fn configure_device_counting_service(
    context: ContextId,
    buffer: BufferId,
    agent: AgentId,
    choose: DeviceCountingServiceCb,
    data: ToolData,
) -> Result {
    let context = unlocked(context)?;
    let gpu = device::Gpu {
        agent: agents::find(agent)?.id,
        buffer: (buffer.handle != 0)
            .then(|| Buffer::find(buffer))
            .transpose()?,
        choose: (choose, data),
    };
    if !agents::is_gpu(agent) {
        return Err(Status::ERROR_AGENT_ARCH_NOT_SUPPORTED);
    }
    match context
        .counting
        .get_or_init(|| Counting::Device(device::Service::default()))
    {
        Counting::Device(service) => service.add(gpu),
        Counting::Dispatch(_) => Err(Status::ERROR_AGENT_DISPATCH_CONFLICT),
        Counting::Sampling(_) => Err(Status::ERROR_CONTEXT_CONFLICT),
    }
}

/// An asynchronous sample is taken at once too, and goes to the buffers alone.
pub unsafe fn sample_device_counting_service(
    context: ContextId,
    user_data: UserData,
    flags: CounterFlag,
    output: *mut CounterRecord,
    count: Option<&mut usize>,
) -> Result {
    let context = Context::find(context)?;
    if tools::FINALIZATION.has_begun() {
        return Err(Status::ERROR_FINALIZED);
    }
    let service = context
        .device_counting()
        .ok_or(Status::ERROR_CONTEXT_INVALID)?;
    if output.is_null() {
        return service.sample(user_data, &mut { usize::MAX }).map(drop);
    }
    let is_async = flags.0 & CounterFlag::ASYNC.0 != 0;
    let count = count
        .filter(|_| !is_async)
        .ok_or(Status::ERROR_INVALID_ARGUMENT)?;
    let room = *count;
    let records = service.sample(user_data, count)?;
    *count = records.len();
    if records.len() > room {
        return Err(Status::ERROR_OUT_OF_RESOURCES);
    }
    // SAFETY: the tool said that there is room for this many.
    unsafe { output.copy_from_nonoverlapping(records.as_ptr(), records.len()) };
    Ok(())
}
