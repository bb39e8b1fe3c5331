//! Shows the observer each host function that a program registers with a HIP that has no table.
//!
//! HIP's callbacks leave these calls out. They come from the constructors that the compiler puts in
//! every object with kernels, so we redirect that object's import just before those run.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use wavescope_probe::image;
use wavescope_rocm_api::ApiFunction;

use crate::{entry, observer};

const NAME: &std::ffi::CStr = c"__hipRegisterFunction";

static IS_WANTED: AtomicBool = AtomicBool::new(false);
static REAL: AtomicUsize = AtomicUsize::new(0);

/// Prepares every object that is loaded, and from now on each that starts. Call it while
/// constructors are running.
pub fn follow() {
    IS_WANTED.store(true, Relaxed);
    attach(None);
}

/// Prepares the object that holds `address`, or with none, every object.
pub fn attach(address: Option<usize>) {
    if !IS_WANTED.load(Relaxed) {
        return;
    }
    let definitions =
        image::gather(|image| Some((image.definition(NAME)?, entry::hands_over(image))));
    // With a second definition, we could not tell which of them an object means.
    let [(real, false)] = definitions[..] else {
        return;
    };
    REAL.store(real, Release);
    image::gather(|image| {
        // SAFETY: constructors are running, so every loaded object is relocated.
        (address.is_none_or(|address| image.holds(address)))
            .then(|| unsafe { image.redirect(NAME, register as *const () as usize) })
    });
}

/// Every parameter is a pointer or an integer, and takes one word of the argument block.
#[allow(clippy::too_many_arguments, reason = "the signature is HIP's")]
extern "C-unwind" fn register(
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    f: u64,
    g: u64,
    h: u64,
    i: u64,
    j: u64,
) {
    type Register = extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64);
    static FUNCTION: LazyLock<Option<&ApiFunction>> =
        LazyLock::new(|| wavescope_rocm_api::find(NAME.to_str().ok()?));
    // SAFETY: HIP's function was stored before any import led here.
    let real = unsafe { std::mem::transmute::<usize, Register>(REAL.load(Acquire)) };
    let mut call = || {
        real(a, b, c, d, e, f, g, h, i, j);
        0
    };
    let block = [a, b, c, d, e, f, g, h, i, j];
    match observer::offered().zip(*FUNCTION) {
        // SAFETY: this is the function's argument block.
        Some((observer, function)) => unsafe {
            observer.around(function, block.as_ptr().cast(), &mut call)
        },
        None => _ = call(),
    }
}
