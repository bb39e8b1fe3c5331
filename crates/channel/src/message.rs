//! What a traced process tells the collector.
//!
//! Anything with a beginning and an end is two messages, so that the collector knows what was
//! under way when a process died.

use wavescope_trace::fields::{Fields, Source, to_option};
use wavescope_trace::{CorrelationId, Event, FunctionId, Kind, Span, Text, Time, Timing};

use crate::record::{Body, Head, Measure, clip};
use crate::writer::Lane;

/// Joins the queueing of GPU work to its end. Unique within a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WorkId(pub u64);

/// What a marker does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkerAction {
    /// Opens a nested range. The key is its depth.
    Push,
    /// Closes the thread's nested range whose depth is the key.
    Pop,
    /// Opens a range that any thread may close. The key is its id.
    Start,
    /// Closes the range whose id is the key.
    Stop,
    /// Names a moment.
    Mark,
}

/// One message. Times may be raw readings: see [`clock`](crate::clock).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(
    missing_docs,
    reason = "the fields are those of the events that they become"
)]
pub enum Message<'a> {
    /// The lane's thread has entered a function.
    Enter {
        function: FunctionId,
        correlation: CorrelationId,
        time: Time,
    },
    /// It has left one.
    Exit {
        correlation: CorrelationId,
        time: Time,
        status: Option<i32>,
    },
    /// It has set a marker. The name travels with it, so that a program with ever new names needs
    /// no growing table.
    Marker {
        action: MarkerAction,
        domain: u16,
        key: u64,
        time: Time,
        name: &'a [u8],
    },
    /// Names a marker domain. Domain 0 has no name.
    Domain { domain: u16, name: &'a [u8] },
    /// GPU work has been handed to a device.
    Queued { id: WorkId, event: &'a Event },
    /// That work has run. It may come on another lane, and so be read first.
    Finished {
        id: WorkId,
        span: Span,
        timing: Timing,
    },
    /// An event that is complete as it is.
    Whole(&'a Event),
    /// The process is running its exit handlers. More messages may follow.
    Exiting { time: Time },
}

/// Takes the messages that a [`Drain`](crate::Drain) reads.
pub trait Receiver {
    /// The next messages are from this lane.
    fn lane(&mut self, lane: Lane);

    /// One message, with its times in nanoseconds.
    fn receive(&mut self, message: Message<'_>);
}

const ENTER: u8 = 1;
const EXIT: u8 = 2;
const EXIT_WITH_STATUS: u8 = 3;
const MARKER: u8 = 4;
const DOMAIN: u8 = 5;
const QUEUED: u8 = 6;
const FINISHED: u8 = 7;
const WHOLE: u8 = 8;
const EXITING: u8 = 9;
/// Short forms of [`MARKER`] for the default domain, which have the depth in their head.
const PUSH: u8 = 10;
const POP: u8 = 11;

const ACTIONS: [MarkerAction; 5] = [
    MarkerAction::Push,
    MarkerAction::Pop,
    MarkerAction::Start,
    MarkerAction::Stop,
    MarkerAction::Mark,
];

/// A kernel, the commonest event by far, has a size that is known beforehand.
#[inline(always)]
fn measure(event: &Event) -> usize {
    let [mut of_kernel, mut of_other] = [Measure(0), Measure(0)];
    match event {
        Event::Kernel(kernel) => kernel.write(&mut of_kernel),
        _ => event.write(&mut of_other),
    }
    of_kernel.0 + of_other.0
}

/// Writes the last part of a body. A kernel's is written with no call, and so from registers.
#[inline(always)]
fn write_event(event: &Event, body: &Body<'_>) {
    match event {
        Event::Kernel(kernel) => kernel.write(&mut Body(body.0.clone())),
        _ => event.write(&mut Body(body.0.clone())),
    }
}

impl Message<'_> {
    /// The tag and the depth of a marker that has a short form.
    #[inline(always)]
    fn short_form(&self) -> Option<(u8, u32)> {
        let Self::Marker {
            action,
            domain: 0,
            key,
            name,
            ..
        } = *self
        else {
            return None;
        };
        match action {
            MarkerAction::Push => Some((PUSH, key.try_into().ok()?)),
            MarkerAction::Pop if name.is_empty() => Some((POP, key.try_into().ok()?)),
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn head(&self) -> Head {
        let (tag, bytes, small) = match *self {
            Self::Enter { function, .. } => (ENTER, 16, function.0.into()),
            Self::Exit { status: None, .. } => (EXIT, 16, 0),
            Self::Exit {
                status: Some(status),
                ..
            } => (EXIT_WITH_STATUS, 16, status as u32),
            Self::Marker {
                action,
                domain,
                name,
                ..
            } => match self.short_form() {
                Some((tag, depth)) => (tag, 8 + clip(name).len(), depth),
                None => {
                    let small = action as u32 | u32::from(domain) << 16;
                    (MARKER, 16 + clip(name).len(), small)
                }
            },
            Self::Domain { domain, name } => (DOMAIN, clip(name).len(), domain.into()),
            Self::Queued { event, .. } => (QUEUED, 8 + measure(event), event.kind().into()),
            Self::Finished { .. } => (FINISHED, 32, 0),
            Self::Whole(event) => (WHOLE, measure(event), event.kind().into()),
            Self::Exiting { .. } => (EXITING, 8, 0),
        };
        Head {
            tag,
            bytes: bytes as u32,
            small,
        }
    }

    #[inline(always)]
    pub(crate) fn write(&self, body: &mut Body<'_>) {
        match *self {
            Self::Enter {
                correlation, time, ..
            }
            | Self::Exit {
                correlation, time, ..
            } => {
                body.word(correlation.0);
                body.word(time.0);
            }
            Self::Marker {
                key, time, name, ..
            } => {
                if self.short_form().is_none() {
                    body.word(key);
                }
                body.word(time.0);
                body.bytes(clip(name));
            }
            Self::Domain { name, .. } => body.bytes(clip(name)),
            Self::Queued { id, event } => {
                body.word(id.0);
                write_event(event, body);
            }
            Self::Finished { id, span, timing } => {
                body.word(id.0);
                span.write(body);
                timing.write(body);
            }
            Self::Whole(event) => write_event(event, body),
            Self::Exiting { time } => body.word(time.0),
        }
    }
}

/// Reads the body of a record.
struct Parser<'a, C> {
    bytes: &'a [u8],
    clock: &'a mut C,
    /// Whether a read went past the end.
    overrun: bool,
}

impl<C: FnMut(Time) -> Time> Parser<'_, C> {
    #[inline]
    fn stamp(&mut self) -> Time {
        let raw = Time(self.number());
        (self.clock)(raw)
    }
}

impl<C: FnMut(Time) -> Time> Source for Parser<'_, C> {
    #[inline]
    fn number(&mut self) -> u64 {
        let Some((word, rest)) = self.bytes.split_first_chunk() else {
            self.overrun = true;
            return 0;
        };
        self.bytes = rest;
        u64::from_le_bytes(*word)
    }

    #[inline]
    fn time(&mut self) -> Option<Time> {
        to_option(self.number()).map(Time).map(&mut self.clock)
    }

    fn text(&mut self) -> Text {
        let length = self.number() as usize;
        let padded = length
            .checked_next_multiple_of(8)
            .and_then(|padded| self.bytes.split_off(..padded));
        self.overrun |= padded.is_none();
        padded
            .map(|padded| padded[..length].into())
            .unwrap_or_default()
    }
}

/// Gives `receiver` the messages at the front of `words` that are of the commonest kinds, and
/// returns the rest. Each has an arm of its own, so that none is ever built, and most have a fixed
/// length, so that the next can be read at once.
#[inline(always)]
pub(crate) fn deliver_common<'a>(
    mut words: &'a [[u8; 8]],
    clock: &mut impl FnMut(Time) -> Time,
    receiver: &mut impl Receiver,
) -> &'a [[u8; 8]] {
    let number = u64::from_le_bytes;
    let mut stamp = |word| clock(Time(number(word)));
    while let [first, second, rest @ ..] = words {
        let head = Head::unpack(number(*first));
        let marker = |action, time, name| Message::Marker {
            action,
            domain: 0,
            key: head.small.into(),
            time,
            name,
        };
        words = match (head.tag, head.bytes, rest) {
            (POP, 8, _) => {
                receiver.receive(marker(MarkerAction::Pop, stamp(*second), &[]));
                rest
            }
            (PUSH, 8.., _) if head.words() <= words.len() => {
                let name = &rest.as_flattened()[..head.bytes as usize - 8];
                receiver.receive(marker(MarkerAction::Push, stamp(*second), name));
                &words[head.words()..]
            }
            (ENTER, 16, [time, rest @ ..]) => {
                receiver.receive(Message::Enter {
                    function: FunctionId(head.small as u16),
                    correlation: CorrelationId(number(*second)),
                    time: stamp(*time),
                });
                rest
            }
            (EXIT | EXIT_WITH_STATUS, 16, [time, rest @ ..]) => {
                receiver.receive(Message::Exit {
                    correlation: CorrelationId(number(*second)),
                    time: stamp(*time),
                    status: (head.tag == EXIT_WITH_STATUS).then_some(head.small as i32),
                });
                rest
            }
            _ => break,
        };
    }
    words
}

