//! The shared objects that the program has loaded, also those that it opened with local scope.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;

/// A loaded library. It stays loaded for good, since hooks keep pointers into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    /// Its file, as the loader found it.
    pub path: CString,
    handle: NonNull<c_void>,
}

// SAFETY: a handle that is never closed may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

/// The loaded libraries whose file names begin with `prefix`, in the order of loading.
pub fn find(prefix: &str) -> Vec<Library> {
    struct Search<'a> {
        prefix: &'a [u8],
        paths: Vec<CString>,
    }

    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and `search` is the one below.
        let (name, search) = unsafe { ((*info).dlpi_name, &mut *search.cast::<Search<'_>>()) };
        if !name.is_null() {
            // SAFETY: the loader's names end in NUL.
            let path = unsafe { CStr::from_ptr(name) };
            let file = path.to_bytes().rsplit(|&byte| byte == b'/').next();
            if file.is_some_and(|file| file.starts_with(search.prefix)) {
                search.paths.push(path.to_owned());
            }
        }
        0
    }

    let mut search = Search {
        prefix: prefix.as_bytes(),
        paths: Vec::new(),
    };
    // SAFETY: `visit` is given the type that it expects, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    let open = |path: CString| {
        // SAFETY: with `RTLD_NOLOAD` this only takes a reference to what is already loaded.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        Some(Library {
            path,
            handle: NonNull::new(handle)?,
        })
    };
    search.paths.into_iter().filter_map(open).collect()
}

impl Library {
    /// A function of this library or of one that it needs.
    ///
    /// # Safety
    /// `F` must be the function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the handle is open for good, and the name ends in NUL.
        let address = unsafe { libc::dlsym(self.handle.as_ptr(), name.as_ptr()) };
        if address.is_null() {
            // SAFETY: takes no arguments. It clears the error, which the program must not find.
            unsafe { libc::dlerror() };
            return None;
        }
        // SAFETY: the caller vouches for the type, whose size was checked above.
        Some(unsafe { std::mem::transmute_copy(&address) })
    }
}
