//! How hooks report everything but calls and markers. Hold no lock while calling these.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use wavescope_trace::{Event, Label, Notice, Severity, Span, Subject, Text, Timing};

use crate::registry::Audience;
use crate::{Topics, WorkId};

/// Tells every subscriber of a device, code object, symbol or the like.
pub fn definition(record: impl Into<Event>) {
    let event = record.into();
    Audience::everyone().tell(|subscriber| subscriber.definition(&event));
}

/// Gives something a name.
pub fn label(subject: Subject, id: u32, name: &[u8]) {
    definition(Label {
        subject,
        id,
        name: name.into(),
    });
}

/// Declares that data is missing or doubtful. Say why, and what to do about it.
pub fn warning(topic: &str, message: impl Into<Text>) {
    definition(Notice {
        severity: Severity::Warning,
        topic: topic.into(),
        message: message.into(),
    });
}

/// Declares a limit of the runtime that leaves counts and times right.
pub fn note(topic: &str, message: impl Into<Text>) {
    definition(Notice {
        severity: Severity::Note,
        topic: topic.into(),
        message: message.into(),
    });
}

/// Passes on the program's request that profilers start or stop collecting.
pub fn collection_request(collect: bool) {
    Audience::everyone().tell(|subscriber| subscriber.collection_requested(collect));
}

/// Passes on the program's request that profilers pause or resume.
pub fn pause_request(pause: bool) {
    Audience::everyone().tell(|subscriber| subscriber.pause_requested(pause));
}

/// Reports activity that is complete as it is, to those who want any of `topics`.
pub fn activity(topics: Topics, record: impl Into<Event>) {
    Audience::of(topics).activity(record);
}

/// GPU work that has been reported as queued, and not as finished.
#[derive(Debug)]
#[must_use = "work that is not finished is listed as unfinished"]
pub struct Pending {
    id: WorkId,
    audience: Audience,
}

/// Reports that work was handed to a device; `None` if nobody wants any of `topics`.
pub fn queued(topics: Topics, record: impl Into<Event>) -> Option<Pending> {
    Audience::of(topics).queued(record)
}

/// For hooks that learn of work long after its launch, and keep the audience that it had then.
impl Audience {
    /// See [`activity`].
    pub fn activity(self, record: impl Into<Event>) {
        let event = record.into();
        self.tell(|subscriber| subscriber.activity(&event));
    }

    /// See [`queued`].
    pub fn queued(self, record: impl Into<Event>) -> Option<Pending> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let audience = Some(self).filter(|audience| !audience.is_empty())?;
        let (id, event) = (WorkId(NEXT.fetch_add(1, Relaxed)), record.into());
        audience.tell(|subscriber| subscriber.queued(id, &event));
        Some(Pending { id, audience })
    }
}

impl Pending {
    /// Reports when the work ran.
    pub fn finish(self, span: Span, timing: Timing) {
        self.audience
            .tell(|subscriber| subscriber.finished(self.id, span, timing));
    }
}
