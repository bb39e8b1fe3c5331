//! The shared object that is loaded into a traced process.
//!
//! It holds all of Wavescope's state in that process: the hooks, whose entry points it exports,
//! and the recorder. The thin libraries with other people's names only jump into it.

mod recorder;

use wavescope_rocm as _;

/// Runs when the library is loaded: before the program's `main`, if it was preloaded.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn start() {
        wavescope_probe::guard(|| {
            recorder::start();
            wavescope_rocm::start();
        });
    }
    start
};
