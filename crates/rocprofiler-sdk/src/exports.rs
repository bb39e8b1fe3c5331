//! The boundary with C.
//!
//! Each export `rocprofiler_NAME` converts its arguments and calls the function `NAME` of one of the
//! modules below. That function's signature says what it accepts: a reference or a bare function
//! pointer refuses null with `INVALID_ARGUMENT`, and an `Option` allows it. No panic gets out.

mod counters;
mod queries;
mod sampling;
mod services;

use std::ffi::{CStr, c_char, c_void};

use counters::*;
use queries::*;
use sampling::*;
use services::*;

use crate::abi::*;

/// Converts an argument.
trait FromC<C>: Sized {
    /// # Safety
    /// A pointer is null or valid for the duration of the call.
    unsafe fn from_c(argument: C) -> Result<Self>;
}

impl<T> FromC<T> for T {
    unsafe fn from_c(argument: T) -> Result<T> {
        Ok(argument)
    }
}

impl<F> FromC<Option<F>> for F {
    unsafe fn from_c(callback: Option<F>) -> Result<F> {
        callback.ok_or(Status::ERROR_INVALID_ARGUMENT)
    }
}

impl<T> FromC<*mut T> for Option<&mut T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { pointer.as_mut() })
    }
}

impl<T> FromC<*mut T> for &mut T {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { pointer.as_mut() }.ok_or(Status::ERROR_INVALID_ARGUMENT)
    }
}

impl FromC<*mut c_void> for ToolData {
    unsafe fn from_c(pointer: *mut c_void) -> Result<Self> {
        Ok(Self(pointer))
    }
}

/// A type that exports return.
trait Reply {
    type Success;

    fn reply(result: Result<Self::Success>) -> Self;
}

impl Reply for Status {
    type Success = ();

    fn reply(result: Result) -> Self {
        result.err().unwrap_or(Self::SUCCESS)
    }
}

impl Reply for *const c_char {
    type Success = Option<&'static CStr>;

    fn reply(result: Result<Self::Success>) -> Self {
        result.ok().flatten().map_or(std::ptr::null(), CStr::as_ptr)
    }
}

impl Reply for *mut c_void {
    type Success = Self;

    fn reply(result: Result<Self>) -> Self {
        result.unwrap_or_default()
    }
}

impl Reply for () {
    type Success = ();

    fn reply(_: Result) {}
}

macro_rules! export {
    // The caller clears up after a C call, so a function may ignore its arguments.
    (unimplemented $name:ident -> $returns:ty) => {
        #[unsafe(export_name = concat!("wavescope_rocprofiler_", stringify!($name)))]
        extern "C" fn $name() -> $returns {
            Reply::reply(Err(Status::ERROR_NOT_IMPLEMENTED))
        }
    };
    ($name:ident($($argument:ident: $ty:ty),*) -> $returns:ty) => {
        #[unsafe(export_name = concat!("wavescope_rocprofiler_", stringify!($name)))]
        unsafe extern "C" fn $name($($argument: $ty),*) -> $returns {
            // SAFETY: the interface requires each pointer to be null or valid.
            let call = || unsafe { super::$name($(FromC::from_c($argument)?),*) };
            Reply::reply(wavescope_probe::guard(call).unwrap_or(Err(Status::ERROR)))
        }
    };
}

#[rustfmt::skip]
mod generated;
