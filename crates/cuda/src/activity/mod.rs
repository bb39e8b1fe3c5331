//! GPU work, from CUPTI's activity records.
//!
//! CUPTI writes a record into one of our [`buffers`] during each launch, and adds the times later.
//! The [`reader`], a thread of ours, picks the records apart by their [`layout`], joins each to
//! the call that caused it ([`origins`]), and reports it ([`decode`]).

mod buffers;
pub mod decode;
pub mod layout;
pub mod origins;
mod reader;

use wavescope_probe::clock;
use wavescope_trace::Time;

use crate::cupti::Supply;
pub use buffers::wake as wake_reader;
pub use reader::Reader;

pub const SUPPLY: Supply = Supply {
    clock: timestamp,
    fixed: (buffers::request, buffers::complete),
    chosen: (buffers::request_v2, buffers::complete_v2),
};

/// Marks a raw reading of the probe's clock. CUPTI gets its times without it, since it does
/// arithmetic on them to place the GPU's.
const RAW_BIT: u64 = 1 << 63;

extern "C" fn timestamp() -> u64 {
    clock::now().0 & !RAW_BIT
}

/// The inverse of [`timestamp`].
pub fn probe_times() -> impl Fn(u64) -> Time {
    let bit = clock::now().0 & RAW_BIT;
    move |timestamp| Time(timestamp | bit)
}
