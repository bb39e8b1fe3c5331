//! Hardware counters: which there are, sets of them, and the two services that read a set.

pub mod catalogue;
pub mod config;
pub mod device;
pub mod dispatch;
pub mod instances;

use std::collections::BTreeSet;
use std::sync::Mutex;

use wavescope_counters::Error as Counters;
use wavescope_probe::lock;
use wavescope_rocm::counters::Error;

use crate::abi::Status;

/// The status for an error. A status cannot hold the cause and the remedy, so those are printed,
/// unless the status says it all.
pub fn explain(error: impl Into<Error>) -> Status {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let error = error.into();
    let status = match &error {
        Error::NotRunning => return Status::ERROR_HSA_NOT_LOADED,
        // Tools find out what fits in one pass by trying.
        Error::Counters(Counters::TooLarge { .. }) => return Status::ERROR_EXCEEDS_HW_LIMIT,
        Error::Busy => Status::ERROR_CONTEXT_CONFLICT,
        Error::Counters(Counters::File { .. }) => Status::ERROR_INVALID_ARGUMENT,
        Error::Counters(
            Counters::Unknown { .. }
            | Counters::Syntax { .. }
            | Counters::Cycle { .. }
            | Counters::TooDeep { .. }
            | Counters::Meaning { .. },
        ) => Status::ERROR_AST_GENERATION_FAILED,
        _ => Status::ERROR_NOT_AVAILABLE,
    };
    if lock(&SAID).insert(error.to_string()) {
        crate::warn(error);
    }
    status
}
