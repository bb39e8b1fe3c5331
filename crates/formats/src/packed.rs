//! Events as bytes, while they wait in a temporary file.

use wavescope_analysis::Error;
use wavescope_trace::fields::{Sink, Source, from_option, to_option};
use wavescope_trace::{Event, Text, Time, varint};

/// Appends an event: its kind, then its fields.
pub fn put(bytes: &mut Vec<u8>, event: &Event) {
    let mut fields = Fields(bytes);
    fields.number(event.kind().into());
    event.write(&mut fields);
}

/// The inverse of [`put`].
pub fn take(bytes: &mut &[u8]) -> Result<Event, Error> {
    let mut fields = Fields(bytes);
    let kind = fields.number() as u8;
    Event::read(kind, &mut fields).ok_or_else(|| Error::temporary("its content has changed"))
}

/// The fields of one record, side by side.
struct Fields<B>(B);

impl Sink for Fields<&mut Vec<u8>> {
    fn number(&mut self, value: u64) {
        varint::put(self.0, value);
    }

    fn time(&mut self, time: Option<Time>) {
        self.number(from_option(time.map(|time| time.0)));
    }

    fn text(&mut self, text: &Text) {
        varint::put_bytes(self.0, text.as_bytes());
    }
}

impl Source for Fields<&mut &[u8]> {
    fn number(&mut self) -> u64 {
        varint::take(self.0).unwrap_or(0)
    }

    fn time(&mut self) -> Option<Time> {
        to_option(self.number()).map(Time)
    }

    fn text(&mut self) -> Text {
        varint::take_bytes(self.0).unwrap_or_default().into()
    }
}
