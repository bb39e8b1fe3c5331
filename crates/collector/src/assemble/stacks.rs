//! The calls and ranges that a thread is in.

use wavescope_trace::{Batch, Call, Event, OpenKey, Range, Span, ThreadId, Time};

use super::names::{NameId, Names};
use super::open::{OPEN_BYTES, Open};

/// No deeper stack is kept. It bounds the search for what a message ends.
const MAX_DEPTH: usize = 1 << 14;

/// A range that has been pushed and not popped.
#[derive(Clone, Copy)]
pub struct Pushed {
    pub start: Time,
    /// Set once the file has it in its unfinished form.
    pub key: Option<OpenKey>,
    pub name: NameId,
    pub depth: u32,
    pub domain: u16,
}

impl Pushed {
    /// Its record, but for the texts.
    #[inline(always)]
    fn nameless(self, thread: ThreadId, end: Option<Time>) -> Range {
        Range {
            thread,
            span: Span {
                start: Some(self.start),
                end,
            },
            depth: Some(self.depth),
            ..Range::default()
        }
    }

    /// Writes its final form.
    #[inline(always)]
    pub fn write(self, thread: ThreadId, end: Option<Time>, names: &Names, batch: &mut Batch) {
        if let Some(key) = self.key {
            batch.close(key);
        }
        batch.push_lending(self.nameless(thread, end), names.texts(self.name));
    }
}

/// What one thread has open, the innermost last.
#[derive(Default)]
pub struct Stacks {
    pub calls: Vec<Open<Call>>,
    /// Each domain nests by itself.
    pub ranges: Vec<Pushed>,
}

impl Stacks {
    /// Writes all in their unfinished form, and returns what they count for in bytes.
    pub fn store(&mut self, thread: ThreadId, names: &Names, batch: &mut Batch) -> usize {
        let mut bytes = OPEN_BYTES * (self.calls.len() + self.ranges.len());
        self.calls.iter_mut().for_each(|call| call.store(batch));
        for range in &mut self.ranges {
            let [name, domain] = names.texts(range.name);
            bytes += name.as_bytes().len();
            let nameless = range.nameless(thread, None);
            range.key.get_or_insert_with(|| {
                let (name, domain) = (name.clone(), domain.clone());
                batch.open(&Event::Range(Range {
                    name,
                    domain,
                    ..nameless
                }))
            });
        }
        bytes
    }

    /// Leaves the outer half of a stack that is too deep unfinished for good. True if one was.
    pub fn trim(&mut self, thread: ThreadId, names: &Names, batch: &mut Batch) -> bool {
        let excess = |depth| if depth > MAX_DEPTH { depth / 2 } else { 0 };
        let (calls, ranges) = (excess(self.calls.len()), excess(self.ranges.len()));
        for open in self.calls.drain(..calls) {
            let call = open.withdraw(batch);
            batch.push_record(&call);
        }
        for range in self.ranges.drain(..ranges) {
            range.write(thread, None, names, batch);
        }
        calls + ranges > 0
    }
}
