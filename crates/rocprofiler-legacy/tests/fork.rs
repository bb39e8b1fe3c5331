//! A child that is forked while other threads use roctracer can use it too.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavescope_probe::markers;

const HSA_API: u32 = 0;
const ROCTX: u32 = 6;

type Callback = extern "C" fn(u32, u32, *const c_void, usize);

// SAFETY: these are the functions' signatures, and none follows a pointer.
unsafe extern "C" {
    safe fn wavescope_roctracer_enable_domain_callback(
        domain: u32,
        to: Callback,
        argument: usize,
    ) -> i32;
    safe fn wavescope_roctracer_disable_domain_callback(domain: u32) -> i32;
    safe fn wavescope_roctracer_flush_activity() -> i32;
}

thread_local! {
    static MARKS: Cell<i32> = const { Cell::new(0) };
}

extern "C" fn count(_: u32, _: u32, _: *const c_void, _: usize) {
    MARKS.set(MARKS.get().wrapping_add(1));
}

/// How many of its marks a child hears of. 0 if it hangs.
fn marks_in_child() -> i32 {
    let mut status = 0;
    // SAFETY: the child ends without running any handler.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(20);
            markers::mark(b"heard");
            wavescope_roctracer_flush_activity();
            wavescope_roctracer_disable_domain_callback(ROCTX);
            markers::mark(b"not heard");
            libc::_exit(MARKS.get());
        }
        libc::waitpid(child, &mut status, 0);
    }
    libc::WEXITSTATUS(status)
}

#[test]
fn a_child_keeps_its_callbacks_and_finds_no_lock_held() {
    wavescope_rocprofiler_legacy::install();
    assert_eq!(
        wavescope_roctracer_enable_domain_callback(ROCTX, count, 0),
        0
    );
    let chores: [fn(); 3] = [
        || markers::mark(b"busy"),
        || _ = wavescope_roctracer_disable_domain_callback(HSA_API),
        || _ = wavescope_roctracer_flush_activity(),
    ];
    let (started, is_over) = (&Barrier::new(chores.len() + 1), &AtomicBool::new(false));
    let wrong = std::thread::scope(|scope| {
        for chore in chores {
            scope.spawn(move || {
                started.wait();
                while !is_over.load(Relaxed) {
                    chore();
                }
            });
        }
        started.wait();
        let wrong = (0..50).map(|_| marks_in_child()).find(|&marks| marks != 1);
        is_over.store(true, Relaxed);
        wrong
    });
    assert_eq!(wrong, None);
}
