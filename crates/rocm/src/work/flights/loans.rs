//! The program's own signals, while they are to say when its work is done.
//!
//! Work keeps its signal, so that the program's packets and its own timestamps are untouched. We
//! *borrow* it, and read its times at the latest when the program is about to change or destroy it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use wavescope_probe::lock;
use wavescope_trace::{Span, Timing};

use super::{Flight, Landed, STATE, State, UNREPORTED, abandon, polling, report};
use crate::hsa::runtime::Signal;

/// How many signals are borrowed. It spares the usual call the lock.
static LOANS: AtomicUsize = AtomicUsize::new(0);

/// The work that will lower one of the program's signals.
pub struct Loan {
    pub flights: Vec<Flight>,
    /// The signal's value before the latest of them was queued.
    value: i64,
    /// Set when other work, or the host, also changes the signal.
    is_shared: bool,
    /// Copies that are being queued at this moment.
    expected: u32,
    /// What the signal said, if the program changed it while a copy was still expected.
    early: Option<Option<Span>>,
}

/// A copy that is being queued. Its signal is borrowed first, since the copy may be over, and the
/// signal in use again on another thread, before the call returns.
pub struct CopyWatch(Signal);

/// # Safety
/// `signal` exists.
pub unsafe fn begin_copy(signal: Signal) -> CopyWatch {
    polling::start();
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
    pub fn borrow(&mut self, signal: Signal, value: i64) -> &mut Loan {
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

    /// Unless it is to be `thorough`, a signal that is shared has to have come all the way down.
    pub fn end_done_loans(&mut self, thorough: bool, landed: &mut Landed) {
        // SAFETY: the signals exist, as `loans` promises.
        let value = |signal: Signal| unsafe { signal.value() };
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
            .for_each(|signal| self.end_loan(signal, landed));
        // Loans are kept in no order, and tools expect that of the launches.
        landed.borrowed.sort_by_key(|(flight, ..)| flight.queued);
    }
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
