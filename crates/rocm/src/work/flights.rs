//! Work that a device has been given, until its completion signal says that it is done.
//!
//! Nothing here waits for an interrupt. Signals are looked at when the program has waited for the
//! device, and every few milliseconds by a thread of ours, so a launch costs its thread little.
//!
//! Work that has no signal gets one of ours. Work that has one keeps it, so that the program's
//! packets and its own timestamps are untouched; we then *borrow* that signal, and read its times
//! at the latest when the program is about to change or destroy it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use wavescope_probe::emit::{self, Pending};
use wavescope_probe::{clock, lock, thread};
use wavescope_trace::{QueueId, Span, Time, Timing};

use super::transfer::Part;
use crate::hsa::runtime::{Agent, Signal};
use crate::observer::{self, Watcher};

const BUSY_POLL: Duration = Duration::from_millis(4);
const IDLE_POLL: Duration = Duration::from_millis(40);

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

/// The work that will lower one of the program's signals.
struct Loan {
    flights: Vec<Flight>,
    /// The signal's value before the latest of them was queued.
    value: i64,
    /// Set when other work, or the host, also changes the signal.
    is_shared: bool,
    /// Copies that are being queued at this moment.
    expected: u32,
    /// What the signal said, if the program changed it while a copy was still expected.
    early: Option<Option<Span>>,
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

/// How many flights have not been reported, and how many signals are borrowed. They spare the
/// usual call the lock.
static UNREPORTED: AtomicUsize = AtomicUsize::new(0);
static LOANS: AtomicUsize = AtomicUsize::new(0);

/// Set at exit, when the runtime's own destructors are about to run.
static POLLING_IS_OVER: AtomicBool = AtomicBool::new(false);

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
    start_polling();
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

/// A copy that is being queued. Its signal is borrowed first, since the copy may be over, and the
/// signal in use again on another thread, before the call returns.
pub struct CopyWatch(Signal);

/// # Safety
/// `signal` exists.
pub unsafe fn begin_copy(signal: Signal) -> CopyWatch {
    start_polling();
    // SAFETY: as the caller promises.
    lock(&STATE)
        .borrow(signal, unsafe { signal.value() })
        .expected += 1;
    CopyWatch(signal)
}

impl CopyWatch {
    /// `None` if there is nothing to report after all.
    pub fn follow(self, flight: Option<Flight>) {
        let mut state = lock(&STATE);
        let Some(loan) = state.loans.get_mut(&self.0) else {
            return drop(state);
        };
        loan.expected = loan.expected.saturating_sub(1);
        UNREPORTED.fetch_add(usize::from(flight.is_some()), Relaxed);
        loan.flights.extend(flight);
        if loan.expected == 0 && (loan.early.is_some() || loan.flights.is_empty()) {
            let mut landed = Landed::default();
            state.end_loan(self.0, &mut landed);
            report(state, landed);
        }
    }
}

impl State {
    fn borrow(&mut self, signal: Signal, value: i64) -> &mut Loan {
        LOANS.store(self.loans.len() + 1, Release);
        let new = || Loan {
            flights: Vec::new(),
            value,
            is_shared: value > 1,
            expected: 0,
            early: None,
        };
        let loan = self
            .loans
            .entry(signal)
            .and_modify(|loan| loan.is_shared = true)
            .or_insert_with(new);
        loan.value = value;
        loan
    }

    /// Takes the loan's work as done.
    fn end_loan(&mut self, signal: Signal, landed: &mut Landed) {
        if let Some(loan) = self.loans.remove(&signal) {
            let timing = if loan.is_shared {
                Timing::Doubtful
            } else {
                Timing::Device
            };
            landed
                .borrowed
                .extend(loan.flights.into_iter().map(|flight| {
                    // SAFETY: unless it was read early, the signal still exists, as `loans` promises.
                    let times = loan
                        .early
                        .unwrap_or_else(|| unsafe { signal.times(flight.agent) });
                    (flight, times, timing)
                }));
        }
        LOANS.store(self.loans.len(), Release);
    }

    /// Queues nearly always finish in order, so unless it is to be `thorough` this looks at each
    /// only as far as the first unfinished kernel.
    fn take_landed(&mut self, thorough: bool) -> Landed {
        // SAFETY: our signals exist until HSA shuts down, and `loans` promises the same.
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
        let is_done = |signal, loan: &Loan| {
            loan.expected == 0
                && value(signal)
                    < if thorough {
                        loan.value
                    } else {
                        loan.value.min(1)
                    }
        };
        let done: Vec<_> = self
            .loans
            .iter()
            .filter(|&(&signal, loan)| is_done(signal, loan))
            .map(|(&signal, _)| signal)
            .collect();
        done.into_iter()
            .for_each(|signal| self.end_loan(signal, &mut landed));
        // Loans are kept in no order, and tools expect that of the launches.
        landed.borrowed.sort_by_key(|(flight, ..)| flight.queued);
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

/// The program is about to change or destroy a signal, perhaps one that we have borrowed.
#[inline]
pub fn signal_changing(signal: Signal, is_destroyed: bool) {
    if LOANS.load(Acquire) != 0 {
        return_signal(signal, is_destroyed);
    }
}

fn return_signal(signal: Signal, is_destroyed: bool) {
    let mut state = lock(&STATE);
    let Some(loan) = state
        .loans
        .get_mut(&signal)
        .filter(|loan| loan.early.is_none())
    else {
        return;
    };
    // SAFETY: the signal still exists, as `loans` promises.
    let is_done = unsafe { signal.value() } < loan.value;
    if loan.expected > 0 && (is_done || is_destroyed) {
        // SAFETY: as above.
        loan.early = Some(unsafe { signal.times(None) });
    } else if is_done {
        let mut landed = Landed::default();
        state.end_loan(signal, &mut landed);
        report(state, landed);
    } else if is_destroyed {
        let abandoned = state
            .loans
            .remove(&signal)
            .map(|loan| loan.flights)
            .unwrap_or_default();
        abandon(state, abandoned);
    } else {
        loan.is_shared = true;
    }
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
    POLLING_IS_OVER.store(true, Relaxed);
    wait_until(Duration::from_millis(1), || {
        collect_everything();
        UNREPORTED.load(Acquire) == 0
    });
}

/// While it lives, our thread starts no look at a signal.
pub struct Pause(());

pub fn pause_polling() -> Pause {
    lock(&STATE).pauses += 1;
    Pause(())
}

impl Drop for Pause {
    fn drop(&mut self) {
        lock(&STATE).pauses -= 1;
    }
}

fn start_polling() {
    static STARTED: Once = Once::new();
    // Without the thread, work is still reported whenever the program waits.
    let mut spawn = || drop(thread::spawn("poll", poll));
    STARTED.call_once(|| observer::spawn_with_notice(&mut spawn));
}

fn poll() {
    loop {
        std::thread::sleep(if UNREPORTED.load(Relaxed) == 0 {
            IDLE_POLL
        } else {
            BUSY_POLL
        });
        let mut state = lock(&STATE);
        if POLLING_IS_OVER.load(Relaxed) {
            return;
        }
        if state.pauses == 0 {
            let landed = state.take_landed(false);
            report(state, landed);
        }
    }
}
