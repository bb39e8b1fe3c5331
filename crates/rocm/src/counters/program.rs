//! A profile as packets for its GPU.

use wavescope_counters::aqlprofile::Builder;

use super::{Error, Profile, Readings, aqlprofile, builtin};
use crate::hsa::packet::Packet;
use crate::hsa::runtime::Agent;

/// Forget it if HSA has shut down, since dropping it frees HSA's memory.
pub struct Program {
    /// Sets the counters to zero, and starts them.
    pub start: Packet,
    /// Copies them to memory. They run on.
    pub read: Packet,
    pub stop: Packet,
    /// What the latest `read` copied. It owns the memory that the packets refer to.
    pub results: Box<dyn Fn() -> Result<Readings, Error> + Send + Sync>,
}

impl Program {
    pub fn new(profile: &Profile, gpu: Agent) -> Result<Self, Error> {
        match &profile.builder {
            Builder::Builtin => builtin::program(&profile.hardware, &profile.events, gpu),
            Builder::Library(file) => {
                aqlprofile::Gpu::open(file, &profile.hardware)?.program(&profile.events, gpu)
            }
        }
    }

    /// A packet after which the waves of its queue are counted. It lasts as long as HSA.
    pub fn enabler(profile: &Profile, gpu: Agent) -> Result<Packet, Error> {
        match &profile.builder {
            Builder::Builtin => builtin::enabler(gpu),
            Builder::Library(file) => aqlprofile::Gpu::open(file, &profile.hardware)?.enabler(gpu),
        }
    }
}
