//! The GPUs: their physical identity, and the numbers that the program knows them by.

use std::sync::Mutex;

use wavescope_probe::{emit, lock};
use wavescope_system::gpus::{self, Choice};
use wavescope_trace::{Device, DeviceId, Space};

use crate::hsa::runtime::{self, Agent, AgentInfo};

struct Gpu {
    agent: Agent,
    /// Its memory pools, which also serve as its regions.
    pools: Vec<u64>,
    record: Device,
}

/// In HSA's order. A device's id is its position, which holds when HSA is started again.
static GPUS: Mutex<Vec<Gpu>> = Mutex::new(Vec::new());

/// Lists the GPUs of an HSA that has just started.
pub fn discover() {
    let agents = runtime::agents().into_iter().filter(|agent| agent.is_gpu());
    let gpus: Vec<_> = (0..)
        .zip(agents)
        .map(|(index, agent)| describe(index, agent))
        .collect();
    let records: Vec<_> = gpus.iter().map(|gpu| gpu.record.clone()).collect();
    let known = std::mem::replace(&mut *lock(&GPUS), gpus).len();
    records.into_iter().skip(known).for_each(emit::definition);
}

fn describe(index: u32, agent: Agent) -> Gpu {
    let number = |info| agent.number(info).unwrap_or(0);
    let (domain, location) = (number(AgentInfo::PciDomain), number(AgentInfo::PciLocation));
    let (bus, slot, function) = (location >> 8 & 0xff, location >> 3 & 0x1f, location & 7);
    let node = number(AgentInfo::DriverNode);
    let (architecture, product) = (agent.text(AgentInfo::Name), agent.text(AgentInfo::Product));
    let pools = agent.pools();
    // The memory of an MI300 and its successors moves data four times a clock. GDDR's stated clock
    // bears no fixed relation to its rate, so there the peak is left unknown.
    let transfers = match &*architecture {
        "gfx900" | "gfx906" | "gfx908" | "gfx90a" => 2,
        "gfx940" | "gfx941" | "gfx942" | "gfx950" => 4,
        _ => 0,
    };
    let [bits, mhz] = [AgentInfo::MemoryBits, AgentInfo::MemoryMhz].map(|i| u64::from(number(i)));
    let record = Device {
        memory_bytes_per_second: bits / 8 * mhz * 1_000_000 * transfers,
        id: DeviceId(index),
        index: Some(index),
        vendor: "AMD".into(),
        name: if product.is_empty() {
            architecture.clone()
        } else {
            product
        }
        .into(),
        architecture: architecture.into(),
        pci_address: format!("{domain:04x}:{bus:02x}:{slot:02x}.{function}").into(),
        // A GPU without a unique id answers with this placeholder.
        uuid: Some(agent.text(AgentInfo::Uuid))
            .filter(|uuid| uuid != "GPU-XX")
            .unwrap_or_default()
            .into(),
        is_virtual: crate::counters::hardware(node).is_virtual(),
        compute_units: number(AgentInfo::ComputeUnits),
        wave_size: number(AgentInfo::WaveSize),
        waves_per_unit: number(AgentInfo::WavesPerUnit),
        clock_mhz: number(AgentInfo::ClockMhz),
        memory_bytes: pools
            .iter()
            .map(|&pool| runtime::pool_bytes(pool))
            .max()
            .unwrap_or(0),
    };
    Gpu {
        agent,
        pools,
        record,
    }
}

fn find<T>(wanted: impl Fn(&Gpu) -> bool, take: impl FnOnce(&Device) -> T) -> Option<T> {
    lock(&GPUS)
        .iter()
        .find(|gpu| wanted(gpu))
        .map(|gpu| take(&gpu.record))
}

/// `None` for a CPU.
pub fn of_agent(agent: Agent) -> Option<DeviceId> {
    find(|gpu| gpu.agent == agent, |device| device.id)
}

/// The device that the program calls `index`.
pub fn of_index(index: u32) -> Option<DeviceId> {
    find(|gpu| gpu.record.index == Some(index), |device| device.id)
}

/// Where a pool's or a region's memory is.
pub fn of_pool(pool: u64) -> (Space, Option<DeviceId>) {
    let device = find(|gpu| gpu.pools.contains(&pool), |device| device.id);
    (
        if device.is_some() {
            Space::Device
        } else {
            Space::Pinned
        },
        device,
    )
}

/// Such as `gfx90a`.
pub fn architecture(id: DeviceId) -> Option<String> {
    find(
        |gpu| gpu.record.id == id,
        |device| device.architecture.to_string(),
    )
}

/// Takes on HIP's numbers, given the PCI address that it reports for each of its devices.
pub fn renumber(hip_addresses: &[String]) {
    let mask = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
        .iter()
        .find_map(|name| std::env::var(name).ok());
    let mut changed = Vec::new();
    let mut gpus = lock(&GPUS);
    let addresses: Vec<_> = gpus
        .iter()
        .map(|gpu| gpu.record.pci_address.to_string())
        .collect();
    for (gpu, index) in gpus.iter_mut().zip(hip_indices(
        &addresses,
        hip_addresses,
        &mask.unwrap_or_default(),
    )) {
        if std::mem::replace(&mut gpu.record.index, index) != index {
            changed.push(gpu.record.clone());
        }
    }
    drop(gpus);
    changed.into_iter().for_each(emit::definition);
}

/// HIP's number for each of HSA's devices.
///
/// The partitions of one card differ only in the PCI function, which HIP may report as 0. Among
/// those, the mask decides, and failing that their order.
fn hip_indices(addresses: &[String], hip_addresses: &[String], mask: &str) -> Vec<Option<u32>> {
    let card = |address: &str| address.split('.').next().map(str::to_ascii_lowercase);
    let mut indices = vec![None; addresses.len()];
    for (index, hip_address) in hip_addresses.iter().enumerate() {
        let masked = match gpus::choices(mask).nth(index).flatten() {
            Some(Choice::Number(number)) => Some(number),
            _ => None,
        };
        let exact = addresses
            .iter()
            .position(|address| address.eq_ignore_ascii_case(hip_address));
        let mut candidates = masked.into_iter().chain(exact).chain(0..addresses.len());
        let is_free_on_card = |&at: &usize| {
            indices.get(at) == Some(&None) && card(&addresses[at]) == card(hip_address)
        };
        if let Some(position) = candidates.find(is_free_on_card) {
            indices[position] = Some(index as u32);
        }
    }
    indices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_of_one_card_are_told_apart() {
        let list = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        let hsa = list("0000:0c:00.0 0000:0c:00.1 0000:0c:00.2 0000:2a:00.0");
        let check = |hip, mask| hip_indices(&hsa, &list(hip), mask);
        assert_eq!(
            check("0000:0C:00.0 0000:0C:00.0 0000:0C:00.0 0000:2A:00.0", ""),
            [0, 1, 2, 3].map(Some)
        );
        assert_eq!(
            check("0000:2a:00.0 0000:0c:00.0", "3,2"),
            [None, None, Some(1), Some(0)]
        );
        assert_eq!(check("0000:0c:00.1", "GPU-17"), [None, Some(0), None, None]);
    }
}
