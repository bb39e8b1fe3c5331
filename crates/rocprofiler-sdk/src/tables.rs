//! Shows tools the runtimes' function tables, so that they can put their own wrappers in them.

use std::ffi::{CStr, c_void};
use std::sync::Mutex;

use wavescope_probe::lock;
use wavescope_rocm::observer::HandOver;

use crate::abi::{InterceptTable as T, *};

/// Each table, the library that hands it over, and its name.
const TABLES: [(T, &CStr, &CStr); 9] = [
    (T::HSA_TABLE, c"hsa", c"HSA"),
    (T::HIP_RUNTIME_TABLE, c"hip", c"HIP (runtime)"),
    (T::HIP_COMPILER_TABLE, c"hip_compiler", c"HIP (compiler)"),
    (T::MARKER_CORE_TABLE, c"roctx", c"MARKER (ROCTx)"),
    (T::MARKER_CONTROL_TABLE, c"roctx", c"MARKER (ROCTx Control)"),
    (T::MARKER_NAME_TABLE, c"roctx", c"MARKER (ROCTx Name)"),
    (T::RCCL_TABLE, c"rccl", c"RCCL"),
    (T::ROCDECODE_TABLE, c"rocdecode", c"rocDecode"),
    (T::ROCJPEG_TABLE, c"rocjpeg", c"rocJPEG"),
];

/// Callbacks, each with the flags of the tables that it is for.
static WATCHERS: Mutex<Vec<(InterceptLibraryCb, i32, ToolData)>> = Mutex::new(Vec::new());

pub fn name(table: T) -> Option<&'static CStr> {
    TABLES
        .iter()
        .find(|(known, ..)| *known == table)
        .map(|(.., name)| *name)
}

pub fn watch(callback: InterceptLibraryCb, chosen: i32, data: ToolData) {
    lock(&WATCHERS).push((callback, chosen, data));
}

pub fn is_watched(table: T) -> bool {
    lock(&WATCHERS)
        .iter()
        .any(|(_, chosen, _)| chosen & table.0 != 0)
}

pub fn show(hand_over: &HandOver) {
    let watchers = lock(&WATCHERS).clone();
    let kinds = TABLES
        .iter()
        .filter(|(_, library, _)| *library == hand_over.library);
    for (&(kind, ..), &table) in kinds.zip(hand_over.tables) {
        for (callback, _, data) in watchers
            .iter()
            .filter(|(_, chosen, _)| chosen & kind.0 != 0)
        {
            let mut table: *mut c_void = table;
            // SAFETY: the callback gets an array of one table of this kind.
            crate::foreign::call(|| unsafe {
                callback(
                    kind,
                    hand_over.version,
                    hand_over.instance,
                    &mut table,
                    1,
                    data.0,
                )
            });
        }
    }
}
