//! A profile as packets for its GPU.

use std::mem::ManuallyDrop;

use wavescope_counters::aqlprofile::Builder;

use super::memory::Buffer;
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
    pub results: Box<dyn Fn() -> Readings + Send + Sync>,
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
    ///
    /// It runs the one command of `start` that concerns a queue. aqlprofile has a function for this,
    /// but that aborts the program unless HSA can find the library too.
    pub fn enabler(&self, gpu: Agent) -> Result<Packet, Error> {
        const SIZE: u32 = 0xf_ffff;
        let mut words = self.start.words();
        let address = u64::from(words[2]) | u64::from(words[3]) << 32;
        // SAFETY: the packet names its commands, which are in host memory that `self` owns.
        let mut rest = unsafe {
            std::slice::from_raw_parts(address as *const u32, (words[4] & SIZE) as usize)
        };
        let mut commands = std::iter::from_fn(|| {
            let length = (rest.first()? >> 16 & 0x3fff) + 2;
            rest.split_off(..length as usize)
        });
        let command = commands.find(|command| command[0] >> 8 & 0xff == builtin::SET_SH_REG);
        let command = command.ok_or_else(|| {
            Error::Refused("this aqlprofile cannot count a whole GPU; count kernels instead".into())
        })?;
        let address = ManuallyDrop::new(Buffer::holding(gpu, command)?).address();
        (words[2], words[3]) = (address as u32, (address >> 32) as u32);
        words[4] = words[4] & !SIZE | command.len() as u32;
        Ok(Packet::vendor(words))
    }
}
