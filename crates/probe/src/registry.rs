//! Who has subscribed to what. Reading it takes no lock.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use crate::fork::ForkMutex;
use crate::{Subscriber, Topics};

const CAPACITY: usize = 16;

struct Slot {
    subscriber: OnceLock<&'static dyn Subscriber>,
    topics: AtomicU32,
    ever_wanted: AtomicU32,
}

static SLOTS: [Slot; CAPACITY] = [const {
    Slot {
        subscriber: OnceLock::new(),
        topics: AtomicU32::new(0),
        ever_wanted: AtomicU32::new(0),
    }
}; CAPACITY];

/// How many slots are filled.
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// The union of all slots' topics.
static WANTED: AtomicU32 = AtomicU32::new(0);

/// The union of all that has ever been wanted.
static EVER_WANTED: AtomicU32 = AtomicU32::new(0);

/// Set for good by a panic.
static STOPPED: AtomicBool = AtomicBool::new(false);

/// Serialises changes. The watchers run under it, so that the last change is the last applied;
/// they are our own hooks, never a tool's code.
static WATCHERS: ForkMutex<Watchers> = ForkMutex::new([None; _], |watchers| *watchers);

/// Each vendor has one, and there is room for more.
type Watchers = [Option<fn()>; 8];

/// Whether anyone wants any of these topics.
#[inline]
pub fn wants(topics: Topics) -> bool {
    Topics(WANTED.load(Relaxed)).intersects(topics)
}

/// Whether anyone wants any of these topics, or has wanted one and so may again.
#[inline]
pub fn may_want(topics: Topics) -> bool {
    Topics(EVER_WANTED.load(Relaxed)).intersects(topics)
}

/// Runs `watcher` now, and after each change in what is wanted. It must not subscribe.
pub fn on_topics_changed(watcher: fn()) {
    let mut watchers = WATCHERS.lock();
    let free = watchers.iter_mut().find(|place| place.is_none());
    *free.expect("room for a watcher") = Some(watcher);
    watcher();
}

/// A subscriber's place. Dropping it changes nothing.
#[derive(Clone, Copy, Debug)]
pub struct Subscription(usize);

/// All places for subscribers are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooManySubscribers;

impl fmt::Display for TooManySubscribers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a process can have {CAPACITY} subscribers at most; load fewer tools"
        )
    }
}

impl std::error::Error for TooManySubscribers {}

/// Starts giving events to `subscriber`, for the rest of the process's life.
///
/// Subscribe before the GPU runtime starts: definitions are given once, when they come about.
pub fn subscribe(
    subscriber: &'static dyn Subscriber,
    topics: Topics,
) -> Result<Subscription, TooManySubscribers> {
    let index = SLOTS
        .iter()
        .position(|slot| slot.subscriber.set(subscriber).is_ok());
    let subscription = Subscription(index.ok_or(TooManySubscribers)?);
    COUNT.fetch_max(subscription.0 + 1, Release);
    subscription.set_topics(topics);
    Ok(subscription)
}

impl Subscription {
    /// Changes what the subscriber gets from now on.
    pub fn set_topics(self, topics: Topics) {
        let watchers = WATCHERS.lock();
        self.store(topics);
        watchers.iter().flatten().for_each(|watcher| watcher());
    }

    /// The same in a fork's handler, where no vendor's library may be called. It takes effect for
    /// markers alone, until the next [`Subscription::set_topics`].
    pub fn set_topics_in_child(self, topics: Topics) {
        self.store(topics);
    }

    fn store(self, topics: Topics) {
        SLOTS[self.0].topics.store(topics.0, Relaxed);
        SLOTS[self.0].ever_wanted.fetch_or(topics.0, Relaxed);
        EVER_WANTED.fetch_or(topics.0, Relaxed);
        crate::markers::audience_changed();
        let all = SLOTS
            .iter()
            .fold(0, |all, slot| all | slot.topics.load(Relaxed));
        WANTED.store(if STOPPED.load(Relaxed) { 0 } else { all }, Release);
    }
}

/// Ends all tracing. True the first time.
pub(crate) fn stop() -> bool {
    WANTED.store(0, Release);
    !STOPPED.swap(true, Relaxed)
}

/// Some of the subscribers, a bit for each. Those who were told of a beginning are told of its
/// end, whatever they want by then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Audience(u32);

impl Audience {
    /// Those who want any of `topics`.
    #[inline]
    pub fn of(topics: Topics) -> Self {
        let topics = Topics(topics.0 & WANTED.load(Acquire));
        match COUNT.load(Acquire) {
            // All that is wanted is wanted by the only subscriber.
            ..=1 => Self(u32::from(topics.0 != 0)),
            count => Self::among(count, topics),
        }
    }

    #[cold]
    fn among(count: usize, topics: Topics) -> Self {
        let slots = SLOTS.iter().take(count).enumerate();
        Self(slots.fold(0, |bits, (index, slot)| {
            bits | u32::from(Topics(slot.topics.load(Relaxed)).intersects(topics)) << index
        }))
    }

    /// Those who want any of `topics`, or have wanted one.
    pub(crate) fn ever(topics: Topics) -> Self {
        let slots = SLOTS.iter().take(COUNT.load(Acquire)).enumerate();
        let slots = slots.filter(|(_, slot)| slot.ever_wanted.load(Relaxed) & topics.0 != 0);
        let bits = slots.fold(0, |bits, (index, _)| bits | 1 << index);
        Self(if STOPPED.load(Relaxed) { 0 } else { bits })
    }

    pub(crate) fn everyone() -> Self {
        Self((1 << COUNT.load(Acquire)) - 1)
    }

    /// Whether it is nobody.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(crate) fn tell(self, mut tell: impl FnMut(&dyn Subscriber)) {
        if self.0 == 1 {
            return SLOTS[0].subscriber.get().map_or((), |only| tell(*only));
        }
        std::hint::cold_path();
        for subscriber in self.each() {
            tell(subscriber);
        }
    }

    #[inline(always)]
    fn each(self) -> impl Iterator<Item = &'static dyn Subscriber> {
        let rests = std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)));
        let places = rests.map_while(|bits| SLOTS.get(bits.trailing_zeros() as usize));
        places.filter_map(|slot| slot.subscriber.get().copied())
    }
}
