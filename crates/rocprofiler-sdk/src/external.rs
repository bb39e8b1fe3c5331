//! External correlation ids: values of a tool's own that go into its records.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use wavescope_probe::lock;

use crate::abi::*;

/// One context's sources of ids.
#[derive(Default)]
pub struct ExternalIds {
    /// The kinds to ask about, a bit for each, and whom to ask.
    request: OnceLock<(u32, ExternalCorrelationIdRequestCb, ToolData)>,
    /// No stack in here is empty.
    pub stacks: Mutex<BTreeMap<ThreadId, Vec<u64>>>,
    any_stack: AtomicBool,
}

impl ExternalIds {
    pub fn set_request(
        &self,
        kinds: &[ExternalCorrelationIdRequestKind],
        callback: ExternalCorrelationIdRequestCb,
        data: ToolData,
    ) -> Result {
        let mut chosen = if kinds.is_empty() { u32::MAX } else { 0 };
        for kind in kinds {
            if !(1..ExternalCorrelationIdRequestKind::LAST.0).contains(&kind.0) {
                return Err(Status::ERROR_KIND_NOT_FOUND);
            }
            chosen |= 1 << kind.0;
        }
        // Bit 0 is `NONE`, the kind of what the interface never asks about.
        self.request
            .set((chosen & !1, callback, data))
            .map_err(|_| Status::ERROR_SERVICE_ALREADY_CONFIGURED)
    }

    #[inline]
    pub fn has_request(&self) -> bool {
        self.request.get().is_some()
    }

    /// The tool's answer for this operation, if it wants to be asked and gives one.
    #[inline]
    pub fn ask(
        &self,
        thread: ThreadId,
        context: ContextId,
        kind: ExternalCorrelationIdRequestKind,
        operation: i32,
        internal: u64,
    ) -> Option<UserData> {
        let (_, callback, data) = self
            .request
            .get()
            .filter(|(chosen, ..)| chosen >> kind.0 & 1 != 0)?;
        let mut id = UserData::ZERO;
        // SAFETY: the tool's callback gets what the interface promises it.
        let answer =
            || unsafe { callback(thread, context, kind, operation, internal, &mut id, data.0) };
        (crate::foreign::call(answer) == 0).then_some(id)
    }

    pub fn push(&self, thread: ThreadId, id: UserData) {
        let mut stacks = lock(&self.stacks);
        stacks.entry(thread).or_default().push(id.value);
        self.any_stack.store(true, Relaxed);
    }

    pub fn pop(&self, thread: ThreadId) -> UserData {
        let mut stacks = lock(&self.stacks);
        let value = stacks.get_mut(&thread).and_then(Vec::pop).unwrap_or(0);
        if stacks.get(&thread).is_some_and(Vec::is_empty) {
            stacks.remove(&thread);
        }
        self.any_stack.store(!stacks.is_empty(), Relaxed);
        UserData { value }
    }

    /// The thread's newest id, else the main thread's, else 0.
    #[inline(always)]
    pub fn top(&self, thread: ThreadId) -> UserData {
        if !self.any_stack.load(Relaxed) {
            return UserData::ZERO;
        }
        self.look_up(thread)
    }

    fn look_up(&self, thread: ThreadId) -> UserData {
        let stacks = lock(&self.stacks);
        let stack = stacks
            .get(&thread)
            .or_else(|| stacks.get(&std::process::id().into()));
        UserData {
            value: stack.and_then(|stack| stack.last().copied()).unwrap_or(0),
        }
    }
}
