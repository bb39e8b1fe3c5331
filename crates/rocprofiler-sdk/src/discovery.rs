//! Finds the process's tools, and the copy of the SDK that they were built to talk to.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, mem};

use wavescope_probe::image::{self, Image};
use wavescope_rocm::observer::{self, HandOver};

use crate::abi::ConfigureFunc;
use crate::text::c_string;
use crate::warn;

const SDK: &str = "librocprofiler-sdk.so";
const CONFIGURE: &CStr = c"rocprofiler_configure";
const TOOLS_VARIABLE: &str = "ROCP_TOOL_LIBRARIES";
const SDK_VARIABLE: &str = "ROCPROFILER_REGISTER_LIBRARY";

/// Whether the SDK that serves the process's tools is ours. If there are tools and no SDK, this
/// loads one as rocprofiler-register would have, had we not taken its hand-off.
pub fn is_ours_in_use() -> bool {
    let first = || {
        image::gather(|image| image.is_named(SDK).then(|| is_ours(image)))
            .first()
            .copied()
    };
    if first().is_none() && (!listed_tools().is_empty() || symbol(libc::RTLD_DEFAULT).is_some()) {
        // A tool's search path may lead to the SDK that it was built for.
        listed_tools().iter().for_each(|tool| _ = open(tool));
        if first().is_none() {
            let wanted = env::var_os(SDK_VARIABLE).map_or(SDK.into(), PathBuf::from);
            _ = open(&wanted).or_else(|_| open(&own_library()));
        }
    }
    first() == Some(true)
}

/// Whether our SDK is loaded, or a tool is listed that would have it loaded.
pub fn may_have_tools() -> bool {
    !listed_tools().is_empty() || file_of(is_ours).is_some()
}

fn is_ours(image: &Image<'_>) -> bool {
    image.is_named(SDK) && image.imports(c"wavescope_rocprofiler_create_context")
}

/// Gives a runtime's tables to a copy of AMD's library that the program has brought, as PyTorch
/// does, if it would have had them without us. Any other hand-off would lock its configuration.
pub fn pass_on(hand_over: &HandOver<'_>) {
    type SetApiTable =
        unsafe extern "C" fn(*const c_char, u64, u64, *const *mut c_void, u64) -> c_int;
    type IsInitialized = extern "C" fn(&mut c_int) -> c_int;
    let foreign = image::gather(|image| {
        (image.is_named(SDK) && !is_ours(image)).then_some(())?;
        image
            .definition(c"rocprofiler_set_api_table")
            .zip(image.definition(c"rocprofiler_is_initialized"))
    });
    let Some(&functions) = foreign.first() else {
        return;
    };
    // SAFETY: these are the signatures of the functions of those names.
    let (set_api_table, is_initialized) = unsafe {
        (
            mem::transmute::<usize, SetApiTable>(functions.0),
            mem::transmute::<usize, IsInitialized>(functions.1),
        )
    };
    let mut state = 0;
    is_initialized(&mut state);
    if state != 0 || !listed_tools().is_empty() || !loaded_tools().is_empty() {
        let HandOver {
            library,
            version,
            instance,
            tables,
            ..
        } = *hand_over;
        // SAFETY: these are the arguments that it would have been given in our place.
        unsafe {
            set_api_table(
                library.as_ptr(),
                version,
                instance,
                tables.as_ptr(),
                tables.len() as u64,
            )
        };
    }
}

/// The file of the first loaded object that is `meant`.
pub fn file_of(meant: impl Fn(&Image<'_>) -> bool) -> Option<PathBuf> {
    let path = |image: &Image<'_>| OsStr::from_bytes(image.path.to_bytes()).into();
    image::gather(|image| meant(image).then(|| path(image)))
        .into_iter()
        .next()
}

/// The library that holds this code.
fn holder() -> PathBuf {
    file_of(|image| image.holds(holder as *const () as usize)).unwrap_or_default()
}

/// Our `librocprofiler-sdk.so.1`, which lies beside that.
fn own_library() -> PathBuf {
    holder().with_file_name(format!("{SDK}.1"))
}

/// If our SDK is loaded, makes the runtimes that start from now on come to us, though they find no
/// tool: those that have rocprofiler-register, and those too old to look through loaded libraries.
pub fn invite_runtimes() {
    let Some(sdk) = file_of(is_ours) else {
        return;
    };
    let set = |name: &str, value: &OsStr| {
        // SAFETY: both texts end in NUL. Another thread could be reading the environment, as it
        // could when AMD's own library changes it.
        unsafe {
            libc::setenv(
                c_string(name).as_ptr(),
                c_string(value.as_bytes()).as_ptr(),
                1,
            )
        };
    };
    let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
    if env::var_os(SDK_VARIABLE).is_none() {
        set(SDK_VARIABLE, absolute(sdk).as_os_str());
    }
    observer::invite_hsa();
}

/// Every tool's configure function, in the interface's order. Some may come twice.
pub fn find_tools() -> Vec<ConfigureFunc> {
    let mut found = Vec::new();
    for path in listed_tools() {
        match open(&path).map(symbol) {
            Ok(Some(configure)) => found.push(configure),
            Ok(None) => warn(format_args!(
                "{} has no rocprofiler_configure, so it is no tool; take it out of {TOOLS_VARIABLE}",
                path.display()
            )),
            Err(cause) => warn(format_args!(
                "cannot load a tool ({cause}); correct its path in {TOOLS_VARIABLE}"
            )),
        }
    }
    found.extend(loaded_tools());
    found
}

fn loaded_tools() -> Vec<ConfigureFunc> {
    image::gather(|image| {
        // SAFETY: a function of this name has this signature.
        Some(unsafe { mem::transmute::<usize, ConfigureFunc>(image.definition(CONFIGURE)?) })
    })
}

fn listed_tools() -> Vec<PathBuf> {
    let list = env::var_os(TOOLS_VARIABLE).unwrap_or_default();
    env::split_paths(&list)
        .filter(|path| !path.as_os_str().is_empty())
        .collect()
}

/// Loads a library for good, with global scope.
fn open(path: &Path) -> Result<*mut c_void, String> {
    let path = c_string(path.as_os_str().as_bytes());
    // SAFETY: the path ends in NUL, and so does the error that a failure leaves.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
        if handle.is_null() {
            Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into())
        } else {
            Ok(handle)
        }
    }
}

fn symbol(handle: *mut c_void) -> Option<ConfigureFunc> {
    // SAFETY: the handle is open, and a function of this name has this signature. `dlerror` clears
    // an error that the program must not find.
    unsafe {
        let address = libc::dlsym(handle, CONFIGURE.as_ptr());
        libc::dlerror();
        mem::transmute::<*mut c_void, Option<ConfigureFunc>>(address)
    }
}

/// OpenMP asks only the first library that has this function. We have no OMPT tool, so the question
/// goes on to the next.
#[unsafe(no_mangle)]
unsafe extern "C" fn wavescope_ompt_start_tool(
    version: c_uint,
    runtime: *const c_char,
) -> *mut c_void {
    type Start = unsafe extern "C" fn(c_uint, *const c_char) -> *mut c_void;
    let next = wavescope_probe::guard(|| {
        let all =
            image::gather(|image| Some((is_ours(image), image.definition(c"ompt_start_tool")?)));
        all.into_iter().skip_while(|&(is_ours, _)| !is_ours).nth(1)
    });
    // SAFETY: this is the function's signature, and the arguments are OpenMP's own.
    next.flatten()
        .map_or(std::ptr::null_mut(), |(_, start)| unsafe {
            mem::transmute::<usize, Start>(start)(version, runtime)
        })
}
