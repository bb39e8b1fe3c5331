//! NVIDIA's libraries, opened at run time.

/// Declares a table of C functions that return a status, and `load`, which fills it from a
/// library or names the function that is missing. Those after `optional` may be missing.
macro_rules! functions {
    (
        $(#[$meta:meta])*
        struct $table:ident {
            $($field:ident = $name:literal($($argument:ty),*);)*
        }
        $(optional {
            $($extra:ident = $extra_name:literal($($extra_argument:ty),*);)*
        })?
    ) => {
        $(#[$meta])*
        struct $table {
            $($field: unsafe extern "C" fn($($argument),*) -> i32,)*
            $($($extra: Option<unsafe extern "C" fn($($extra_argument),*) -> i32>,)*)?
        }

        impl $table {
            fn load(library: &wavescope_probe::libraries::Library) -> Result<Self, String> {
                let lacks = |name: &std::ffi::CStr| format!("it lacks {}", name.to_string_lossy());
                // SAFETY: each function is declared as the library's header declares it.
                unsafe {
                    Ok(Self {
                        $($field: library.function($name).ok_or_else(|| lacks($name))?,)*
                        $($($extra: library.function($extra_name),)*)?
                    })
                }
            }
        }
    };
}

pub(crate) use functions;
