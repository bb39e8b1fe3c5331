//! How `wavescope attach` reaches a dormant process.
//!
//! The process makes a small System V segment and sleeps on a futex in it. That needs no file, no
//! descriptor, no signal and no polling. The kernel lets only the same user map it, and removes it
//! with the process.

use std::io;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use std::time::Duration;

use wavescope_system::machine;

use crate::platform::{wait, wake};

/// The environment variable that makes a process dormant.
pub const VARIABLE: &str = "WAVESCOPE_DORMANT";

/// Changes with the layout of the page, or with the meaning of an order.
const MAGIC: u64 = u64::from_le_bytes(*b"WSBELL01");

/// The system's list of segments shows ours by this size.
const SEGMENT_BYTES: usize = 1021;

#[repr(C)]
struct Page {
    magic: AtomicU64,
    /// A futex that counts the orders.
    rung: AtomicU32,
    /// The number of the last order that has been carried out.
    answered: AtomicU32,
    /// Text, up to the first zero.
    order: [AtomicU8; 256],
}

const _: () = assert!(size_of::<Page>() <= SEGMENT_BYTES);

/// What a dormant process is told to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// Record for a collector.
    Record {
        /// The name of its socket.
        collector: String,
        /// As `--trace` takes them.
        topics: String,
    },
    /// Record nothing new.
    Rest,
}

/// One process's mapping of a doorbell.
pub struct Doorbell(NonNull<Page>);

// SAFETY: the mapping is reached only through atomics.
unsafe impl Send for Doorbell {}

/// A doorbell that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The process that made it.
    pub pid: u32,
    segment: i32,
}

/// The doorbells of all processes that share our IPC namespace.
pub fn all() -> io::Result<Vec<Address>> {
    let list = std::fs::read_to_string("/proc/sysvipc/shm")?;
    let ours = machine::segments(&list).filter(|segment| segment.bytes == SEGMENT_BYTES);
    let addresses = ours.map(|segment| Address {
        pid: segment.creator,
        segment: segment.id,
    });
    Ok(addresses.collect())
}

impl Doorbell {
    /// Makes this process's own. A forked child does not inherit it.
    pub fn create() -> io::Result<Self> {
        // SAFETY: the call takes no pointer.
        let segment = unsafe { libc::shmget(libc::IPC_PRIVATE, SEGMENT_BYTES, 0o600) };
        if segment < 0 {
            return Err(io::Error::last_os_error());
        }
        let doorbell = Self::map(segment);
        // SAFETY: this command ignores the pointer. Linux keeps the segment, and lets others map
        // it, for as long as anyone has it mapped.
        unsafe { libc::shmctl(segment, libc::IPC_RMID, ptr::null_mut()) };
        let doorbell = doorbell?;
        // SAFETY: the advice concerns our own mapping, and changes nothing in this process.
        unsafe {
            libc::madvise(
                doorbell.0.as_ptr().cast(),
                SEGMENT_BYTES,
                libc::MADV_DONTFORK,
            )
        };
        doorbell.page().magic.store(MAGIC, Release);
        Ok(doorbell)
    }

    /// Maps another process's. `None` if it is not ready yet.
    pub fn open(address: Address) -> io::Result<Option<Self>> {
        let doorbell = Self::map(address.segment)?;
        match doorbell.page().magic.load(Acquire) {
            MAGIC => Ok(Some(doorbell)),
            0 => Ok(None),
            _ => Err(io::Error::other(
                "it has another version of Wavescope in it",
            )),
        }
    }

    fn map(segment: i32) -> io::Result<Self> {
        // SAFETY: the kernel chooses the address, so no existing memory is replaced.
        let base = unsafe { libc::shmat(segment, ptr::null(), 0) };
        let page = NonNull::new(base.cast()).filter(|_| base.addr() != usize::MAX);
        page.map(Self).ok_or_else(io::Error::last_os_error)
    }

    fn page(&self) -> &Page {
        // SAFETY: a mapping is at least a page, and lives as long as `self`. Any bytes are valid
        // atomics.
        unsafe { self.0.as_ref() }
    }

    /// Gives an order.
    pub fn ring(&self, order: &Order) {
        let text = match order {
            Order::Record { collector, topics } => format!("{collector} {topics}\0"),
            Order::Rest => "\0".into(),
        };
        let page = self.page();
        (page.order.iter().zip(text.bytes())).for_each(|(place, byte)| place.store(byte, Relaxed));
        page.rung.fetch_add(1, Release);
        wake(&page.rung);
    }

    /// The latest order.
    pub fn order(&self) -> Order {
        let bytes = self.page().order.iter().map(|byte| byte.load(Relaxed));
        let text: String = bytes
            .take_while(|&byte| byte != 0)
            .map(char::from)
            .collect();
        match text.split_once(' ') {
            Some((collector, topics)) => Order::Record {
                collector: collector.into(),
                topics: topics.into(),
            },
            None => Order::Rest,
        }
    }

    /// Whether the latest order has been carried out.
    pub fn is_answered(&self) -> bool {
        self.page().answered.load(Acquire) == self.page().rung.load(Acquire)
    }

    /// Waits up to `limit` for an order, and lets `obey` carry it out.
    pub fn answer(&self, limit: Duration, obey: impl FnOnce(Order)) {
        let page = self.page();
        let answered = page.answered.load(Relaxed);
        wait(&page.rung, answered, limit);
        let rung = page.rung.load(Acquire);
        if rung != answered {
            obey(self.order());
            page.answered.store(rung, Release);
        }
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        // SAFETY: this is our own mapping, and every reference into it borrowed `self`.
        unsafe { libc::shmdt(self.0.as_ptr().cast()) };
    }
}
