//! The reader of `.wscope` files: any bytes, and any payloads behind right checksums.

use std::io::Cursor;

use wavescope_trace::*;

use crate::{choosing, fixture, reports};

const HEADER_BYTES: usize = 44;

/// In place of a frame's type: activity, filled up to the size from which it is read in blocks.
const LARGE: u8 = 0xff;

/// The files that the project has recorded.
pub fn recorded() -> [Vec<u8>; 2] {
    [
        "crates/trace/tests/fixtures/format-1.wscope",
        "tests/nvidia/fixtures/cupti-13.5.wscope",
    ]
    .map(fixture)
}

pub fn run(bytes: &[u8]) {
    let file = match bytes {
        [0, file @ ..] => file.to_vec(),
        [_, parts @ ..] => framed(parts),
        [] => return,
    };
    let open = || Reader::new(Cursor::new(&file));
    let Ok(reader) = open() else { return };
    let mut count = 0;
    let report = reader.for_each(|_, _| count += 1).unwrap();
    let damaged: u64 = report.damage.iter().map(|damage| damage.bytes).sum();
    assert!(damaged <= file.len() as u64);

    let (mut packed, mut visited) = (Vec::new(), 0);
    let mut visit = |_: Event| visited += 1;
    let take = &mut |frame| packed.push(frame);
    (open()
        .unwrap()
        .for_each_packed(take, |_, event| visit(event)))
    .unwrap();
    (packed.into_iter()).for_each(|frame| drop(frame.unpack(&mut visit)));
    assert!(visited <= count);

    let choices = [Wanted::Nothing, Wanted::Only(Kernel::KIND), Wanted::All];
    let mut choices = choices.into_iter().cycle();
    let wanted = |_: &_| choices.next().unwrap();
    open().unwrap().for_each_wanted(wanted, |_, _| {}).unwrap();
    if bytes[0] >= 2 {
        reports::ask(bytes[0] - 2, &file);
    }
}

/// Each part is a frame's type and process, its two times, and its payload uncompressed.
fn framed(mut parts: &[u8]) -> Vec<u8> {
    let mut file = Writer::new(Vec::new()).unwrap().into_inner();
    while let Some((&[kind, process, ref times @ ..], rest)) = parts.split_first_chunk::<18>() {
        parts = rest;
        let is_large = kind == LARGE;
        let raw = varint::take_bytes(&mut parts).unwrap_or_else(|| std::mem::take(&mut parts));
        let (kind, mut raw) = (if is_large { 2 } else { kind }, raw.to_vec());
        if is_large {
            // An empty table of an unknown form.
            raw.extend([9, 0, 0, 1]);
            varint::put_bytes(&mut raw, &[0; 16 << 10]);
        }
        // One block that is stored as it is.
        let block = ((raw.len() as u32) << 3 | 1).to_le_bytes();
        let stored = [b"\x28\xb5\x2f\xfd\x00\x38", &block[..3], &raw].concat();
        let sizes = [stored.len() as u32, raw.len() as u32];
        let words = [
            kind.into(),
            process.into(),
            sizes[0],
            sizes[1],
            crc32fast::hash(&stored),
        ];
        let header = [b"WSFR", words.map(u32::to_le_bytes).as_flattened(), times].concat();
        file.extend(
            [
                &header[..],
                &crc32fast::hash(&header).to_le_bytes(),
                &stored,
            ]
            .concat(),
        );
    }
    file
}

/// The inverse of [`framed`].
fn parts(file: &[u8]) -> Vec<u8> {
    let (mut parts, mut frames) = (Vec::new(), &file[16..]);
    while let Some(header) = frames.split_off(..HEADER_BYTES) {
        let stored_bytes = u32::from_le_bytes(header.as_chunks().0[3]);
        let stored = frames.split_off(..stored_bytes as usize).unwrap();
        parts.extend([&[header[4], header[8]], &header[24..40]].concat());
        varint::put_bytes(&mut parts, &zstd::decode_all(stored).unwrap());
    }
    parts
}

/// One frame with several blocks of calls, kernels and ranges.
fn steady() -> Vec<u8> {
    let (mut writer, mut batch) = (Writer::new(Vec::new()).unwrap(), Batch::new(ProcessKey(1)));
    for step in 0..300 {
        let span = Span::new(Time(50 * step), Time(50 * step + 20 + step / 200));
        let work = Work {
            thread: Some(ThreadId(0)),
            queued: span.start,
            span,
            ..Work::default()
        };
        batch.push_record(&Call {
            span,
            ..Call::default()
        });
        batch.push_record(&Kernel {
            work,
            ..Kernel::default()
        });
        batch.push_record(&Range {
            span,
            depth: Some(0),
            ..Range::default()
        });
    }
    writer.append(&batch.seal().unwrap()).unwrap();
    let mut parts = parts(&writer.into_inner());
    parts[0] = LARGE;
    parts
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = vec![choosing(1, steady()), choosing(2, steady())];
    for file in recorded() {
        let parts = parts(&file);
        assert_eq!(reports::events(&framed(&parts)), reports::events(&file));
        seeds.push(choosing(0, file));
        seeds.extend((1..6).map(|choice| choosing(choice, &parts)));
    }
    seeds
}
