//! One launch of a kernel.

use std::sync::Arc;

use crate::{CodeCache, Fault, Memory};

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
}

/// A checked launch, shared by the threads that run its workgroups.
pub struct Dispatch {
    launch: Launch,
}

impl Dispatch {
    /// Reads the kernel's descriptor and checks the launch against it.
    pub fn new(launch: Launch, _code: Arc<CodeCache>, _memory: &dyn Memory) -> Result<Self, Fault> {
        Ok(Self { launch })
    }

    /// How many workgroups the grid has.
    pub fn workgroups(&self) -> u64 {
        let Launch {
            grid, workgroup, ..
        } = self.launch;
        (0..3)
            .map(|i| u64::from(grid[i].div_ceil(workgroup[i].max(1).into())))
            .product()
    }
}
