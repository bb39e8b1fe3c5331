//! What each status means.

use std::ffi::CStr;

use crate::abi::Status;

pub fn meaning(status: Status) -> Option<&'static CStr> {
    Some(match status {
        Status::SUCCESS => c"Success",
        Status::ERROR => c"Wavescope failed; please report it",
        Status::ERROR_CONTEXT_NOT_FOUND => c"There is no such context, or it is not running",
        Status::ERROR_BUFFER_NOT_FOUND => c"There is no such buffer, or it was destroyed",
        Status::ERROR_KIND_NOT_FOUND => c"There is no such kind",
        Status::ERROR_OPERATION_NOT_FOUND => c"This kind has no such operation",
        Status::ERROR_THREAD_NOT_FOUND => c"There is no such callback thread",
        Status::ERROR_AGENT_NOT_FOUND => c"There is no such agent",
        Status::ERROR_CONTEXT_ID_NOT_ZERO => c"Set the context's handle to zero before creating it",
        Status::ERROR_BUFFER_BUSY => c"The buffer's callback is running; try again after it returns",
        Status::ERROR_SERVICE_ALREADY_CONFIGURED => c"That is already set up; use another context or a zeroed handle",
        Status::ERROR_CONFIGURATION_LOCKED => c"It is too late or too early for that; set up services in the tool's initialize function",
        Status::ERROR_NOT_IMPLEMENTED => c"Wavescope does not implement this",
        Status::ERROR_INCOMPATIBLE_ABI => c"The tool was built for a newer interface than version 1.0.0",
        Status::ERROR_INVALID_ARGUMENT => c"An argument is null or out of range",
        Status::ERROR_FINALIZED => c"The tool or the library has been finalised",
        Status::ERROR_OUT_OF_RESOURCES => c"An array is too short, or a limit was reached: 64 contexts, 65,535 counters, 16 MiB of definitions",
        Status::ERROR_COUNTER_NOT_FOUND => c"There is no such counter",
        Status::ERROR_DIM_NOT_FOUND => c"There is no such dimension",
        Status::ERROR_PROFILE_NOT_FOUND => c"There is no such counter config, or it was destroyed",
        Status::ERROR_CONTEXT_INVALID => c"This context has no such service",
        Status::ERROR_CONTEXT_NOT_STARTED => c"Start the context first",
        Status::ERROR_CONTEXT_CONFLICT => c"Another service is using the GPU's counters or sampling; run one at a time",
        Status::ERROR_AGENT_DISPATCH_CONFLICT => c"A context counts either kernels or whole devices; use two contexts",
        Status::ERROR_AGENT_MISMATCH => c"That counter config is another agent's",
        Status::ERROR_METRIC_NOT_VALID_FOR_AGENT => c"That counter is another architecture's; list this agent's own",
        Status::ERROR_AGENT_ARCH_NOT_SUPPORTED => c"This agent has no counters that are known; load definitions for it",
        Status::ERROR_HSA_NOT_LOADED => c"The HSA runtime has not started",
        Status::ERROR_AST_GENERATION_FAILED => c"A counter's formula is wrong; standard error says how",
        Status::ERROR_NO_HARDWARE_COUNTERS => c"A counter config needs at least one counter",
        Status::ERROR_EXCEEDS_HW_LIMIT => c"The GPU cannot read all of these counters at once; use several configs",
        Status::ERROR_NOT_AVAILABLE => c"This GPU or its software cannot do that; standard error says why",
        // No function returns the others, and their names say enough.
        _ => return Status::NAMES.short(status.0),
    })
}
