//! Graphs, their replays, and a number for each of their operations.
//!
//! HIP tells a profiler nothing of a graph's nodes. But each replay queues the same operations,
//! so "the third run of this kernel" names the same node in all of them.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;
use wavescope_probe::lock;
use wavescope_trace::{GraphId, SymbolId};

use super::transfer::Pieces;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    Kernel(Option<SymbolId>),
    Transfer,
}

struct Graph {
    id: GraphId,
    replays: AtomicU32,
    /// By operation and occurrence. Nodes are numbered from 0 as they are first seen.
    nodes: Mutex<HashMap<(Operation, u32), u32>>,
}

/// By the handle of the executable graph.
static GRAPHS: LazyLock<Mutex<HashMap<u64, Arc<Graph>>>> = LazyLock::new(Mutex::default);

/// One launch of a graph.
pub struct Replay {
    graph: Arc<Graph>,
    pub number: u32,
    pub pieces: Pieces,
    occurrences: Mutex<HashMap<Operation, u32>>,
}

impl Replay {
    pub fn begin(handle: u64) -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let new = || {
            Arc::new(Graph {
                id: GraphId(NEXT_ID.fetch_add(1, Relaxed)),
                replays: AtomicU32::new(0),
                nodes: Mutex::default(),
            })
        };
        let graph = Arc::clone(lock(&GRAPHS).entry(handle).or_insert_with(new));
        let number = graph.replays.fetch_add(1, Relaxed);
        Self {
            graph,
            number,
            pieces: Pieces::of_many(),
            occurrences: Mutex::default(),
        }
    }

    pub fn graph(&self) -> GraphId {
        self.graph.id
    }

    pub fn kernel_node(&self, symbol: Option<SymbolId>) -> u32 {
        self.node(Operation::Kernel(symbol))
    }

    pub fn transfer_node(&self) -> u32 {
        self.node(Operation::Transfer)
    }

    fn node(&self, operation: Operation) -> u32 {
        let occurrence = *lock(&self.occurrences)
            .entry(operation)
            .and_modify(|count| *count += 1)
            .or_insert(0);
        let mut nodes = lock(&self.graph.nodes);
        let next = nodes.len() as u32;
        *nodes.entry((operation, occurrence)).or_insert(next)
    }
}

pub fn destroyed(handle: u64) {
    lock(&GRAPHS).remove(&handle);
}
