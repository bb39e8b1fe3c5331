//! A virtual AMD GPU that stands where the kernel driver stands.
//!
//! A launcher builds a [`Config`], creates a [`Machine`] from it, and starts a program with the
//! machine's environment and with `libwavescope_vgpu.so` preloaded. That library leads the
//! program's file names to [`redirect`], and its driver calls to [`open_device`] and [`ioctl`].
//! The devices live inside the program's process, and share nothing with other processes.

mod clock;
mod config;
mod counters;
mod device;
mod driver;
mod events;
mod machine;
mod memory;
mod model;
mod queue;
mod sampler;
mod scheduler;
mod symbols;
mod topology;

pub use config::{Config, SETTINGS, Setting};
pub use driver::{Errno, ioctl, open_device};
pub use machine::{Machine, PathBuffer, Redirect, redirect, remember_machine};
pub use model::Model;
#[cfg(any(test, feature = "rig"))]
pub use queue::rig;

/// Why a virtual machine could not be described or created.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting is unknown, malformed or out of range.
    #[error("bad virtual GPU setting {setting:?}: {problem}")]
    Setting {
        /// The setting, as `key=value`.
        setting: String,
        /// What is wrong, and what would be right.
        problem: String,
    },
    /// A file could not be read or written.
    #[error("cannot {action}: {cause}")]
    File {
        /// What was being done.
        action: String,
        /// The operating system's answer.
        cause: std::io::Error,
    },
}

/// The result of describing or creating a virtual machine.
pub type Result<T> = std::result::Result<T, Error>;
