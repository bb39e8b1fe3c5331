//! Shares HIP's and ROCTx's tracer callbacks with a roctracer that the program brings.
//!
//! Each of those libraries holds one callback, and roctracer sets it whenever its client starts or
//! stops tracing. It looks the setters up with `dlsym` in the libraries themselves, which no
//! preloaded symbol can change. So we redirect roctracer's own import of `dlsym`, and answer with
//! setters that put its callback behind ours.

use std::ffi::{CStr, c_char, c_void};

use wavescope_probe::{Topics, emit, guard, image, wants};

use crate::{hip, roctx};

const LIBRARY: &str = "libroctracer64";

/// Prepares the copy that holds `address`, or with none, every copy that is loaded.
pub fn attach(address: Option<usize>) {
    let redirected = image::gather(|image| {
        let is_meant =
            image.is_named(LIBRARY) && address.is_none_or(|address| image.holds(address));
        // SAFETY: constructors are running, so every loaded object is relocated.
        (is_meant && image.imports(c"dlsym"))
            .then(|| unsafe { image.redirect(c"dlsym", look_up as *const () as usize) })
    });
    if redirected.contains(&false) {
        declare_loss();
    }
}

fn declare_loss() {
    if wants(Topics::ALL) {
        let message = "the program's own roctracer takes HIP's callbacks from us while it traces, so HIP's calls \
                       and streams may be missing; kernels are recorded from HSA. Turn the program's profiler off to have them";
        emit::warning("callbacks-taken", message);
    }
}

/// roctracer always names a library, so it makes no difference that the loader sees us as the caller.
unsafe extern "C" fn look_up(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are `dlsym`'s own arguments.
    let (found, name) = unsafe { (libc::dlsym(library, name), CStr::from_ptr(name)) };
    let replacement = guard(|| match name.to_bytes() {
        _ if found.is_null() => None,
        // SAFETY: this is HIP's function of that name.
        b"hipRegisterTracerCallback" => Some(unsafe { hip::chain::setter(found) }),
        b"roctxRegisterTracerCallback" => roctx::foreign::setter(),
        // HIP up to 5.3 has a callback for each function, which we do not share.
        b"hipRegisterApiCallback" => {
            declare_loss();
            None
        }
        _ => None,
    });
    replacement.flatten().unwrap_or(found)
}
