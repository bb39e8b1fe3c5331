//! The interface's types, as C lays them out. `rocprofiler_context_id_t` is `ContextId`, and so on.

#![allow(
    dead_code,
    non_snake_case,
    non_upper_case_globals,
    reason = "the whole interface, under its own names"
)]

use std::ffi::{CStr, c_char, c_void};

/// What a function of the interface comes to. The error is never `SUCCESS`.
pub type Result<T = ()> = std::result::Result<T, Status>;

/// An enum. C may pass any integer for one, so it is a number with names.
macro_rules! c_enum {
    ($name:ident, $prefix:literal, $($constant:ident = $value:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub i32);

        impl $name {
            $(pub const $constant: Self = Self($value);)*

            pub const NAMES: Names = Names {
                prefix: $prefix.len(),
                enumerators: &[$(($value, concat!($prefix, stringify!($constant), "\0"))),*],
            };
        }
    };
}

/// A struct, held to the size and the offsets that the model states.
macro_rules! c_struct {
    ($name:ident, $size:literal, $($field:ident: $ty:ty = $offset:literal,)*) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name { $(pub $field: $ty,)* }

        impl $name {
            pub const SIZE: u64 = $size;
            // SAFETY: every field is a number, a raw pointer or an optional function pointer.
            pub const ZERO: Self = unsafe { std::mem::zeroed() };
        }

        const _: () = {
            assert!(size_of::<$name>() == $size);
            $(assert!(std::mem::offset_of!($name, $field) == $offset);)*
        };
    };
}

#[rustfmt::skip]
mod generated;

pub use generated::*;
pub use wavescope_rocm::foreign::ToolData;

impl Status {
    /// What a tool's callback answered, to be passed on.
    pub fn into_result(self) -> Result {
        if self == Self::SUCCESS {
            Ok(())
        } else {
            Err(self)
        }
    }
}

/// The names of an enum's values.
#[derive(Clone, Copy)]
pub struct Names {
    /// The length of what they all begin with.
    prefix: usize,
    enumerators: &'static [(i32, &'static str)],
}

impl Names {
    /// The values, without the `LAST` that closes most enums.
    pub fn values(self) -> impl Iterator<Item = i32> {
        self.enumerators
            .iter()
            .filter(|(_, name)| !name.ends_with("_LAST\0"))
            .map(|&(value, _)| value)
    }

    /// Such as `ROCPROFILER_MEMORY_COPY_HOST_TO_HOST`.
    pub fn full(self, value: i32) -> Option<&'static CStr> {
        self.values().find(|&known| known == value)?;
        let (_, name) = self.enumerators.iter().find(|(known, _)| *known == value)?;
        CStr::from_bytes_with_nul(name.as_bytes()).ok()
    }

    /// Such as `MEMORY_COPY_HOST_TO_HOST`.
    pub fn qualified(self, value: i32) -> Option<&'static CStr> {
        Some(&self.full(value)?["ROCPROFILER_".len()..])
    }

    /// Such as `HOST_TO_HOST`.
    pub fn short(self, value: i32) -> Option<&'static CStr> {
        Some(&self.full(value)?[self.prefix..])
    }
}
