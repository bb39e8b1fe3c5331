//! Perfetto's packets, in protobuf's wire format.
//!
//! Field numbers are those of the messages under `protos/perfetto/trace/` in Perfetto's source.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;

use foldhash::HashMap;
use wavescope_trace::varint;

/// The tables of interned strings start afresh when they hold this many bytes, overheads counted.
const MOST_INTERNED_BYTES: usize = 16 << 20;

/// A protobuf message under construction.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(&mut self, field: u64, value: u64) -> &mut Self {
        varint::put(&mut self.0, field << 3);
        varint::put(&mut self.0, value);
        self
    }

    fn fixed(&mut self, field: u64, value: u64) -> &mut Self {
        varint::put(&mut self.0, field << 3 | 1);
        self.0.extend(value.to_le_bytes());
        self
    }

    fn bytes(&mut self, field: u64, bytes: &[u8]) -> &mut Self {
        varint::put(&mut self.0, field << 3 | 2);
        varint::put_bytes(&mut self.0, bytes);
        self
    }

    /// Perfetto's strings end at a NUL, so a visible symbol stands for it.
    fn text(&mut self, field: u64, text: &str) -> &mut Self {
        self.bytes(field, text.replace('\0', "\u{2400}").as_bytes())
    }

    /// Adds `inner` as a field, and empties it for reuse.
    fn nest(&mut self, field: u64, inner: &mut Self) -> &mut Self {
        self.bytes(field, &inner.0);
        inner.0.clear();
        self
    }
}

mod trace {
    pub const PACKET: u64 = 1;
}

mod packet {
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE_ID: u64 = 10;
    pub const TRACK_EVENT: u64 = 11;
    pub const INTERNED_DATA: u64 = 12;
    pub const SEQUENCE_FLAGS: u64 = 13;
    pub const TRACK_DESCRIPTOR: u64 = 60;

    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

mod track {
    pub const UUID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PROCESS: u64 = 3;
    pub const THREAD: u64 = 4;
    pub const PARENT_UUID: u64 = 5;
    pub const COUNTER: u64 = 8;

    pub const PID: u64 = 1;
    pub const TID: u64 = 2;
    pub const THREAD_NAME: u64 = 5;
    pub const PROCESS_NAME: u64 = 6;
    pub const UNIT: u64 = 3;
    pub const UNIT_BYTES: u64 = 3;
}

mod event {
    pub const CATEGORY_ID: u64 = 3;
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_ID: u64 = 10;
    pub const TRACK_UUID: u64 = 11;
    pub const COUNTER_VALUE: u64 = 30;
    pub const REAL_COUNTER_VALUE: u64 = 44;
    pub const FLOW_ID: u64 = 47;
    pub const TERMINATING_FLOW_ID: u64 = 48;

    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const COUNTER: u64 = 4;
}

mod annotation {
    pub const NAME_ID: u64 = 1;
    pub const BOOL: u64 = 2;
    pub const INT: u64 = 4;
    pub const POINTER: u64 = 7;
    pub const STRING_ID: u64 = 17;
}

mod interned {
    /// The fields of `InternedData`, by [`Pool`](super::Pool).
    pub const POOLS: [u64; 4] = [1, 2, 3, 29];
    pub const ID: u64 = 1;
    pub const TEXT: u64 = 2;
}

#[derive(Clone, Copy)]
enum Pool {
    Category,
    Name,
    ArgumentName,
    ArgumentValue,
}

/// Strings that packets refer to by number.
#[derive(Default)]
struct Interner {
    pools: [HashMap<Box<str>, u64>; 4],
    bytes: usize,
    /// The definitions that the next packet must carry.
    new: Message,
}

impl Interner {
    fn id(&mut self, pool: Pool, text: &str) -> u64 {
        let ids = &mut self.pools[pool as usize];
        if let Some(&id) = ids.get(text) {
            return id;
        }
        let id = ids.len() as u64 + 1;
        ids.insert(text.into(), id);
        self.bytes += text.len() + 64;
        let mut entry = Message::default();
        entry.number(interned::ID, id).text(interned::TEXT, text);
        self.new.nest(interned::POOLS[pool as usize], &mut entry);
        id
    }
}

/// A row of the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Track(u64);

/// The value of a slice's argument.
pub enum Value<'a> {
    /// Shown only if true.
    Flag(bool),
    Number(i64),
    Address(u64),
    Text(Cow<'a, str>),
}

/// What the start of a slice says.
#[derive(Default)]
pub struct Slice<'a> {
    pub category: &'static str,
    pub name: Cow<'a, str>,
    /// Those that are `None` are left out.
    pub arguments: Vec<(&'static str, Option<Value<'a>>)>,
    /// The arrows that start here.
    pub arrows_out: Range<u64>,
    /// The arrows that end here.
    pub arrows_in: Range<u64>,
}

/// Writes a trace, packet by packet.
pub struct Encoder<W> {
    output: W,
    tracks: u64,
    interner: Interner,
    event: Message,
    packet: Message,
    scratch: Message,
}

impl<W: Write> Encoder<W> {
    pub fn new(output: W) -> io::Result<Self> {
        let mut encoder = Self {
            output,
            tracks: 0,
            interner: Interner::default(),
            event: Message::default(),
            packet: Message::default(),
            scratch: Message::default(),
        };
        encoder.forget_strings()?;
        Ok(encoder)
    }

