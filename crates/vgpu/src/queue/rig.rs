//! One queue on a device that has one page of memory, with no driver and no threads. Tests and the
//! fuzz targets give it commands that no runtime would write.

use std::time::Instant;

use super::{Activity, Aql, Engine, QueueId, Ring, Sdma, Worker};
use crate::device::{Bus, Device};
use crate::events::Events;
use crate::memory::{AddressSpace, Allocation, PAGE, Pages};
use crate::topology::Node;
use crate::{Config, Model};

/// The GPU address of the page.
pub const BASE: u64 = 0x1_0000;

/// Where the queue's `amd_queue_t` lies in the page. A copy engine has only its two counters.
pub const QUEUE: usize = 0x200;
/// Where the count of what has been written lies.
pub const WRITTEN: usize = QUEUE + 56;
/// Where the count of what has been done lies.
pub const DONE: usize = QUEUE + 128;
/// Where the ring lies.
pub const RING: usize = 0x400;
/// Its size.
pub const RING_BYTES: usize = 0x200;

/// The most commands, and budgets of a kernel, that are run.
const TURNS: usize = 12;

/// The device's memory.
#[repr(C, align(4096))]
pub struct Page(pub [u8; PAGE as usize]);

/// What the ring holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commands {
    /// Packets of a compute queue.
    Aql,
    /// Commands of a copy engine.
    Sdma,
}

impl Page {
    /// Puts words at an offset.
    pub fn put(&mut self, offset: usize, words: &[u32]) {
        for (slot, word) in self.0[offset..].as_chunks_mut().0.iter_mut().zip(words) {
            *slot = word.to_le_bytes();
        }
    }

    /// Works through the ring. An error says why the queue stopped.
    pub fn run(&mut self, model: Model, commands: Commands) -> Result<(), String> {
        let config = Config {
            model,
            // With this, each kernel's name is looked up.
            hang: Some("hang".into()),
            ..Config::default()
        };
        let nodes = Node::all(&config);
        let mut memory = AddressSpace::new(&nodes);
        let host = std::ptr::from_mut(self).expose_provenance() as u64;
        let handle = memory.insert(Allocation {
            address: BASE,
            pages: Pages::pin(host, PAGE).expect("the page exists"),
            writable: true,
            owner: None,
        });
        let mapped = handle.and_then(|handle| memory.map(handle, 0));
        mapped.expect("there is room");
        let bus = Bus {
            config: &config,
            device: &Device::new(&config, nodes[0]),
            memory: &memory,
            events: &Events::default(),
            mailboxes: BASE,
        };
        let ring = Ring {
            base: BASE + RING as u64,
            bytes: RING_BYTES as u64,
            read: BASE + DONE as u64,
            write: BASE + WRITTEN as u64,
        };
        let engine = match commands {
            Commands::Aql => Engine::Aql(Aql::new(QueueId(0), ring, None)),
            Commands::Sdma => Engine::Sdma(Sdma::new(ring)),
        };
        let mut worker = Worker::default();
        for _ in 0..TURNS {
            // A turn that is over before it begins takes one step.
            let turn = engine.turn(&bus, &mut worker, Instant::now());
            if turn.map_err(|failure| failure.message)? == Activity::Idle {
                break;
            }
        }
        Ok(())
    }
}
