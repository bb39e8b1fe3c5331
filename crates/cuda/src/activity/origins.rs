//! Which call caused a record. A record holds only CUPTI's number for that call.

use std::mem;
use std::sync::Mutex;

use foldhash::HashMap;
use wavescope_probe::{Audience, OpenCall, Topics, lock, prepare_to_write, thread};
use wavescope_trace::{CorrelationId, Role, ThreadId, Time};

/// Counts the reader's rounds.
pub type Round = u64;

/// A call that may cause GPU work.
#[derive(Clone, Copy)]
pub struct Origin {
    /// CUPTI's number for it.
    pub key: u32,
    pub thread: ThreadId,
    pub correlation: CorrelationId,
    pub time: Time,
    pub role: Role,
    /// Which launch of its graph it is, from 0.
    pub replay: Option<u32>,
    /// Whether a kernel's record must follow, and has not yet.
    pub owes_kernel: bool,
    /// Who was listening at the time, for each of [`TOPICS`].
    pub audiences: [Audience; 3],
}

const TOPICS: [Topics; 3] = [Topics::KERNEL, Topics::COPY, Topics::MEMORY];

impl Origin {
    #[inline]
    pub fn new(key: u32, call: &OpenCall) -> Self {
        let audiences @ [kernels, ..] = TOPICS.map(Audience::of);
        Self {
            key,
            thread: thread::id(),
            correlation: call.correlation,
            time: call.start,
            role: call.function.role,
            replay: None,
            owes_kernel: !kernels.is_empty(),
            audiences,
        }
    }

    pub fn audience(&self, topic: Topics) -> Audience {
        let index = TOPICS.iter().position(|&other| other == topic);
        index.map_or(Audience::default(), |index| self.audiences[index])
    }
}

/// Threads spread over these by their ids, so a lock is all but never contended.
#[repr(align(128))]
struct Shard(Mutex<Vec<Origin>>);

static SHARDS: [Shard; 64] = [const { Shard(Mutex::new(Vec::new())) }; 64];

/// Hands a call to the reader. Do so before it runs, and thus before its records exist.
#[inline]
pub fn publish(origin: Origin) {
    let mut published = lock(&SHARDS[origin.thread.0 as usize % SHARDS.len()].0);
    prepare_to_write(published.as_ptr_range().end);
    published.push(origin);
}

/// The reader's table of recent calls.
#[derive(Default)]
pub struct Origins {
    /// With the last round in which each can have been running.
    by_key: HashMap<u32, (Origin, Round)>,
    /// Each thread's latest call, which may still be running.
    latest: HashMap<ThreadId, u32>,
    spare: Vec<Origin>,
}

impl Origins {
    /// Takes in all that has been published.
    pub fn collect(&mut self, round: Round) {
        for Shard(shard) in &SHARDS {
            let mut published = lock(shard);
            if published.is_empty() {
                continue;
            }
            mem::swap(&mut *published, &mut self.spare);
            drop(published);
            for origin in self.spare.drain(..) {
                let previous = self.latest.insert(origin.thread, origin.key);
                if let Some((_, seen)) = previous.and_then(|key| self.by_key.get_mut(&key)) {
                    *seen = round;
                }
                self.by_key.insert(origin.key, (origin, round));
            }
        }
    }

    /// The call that caused a record, which settles its debt if the record is a kernel's.
    #[inline]
    pub fn claim(&mut self, key: u32, is_kernel: bool) -> Option<Origin> {
        let (origin, _) = self.by_key.get_mut(&key)?;
        origin.owes_kernel &= !is_kernel;
        Some(*origin)
    }

    /// Forgets the calls that ended before `round`, and counts the kernels that they still owed.
    pub fn forget_before(&mut self, round: Round) -> u64 {
        let mut owed = 0;
        self.by_key.retain(|key, (origin, seen)| {
            let stays = *seen >= round || self.latest.get(&origin.thread) == Some(key);
            owed += u64::from(!stays && origin.owes_kernel);
            stays
        });
        owed
    }

    /// Forgets all calls, and counts the kernels that they still owed.
    pub fn forget_all(&mut self) -> u64 {
        self.latest.clear();
        self.forget_before(Round::MAX)
    }
}
