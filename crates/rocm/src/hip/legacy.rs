//! The way in for HIP up to 5.3, which has a pair of callbacks for each function.
//!
//! The *activity* callback supplies memory for the call's data, and is called again at the end.
//! The *API* callback is called when the arguments are in that memory, and again at the end.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};

use wavescope_probe::libraries::Library;
use wavescope_rocm_api::{self as api, ApiFunction, TRACER_ARGS_OFFSET};

use super::{Ids, call, observed};
use crate::args::Args;

type Register = unsafe extern "C" fn(u32, *const (), *const ApiFunction) -> c_int;

/// Room for `hip_api_data_t`, which is 832 bytes in these versions.
type Data = [u64; 128];

/// The word of the data whose low half HIP sets to 1 between the two calls of the API callback.
const PHASE: usize = 1;

thread_local! {
    /// One is enough, because calls within calls are not traced.
    static DATA: UnsafeCell<Data> = const { UnsafeCell::new([0; 128]) };
}

/// False if this HIP has no such callbacks.
pub fn attach(library: &Library, ids: &Ids) -> bool {
    // SAFETY: these are the functions' signatures.
    let registers = unsafe {
        library
            .function::<Register>(c"hipRegisterApiCallback")
            .zip(library.function::<Register>(c"hipRegisterActivityCallback"))
    };
    let Some((register_api, register_activity)) = registers else {
        return false;
    };
    for (id, function) in (0..).zip(&ids.functions) {
        if let Some(function) = *function {
            // SAFETY: the callbacks have the signatures that HIP expects, and the data is static.
            unsafe {
                register_api(id, api_callback as *const (), function);
                register_activity(id, activity_callback as *const (), function);
            }
        }
    }
    true
}

/// At the start of a call HIP passes no function, and takes null for "do not trace".
extern "C" fn activity_callback(
    _id: u32,
    _: *mut c_void,
    _: *const c_void,
    function: Option<&ApiFunction>,
) -> *mut Data {
    if function.is_some() || call::is_inside() {
        return std::ptr::null_mut();
    }
    let data = DATA.with(UnsafeCell::get);
    // SAFETY: the memory is this thread's, and HIP is not using it between calls.
    unsafe { (*data)[PHASE] = 0 };
    data
}

unsafe extern "C" fn api_callback(
    _domain: u32,
    _id: u32,
    data: *const Data,
    function: &'static ApiFunction,
) {
    // SAFETY: this is the memory that the activity callback supplied, with the arguments in it.
    unsafe {
        if (*data)[PHASE] != 0 {
            observed::leave();
        } else if api::is_enabled(function) {
            observed::enter(
                function,
                Some(Args::from_callback(
                    data.cast::<u8>().add(TRACER_ARGS_OFFSET),
                )),
            );
        }
    }
}
