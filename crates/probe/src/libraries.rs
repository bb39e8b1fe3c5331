//! The shared objects that the program has loaded, also those that it opened with local scope.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use crate::image;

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
    paths(prefix).into_iter().filter_map(hold).collect()
}

/// The files of those libraries. Unlike [`find`], this keeps none of them loaded.
pub fn paths(prefix: &str) -> Vec<CString> {
    search(prefix, None)
}

/// The library that holds `address`, if its file name begins with `prefix`.
pub fn find_at(prefix: &str, address: usize) -> Option<Library> {
    search(prefix, Some(address)).pop().and_then(hold)
}

fn search(prefix: &str, address: Option<usize>) -> Vec<CString> {
    image::gather(|image| {
        let is_meant = image.is_named(prefix) && address.is_none_or(|address| image.holds(address));
        is_meant.then(|| image.path.to_owned())
    })
}

fn hold(path: CString) -> Option<Library> {
    // SAFETY: with `RTLD_NOLOAD` this only takes a reference to what is already loaded.
    let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    Some(Library {
        path,
        handle: NonNull::new(handle)?,
    })
}

impl Library {
    /// Loads a library with local scope, or gives the loader's reason why it cannot be.
    pub fn open(file: &Path) -> Result<Self, String> {
        /// The public start of the loader's `link_map`.
        #[repr(C)]
        struct LinkMap(usize, *const c_char);

        let name = CString::new(file.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the name ends in NUL, as does the message that a failure leaves. An open handle
        // has a link map, with a name.
        unsafe {
            let Some(handle) = NonNull::new(libc::dlopen(name.as_ptr(), libc::RTLD_LAZY)) else {
                return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into());
            };
            let mut map: *const LinkMap = std::ptr::null();
            libc::dlinfo(
                handle.as_ptr(),
                libc::RTLD_DI_LINKMAP,
                (&raw mut map).cast(),
            );
            let path = map
                .as_ref()
                .map_or(name, |map| CStr::from_ptr(map.1).into());
            Ok(Self { path, handle })
        }
    }

    /// What `dlopen` gave for it.
    pub fn handle(&self) -> *mut c_void {
        self.handle.as_ptr()
    }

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
