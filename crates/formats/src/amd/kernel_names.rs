//! Kernel names as AMD's tools spell them. They use libstdc++'s demangler, which writes `1u` where
//! ours writes `(unsigned int)1`, and people's scripts match on such names.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use wavescope_analysis::names::Name;
use wavescope_trace::Text;

type Demangler =
    unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, *mut c_int) -> *mut c_char;

static DEMANGLER: LazyLock<Option<Demangler>> = LazyLock::new(|| {
    // SAFETY: the names are C strings, the library is never closed, and the C++ ABI fixes the
    // function's type.
    unsafe {
        let library = libc::dlopen(c"libstdc++.so.6".as_ptr(), libc::RTLD_LAZY);
        let function =
            (!library.is_null()).then(|| libc::dlsym(library, c"__cxa_demangle".as_ptr()))?;
        std::mem::transmute::<*mut c_void, Option<Demangler>>(function)
    }
});

/// The forms of kernels' names, the full one as rocprofv3 prints it.
pub fn demangle<'a>(mangled: impl IntoIterator<Item = &'a Text> + Clone) -> Vec<Name> {
    let mut names = Name::of_kernels(mangled.clone());
    for (name, mangled) in names.iter_mut().zip(mangled) {
        // What ours refused may expand without bound, and GCC 12 misprints 16-bit floats.
        let mangled = mangled.to_string_lossy();
        if name.full != mangled
            && !mangled.contains("DF16")
            && let Some(full) = by_libstdcxx(&mangled)
        {
            name.full = full;
        }
    }
    names
}

fn by_libstdcxx(mangled: &str) -> Option<String> {
    let (demangler, mangled) = ((*DEMANGLER)?, CString::new(mangled).ok()?);
    // SAFETY: given no buffer, it returns null or a C string from `malloc`, which is ours to free.
    unsafe {
        let result = demangler(mangled.as_ptr(), null_mut(), null_mut(), &mut 0);
        let text =
            (!result.is_null()).then(|| CStr::from_ptr(result).to_string_lossy().into_owned());
        libc::free(result.cast());
        text
    }
}
