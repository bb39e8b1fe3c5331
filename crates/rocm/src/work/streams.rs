//! Gives each stream an id that is never reused, though the runtime reuses handles.

use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use wavescope_probe::{emit, lock};
use wavescope_trace::{Address, DeviceId, QueueId, Stream, StreamId, ThreadId};

use crate::memo::{Memo, Removals};

/// A `hipStream_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamHandle(pub u64);

impl StreamHandle {
    pub const DEFAULT: Self = Self(0);
    /// Another name for the default stream.
    const LEGACY: Self = Self(1);
    pub const PER_THREAD: Self = Self(2);

    pub fn is_default(self) -> bool {
        self == Self::DEFAULT || self == Self::LEGACY
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Created(StreamHandle),
    Default(DeviceId),
    PerThread(DeviceId, ThreadId),
    Queue(QueueId),
}

#[derive(Default)]
struct Streams {
    ids: HashMap<Key, StreamId>,
    count: u32,
}

static STREAMS: LazyLock<Mutex<Streams>> = LazyLock::new(Mutex::default);

static REMOVALS: Removals = Removals::new();

wavescope_probe::locals! {
    static LATEST: Memo<Key, StreamId> = Memo::new();
}

#[inline]
fn id(key: Key, handle: StreamHandle) -> StreamId {
    let id = LATEST.with(|latest| latest.get(&REMOVALS, key, || Some(look_up(key, handle))));
    id.unwrap_or_default()
}

fn look_up(key: Key, handle: StreamHandle) -> StreamId {
    let mut streams = lock(&STREAMS);
    if let Some(&id) = streams.ids.get(&key) {
        return id;
    }
    let id = StreamId(streams.count);
    streams.count += 1;
    streams.ids.insert(key, id);
    drop(streams);
    emit::definition(Stream {
        id,
        handle: Address(handle.0),
    });
    id
}

/// The stream that `handle` means, for work on `device` from `thread`.
pub fn of_handle(
    handle: StreamHandle,
    device: Option<DeviceId>,
    thread: Option<ThreadId>,
) -> Option<StreamId> {
    Some(match handle {
        _ if handle.is_default() => id(Key::Default(device?), StreamHandle::DEFAULT),
        StreamHandle::PER_THREAD => id(Key::PerThread(device?, thread?), handle),
        _ => id(Key::Created(handle), handle),
    })
}

/// For work that names no stream, its queue is one.
pub fn of_queue(queue: QueueId) -> StreamId {
    id(Key::Queue(queue), StreamHandle(queue.0.into()))
}

pub fn destroyed(handle: StreamHandle) {
    lock(&STREAMS).ids.remove(&Key::Created(handle));
    REMOVALS.note();
}

pub fn queue_destroyed(queue: QueueId) {
    lock(&STREAMS).ids.remove(&Key::Queue(queue));
    REMOVALS.note();
}
