//! Streams, by CUPTI's numbers for them.

use std::sync::{LazyLock, Mutex};

use foldhash::{HashMap, HashSet};
use wavescope_probe::{emit, lock};
use wavescope_trace::{Address, Stream, StreamId};

use crate::restart;
use crate::session::Session;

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

/// The stream that the program knows by this handle.
pub fn find(handle: usize) -> Option<StreamId> {
    const LAST_DEFAULT_HANDLE: usize = 2;
    let session = Session::active()?;
    let is_default = handle <= LAST_DEFAULT_HANDLE;
    let has_missed_some = restart::has_happened();
    let id = restart::with_cupti(|| {
        let known = lock(&STREAMS).by_handle.get(&handle).copied();
        if known.is_some() || !(is_default || has_missed_some) {
            return known;
        }
        // SAFETY: NVTX requires a live stream. We rely on that only if we may have missed it.
        unsafe { session.cupti.stream_id(0, handle) }.map(StreamId)
    })?;
    define(id, (!is_default).then_some(handle));
    Some(id)
}

/// While CUPTI is away, a handle may pass to another stream unseen.
pub fn forget_handles() {
    lock(&STREAMS).by_handle.clear();
}