    pub fn process_track(&mut self, pid: u32, name: &str) -> io::Result<Track> {
        self.scratch
            .number(track::PID, pid.into())
            .text(track::PROCESS_NAME, name);
        self.event.nest(track::PROCESS, &mut self.scratch);
        self.send_track()
    }

    pub fn thread_track(&mut self, pid: u32, tid: u32, name: &str) -> io::Result<Track> {
        self.scratch
            .number(track::PID, pid.into())
            .number(track::TID, tid.into());
        self.event
            .nest(track::THREAD, self.scratch.text(track::THREAD_NAME, name));
        self.send_track()
    }

    /// A track for slices. Perfetto draws siblings of one name as one track.
    pub fn named_track(&mut self, parent: Option<Track>, name: &str) -> io::Result<Track> {
        if let Some(parent) = parent {
            self.child_of(parent);
        }
        self.event.text(track::NAME, name);
        self.send_track()
    }

    /// A track for an amount of memory.
    pub fn bytes_track(&mut self, parent: Track, name: &str) -> io::Result<Track> {
        self.event.nest(
            track::COUNTER,
            self.scratch.number(track::UNIT, track::UNIT_BYTES),
        );
        self.named_track(Some(parent), name)
    }

    /// A track for any other quantity.
    pub fn counter_track(&mut self, parent: Track, name: &str) -> io::Result<Track> {
        self.event.bytes(track::COUNTER, &[]);
        self.named_track(Some(parent), name)
    }

    pub fn real_counter(&mut self, track: Track, time: u64, value: f64) -> io::Result<()> {
        self.event.fixed(event::REAL_COUNTER_VALUE, value.to_bits());
        self.send_event(event::COUNTER, track, time)
    }

    pub fn begin(&mut self, track: Track, time: u64, slice: &Slice<'_>) -> io::Result<()> {
        self.describe(slice)?;
        self.send_event(event::BEGIN, track, time)
    }

    /// Ends the innermost slice that is open on the track.
    pub fn end(&mut self, track: Track, time: u64) -> io::Result<()> {
        self.send_event(event::END, track, time)
    }

    pub fn counter(&mut self, track: Track, time: u64, value: u64) -> io::Result<()> {
        self.event.number(event::COUNTER_VALUE, value);
        self.send_event(event::COUNTER, track, time)
    }

    /// Gives the next track a parent.
    pub fn child_of(&mut self, parent: Track) -> &mut Self {
        self.event.number(track::PARENT_UUID, parent.0);
        self
    }

    pub fn into_output(self) -> W {
        self.output
    }

    fn describe(&mut self, slice: &Slice<'_>) -> io::Result<()> {
        if self.interner.bytes > MOST_INTERNED_BYTES {
            self.forget_strings()?;
        }
        let Self {
            interner,
            event,
            scratch,
            ..
        } = self;
        event.number(
            event::CATEGORY_ID,
            interner.id(Pool::Category, slice.category),
        );
        event.number(event::NAME_ID, interner.id(Pool::Name, &slice.name));
        for (name, value) in &slice.arguments {
            match value {
                None | Some(Value::Flag(false)) => continue,
                Some(Value::Flag(true)) => scratch.number(annotation::BOOL, 1),
                Some(Value::Number(number)) => {
                    scratch.number(annotation::INT, number.cast_unsigned())
                }
                Some(Value::Address(address)) => scratch.number(annotation::POINTER, *address),
                Some(Value::Text(text)) => scratch.number(
                    annotation::STRING_ID,
                    interner.id(Pool::ArgumentValue, text),
                ),
            };
            scratch.number(annotation::NAME_ID, interner.id(Pool::ArgumentName, name));
            event.nest(event::ANNOTATION, scratch);
        }
        for arrow in slice.arrows_out.clone() {
            event.fixed(event::FLOW_ID, arrow);
        }
        for arrow in slice.arrows_in.clone() {
            event.fixed(event::TERMINATING_FLOW_ID, arrow);
        }
        Ok(())
    }

    fn forget_strings(&mut self) -> io::Result<()> {
        self.interner = Interner::default();
        self.packet
            .number(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
        self.send()
    }

    fn send_track(&mut self) -> io::Result<Track> {
        self.tracks += 1;
        self.event.number(track::UUID, self.tracks);
        self.packet.nest(packet::TRACK_DESCRIPTOR, &mut self.event);
        self.send().map(|()| Track(self.tracks))
    }

    fn send_event(&mut self, kind: u64, track: Track, time: u64) -> io::Result<()> {
        self.event
            .number(event::TYPE, kind)
            .number(event::TRACK_UUID, track.0);
        self.packet
            .number(packet::TIMESTAMP, time)
            .number(packet::SEQUENCE_FLAGS, packet::NEEDS_STATE)
            .nest(packet::TRACK_EVENT, &mut self.event);
        if !self.interner.new.0.is_empty() {
            self.packet
                .nest(packet::INTERNED_DATA, &mut self.interner.new);
        }
        self.send()
    }

    fn send(&mut self) -> io::Result<()> {
        self.scratch
            .nest(trace::PACKET, self.packet.number(packet::SEQUENCE_ID, 1));
        let written = self.output.write_all(&self.scratch.0);
        self.scratch.0.clear();
        written
    }
}
