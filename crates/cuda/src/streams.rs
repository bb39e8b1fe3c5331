//! Streams, by CUPTI's numbers for them.

use std::sync::{LazyLock, Mutex};

use foldhash::{HashMap, HashSet};
use wavescope_probe::{emit, lock};
use wavescope_trace::{Address, Stream, StreamId};

#[derive(Default)]
struct Streams {
    defined: HashSet<StreamId>,
    /// The latest stream to have had each handle.
    by_handle: HashMap<usize, StreamId>,
}

static STREAMS: LazyLock<Mutex<Streams>> = LazyLock::new(Mutex::default);

/// Announces a stream, unless that has been done. Those that CUDA makes itself have no handle.
pub fn define(id: StreamId, handle: Option<usize>) {
    let mut streams = lock(&STREAMS);
    streams.by_handle.extend(handle.map(|handle| (handle, id)));
    let is_new = streams.defined.insert(id);
    drop(streams);
    if is_new {
        let handle = Address(handle.unwrap_or(0) as u64);
        emit::definition(Stream { id, handle });
    }
}

/// The stream that the program created with this handle.
pub fn find(handle: usize) -> Option<StreamId> {
    lock(&STREAMS).by_handle.get(&handle).copied()
}
