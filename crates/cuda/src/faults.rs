//! Notes in the trace that a kernel has faulted. CUDA tells only by the status of a later call.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use wavescope_probe::emit;

/// The driver and the runtime number these alike.
#[cold]
pub fn note_failure(function: &str, status: i32) {
    static IS_SAID: AtomicBool = AtomicBool::new(false);
    let what = match status {
        700 => "used a bad address",
        702 => "ran past the driver's time limit",
        710 => "failed an assertion",
        714 => "overflowed its stack",
        715 => "ran an illegal instruction",
        716 => "used a misaligned address",
        717 => "used an address of the wrong space",
        718 => "jumped to a bad address",
        719 => "failed",
        _ => return,
    };
    if !IS_SAID.swap(true, Relaxed) {
        let message = format!(
            "a GPU fault: a kernel {what}, as {function} reported (error {status}); it is among \
             the last that were launched before that call. Work of the last second may be listed as \
             unfinished even if it finished"
        );
        emit::warning("gpu-fault", message);
    }
}
