//! Records of the GPU's work: HIP's kernels, copies and fills, and HSA's asynchronous copies.

use std::collections::BTreeMap;
use std::sync::Mutex;

use wavescope_probe::trace::{DeviceId, Direction, Event, Span};
use wavescope_probe::{WorkId, calls, clock, lock};
use wavescope_rocm::observer::{self, AsyncCopy, Watcher};

use super::pool::{Pool, Record};
use super::{Domain, POOLS, names};
use crate::code;

const DISPATCH: u32 = 0;
const COPY: u32 = 1;

/// Work goes to the pool that wanted it when it was queued.
static IN_FLIGHT: Mutex<BTreeMap<u64, (&Pool, Record)>> = Mutex::new(BTreeMap::new());

pub fn queued(id: WorkId, event: &Event) {
    if POOLS.has_any(Domain::HipOps)
        && observer::has_hip()
        && let Some(record) = describe(event)
        && let Some(pool) = POOLS.get(Domain::HipOps, record.operation)
    {
        lock(&IN_FLIGHT).insert(id.0, (pool, record));
    }
}

fn describe(event: &Event) -> Option<Record> {
    let (work, operation, kind, detail) = match event {
        Event::Kernel(kernel) => {
            let name = code::kernel(kernel.symbol).map_or(c"", |kernel| kernel.name);
            // HIP's own kernels are reported as the copies and fills that they carry out.
            if name.to_bytes().starts_with(b"__amd_rocclr_") {
                return None;
            }
            (&kernel.work, DISPATCH, names::KERNEL, name.as_ptr() as u64)
        }
        Event::Transfer(transfer) => {
            let kind = match transfer.direction {
                _ if transfer.is_fill => names::FILL,
                Direction::HostToDevice => names::HOST_TO_DEVICE,
                Direction::DeviceToHost => names::DEVICE_TO_HOST,
                Direction::HostToHost => return None,
                _ => names::DEVICE_TO_DEVICE,
            };
            (&transfer.work, COPY, kind, transfer.bytes.unwrap_or(0))
        }
        _ => return None,
    };
    let device = work.device.and_then(node).unwrap_or(0);
    Some(Record {
        kind,
        place: [
            device.into(),
            work.stream.map_or(0, |stream| stream.0.into()),
        ],
        detail,
        ..Record::new(
            Domain::HipOps,
            operation,
            work.correlation.map_or(0, |id| id.0),
        )
    })
}

fn node(device: DeviceId) -> Option<u32> {
    static NODES: Mutex<BTreeMap<DeviceId, u32>> = Mutex::new(BTreeMap::new());
    let known = lock(&NODES).get(&device).copied();
    known.or_else(|| {
        observer::node_of_device(device).inspect(|&node| _ = lock(&NODES).insert(device, node))
    })
}

pub fn finished(id: WorkId, span: Span) {
    let entry = lock(&IN_FLIGHT).remove(&id.0);
    if let Some((pool, record)) = entry {
        write(pool, record, span);
    }
}

pub fn copying(copy: AsyncCopy) -> Option<Watcher> {
    let pool = POOLS.get(Domain::HsaOps, COPY)?;
    let correlation = calls::current().map_or(0, |id| id.0);
    let record = Record {
        detail: copy.bytes,
        ..Record::new(Domain::HsaOps, COPY, correlation)
    };
    Some(Box::new(move |span| write(pool, record, span)))
}

fn write(pool: &'static Pool, record: Record, span: Span) {
    let mut clock = clock::Converter::default();
    let span = [span.start, span.end].map(|time| time.map_or(0, |time| clock.nanoseconds(time)));
    pool.write(&[Record { span, ..record }]);
}
