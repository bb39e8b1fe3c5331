//! Internal correlation ids, and their retirement.
//!
//! Tools expect these ids to count the calls that they trace, from 1 and without gaps, so they are
//! not the recorder's. Nothing is stored for an id beyond the life of its call and its GPU work: it
//! retires when the last copy of its [`Cause`] is dropped.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use wavescope_rocm::observer::Cause;

use crate::abi::BufferTracingCorrelationIdRetirementRecord as Record;
use crate::clock;
use crate::context::Contexts;
use crate::kinds::RETIREMENT;
use crate::per_thread::{Cleaner, Stack};

thread_local! {
    /// The traced calls and ranges that this thread is in.
    static OPEN: Stack<Cause> = const { Stack::new() };
}
static CLEANER: Cleaner = Cleaner::new();

/// A new id, which work on this thread does not inherit.
#[inline]
pub fn fresh() -> Cause {
    OPEN.with(within)
}

#[inline(always)]
fn within(open: &Stack<Cause>) -> Cause {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Relaxed);
    let listeners = Contexts::listening(&RETIREMENT);
    Cause {
        id,
        ancestor: open.top(|outer| outer.id).unwrap_or(0),
        hold: (!listeners.is_empty()).then(|| Arc::new(Retirement { id, listeners }) as _),
    }
}

/// A new id, which work on this thread inherits until it is [closed](close).
#[inline(always)]
pub fn open() -> Cause {
    OPEN.with(|open| {
        let cause = within(open);
        open.push(&CLEANER, cause.clone());
        cause
    })
}

#[inline(always)]
pub fn close(cause: &Cause) {
    OPEN.with(|open| open.remove(|other| other.id == cause.id));
}

/// The id of the innermost traced call.
pub fn innermost() -> Option<Cause> {
    OPEN.with(|open| open.top(Cause::clone))
}

/// That id, or a new one.
pub fn inherit() -> Cause {
    innermost().unwrap_or_else(fresh)
}

struct Retirement {
    id: u64,
    listeners: Contexts,
}

impl Drop for Retirement {
    fn drop(&mut self) {
        let record = Record {
            size: Record::SIZE,
            kind: RETIREMENT.buffer,
            timestamp: clock::now(),
            internal_correlation_id: self.id,
        };
        for buffer in self
            .listeners
            .filter_map(|context| context.buffer(record.kind, 0))
        {
            buffer.write(record.kind, &record);
        }
    }
}
