//! From a buffer of CUPTI's records to events.

use wavescope_cuda::decode::Decoder;
use wavescope_cuda::layout::{KINDS, Layout, Record, Slot, kind_at};
use wavescope_cuda::origins::{self, Origin};
use wavescope_trace::{CorrelationId, Role, ThreadId, Time};

/// The size of a record that has all the fields that are read.
const FULL_BYTES: usize = 160;

/// The first byte chooses the sort of layout. Records that are described serve as the description.
pub fn run(bytes: &[u8]) {
    let [sort, rest @ ..] = bytes else { return };
    let describe = |&[id, offset, size]: &[u8; 3]| {
        let (offset, bytes) = (offset.into(), size.into());
        (id.into(), Slot { offset, bytes })
    };
    let fields: Vec<_> = rest.as_chunks().0.iter().take(64).map(describe).collect();
    let layout_of = |kind| match sort % 3 {
        0 => Some(Layout::full(kind, FULL_BYTES)),
        1 => Layout::expected(kind),
        _ => Some(Layout::described(kind, FULL_BYTES, &fields)),
    };
    let (mut decoder, mut rest) = (decoder(), rest);
    while let Some(layout) = &kind_at(rest).and_then(layout_of)
        && let Some(bytes) = rest.split_off(..layout.bytes)
    {
        let Some(kind) = layout.kind else { continue };
        let read_name = |address: usize| (address % 8 != 7).then(|| address.to_le_bytes().into());
        let (_, event) = decoder.decode(kind, Record { layout, bytes }, read_name);
        let span = event.work().map(|work| work.span).unwrap_or_default();
        assert!(span.start <= span.end);
    }
}

/// One that has heard of a few calls, some timed by the system's clock and some by the counter.
fn decoder() -> Decoder {
    let calls = [Role::Launch, Role::Allocate].map(|role| [(role, 1000), (role, 1 << 63 | 1000)]);
    for (key, &(role, time)) in (1..).zip(calls.as_flattened()) {
        origins::publish(Origin {
            key,
            thread: ThreadId(7),
            correlation: CorrelationId(key.into()),
            time: Time(time),
            role,
            replay: Some(key),
            owes_kernel: true,
            audiences: Default::default(),
        });
    }
    let mut decoder = Decoder::default();
    decoder.origins.collect(0);
    decoder
}

/// Two records of each kind in each layout, with 1 in every word but the first.
pub fn seeds() -> impl Iterator<Item = Vec<u8>> {
    KINDS.iter().flat_map(|kind| {
        let chosen_bytes = Layout::expected(kind.number).unwrap().bytes;
        [(0, FULL_BYTES), (1, chosen_bytes), (2, FULL_BYTES)].map(|(sort, bytes)| {
            let mut record = 1u32.to_le_bytes().repeat(bytes / 4);
            record[..4].copy_from_slice(&kind.number.to_le_bytes());
            crate::choosing(sort, record.repeat(2))
        })
    })
}
