//! Work that a device has been given, until its completion signal says that it is done.
//!
//! Nothing here waits for an interrupt. Signals are looked at when the program has waited for the
//! device, and every few milliseconds by a thread of ours, so a launch costs its thread little.
//!
//! Work that has no signal gets one of ours. Work that has one keeps it, and we [borrow](loans) it.

mod loans;
mod polling;

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{LazyLock, Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use wavescope_probe::emit::{self, Pending};
use wavescope_probe::{clock, lock};
use wavescope_trace::{QueueId, Span, Time, Timing};

pub use loans::{begin_copy, signal_changing};
pub use polling::pause_polling;

use super::transfer::Part;
use crate::hsa::runtime::{Agent, Signal};
use crate::observer::Watcher;
use loans::Loan;

/// How long an exiting program is held for work that it never waited for, and how long a thread
/// waits for another to finish reporting.
const PATIENCE: Duration = Duration::from_secs(1);

/// What to report when some work is done.
pub struct Flight {
    /// The GPU that runs a kernel; `None` for a copy.
    pub agent: Option<Agent>,
    pub queued: Time,
    pub kernel: Option<Pending>,
    pub transfer: Option<Part>,
    pub watcher: Option<Watcher>,
}

impl Flight {
    /// Whether nobody wants to hear of it.
    pub fn is_empty(&self) -> bool {
        self.kernel.is_none() && self.transfer.is_none() && self.watcher.is_none()
    }

    fn report(self, times: Option<Span>, timing: Timing) {
        let (span, timing) = match times {
            Some(span) => (span, timing),
            None => (
                Span::new(Time(clock::nanoseconds(self.queued)), clock::boottime()),
                Timing::Doubtful,
            ),
        };
        if let Some(kernel) = self.kernel {
            kernel.finish(span, timing);
        }
        if let Some(part) = self.transfer {
            part.finish(span, timing);
        }
        if let Some(watcher) = self.watcher {
            watcher(span);
        }
    }
}

/// Work that is done, taken out to be reported with no lock held.
#[derive(Default)]
struct Landed {
    /// Its times are still in our signals.
    own: Vec<(Signal, Flight)>,
    borrowed: Vec<(Flight, Option<Span>, Timing)>,
}

#[derive(Default)]
struct State {
    /// Work that has a signal of ours, in each queue's order.
    queues: HashMap<QueueId, VecDeque<(Signal, Flight)>>,
    /// Every signal here exists: it is taken out before the program destroys it.
    loans: HashMap<Signal, Loan>,
    spare: Vec<Signal>,
    /// The tickets of those who are reporting now.
    reporters: Vec<u64>,
    next_ticket: u64,
    pauses: u32,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

/// How many flights have not been reported. It spares the usual call the lock.
static UNREPORTED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// A subscriber may wait for the device, and must not then wait for itself.
    static IS_REPORTING: Cell<bool> = const { Cell::new(false) };
}

/// Follows a kernel whose packet has `signal`, which may be none. Returns the signal of ours that
/// the packet must carry instead, if any.
///
/// # Safety
/// `signal` is none, or exists.
pub unsafe fn follow_dispatch(queue: QueueId, signal: Signal, flight: Flight) -> Option<Signal> {
    polling::start();
    let mut state = lock(&STATE);
    let is_free = signal != Signal::NONE && !state.loans.contains_key(&signal);
    // Programs count down from 1, and AMD's SDK from 0.
    // SAFETY: as the caller promises.
    if let Some(value @ (0 | 1)) = is_free.then(|| unsafe { signal.value() }) {
        UNREPORTED.fetch_add(1, Relaxed);
        state.borrow(signal, value).flights.push(flight);
        return None;
    }
    let Some(own) = state.spare.pop().or_else(Signal::create) else {
        drop(state);
        static WARNED: Once = Once::new();
        WARNED.call_once(|| {
            emit::warning(
                "no-signal",
                "HSA ran out of signals, so some kernels have no times",
            )
        });
        return None;
    };
    UNREPORTED.fetch_add(1, Relaxed);
    state
        .queues
        .entry(queue)
        .or_default()
        .push_back((own, flight));
    Some(own)
}

impl State {
    /// Queues nearly always finish in order, so unless it is to be `thorough` this looks at each
    /// only as far as the first unfinished kernel.
    fn take_landed(&mut self, thorough: bool) -> Landed {
        // SAFETY: our signals exist until HSA shuts down.
        let value = |signal: Signal| unsafe { signal.value() };
        let mut landed = Landed::default();
        for flights in self.queues.values_mut() {
            let count = flights
                .iter()
                .take_while(|(signal, _)| value(*signal) <= 0)
                .count();
            landed.own.extend(flights.drain(..count));
            if thorough {
                let (done, waiting): (VecDeque<_>, _) = flights
                    .drain(..)
                    .partition(|(signal, _)| value(*signal) <= 0);
                landed.own.extend(done);
                *flights = waiting;
            }
        }
        self.end_done_loans(thorough, &mut landed);
        landed
    }
}

/// Releases the lock, and reports. Returns a ticket that is later than all earlier reporters'.
fn report(mut state: MutexGuard<'_, State>, landed: Landed) -> u64 {
    let (ticket, count) = (state.next_ticket, landed.own.len() + landed.borrowed.len());
    if count == 0 {
        return ticket;
    }
    state.next_ticket += 1;
    state.reporters.push(ticket);
    drop(state);

    let was_reporting = IS_REPORTING.replace(true);
    let mut signals = Vec::with_capacity(landed.own.len());
    crate::hook(|| {
        for (signal, flight) in landed.own {
            // SAFETY: the signal is ours, and a shutdown waits for those who are reporting.
            let times = unsafe { signal.times(flight.agent) };
            // SAFETY: as above.
            unsafe { signal.reset() };
            signals.push(signal);
            flight.report(times, Timing::Device);
        }
        landed
            .borrowed
            .into_iter()
            .for_each(|(flight, times, timing)| flight.report(times, timing));
    });
    IS_REPORTING.set(was_reporting);

    let mut state = lock(&STATE);
    state.spare.append(&mut signals);
    state.reporters.retain(|&other| other != ticket);
    UNREPORTED.fetch_sub(count, Release);
    ticket
}

/// Reports all that is done. When it returns, so has any other thread that had got there first.
pub fn collect() {
    collect_as(false);
}

/// The same. False if it gave up waiting for such a thread.
pub fn collect_and_confirm() -> bool {
    collect_as(false)
}

/// The same, also for work that overtook other work or shares its signal.
fn collect_everything() {
    collect_as(true);
}

fn collect_as(thorough: bool) -> bool {
    if UNREPORTED.load(Acquire) == 0 {
        return true;
    }
    let mut state = lock(&STATE);
    let landed = state.take_landed(thorough);
    let ticket = report(state, landed);
    // Bounded, since the other thread's subscriber may be waiting for something of ours.
    IS_REPORTING.get()
        || wait_until(Duration::from_micros(20), || {
            lock(&STATE).reporters.iter().all(|&other| other >= ticket)
        })
}

/// False if patience ran out.
fn wait_until(step: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let mut since = None;
    while !is_done() {
        if since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE {
            return false;
        }
        std::thread::sleep(step);
    }
    true
}

/// Releases the lock, and leaves the work unfinished.
fn abandon<T>(state: MutexGuard<'_, State>, flights: Vec<T>) {
    UNREPORTED.fetch_sub(flights.len(), Release);
    drop(state);
}

/// What the queue had not finished, it never will.
pub fn queue_destroyed(queue: QueueId) {
    collect_everything();
    let mut state = lock(&STATE);
    let abandoned = state.queues.remove(&queue).unwrap_or_default();
    abandon(state, abandoned.into());
}

/// HSA may be about to shut down, and some builds then complain of signals that still exist.
pub fn prepare_for_shutdown() {
    collect_everything();
    let spare = std::mem::take(&mut lock(&STATE).spare);
    // SAFETY: the signals are ours, and no packet carries them.
    spare
        .into_iter()
        .for_each(|signal| unsafe { signal.destroy() });
}

/// HSA is gone, and all signals with it.
pub fn forget() {
    let mut state = lock(&STATE);
    state.spare.clear();
    let mut abandoned: Vec<_> = state
        .loans
        .drain()
        .flat_map(|(_, loan)| loan.flights)
        .collect();
    abandoned.extend(
        state
            .queues
            .drain()
            .flat_map(|(_, flights)| flights)
            .map(|(_, flight)| flight),
    );
    abandon(state, abandoned);
}

/// Gives work that the program never waited for a moment to finish.
pub fn finish_at_exit() {
    polling::stop();
    wait_until(Duration::from_millis(1), || {
        collect_everything();
        UNREPORTED.load(Acquire) == 0
    });
}
