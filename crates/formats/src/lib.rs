//! Files in and out: finding the traces that a command names, and writing other tools' formats.

#![forbid(unsafe_code)]

mod input;
pub mod perfetto;

pub use input::open;
