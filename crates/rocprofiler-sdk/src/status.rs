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
        Status::ERROR_OUT_OF_RESOURCES => c"A limit was reached: there can be 64 contexts, and as many threads as the system allows",
        // No function returns the others, and their names say enough.
        _ => return Status::NAMES.short(status.0),
    })
}
