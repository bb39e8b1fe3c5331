//! Calling a vendor's library by the names of its functions.

/// Calls a function of a `Library` that returns a status, and gives that. It is an error if the
/// library lacks the function.
///
/// Unsafe: the types have to be the function's own, and the arguments as it requires.
macro_rules! status {
    ($library:expr, $name:expr $(, $argument:expr => $type:ty)*) => {{
        let name: &std::ffi::CStr = $name;
        match $library.function::<unsafe extern "C" fn($($type),*) -> i32>(name) {
            Some(function) => Ok(function($($argument),*)),
            None => Err(anyhow::anyhow!("the runtime lacks {}", name.to_string_lossy())),
        }
    }};
}

/// Like [`status`], but a status other than 0 is an error too.
macro_rules! call {
    ($library:expr, $name:expr $(, $argument:expr => $type:ty)*) => {{
        let name: &std::ffi::CStr = $name;
        let status = $crate::program::functions::status!($library, name $(, $argument => $type)*);
        status.and_then(|status| match status {
            0 => Ok(()),
            _ => Err(anyhow::anyhow!("{} gave error {status}", name.to_string_lossy())),
        })
    }};
}

pub(super) use {call, status};
