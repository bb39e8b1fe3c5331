//! Calls of a runtime's functions, and the ids that tie GPU work to them.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use wavescope_trace::{CorrelationId, Function, FunctionId, Role, Time};

use crate::registry::Audience;
use crate::{Topics, clock};

/// A function that can be traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ApiFunction {
    /// Unique in the process: ROCm's are below 8192, and CUDA's from there up.
    pub id: FunctionId,
    /// As in the runtime's header.
    pub name: &'static str,
    /// The interface that it belongs to, such as `hip`.
    pub domain: &'static str,
    /// What it does.
    pub role: Role,
    /// Its calls go to those who want any of these.
    pub topics: Topics,
}

impl From<&ApiFunction> for Function {
    fn from(function: &ApiFunction) -> Self {
        let ApiFunction {
            id,
            name,
            domain,
            role,
            ..
        } = *function;
        Self {
            id,
            name: name.into(),
            domain: domain.into(),
            role,
        }
    }
}

/// A call that has not returned.
#[derive(Clone, Copy, Debug)]
pub struct OpenCall {
    /// What was called.
    pub function: &'static ApiFunction,
    /// Its id.
    pub correlation: CorrelationId,
    /// The call that encloses it on this thread.
    pub parent: Option<CorrelationId>,
    /// When it was entered.
    pub start: Time,
    audience: Audience,
}

/// Threads take ids in blocks, so that they share no cache line on each call.
const BLOCK: u64 = 1024;
static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);

struct ThreadCalls {
    /// The id last given out. A block is used up when this is a multiple of [`BLOCK`].
    last: Cell<u64>,
    current: Cell<Option<CorrelationId>>,
}

crate::locals! {
    static CALLS: ThreadCalls = ThreadCalls { last: Cell::new(0), current: Cell::new(None) };
}

/// Reports that this thread has entered `function`. Pass the result to [`OpenCall::leave`].
#[inline(always)]
pub fn enter(function: &'static ApiFunction) -> OpenCall {
    let (correlation, parent) = CALLS.with(|calls| {
        let last = calls.last.get();
        let id = 1 + if last.is_multiple_of(BLOCK) {
            NEXT_BLOCK.fetch_add(BLOCK, Relaxed)
        } else {
            last
        };
        calls.last.set(id);
        (
            CorrelationId(id),
            calls.current.replace(Some(CorrelationId(id))),
        )
    });
    let (audience, start) = (Audience::of(function.topics), clock::now());
    // Made twice, since a copy of what has just been stored would wait for the shared memory.
    let call = || OpenCall {
        function,
        correlation,
        parent,
        start,
        audience,
    };
    audience.tell(|subscriber| subscriber.call_entered(&call()));
    call()
}

impl OpenCall {
    /// Whether anyone was told of it.
    #[inline]
    pub fn is_heard(&self) -> bool {
        !self.audience.is_empty()
    }

    /// Reports that the call returned at `end`.
    #[inline(always)]
    pub fn leave(&self, end: Time, status: Option<i32>) {
        self.audience
            .tell(|subscriber| subscriber.call_left(self, end, status));
        CALLS.with(|calls| calls.current.set(self.parent));
    }
}

/// The innermost call that this thread is in.
#[inline]
pub fn current() -> Option<CorrelationId> {
    CALLS.with(|calls| calls.current.get())
}
