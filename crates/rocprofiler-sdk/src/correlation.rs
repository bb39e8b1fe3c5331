//! Internal correlation ids, and their retirement.
//!
//! Tools expect these ids to count the calls that they trace, from 1 and without gaps, so they are
//! not the recorder's. Nothing is stored for an id beyond the life of its call and its GPU work: it
//! retires when the last copy of its [`Cause`] is dropped.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use wavescope_rocm::observer::Cause;

use crate::abi::BufferTracingCorrelationIdRetirementRecord as Record;
use crate::clock;
use crate::context::Contexts;
use crate::kinds::RETIREMENT;
use crate::per_thread::{Cleaner, Stack};

/// The traced calls and ranges that a thread is in. Ids grow, so the highest is the innermost.
struct Open {
    causes: Stack<Cause>,
    /// The id and the ancestor of the innermost [`Nested`] call, or zeros.
    nested: Cell<(u64, u64)>,
}

thread_local! {
    static OPEN: Open = const { Open { causes: Stack::new(), nested: Cell::new((0, 0)) } };
}
static CLEANER: Cleaner = Cleaner::new();

impl Open {
    /// A new id, and its ancestor.
    #[inline(always)]
    fn next(&self) -> (u64, u64) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let outer = self.causes.top(|outer| outer.id).unwrap_or(0);
        (NEXT.fetch_add(1, Relaxed), outer.max(self.nested.get().0))
    }

    #[inline]
    fn next_cause(&self) -> Cause {
        let ((id, ancestor), listeners) = (self.next(), Contexts::listening(&RETIREMENT));
        let hold = (!listeners.is_empty()).then(|| Arc::new(Retirement { id, listeners }) as _);
        Cause { id, ancestor, hold }
    }
}

/// A new id, which work on this thread does not inherit.
#[inline]
pub fn fresh() -> Cause {
    OPEN.with(Open::next_cause)
}

/// A new id, which work on this thread inherits until it is [closed](close).
#[inline]
pub fn open() -> Cause {
    OPEN.with(|open| {
        let cause = open.next_cause();
        open.causes.push(&CLEANER, cause.clone());
        cause
    })
}

#[inline]
pub fn close(cause: &Cause) {
    OPEN.with(|open| open.causes.remove(|other| other.id == cause.id));
}

/// An id that costs less: it is never retired, and ends before any call that encloses it.
#[derive(Clone, Copy)]
pub struct Nested {
    pub id: u64,
    pub ancestor: u64,
    outer: (u64, u64),
}

#[inline(always)]
pub fn nest() -> Nested {
    OPEN.with(
        #[inline(always)]
        |open| {
            let (id, ancestor) = open.next();
            let outer = open.nested.replace((id, ancestor));
            Nested {
                id,
                ancestor,
                outer,
            }
        },
    )
}

impl Nested {
    #[inline(always)]
    pub fn end(&self) {
        OPEN.with(|open| open.nested.set(self.outer));
    }
}

/// The id of the innermost traced call.
pub fn innermost() -> Option<Cause> {
    OPEN.with(|open| {
        let (id, ancestor) = open.nested.get();
        let nested = (id != 0).then_some(Cause {
            id,
            ancestor,
            hold: None,
        });
        let later = open.causes.top(Cause::clone).filter(|cause| cause.id > id);
        later.or(nested)
    })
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
