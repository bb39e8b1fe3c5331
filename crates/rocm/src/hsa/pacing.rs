//! Keeps a program from overrunning the queue behind an old runtime's proxy.
//!
//! A proxy takes packets off the program's queue at once, so the program never sees a full queue.
//! Before HSA's root table reached version 3, what did not fit on the device was reordered, or ended
//! the program with an assertion. So there we make the wait that the program would have made: after
//! each quarter of the queue comes a checkpoint, and the writer waits for the one before the last.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::runtime::{Agent, AgentInfo, Signal};

static IS_NEEDED: AtomicBool = AtomicBool::new(false);

pub fn note_table_version(major: u32) {
    IS_NEEDED.store(major < 3, Relaxed);
}

/// Only the proxy's handler uses it, and the proxy runs that under a lock.
pub struct Pace {
    /// The size of the proxy, in packets.
    pub size: u32,
    written: AtomicU64,
    checkpoints: [Signal; 2],
}

impl Pace {
    /// For a queue that should hold `size` of the program's packets. `None` if it needs no pacing.
    pub fn new(agent: Agent, size: u32) -> Option<Self> {
        // An invalid size is left for the runtime to refuse.
        let largest = agent.number(AgentInfo::LargestQueue).filter(|&largest| {
            IS_NEEDED.load(Relaxed) && size.is_power_of_two() && size <= largest
        })?;
        Some(Self {
            // One packet may become two, and the writer is held when the queue is half full.
            size: size.saturating_mul(4).min(largest),
            written: AtomicU64::new(0),
            checkpoints: [Signal::create()?, Signal::create()?],
        })
    }

    /// Waits until `count` more packets will fit. Returns the signal of a checkpoint, if one has to
    /// follow them.
    pub fn make_room(&self, count: usize) -> Option<Signal> {
        let quarter = u64::from(self.size / 4).max(1);
        let before = self.written.fetch_add(count as u64, Relaxed);
        let round = before / quarter;
        if (before + count as u64) / quarter == round {
            return None;
        }
        let checkpoint = self.checkpoints[round as usize % 2];
        // SAFETY: the signals exist as long as the queue.
        unsafe {
            while round >= 2 && checkpoint.value() > 0 {
                std::thread::sleep(Duration::from_micros(50));
            }
            checkpoint.reset();
        }
        Some(checkpoint)
    }

    /// # Safety
    /// The queue has been destroyed, and HSA is still running.
    pub unsafe fn release(&self) {
        // SAFETY: no packet carries them any more.
        self.checkpoints
            .iter()
            .for_each(|signal| unsafe { signal.destroy() });
    }
}
