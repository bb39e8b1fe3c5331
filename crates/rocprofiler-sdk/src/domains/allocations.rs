//! HSA's allocations and frees, HIP's included.

use wavescope_probe::guard;
use wavescope_rocm::observer;
use wavescope_rocm_api::ApiFunction;

use super::calls::Invocation;
use crate::abi::{MemoryAllocationOperation as Op, *};
use crate::context::Contexts;
use crate::kinds::ALLOCATION;
use crate::operation::Operation;
use crate::{agents, clock, correlation};

type Payload = CallbackTracingMemoryAllocationData;
type Record = BufferTracingMemoryAllocationRecord;

fn operation_of(function: &ApiFunction) -> Option<Op> {
    if Contexts::listening(&ALLOCATION).is_empty() {
        return None;
    }
    Some(match function.name {
        "hsa_memory_allocate" | "hsa_amd_memory_pool_allocate" => Op::ALLOCATE,
        "hsa_amd_vmem_handle_create" => Op::VMEM_ALLOCATE,
        "hsa_memory_free" | "hsa_amd_memory_pool_free" => Op::FREE,
        "hsa_amd_vmem_handle_release" => Op::VMEM_FREE,
        _ => return None,
    })
}

pub fn follows(function: &ApiFunction) -> bool {
    operation_of(function).is_some()
}

pub fn around(call: Invocation, real: &mut dyn FnMut() -> u64) -> u64 {
    let Some((op, mut operation, mut payload)) = guard(|| enter(call)).flatten() else {
        return real();
    };
    payload.start_timestamp = clock::now();
    let result = real();
    payload.end_timestamp = clock::now();
    guard(|| {
        let succeeded = result as u32 == 0;
        if succeeded && allocates(op) {
            // SAFETY: HSA has just stored the address or the handle through the last argument.
            payload.address =
                unsafe { (call.get(call.function.params.len() - 1) as *const Address).read() };
        }
        operation.call_back(op.0, CallbackPhase::EXIT, &mut payload.clone());
        if succeeded {
            operation.record(op.0, |correlation_id| Record {
                size: Record::SIZE,
                kind: ALLOCATION.buffer,
                operation: op,
                correlation_id,
                thread_id: operation.thread,
                start_timestamp: payload.start_timestamp,
                end_timestamp: payload.end_timestamp,
                agent_id: payload.agent_id,
                address: payload.address,
                allocation_size: payload.allocation_size,
            });
        }
    });
    result
}

fn allocates(op: Op) -> bool {
    op == Op::ALLOCATE || op == Op::VMEM_ALLOCATE
}

/// A free has neither an agent nor a size.
fn enter(call: Invocation) -> Option<(Op, Operation, Payload)> {
    let op = operation_of(call.function)?;
    let mut operation = Operation::begin(&ALLOCATION, &[op.0], correlation::inherit)?;
    let mut payload = Payload {
        size: Payload::SIZE,
        ..Payload::ZERO
    };
    if allocates(op) {
        payload.agent_id = agents::of_node(observer::node_of_pool(call.get(0)));
        payload.allocation_size = call.get(1);
    } else {
        payload.address.handle = call.get(0);
    }
    operation.call_back(op.0, CallbackPhase::ENTER, &mut payload.clone());
    Some((op, operation, payload))
}
