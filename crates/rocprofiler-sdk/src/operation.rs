//! One traced thing, from its beginning to its last report.

use smallvec::SmallVec;
use wavescope_probe::{thread, trace};
use wavescope_rocm::observer::Cause;

use crate::abi::*;
use crate::buffer::Buffer;
use crate::context::{Context, Contexts};
use crate::kinds::Domain;

/// A call, a kernel, a copy or the like, with the contexts that were listening when it began. They
/// hear of its end even if they have been stopped by then.
pub struct Operation {
    pub domain: &'static Domain,
    /// The thread on which it began.
    pub thread: ThreadId,
    pub cause: Cause,
    listeners: SmallVec<[Listener; 1]>,
}

struct Listener {
    context: &'static Context,
    external: UserData,
    /// Whether the tool's request callback gave `external`.
    requested: bool,
    user_data: UserData,
}

impl Operation {
    /// Begins an operation that will be reported under any of `numbers`, if someone listens.
    #[inline(always)]
    pub fn begin(
        domain: &'static Domain,
        numbers: &[i32],
        cause: impl FnOnce() -> Cause,
    ) -> Option<Self> {
        Self::begin_on(thread::id(), domain, numbers, cause)
    }

    /// The same, for what another thread may have asked for.
    #[inline(always)]
    pub fn begin_on(
        thread: trace::ThreadId,
        domain: &'static Domain,
        numbers: &[i32],
        cause: impl FnOnce() -> Cause,
    ) -> Option<Self> {
        let mut contexts = Contexts::listening(domain).filter(|context| {
            numbers
                .iter()
                .any(|&number| context.follows(domain, number))
        });
        let first = contexts.next()?;
        let mut operation = Self {
            domain,
            thread: thread.0.into(),
            cause: cause(),
            listeners: SmallVec::new(),
        };
        operation.add(first, numbers[0]);
        contexts.for_each(|context| operation.add(context, numbers[0]));
        Some(operation)
    }

    #[inline(always)]
    fn add(&mut self, context: &'static Context, number: i32) {
        let (ids, kind) = (&context.external_ids, self.domain.request);
        let requested = ids.ask(self.thread, context.id, kind, number, self.cause.id);
        self.listeners.push(Listener {
            context,
            external: requested.unwrap_or_else(|| ids.top(self.thread)),
            requested: requested.is_some(),
            user_data: UserData::ZERO,
        });
    }

    /// Whether [`call_back`](Self::call_back) would reach anyone.
    #[inline]
    pub fn has_callbacks(&self, number: i32) -> bool {
        self.listeners.iter().any(|listener| {
            listener
                .context
                .callback(self.domain.callback, number)
                .is_some()
        })
    }

    /// The payload has to be of the type that the domain and the operation promise.
    pub fn call_back<T>(&mut self, number: i32, phase: CallbackPhase, payload: &mut T) {
        for listener in &mut self.listeners {
            let record = CallbackTracingRecord {
                context_id: listener.context.id,
                thread_id: self.thread,
                correlation_id: listener.correlation(&self.cause),
                kind: self.domain.callback,
                operation: number,
                phase,
                payload: (&raw mut *payload).cast(),
            };
            listener.context.call_back(record, &mut listener.user_data);
        }
        if phase == CallbackPhase::ENTER {
            // An id that a callback has just pushed applies to this operation.
            for listener in self
                .listeners
                .iter_mut()
                .filter(|listener| !listener.requested)
            {
                listener.external = listener.context.external_ids.top(self.thread);
            }
        }
    }

    /// Each context that listens, with the ids that it knows the operation by.
    pub fn listeners(&self) -> impl Iterator<Item = (&'static Context, CorrelationId)> {
        let listeners = self.listeners.iter();
        listeners.map(|listener| (listener.context, listener.correlation(&self.cause)))
    }

    /// The buffers that take records of this kind, each with the ids to put in its record.
    #[inline]
    pub fn buffers(
        &self,
        kind: BufferTracingKind,
        number: i32,
    ) -> impl Iterator<Item = (&'static Buffer, CorrelationId)> {
        self.listeners.iter().filter_map(move |listener| {
            Some((
                listener.context.buffer(kind, number)?,
                listener.correlation(&self.cause),
            ))
        })
    }

    /// Writes the domain's ordinary record to each buffer that takes it.
    #[inline]
    pub fn record<T: Copy>(&self, number: i32, make: impl Fn(CorrelationId) -> T) {
        for (buffer, ids) in self.buffers(self.domain.buffer, number) {
            buffer.write(self.domain.buffer, &make(ids));
        }
    }
}

impl Listener {
    #[inline]
    fn correlation(&self, of: &Cause) -> CorrelationId {
        CorrelationId {
            internal: of.id,
            external: self.external,
            ancestor: of.ancestor,
        }
    }
}

impl From<CorrelationId> for AsyncCorrelationId {
    fn from(
        CorrelationId {
            internal, external, ..
        }: CorrelationId,
    ) -> Self {
        Self { internal, external }
    }
}
