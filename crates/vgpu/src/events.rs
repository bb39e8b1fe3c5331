//! KFD events: how a device wakes the runtime's sleeping threads.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::Errno;
use crate::topology::GpuId;

/// The number of events that a process can have.
const LIMIT: usize = 4096;

/// An event's number, which is also its slot in the mailbox page. Zero is never used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct EventId(pub u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Signal,
    MemoryFault,
    /// Hardware exceptions and other things that never happen here.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemoryFault {
    pub gpu: GpuId,
    pub address: u64,
    pub read_only: bool,
}

/// One of the events that a thread waits for, and what the wait found.
pub(crate) struct Wait {
    pub id: EventId,
    /// The age that the thread last saw, or zero if it does not keep track.
    pub age: u64,
    pub fault: Option<MemoryFault>,
}

struct Event {
    kind: Kind,
    auto_reset: bool,
    signalled: bool,
    /// One more than the number of times it was raised.
    age: u64,
    fault: Option<MemoryFault>,
    waiters: Vec<Arc<Condvar>>,
}

impl Event {
    fn raise(&mut self) {
        self.signalled = !self.auto_reset || self.waiters.is_empty();
        self.age += 1;
        self.waiters.iter().for_each(|waiter| waiter.notify_one());
    }
}

#[derive(Default)]
struct Table {
    /// The event with id `i + 1`.
    slots: Vec<Option<Event>>,
    free: Vec<EventId>,
}

impl Table {
    fn slot(&mut self, id: EventId) -> Option<&mut Option<Event>> {
        self.slots.get_mut((id.0 as usize).wrapping_sub(1))
    }

    fn get(&mut self, id: EventId) -> Result<&mut Event, Errno> {
        self.slot(id)
            .and_then(Option::as_mut)
            .ok_or(Errno(libc::EINVAL))
    }
}

/// All the events of the process. No other lock is taken while this one is held.
#[derive(Default)]
pub(crate) struct Events(Mutex<Table>);

impl Events {
    pub fn create(&self, kind: Kind, auto_reset: bool) -> Result<EventId, Errno> {
        let mut table = self.0.lock().unwrap();
        let id = match table.free.pop() {
            Some(id) => id,
            None if table.slots.len() + 1 == LIMIT => return Err(Errno(libc::ENOSPC)),
            None => {
                table.slots.push(None);
                EventId(table.slots.len() as u32)
            }
        };
        table.slots[id.0 as usize - 1] = Some(Event {
            kind,
            auto_reset,
            signalled: false,
            age: 1,
            fault: None,
            waiters: Vec::new(),
        });
        Ok(id)
    }

    pub fn destroy(&self, id: EventId) -> Result<(), Errno> {
        let mut table = self.0.lock().unwrap();
        table.get(id)?.raise();
        table.slot(id).map(Option::take);
        table.free.push(id);
        Ok(())
    }

    pub fn raise(&self, id: EventId) -> Result<(), Errno> {
        self.0.lock().unwrap().get(id).map(Event::raise)
    }

    pub fn reset(&self, id: EventId) -> Result<(), Errno> {
        self.0
            .lock()
            .unwrap()
            .get(id)
            .map(|event| event.signalled = false)
    }

    /// Raises each signal event for which `pending` says so.
    pub fn raise_pending(&self, pending: impl Fn(EventId) -> bool) {
        let mut table = self.0.lock().unwrap();
        for (id, slot) in (1..).map(EventId).zip(&mut table.slots) {
            if let Some(event) = slot
                && event.kind == Kind::Signal
                && pending(id)
            {
                event.raise();
            }
        }
    }

    pub fn raise_memory_fault(&self, fault: MemoryFault) {
        let mut table = self.0.lock().unwrap();
        let events = table.slots.iter_mut().flatten();
        for event in events.filter(|event| event.kind == Kind::MemoryFault) {
            event.fault.get_or_insert(fault);
            event.raise();
        }
    }

    /// Waits for one or all of the events. Returns false if the time ran out.
    pub fn wait(
        &self,
        waits: &mut [Wait],
        all: bool,
        timeout: Option<Duration>,
    ) -> Result<bool, Errno> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let waiter = Arc::new(Condvar::new());
        let mut table = self.0.lock().unwrap();
        waits
            .iter()
            .try_for_each(|wait| table.get(wait.id).map(drop))?;

        // An event has happened once its age differs from its entry here, and no age is zero.
        let mut unchanged = Vec::with_capacity(waits.len());
        for wait in waits.iter() {
            let event = table.get(wait.id)?;
            let tracked = event.kind == Kind::Signal && wait.age != 0;
            let happened = event.signalled || (tracked && wait.age != event.age);
            unchanged.push(if happened { 0 } else { event.age });
            event.signalled &= !event.auto_reset;
            event.waiters.push(waiter.clone());
        }
        let needed = if all { waits.len() } else { waits.len().min(1) };
        let outcome = loop {
            let happened = waits
                .iter()
                .zip(&unchanged)
                .try_fold(0, |count, (wait, &age)| {
                    Some(count + usize::from(table.get(wait.id).ok()?.age != age))
                });
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            table = match (happened, left) {
                (None, _) => break Err(Errno(libc::EIO)),
                (Some(count), _) if count >= needed => break Ok(true),
                (_, Some(Duration::ZERO)) => break Ok(false),
                (_, Some(left)) => waiter.wait_timeout(table, left).unwrap().0,
                (_, None) => waiter.wait(table).unwrap(),
            };
        };
        for wait in waits {
            let Ok(event) = table.get(wait.id) else {
                continue;
            };
            event.waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
            if outcome == Ok(true) {
                wait.fault = event.fault;
                if event.kind == Kind::Signal && wait.age != 0 {
                    wait.age = event.age;
                }
            }
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn poll(events: &Events, id: EventId, age: u64) -> (bool, u64) {
        let mut waits = [Wait {
            id,
            age,
            fault: None,
        }];
        let happened = events.wait(&mut waits, false, Some(Duration::ZERO));
        (happened.unwrap(), waits[0].age)
    }

    #[test]
    fn a_second_waiter_learns_of_a_consumed_event_by_its_age() {
        let events = Events::default();
        let id = events.create(Kind::Signal, true).unwrap();
        assert_eq!(poll(&events, id, 1), (false, 1));
        events.raise(id).unwrap();
        assert_eq!(poll(&events, id, 0), (true, 0));
        assert_eq!(poll(&events, id, 0), (false, 0));
        assert_eq!(poll(&events, id, 1), (true, 2));
        assert_eq!(poll(&events, id, 2), (false, 2));
    }

    #[test]
    fn ids_run_out_and_are_reused() {
        let events = Events::default();
        let ids = std::iter::from_fn(|| events.create(Kind::Signal, true).ok());
        assert_eq!(ids.count(), 4095);
        events.destroy(EventId(7)).unwrap();
        assert_eq!(events.raise(EventId(7)), Err(Errno(libc::EINVAL)));
        assert_eq!(events.create(Kind::Signal, true), Ok(EventId(7)));
    }
}
