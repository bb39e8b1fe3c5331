//! What AMD's tool interfaces all need where they meet a tool's code.

pub mod text;
mod wall;

use std::ffi::c_void;
use std::fmt::Display;
use std::io::Write;

pub use wall::call;

/// A pointer that passes between a tool and us, on any thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct ToolData(pub *mut c_void);

// SAFETY: the interfaces tell tools that any thread may call them back. Most such pointers are only
// handed back, and code that follows one gives a reason of its own.
unsafe impl Send for ToolData {}
// SAFETY: as above.
unsafe impl Sync for ToolData {}

/// Tells the user of something that a tool asked for and will not get.
pub fn warn(message: impl Display) {
    _ = writeln!(std::io::stderr(), "wavescope: {message}");
}
