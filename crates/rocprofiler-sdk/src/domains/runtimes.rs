//! The start of each runtime.

use std::ffi::CStr;

use wavescope_rocm::observer::Cause;

use crate::abi::{RuntimeInitializationOperation as Op, *};
use crate::kinds::RUNTIME;
use crate::operation::Operation;
use crate::{clock, discovery};

/// `version` is 0 for a runtime that does not state it.
pub fn started(library: &CStr, version: u64, instance: u64) {
    type Payload = CallbackTracingRuntimeInitializationData;
    type Record = BufferTracingRuntimeInitializationRecord;

    let (op, file) = match library.to_bytes() {
        b"hsa" => (Op::HSA, Some("libhsa-runtime64.so")),
        b"hip" => (Op::HIP, Some("libamdhip64.so")),
        b"roctx" => (Op::MARKER, None),
        b"rccl" => (Op::RCCL, None),
        b"rocdecode" => (Op::ROCDECODE, None),
        b"rocjpeg" => (Op::ROCJPEG, None),
        _ => return,
    };
    let Some(mut operation) = Operation::begin(&RUNTIME, &[op.0], Cause::default) else {
        return;
    };
    let version = file
        .filter(|_| version == 0)
        .and_then(version_in_file_name)
        .unwrap_or(version);
    operation.call_back(
        op.0,
        CallbackPhase::NONE,
        &mut Payload {
            size: Payload::SIZE,
            version,
            instance,
        },
    );
    operation.record(op.0, |correlation_id| Record {
        size: Record::SIZE,
        kind: RUNTIME.buffer,
        operation: op,
        correlation_id,
        thread_id: operation.thread,
        timestamp: clock::now(),
        version,
        instance,
    });
}

/// `libamdhip64.so.6.4.43484` is 60400. The third number is a build's, and is left out.
fn version_in_file_name(file: &str) -> Option<u64> {
    let path = discovery::file_of(|image| image.is_named(file))?
        .canonicalize()
        .ok()?;
    let version = wavescope_system::machine::library_version(path.file_name()?.to_str()?)?;
    let [major, minor] = version.map(u64::from);
    Some(major * 10_000 + minor * 100)
}
