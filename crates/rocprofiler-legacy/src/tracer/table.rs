//! What each operation is reported to. There is no lock, so a forked child has its parent's choices,
//! whatever the other threads were doing.

use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicI32, AtomicPtr};

use super::{Domain, IS_STOPPED, names};

/// A row for each domain, by its number.
pub struct Table<T>([Row<T>; Domain::HsaEvents as usize + 1]);

struct Row<T> {
    /// By operation, of which HIP has the most. Each is null or a `&'static T`.
    targets: [AtomicPtr<T>; names::HIP_IDS as usize],
    /// How many are not null.
    count: AtomicI32,
}

fn address<T>(target: Option<&T>) -> *mut T {
    target.map_or(null_mut(), |target| ptr::from_ref(target).cast_mut())
}

impl<T: Sync> Table<T> {
    pub const fn new() -> Self {
        Self(
            [const {
                Row {
                    targets: [const { AtomicPtr::new(null_mut()) }; _],
                    count: AtomicI32::new(0),
                }
            }; _],
        )
    }

    fn row_in_effect(&self, domain: Domain) -> Option<&Row<T>> {
        (domain == Domain::Roctx || !IS_STOPPED.load(Relaxed)).then(|| &self.0[domain as usize])
    }

    pub fn get(&self, domain: Domain, operation: u32) -> Option<&'static T> {
        let place = self
            .row_in_effect(domain)?
            .targets
            .get(operation as usize)?;
        // SAFETY: `set` stores only null and references that last.
        unsafe { place.load(Acquire).as_ref() }
    }

    pub fn has_any(&self, domain: Domain) -> bool {
        self.row_in_effect(domain)
            .is_some_and(|row| row.count.load(Relaxed) > 0)
    }

    /// The operation is one that the domain has.
    pub fn set(&self, domain: Domain, operation: u32, target: Option<&'static T>) {
        let row = &self.0[domain as usize];
        let before = row.targets[operation as usize].swap(address(target), AcqRel);
        let change = i32::from(target.is_some()) - i32::from(!before.is_null());
        row.count.fetch_add(change, Relaxed);
    }

    /// Ends all reporting to `target`.
    pub fn remove(&self, target: &T) {
        for row in &self.0 {
            for place in &row.targets {
                let clear = |held: *mut T| ptr::eq(held, target).then_some(null_mut());
                if place.fetch_update(AcqRel, Acquire, clear).is_ok() {
                    row.count.fetch_sub(1, Relaxed);
                }
            }
        }
    }
}
