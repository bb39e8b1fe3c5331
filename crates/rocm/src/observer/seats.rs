//! Which observers there are. One that has engaged alone is called directly, and two through
//! [`Both`], so the hooks only ever see one.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use wavescope_rocm_api::{ApiFunction, COUNT};
use wavescope_trace::CodeObjectId;

use super::{Args, AsyncCopy, Cause, CodeObject, Dispatch, HandOver, Interest, Observer, Watcher};
use crate::{functions, hook, hsa};

/// The interface that an observer serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seat {
    /// rocprofiler-sdk.
    Sdk,
    /// roctracer and rocprofiler v1.
    Legacy,
}

/// Some seats, a bit for each.
#[derive(Clone, Copy)]
pub struct Seats(u8);

static OFFERED: [OnceLock<&'static dyn Observer>; 2] = [const { OnceLock::new() }; 2];
static ENGAGED: AtomicU8 = AtomicU8::new(0);

impl Seats {
    const ALL: Self = Self(0b11);

    #[inline]
    pub fn engaged() -> Self {
        Self(ENGAGED.load(Acquire))
    }

    /// Whether that added any.
    pub fn insert(&mut self, other: Self) -> bool {
        let before = self.0;
        self.0 |= other.0;
        self.0 != before
    }

    /// All of them as one.
    #[inline]
    pub fn observer(self) -> Option<&'static dyn Observer> {
        match self.0 {
            0 => None,
            1 | 2 => OFFERED[usize::from(self.0 - 1)].get().copied(),
            _ => Some(&Both),
        }
    }

    fn each(self) -> impl DoubleEndedIterator<Item = &'static dyn Observer> {
        let bits = [1, 2].into_iter();
        bits.filter_map(move |bit| Self(self.0 & bit).observer())
    }
}

/// Has `observer` told when runtimes start.
pub fn offer(seat: Seat, observer: &'static dyn Observer) {
    OFFERED[seat as usize].get_or_init(|| observer);
}

/// From now on that observer is told everything, and every new queue is intercepted. Call it once.
pub fn engage(seat: Seat) {
    let seat = Seats(1 << seat as u8);
    ENGAGED.fetch_or(seat.0, AcqRel);
    functions::follow_topics();
    functions::choose();
    hook(|| hsa::code::show_observer(seat));
}

#[inline]
pub fn engaged() -> Option<&'static dyn Observer> {
    Seats::engaged().observer()
}

/// The SDK's observer, whether or not it has engaged.
pub fn offered() -> Option<&'static dyn Observer> {
    OFFERED[Seat::Sdk as usize].get().copied()
}

/// Every observer that has been offered.
pub fn all() -> &'static dyn Observer {
    &Both
}

struct Both;

/// Who wants each function's calls.
static INTERESTED: [AtomicU8; COUNT] = [const { AtomicU8::new(0) }; COUNT];

thread_local! {
    /// Who has seen this thread enter the HIP call that it is in.
    static ENTERED: Cell<Seats> = const { Cell::new(Seats::ALL) };
}

fn interested(function: &ApiFunction) -> Seats {
    Seats(INTERESTED[usize::from(function.index)].load(Relaxed))
}

fn joined(watchers: impl Iterator<Item = Watcher>) -> Option<Watcher> {
    watchers.reduce(|first, second| {
        Box::new(move |span| {
            first(span);
            second(span);
        })
    })
}

impl Observer for Both {
    fn runtime_starting(&self) {
        Seats::ALL.each().for_each(Observer::runtime_starting);
    }

    fn runtime_hooked(&self, hand_over: &HandOver<'_>) {
        Seats::ALL
            .each()
            .for_each(|one| one.runtime_hooked(hand_over));
    }

    fn interest(&self, function: &'static ApiFunction) -> Interest {
        let (mut seats, mut most) = (0, Interest::None);
        for bit in [1, 2] {
            let interest = Seats(bit).observer().map(|one| one.interest(function));
            if let Some(interest) = interest.filter(|&interest| interest != Interest::None) {
                (seats, most) = (seats | bit, most.max(interest));
            }
        }
        INTERESTED[usize::from(function.index)].store(seats, Relaxed);
        most
    }

    unsafe fn around(
        &self,
        function: &'static ApiFunction,
        args: *const u8,
        call: &mut dyn FnMut() -> u64,
    ) {
        let mut observers = interested(function).each();
        // SAFETY: as the caller promises. The real function runs once, however often `call` does.
        unsafe {
            match (observers.next(), observers.next()) {
                (Some(outer), Some(inner)) => outer.around(function, args, &mut || {
                    inner.around(function, args, call);
                    call()
                }),
                (Some(only), None) => only.around(function, args, call),
                _ => _ = call(),
            }
        }
    }

    fn hip_entered(&self, function: &'static ApiFunction, args: Option<Args>) {
        let seats = interested(function);
        ENTERED.set(seats);
        seats.each().for_each(|one| one.hip_entered(function, args));
    }

    fn hip_left(&self, status: i32) {
        let seats = ENTERED.replace(Seats::ALL);
        seats.each().rev().for_each(|one| one.hip_left(status));
    }

    fn cause(&self) -> Option<Cause> {
        Seats::ALL.each().find_map(Observer::cause)
    }

    fn dispatching(&self, dispatch: Dispatch) -> Option<Watcher> {
        let observers = Seats::ALL.each();
        joined(observers.filter_map(|one| one.dispatching(dispatch.clone())))
    }

    fn copying(&self, copy: AsyncCopy) -> Option<Watcher> {
        joined(Seats::ALL.each().filter_map(|one| one.copying(copy)))
    }

    fn spawning(&self, spawn: &mut dyn FnMut()) {
        // Only the SDK's tools ask to be told of threads.
        match offered() {
            Some(sdk) => sdk.spawning(spawn),
            None => spawn(),
        }
    }

    fn code_loaded(&self, object: CodeObject<'_>) {
        Seats::ALL.each().for_each(|one| one.code_loaded(object));
    }

    fn code_unloading(&self, object: CodeObjectId) {
        Seats::ALL.each().for_each(|one| one.code_unloading(object));
    }
}
