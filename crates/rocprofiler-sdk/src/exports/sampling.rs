//! PC sampling.

use std::sync::Arc;

use wavescope_probe::lock;

use super::services::unlocked;
use crate::abi::*;
use crate::buffer::Buffer;
use crate::context::Contexts;
use crate::sampling::{self, Gpu, SWITCH};
use crate::{agents, foreign, warn};

/// How a tool of this process samples a GPU, if one does.
fn in_use(node: u32) -> Option<PcSamplingConfiguration> {
    Contexts::alive().find_map(|context| context.sampling()?.configuration(node))
}

pub fn query_pc_sampling_agent_configurations(
    agent: AgentId,
    callback: AvailablePcSamplingConfigurationsCb,
    data: ToolData,
) -> Result {
    if !sampling::is_allowed() {
        return Err(Status::ERROR_NOT_IMPLEMENTED);
    }
    let node = agents::find(agent)?.node_id;
    let all = in_use(node).map_or_else(|| sampling::configurations(node), |only| vec![only]);
    // SAFETY: the tool asked for this call, and the list outlives it.
    foreign::call(|| unsafe { callback(all.as_ptr(), all.len(), data.0) }).into_result()
}

pub fn configure_pc_sampling_service(
    context: ContextId,
    agent: AgentId,
    method: PcSamplingMethod,
    unit: PcSamplingUnit,
    interval: u64,
    buffer: BufferId,
    _flags: i32,
) -> Result {
    if !sampling::is_allowed() {
        warn(format_args!(
            "a tool asked for PC sampling, which is off; set {SWITCH}=ON to allow it"
        ));
        return Err(Status::ERROR_NOT_IMPLEMENTED);
    }
    let context = unlocked(context)?;
    let (node, buffer) = (agents::find(agent)?.node_id, Buffer::find(buffer)?);
    if in_use(node).is_some() {
        return Err(Status::ERROR_SERVICE_ALREADY_CONFIGURED);
    }
    let gpu = Arc::new(Gpu::new(node, method, unit, interval, buffer)?);
    let service = context.add_sampling()?;
    lock(&service.gpus).push(gpu);
    // The context may have been started already.
    service.set_running(context.is_active());
    Ok(())
}
