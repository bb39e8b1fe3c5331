//! Calls a tool's code, which may be C++ that throws.
//!
//! Many tools report a failure by throwing, and expect C++ to print the exception and end the
//! process. It does so only if it finds no handler, and it would take our guard against panics for
//! one: the process would end all the same, without the tool's message. So each call goes through a
//! frame at which the search for a handler fails. Backtraces do not search, and pass through it.

use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit};

/// Runs `tool`, which must do nothing that can panic.
#[inline]
pub fn call<T, F: FnOnce() -> T>(tool: F) -> T {
    struct Job<T, F>(ManuallyDrop<F>, MaybeUninit<T>);

    unsafe extern "C-unwind" fn run<T, F: FnOnce() -> T>(job: *mut c_void) {
        // SAFETY: this is the job below, and it is run once.
        unsafe {
            let Job(tool, result) = &mut *job.cast::<Job<T, F>>();
            result.write(ManuallyDrop::take(tool)());
        }
    }

    let mut job = Job(ManuallyDrop::new(tool), MaybeUninit::uninit());
    // SAFETY: the function suits the job, and has stored the result if it returns.
    unsafe {
        behind_wall((&raw mut job).cast(), run::<T, F>);
        job.1.assume_init()
    }
}

#[unsafe(naked)]
unsafe extern "C" fn behind_wall(job: *mut c_void, run: unsafe extern "C-unwind" fn(*mut c_void)) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        // The routine's address is four bytes, relative to where it is stored.
        ".cfi_personality 0x1b, {personality}",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call rsi",
        "pop rax",
        ".cfi_adjust_cfa_offset -8",
        "ret",
        ".cfi_endproc",
        personality = sym personality,
    )
}

/// What the unwinder asks about the wall's frame.
extern "C" fn personality(_version: i32, actions: i32) -> i32 {
    const SEARCH_PHASE: i32 = 1;
    const FATAL_PHASE1_ERROR: i32 = 3;
    const CONTINUE_UNWIND: i32 = 8;
    match actions & SEARCH_PHASE {
        0 => CONTINUE_UNWIND,
        _ => FATAL_PHASE1_ERROR,
    }
}
