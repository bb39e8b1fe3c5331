//! Asks the kernel driver how a GPU can be sampled. HSA need not be running.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;

use super::{Error, Method, Offer, Unit};

/// `kfd_pc_sample_info`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Info {
    interval: u64,
    limits: [u64; 2],
    flags: u64,
    method: u32,
    unit: u32,
}

/// `kfd_ioctl_pc_sample_args`, for the operation that asks.
#[repr(C)]
struct Question {
    answers: *mut Info,
    count: u32,
    operation: u32,
    gpu: u32,
    rest: [u32; 3],
}

/// The ways in which the GPU with this number in the topology can be sampled. There is at least one.
pub fn offers(node: u32) -> Result<Vec<Offer>, Error> {
    const PC_SAMPLE: u64 = 0xc020_4b85;
    const POWER_OF_TWO: u64 = 1;
    let id = fs::read_to_string(format!("/sys/class/kfd/kfd/topology/nodes/{node}/gpu_id"));
    let id = id.ok().and_then(|text| text.trim().parse().ok());
    let driver = File::options().read(true).write(true).open("/dev/kfd");
    let (Some(gpu), Ok(driver)) = (id, driver) else {
        return Err(Error::NotOffered);
    };
    let mut answers = [Info::default(); 8];
    let mut question = Question {
        answers: answers.as_mut_ptr(),
        count: answers.len() as u32,
        operation: 0,
        gpu,
        rest: [0; 3],
    };
    // SAFETY: the driver writes the question, and no more answers than it says there is room for.
    if unsafe { libc::ioctl(driver.as_raw_fd(), PC_SAMPLE, &raw mut question) } != 0 {
        return Err(match io::Error::last_os_error().kind() {
            io::ErrorKind::PermissionDenied => Error::NotPermitted,
            _ => Error::NotOffered,
        });
    }
    let offer = |info: &Info| {
        let methods = [Method::HostTrap, Method::Stochastic];
        let units = [Unit::Microseconds, Unit::Cycles, Unit::Instructions];
        Some(Offer {
            method: *methods.get(info.method.checked_sub(1)? as usize)?,
            unit: *units.get(info.unit as usize)?,
            // Whoever samples the GPU already has fixed the interval for all.
            intervals: match info.interval {
                0 => info.limits[0]..=info.limits[1],
                interval => interval..=interval,
            },
            needs_power_of_two: info.flags & POWER_OF_TWO != 0,
        })
    };
    let answers = answers.iter().take(question.count as usize);
    let offers: Vec<_> = answers.filter_map(offer).collect();
    Some(offers)
        .filter(|offers| !offers.is_empty())
        .ok_or(Error::NotOffered)
}
