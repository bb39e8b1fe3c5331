//! The traced process's end of the channel.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use wavescope_trace::ThreadId;

use crate::message::Message;
use crate::platform::{self, AtomicU64, CHUNK_WORDS, Instant};
use crate::pool::{Chunk, FULL, LINE_WORDS, Pool};
use crate::record::{Body, FRAGMENT, Head, PIECE_WORDS};

/// How long a thread waits for a chunk, while the collector frees none, before it drops messages.
const PATIENCE: Duration = Duration::from_secs(2);

/// How often a waiting thread asks whether the collector still lives.
const POLL: Duration = Duration::from_millis(100);

/// Fetches, for writing, the memory a little past the `cursor` of a list that another thread reads.
///
/// That thread's core still holds it from the last round. A write would wait for it unseen, but
/// the next lock that the program takes waits for the write.
#[inline(always)]
pub fn prepare_to_write<T>(cursor: *const T) {
    // SAFETY: the instruction is a hint, which faults at no address and changes no memory.
    unsafe {
        std::arch::asm!(
            "prefetchw [{} + 256]",
            in(reg) cursor,
            options(nostack, preserves_flags, readonly)
        );
    }
}

/// A pool, and a way to tell whether its collector lives.
pub struct Link {
    pool: Pool,
    is_alive: Box<dyn Fn() -> bool + Send + Sync>,
    /// The pool's count of freeings when a thread last gave up waiting. Until that count moves,
    /// nobody waits again: a stopped collector costs the program one delay, not one a message.
    gave_up_at: AtomicU64,
}

impl Link {
    /// Writers ask `is_alive` only while the pool is full.
    pub fn new(pool: Pool, is_alive: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self {
            pool,
            is_alive: Box::new(is_alive),
            gave_up_at: AtomicU64::new(u64::MAX),
        }
    }

    /// The shared memory.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Whether anyone still reads the pool.
    pub fn is_read(&self) -> bool {
        !self.pool.is_closed() && (self.is_alive)()
    }

    /// Counts a message that could not be written.
    pub fn count_drop(&self) {
        self.pool.header().dropped.fetch_add(1, Relaxed);
    }

    fn take_chunk(&self, lane: Lane) -> Option<&Chunk> {
        let freed = &self.pool.header().freed;
        let mut waiting_since = None;
        while !self.pool.is_closed() {
            let progress = freed.load(Acquire);
            if let Some(chunk) = self.pool.take(lane.code()) {
                return Some(chunk);
            }
            if lane != Lane::Definitions {
                if self.gave_up_at.load(Relaxed) == u64::from(progress) {
                    break;
                }
                if waiting_since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE {
                    self.gave_up_at.store(progress.into(), Relaxed);
                    break;
                }
            }
            self.pool.wake_collector();
            platform::wait(freed, progress, POLL);
            if freed.load(Acquire) != progress {
                // Other threads may have taken all that was freed. That is no reason to give up.
                waiting_since = None;
            } else if !(self.is_alive)() {
                self.pool.close();
            }
        }
        None
    }
}

/// A sequence of messages that the collector reads in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// The process's definitions. They are never dropped while the collector lives, and each is
    /// read before any message that was written after it, on whatever lane.
    Definitions,
    /// One thread's activity. It is dropped, and counted, if the pool stays full.
    Thread(ThreadId),
}

impl Lane {
    fn code(self) -> u32 {
        match self {
            Self::Definitions => 0,
            Self::Thread(thread) => thread.0,
        }
    }

    pub(crate) fn from_code(code: u32) -> Self {
        if code == 0 {
            Self::Definitions
        } else {
            Self::Thread(ThreadId(code))
        }
    }
}

/// Writes one lane. It has no destructor, so that it can live in a thread-local: call
/// [`Writer::release`] when the lane ends.
pub struct Writer<'a> {
    link: &'a Link,
    lane: Lane,
    chunk: Cell<Option<&'a Chunk>>,
    used: Cell<usize>,
}

impl<'a> Writer<'a> {
    /// A writer that holds no chunk yet.
    pub const fn new(link: &'a Link, lane: Lane) -> Self {
        Self {
            link,
            lane,
            chunk: Cell::new(None),
            used: Cell::new(0),
        }
    }

    /// Publishes a message, or counts it as dropped and returns false.
    #[inline(always)]
    pub fn send(&self, message: Message<'_>) -> bool {
        self.try_send(message) || self.send_slowly(&{ message })
    }

    /// Publishes a message if the chunk in hand has room for it. That calls no function.
    #[inline(always)]
    pub fn try_send(&self, message: Message<'_>) -> bool {
        // Inlined, the closure is only the few stores of this kind of message.
        self.put(
            message.head(),
            #[inline(always)]
            |body| message.write(body),
        )
    }

    /// False if the chunk in hand has no room.
    #[inline(always)]
    fn put(&self, head: Head, fill: impl FnOnce(&mut Body<'_>)) -> bool {
        let Some(chunk) = self.chunk.get() else {
            return false;
        };
        let end = self.used.get() + head.words();
        let Some([first, rest @ ..]) = chunk.words.get(self.used.get()..end) else {
            return false;
        };
        prepare_to_write(first);
        for line in 1..=rest.len() / LINE_WORDS {
            prepare_to_write(std::ptr::from_ref(first).wrapping_add(line * LINE_WORDS));
        }
        first.store(head.pack(), Relaxed);
        fill(&mut Body(rest.iter()));
        self.used.set(end);
        chunk.published.store(end as u32, Release);
        true
    }

    #[cold]
    #[inline(never)]
    fn send_slowly(&self, message: &Message<'_>) -> bool {
        let head = message.head();
        let sent = if head.words() <= CHUNK_WORDS {
            self.renew() && self.put(head, |body| message.write(body))
        } else {
            self.send_in_pieces(message)
        };
        if !sent {
            self.link.count_drop();
        }
        sent
    }

    fn send_in_pieces(&self, message: &Message<'_>) -> bool {
        let head = message.head();
        let whole: Vec<_> = (0..head.words())
            .map(|_| AtomicU64::new(head.pack()))
            .collect();
        message.write(&mut Body(whole[1..].iter()));
        whole.chunks(PIECE_WORDS).enumerate().all(|(index, piece)| {
            let head = Head {
                tag: FRAGMENT,
                bytes: 8 * piece.len() as u32,
                small: (index * PIECE_WORDS) as u32,
            };
            self.renew()
                && self.put(head, |body| {
                    piece.iter().for_each(|word| body.word(word.load(Relaxed)))
                })
        })
    }

    fn renew(&self) -> bool {
        self.release();
        self.chunk.set(self.link.take_chunk(self.lane));
        self.chunk.get().is_some()
    }

    /// Hands the chunk back. A later message takes a new one.
    pub fn release(&self) {
        if let Some(chunk) = self.chunk.take() {
            chunk
                .published
                .store(self.used.replace(0) as u32 | FULL, Release);
        }
    }
}
