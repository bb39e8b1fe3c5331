//! The GPUs of a virtual machine, or without one those of the real machine.

use std::path::Path;

use wavescope_cuda::driver::Driver;
use wavescope_trace::Device;
use wavescope_vgpu::Machine;

use crate::kfd;

/// AMD's, in the runtime's order, with those that this user may not use.
pub fn amd(machine: Option<&Machine>) -> Vec<kfd::Node> {
    kfd::nodes(&kfd::topology(machine), Path::new("/"))
}

/// Those that CUDA offers. A virtual machine has none.
pub fn nvidia(machine: Option<&Machine>) -> Vec<Device> {
    let driver = machine.is_none().then(Driver::open).and_then(Result::ok);
    let started = driver.filter(|driver| driver.start().is_ok());
    started.iter().flat_map(Driver::devices).collect()
}
