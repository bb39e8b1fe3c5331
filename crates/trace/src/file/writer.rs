//! Writing a trace: gather a [`Batch`], seal it into [`Frames`], and append those to the file.
//!
//! Sealing does the compression and needs no access to the file, so several processes' batches
//! can be sealed at once.

use std::io::{self, Write};
use std::mem::ManuallyDrop;

use super::encode::Payload;
use super::frame::{self, Header};
use super::{FORMAT_VERSION, Form, MAGIC};
use crate::fields::Sink;
use crate::{Event, FIRST_ACTIVITY_KIND, Kind, ProcessKey, Record, Text};

const COMPRESSION_LEVEL: i32 = 1;

/// Names a record that was stored before it ended. See [`Batch::open`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpenKey(pub(super) u64);

/// Events of one process on their way into a file.
pub struct Batch {
    process: ProcessKey,
    state: Payload,
    activity: Payload,
    next_key: u64,
    raw: Vec<u8>,
}

/// Compressed frames, ready to be appended.
pub struct Frames(Vec<u8>);

impl Frames {
    /// As they are stored.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Batch {
    /// An empty batch. Use one for all of a process's events.
    pub fn new(process: ProcessKey) -> Self {
        Self {
            process,
            state: Payload::new(),
            activity: Payload::new(),
            next_key: 0,
            raw: Vec::new(),
        }
    }

    #[inline]
    fn payload(&mut self, kind: Kind) -> &mut Payload {
        if kind < FIRST_ACTIVITY_KIND {
            &mut self.state
        } else {
            &mut self.activity
        }
    }

    /// Adds an event.
    pub fn push(&mut self, event: &Event) {
        let kind = event.kind();
        (self.payload(kind)).add(Form::Whole, kind, |row| event.write(row));
    }

    /// Adds a record, like [`Batch::push`].
    #[inline(always)]
    pub fn push_record<R: Record>(&mut self, record: &R) {
        (self.payload(R::KIND)).add(
            Form::Whole,
            R::KIND,
            #[inline(always)]
            |row| record.write(row),
        );
    }

    /// Adds a record whose own texts are empty, with `texts` in their places. That spares counting
    /// references to them.
    #[inline(always)]
    pub fn push_lending<R: Record>(&mut self, record: R, texts: &[Text]) {
        let record = ManuallyDrop::new(record);
        (self.payload(R::KIND)).add(
            Form::Whole,
            R::KIND,
            #[inline(always)]
            |row| record.write(row.lending(texts)),
        );
    }

    /// Stores an event that has not ended. Unless it is [closed](Batch::close) later, readers
    /// get it as it is here, so a trace that stops short still names what was under way.
    pub fn open(&mut self, event: &Event) -> OpenKey {
        self.next_key += 1;
        self.reopen(OpenKey(self.next_key), event);
        OpenKey(self.next_key)
    }

    /// Stores an event that has not ended again, in place of a frame that has been let go.
    pub fn reopen(&mut self, key: OpenKey, event: &Event) {
        self.state.add(Form::Open, event.kind(), |row| {
            row.serial(key.0);
            event.write(row);
        });
    }

    /// Withdraws an open event. Push its final form before the next [`Batch::seal`].
    pub fn close(&mut self, key: OpenKey) {
        self.state.add(Form::Closed, 0, |row| row.serial(key.0));
    }

    /// Whose events it holds.
    pub fn process(&self) -> ProcessKey {
        self.process
    }

    /// Whether it holds more than state.
    pub fn has_activity(&self) -> bool {
        self.activity.rows() > 0
    }

    /// Whether nothing has been added since the last [`Batch::seal`].
    pub fn is_empty(&self) -> bool {
        self.state.rows() + self.activity.rows() == 0
    }

    /// Roughly its size before compression. Seal it at a few MiB.
    pub fn bytes(&self) -> usize {
        self.state.bytes() + self.activity.bytes()
    }

    /// Compresses all that was added, and empties the batch.
    ///
    /// State comes first, so a reader has every definition before the activity that uses it.
    pub fn seal(&mut self) -> io::Result<Frames> {
        let mut frames = Vec::new();
        let parts = [
            (frame::STATE, &mut self.state),
            (frame::ACTIVITY, &mut self.activity),
        ];
        for (frame_type, payload) in parts.into_iter().filter(|(_, payload)| payload.rows() > 0) {
            self.raw.clear();
            let times = payload.drain_into(&mut self.raw);
            let stored = zstd::bulk::compress(&self.raw, COMPRESSION_LEVEL)?;
            if self.raw.len().max(stored.len()) > frame::MAX_PAYLOAD_BYTES {
                return Err(io::Error::other(
                    "a batch of events is too large for one frame",
                ));
            }
            let header = Header {
                frame_type,
                process: self.process,
                stored_bytes: stored.len() as u32,
                raw_bytes: self.raw.len() as u32,
                payload_checksum: crc32fast::hash(&stored),
                times,
            };
            header.write(&mut frames);
            frames.extend_from_slice(&stored);
        }
        Ok(Frames(frames))
    }
}

/// Appends frames to a trace. It buffers nothing, and the file is a valid trace after each call.
pub struct Writer<W> {
    output: W,
}

impl<W: Write> Writer<W> {
    /// Writes the file's header.
    pub fn new(mut output: W) -> io::Result<Self> {
        output.write_all(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &[0; 4]].concat())?;
        Ok(Self { output })
    }

    /// Goes on with a trace that already has its header.
    pub fn resume(output: W) -> Self {
        Self { output }
    }

    /// Writes sealed frames.
    pub fn append(&mut self, frames: &Frames) -> io::Result<()> {
        self.output.write_all(&frames.0)
    }

    /// Gives the output back.
    pub fn into_inner(self) -> W {
        self.output
    }
}
