//! Pools of contexts, each with a payload, that come free again when their kernel has been handled.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use wavescope_probe::fork::ForkMutex;
use wavescope_probe::lock;
use wavescope_rocm::observer;

use super::abi::{self, Handle, PoolEntry, PoolProperties};
use super::context::{Context, Plan};
use crate::tool::{self, Failure, Result, ToolData};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

#[derive(Default)]
struct State {
    /// Each context, and its payload, which only the tool reads and writes.
    entries: Vec<(Handle, Vec<Line>)>,
    free: Vec<usize>,
    finished: VecDeque<usize>,
    /// The contexts share the tool's features, so one thread at a time runs its handler.
    is_handling: bool,
}

pub struct Pool {
    plan: Arc<Plan>,
    properties: PoolProperties,
    state: Mutex<State>,
}

static OPEN: ForkMutex<BTreeMap<Handle, Arc<Pool>>> =
    ForkMutex::new(BTreeMap::new(), |_| BTreeMap::new());

impl State {
    fn entry(&mut self, index: usize) -> PoolEntry {
        let (context, payload) = &mut self.entries[index];
        PoolEntry {
            context: *context,
            payload: ToolData(payload.as_mut_ptr().cast()),
        }
    }
}

impl Pool {
    pub fn open(plan: Arc<Plan>, properties: PoolProperties) -> Handle {
        let pool = Arc::new(Self {
            plan,
            properties,
            state: Mutex::default(),
        });
        let handle = Arc::as_ptr(&pool) as Handle;
        OPEN.lock().insert(handle, pool);
        handle
    }

    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        let found = OPEN.lock().get(&handle).cloned();
        found.ok_or_else(|| Failure(abi::INVALID_ARGUMENT, "that pool is not open".into()))
    }

    pub fn close(handle: Handle) -> Result {
        let pool = Self::find(handle)?;
        observer::collect();
        OPEN.lock().remove(&handle);
        let contexts = Vec::from_iter(
            lock(&pool.state)
                .entries
                .iter()
                .map(|&(context, _)| context),
        );
        contexts
            .into_iter()
            .for_each(|context| _ = Context::close(context));
        Ok(())
    }

    /// The pool grows when none is free: a launch that waited here could be holding up its own queue.
    pub fn fetch(self: &Arc<Self>) -> PoolEntry {
        let mut state = lock(&self.state);
        let index = state.free.pop().unwrap_or_else(|| {
            let (index, pool) = (state.entries.len(), Arc::downgrade(self));
            let on_done = move |_| _ = pool.upgrade().map(|pool| pool.handle(index));
            let context = Context::open(Arc::clone(&self.plan), false, Some(Box::new(on_done)));
            let lines = (self.properties.payload_bytes as usize).div_ceil(size_of::<Line>());
            state.entries.push((context, vec![Line([0; _]); lines]));
            index
        });
        state.entry(index)
    }

    fn handle(&self, index: usize) {
        let mut state = lock(&self.state);
        state.finished.push_back(index);
        if std::mem::replace(&mut state.is_handling, true) {
            return;
        }
        while let Some(index) = state.finished.pop_front() {
            let entry = state.entry(index);
            drop(state);
            if let Some(handler) = self.properties.handler {
                tool::call(|| handler(&entry, self.properties.argument));
            }
            state = lock(&self.state);
            state.free.push(index);
        }
        state.is_handling = false;
    }
}
