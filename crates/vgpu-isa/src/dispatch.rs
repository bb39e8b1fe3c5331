//! One launch of a kernel.

use std::sync::{Arc, Mutex, PoisonError};

use crate::descriptor::Descriptor;
use crate::memory::Translator;
use crate::{Arch, Cause, CodeCache, Fault, Memory};

/// The hardware's limits.
const MAX_WORKGROUP_ITEMS: u64 = 1024;
const MAX_LDS_BYTES: u32 = 64 << 10;
const MAX_PRIVATE_BYTES: u32 = 128 << 10;

/// The fields of a kernel dispatch packet, and what the device adds to them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch {
    /// The GPU address of the kernel descriptor.
    pub kernel_object: u64,
    /// The size of the grid, in work-items.
    pub grid: [u32; 3],
    /// The size of a workgroup, in work-items.
    pub workgroup: [u16; 3],
    /// The GPU address of the kernel's arguments.
    pub kernarg: u64,
    /// The GPU address of the dispatch packet, which must stay intact until the kernel ends.
    pub packet: u64,
    /// The GPU address of the queue's `amd_queue_t`.
    pub queue: u64,
    /// The packet's index in its queue.
    pub dispatch_id: u64,
    /// Bytes of LDS for each workgroup.
    pub group_segment_size: u32,
    /// Bytes of private memory for each work-item.
    pub private_segment_size: u32,
    /// The base of the 4 GiB of flat addresses that mean LDS.
    pub lds_aperture: u64,
    /// The base of the 4 GiB of flat addresses that mean private memory.
    pub private_aperture: u64,
    /// How many compute units workgroups appear to be spread over, for `HW_REG_HW_ID`.
    pub compute_units: u32,
    /// How many dies (XCCs) share those equally, for `HW_REG_XCC_ID`.
    pub dies: u32,
}

impl Launch {
    /// How many workgroups the grid has in each dimension.
    pub(crate) fn workgroup_counts(&self) -> [u32; 3] {
        [0, 1, 2].map(|i| self.grid[i].div_ceil(self.workgroup[i].into()))
    }

    /// Checks the launch against the hardware's limits, and counts its workgroups.
    fn check(&self) -> Result<u64, String> {
        let [x, y, z] = self.workgroup.map(u64::from);
        if !(1..=MAX_WORKGROUP_ITEMS).contains(&(x * y * z)) {
            return Err(format!(
                "a workgroup of {x} x {y} x {z} must have from 1 to {MAX_WORKGROUP_ITEMS} work-items"
            ));
        }
        for (what, asked, limit) in [
            (
                "LDS for a workgroup",
                self.group_segment_size,
                MAX_LDS_BYTES,
            ),
            (
                "private memory for a work-item",
                self.private_segment_size,
                MAX_PRIVATE_BYTES,
            ),
        ] {
            if asked > limit {
                return Err(format!(
                    "{asked} bytes of {what} is more than the limit of {limit}"
                ));
            }
        }
        let [x, y, z] = self.workgroup_counts().map(u64::from);
        (x * y)
            .checked_mul(z)
            .ok_or_else(|| format!("{x} x {y} x {z} workgroups are too many to count"))
    }
}

/// The compute unit that a workgroup appears to run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The die (XCC).
    pub die: u32,
    /// The shader engine within the die.
    pub engine: u32,
    /// The unit within the engine.
    pub unit: u32,
}

impl Location {
    /// The `HW_ID` register of a workgroup's wave.
    pub fn hardware_id(self, wave: u32) -> u32 {
        let (simd, slot) = (wave % 4, wave / 4);
        self.engine << 13 | self.unit << 8 | simd << 4 | slot
    }
}

/// The barrier of the global wave sync (GWS) unit, at which a cooperative kernel's workgroups meet.
#[derive(Default)]
struct GlobalBarrier {
    round: u64,
    waiting: u32,
}

/// A checked launch, shared by the threads that run its workgroups.
pub struct Dispatch {
    pub(crate) launch: Launch,
    pub(crate) descriptor: Descriptor,
    pub(crate) code: Arc<CodeCache>,
    workgroups: u64,
    barrier: Mutex<GlobalBarrier>,
}

impl Dispatch {
    /// Checks the launch, and reads the kernel's descriptor.
    pub fn new(launch: Launch, code: Arc<CodeCache>, memory: &dyn Memory) -> Result<Self, Fault> {
        let fault = |cause| Fault {
            cause,
            pc: launch.kernel_object,
            offset: 0,
        };
        let workgroups = launch
            .check()
            .map_err(Cause::InvalidDispatch)
            .map_err(fault)?;
        let descriptor =
            Descriptor::read(&launch, code.arch, &mut Translator::new(memory)).map_err(fault)?;
        Ok(Self {
            launch,
            descriptor,
            code,
            workgroups,
            barrier: Mutex::default(),
        })
    }

    /// How many workgroups the grid has.
    pub fn workgroups(&self) -> u64 {
        self.workgroups
    }

    /// Workgroups go round the enabled units, die by die and then engine by engine.
    pub(crate) fn location(&self, workgroup: u64) -> Location {
        let engines = match self.code.arch {
            Arch::Gfx90a => 8,
            Arch::Gfx942 => 4,
        };
        let unit = (workgroup % u64::from(self.launch.compute_units.max(1))) as u32;
        let dies = self.launch.dies.max(1);
        Location {
            die: unit % dies,
            engine: unit / dies % engines,
            unit: unit / dies / engines,
        }
    }

    /// Joins the global barrier, to wait for `others` more waves. Returns the round joined.
    pub(crate) fn arrive(&self, others: u32) -> u64 {
        let mut barrier = self.barrier.lock().unwrap_or_else(PoisonError::into_inner);
        let round = barrier.round;
        barrier.waiting += 1;
        if barrier.waiting > others {
            *barrier = GlobalBarrier {
                round: round + 1,
                waiting: 0,
            };
        }
        round
    }

    /// Whether every wave has arrived for this round of the global barrier.
    pub(crate) fn has_passed(&self, round: u64) -> bool {
        self.barrier
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .round
            > round
    }
}