/// Gives one record to `receiver`; `None` if it is no message.
#[inline(never)]
pub(crate) fn deliver(
    head: Head,
    body: &[u8],
    clock: &mut impl FnMut(Time) -> Time,
    receiver: &mut impl Receiver,
) -> Option<()> {
    let mut parser = Parser {
        bytes: body,
        clock,
        overrun: false,
    };
    let event;
    let message = match head.tag {
        MARKER => Message::Marker {
            action: *ACTIONS.get(usize::from(head.small as u16))?,
            domain: (head.small >> 16) as u16,
            key: parser.number(),
            time: parser.stamp(),
            name: std::mem::take(&mut parser.bytes),
        },
        // One whose name is too long for a chunk.
        PUSH => Message::Marker {
            action: MarkerAction::Push,
            domain: 0,
            key: head.small.into(),
            time: parser.stamp(),
            name: std::mem::take(&mut parser.bytes),
        },
        DOMAIN => Message::Domain {
            domain: head.small as u16,
            name: std::mem::take(&mut parser.bytes),
        },
        QUEUED => {
            let id = WorkId(parser.number());
            event = Event::read(Kind::try_from(head.small).ok()?, &mut parser)?;
            Message::Queued { id, event: &event }
        }
        FINISHED => Message::Finished {
            id: WorkId(parser.number()),
            span: Span::read(&mut parser),
            timing: Timing::read(&mut parser),
        },
        WHOLE => {
            event = Event::read(Kind::try_from(head.small).ok()?, &mut parser)?;
            Message::Whole(&event)
        }
        EXITING => Message::Exiting {
            time: parser.stamp(),
        },
        _ => return None,
    };
    (!parser.overrun && parser.bytes.is_empty()).then(|| receiver.receive(message))
}
