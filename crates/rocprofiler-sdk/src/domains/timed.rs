//! The short way for a call that goes into one buffer and is wanted nowhere else, which is how most
//! tools trace most calls. It writes the same record as [`calls`](super::calls) would.

use wavescope_probe::thread;
use wavescope_rocm_api::ApiFunction;

use crate::abi::{BufferTracingHipApiRecord as Record, *};
use crate::buffer::Buffer;
use crate::clock;
use crate::context::Contexts;
use crate::correlation::{self, Nested};
use crate::kinds::{Domain, RETIREMENT};

#[derive(Clone, Copy)]
pub struct TimedCall {
    buffer: &'static Buffer,
    kind: BufferTracingKind,
    operation: i32,
    ids: Nested,
    external: UserData,
    start: Timestamp,
}

impl TimedCall {
    /// `None` if more than that is wanted, or less.
    #[inline(always)]
    pub fn enter(function: &ApiFunction) -> Option<Self> {
        let (domain, operation) = (Domain::of_table(function.table)?, function.slot.into());
        let context = Contexts::listening(domain).only()?;
        let buffer = context.buffer(domain.buffer, operation)?;
        let wants_more = context.callback(domain.callback, operation).is_some()
            || context.buffer(domain.extended, operation).is_some()
            || context.external_ids.has_request()
            || !Contexts::listening(&RETIREMENT).is_empty();
        if wants_more {
            return None;
        }
        Some(Self {
            buffer,
            kind: domain.buffer,
            operation,
            ids: correlation::nest(),
            external: context.external_ids.top(thread::id().0.into()),
            start: clock::now(),
        })
    }

    #[inline(always)]
    pub fn leave(&self) {
        let record = Record {
            size: Record::SIZE,
            kind: self.kind,
            operation: self.operation,
            correlation_id: CorrelationId {
                internal: self.ids.id,
                external: self.external,
                ancestor: self.ids.ancestor,
            },
            start_timestamp: self.start,
            end_timestamp: clock::now(),
            thread_id: thread::id().0.into(),
        };
        self.ids.end();
        self.buffer.write(self.kind, &record);
    }
}
