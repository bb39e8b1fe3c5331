//! How `libwavescope.so` talks to a tool's library. Tools that are already built depend on it.
//!
//! A record crosses as its fields, in the order of the trace file. That order only ever grows at
//! the end, so either side may be the newer.

use std::ffi::{CStr, CString, c_char};
use std::marker::PhantomData;
use std::slice;

use smallvec::SmallVec;
use wavescope_probe::Topics;
use wavescope_probe::clock::Converter;
use wavescope_trace::fields::{Sink, Source, from_option, to_option};
use wavescope_trace::{Event, Kind, Text, Time};

/// The environment variable that lists the tools' files, between colons.
pub const VARIABLE: &str = "WAVESCOPE_TOOLS";

/// The export of a tool's library, which is an [`Entry`].
pub const ENTRY: &CStr = c"wavescope_tool_v1";

/// Is called once.
pub type Entry = extern "C" fn() -> Interface;

/// What a tool wants, and where to send it.
#[repr(C)]
pub struct Interface {
    /// As for `--trace`. It ends in NUL, and is never freed.
    topics: *const c_char,
    pub receive: extern "C" fn(Record<'_>),
    pub finish: extern "C" fn(),
}

impl Interface {
    pub fn new(
        topics: Topics,
        receive: extern "C" fn(Record<'_>),
        finish: extern "C" fn(),
    ) -> Self {
        Self {
            topics: CString::new(topics.to_string())
                .unwrap_or_default()
                .into_raw(),
            receive,
            finish,
        }
    }

    pub fn topics(&self) -> &'static CStr {
        // SAFETY: only `new` sets the field.
        unsafe { CStr::from_ptr(self.topics) }
    }
}

/// A number; or with `text`, the length of that.
#[derive(Clone, Copy)]
#[repr(C)]
struct Field {
    value: u64,
    text: *const u8,
}

/// An event on its way to a tool.
#[repr(C)]
pub struct Record<'a> {
    kind: Kind,
    fields: *const Field,
    count: usize,
    event: PhantomData<&'a Event>,
}

impl Record<'_> {
    /// Lends `event` to `receive`.
    pub fn lend<T>(event: &Event, receive: impl FnOnce(Record<'_>) -> T) -> T {
        let mut writer = Writer(SmallVec::new(), Converter::default());
        event.write(&mut writer);
        receive(Record {
            kind: event.kind(),
            fields: writer.0.as_ptr(),
            count: writer.0.len(),
            event: PhantomData,
        })
    }

    /// `None` for a kind of record that is newer than the tool.
    pub fn read(&self) -> Option<Event> {
        // SAFETY: only `lend` makes a record, and it keeps the fields for as long as that lives.
        let fields = unsafe { slice::from_raw_parts(self.fields, self.count) };
        Event::read(self.kind, &mut Reader(fields.iter()))
    }
}

struct Writer(SmallVec<[Field; 32]>, Converter);

impl Sink for Writer {
    fn number(&mut self, value: u64) {
        let text = std::ptr::null();
        self.0.push(Field { value, text });
    }

    fn time(&mut self, time: Option<Time>) {
        let nanoseconds = time.map(|time| self.1.nanoseconds(time));
        self.number(from_option(nanoseconds));
    }

    fn text(&mut self, text: &Text) {
        self.0.push(Field {
            value: text.as_bytes().len() as u64,
            text: text.as_bytes().as_ptr(),
        });
    }
}

struct Reader<'a>(slice::Iter<'a, Field>);

impl Source for Reader<'_> {
    fn number(&mut self) -> u64 {
        self.0.next().map_or(0, |field| field.value)
    }

    fn time(&mut self) -> Option<Time> {
        to_option(self.number()).map(Time)
    }

    fn text(&mut self) -> Text {
        let field = self.0.next().filter(|field| !field.text.is_null());
        // SAFETY: the bytes are those of the event that was lent.
        field.map_or_else(Text::default, |field| unsafe {
            slice::from_raw_parts(field.text, field.value as usize).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use wavescope_trace::{Range, Span, ThreadId};

    use super::*;

    #[test]
    fn either_side_may_be_the_newer() {
        let range = Range {
            thread: ThreadId(7),
            name: "step".into(),
            span: Span::new(Time(0), Time(9)),
            depth: Some(0),
            domain: "io".into(),
        };
        Record::lend(&range.clone().into(), |record| {
            assert_eq!(record.read(), Some(range.clone().into()));
            let count = record.count - 1;
            let older = Range {
                domain: Text::default(),
                ..range
            };
            assert_eq!(Record { count, ..record }.read(), Some(older.into()));
            assert_eq!(
                Record {
                    kind: 255,
                    ..record
                }
                .read(),
                None
            );
        });
    }
}
