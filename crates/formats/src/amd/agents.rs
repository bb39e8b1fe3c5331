//! The machine's CPUs and GPUs, as rocprofv3 describes them.

use std::collections::BTreeMap;

use wavescope_analysis::TracedProcess;
use wavescope_trace::{Device, DeviceId};

use super::AgentIndex;

/// The numeric properties, in the order of `agent_info.csv`.
pub const PROPERTIES: &str = "cpu_cores_count simd_count cpu_core_id_base simd_id_base \
    max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws wave_front_size num_xcc cu_count \
    array_count num_shader_banks simd_arrays_per_engine cu_per_simd_array simd_per_cu \
    max_slots_scratch_cu gfx_target_version vendor_id device_id location_id domain \
    drm_render_minor num_sdma_engines num_sdma_xgmi_engines num_sdma_queues_per_engine \
    num_cp_queues max_engine_clk_ccompute max_engine_clk_fcompute sdma_fw_version fw_version \
    capability cu_per_engine max_waves_per_cu family_id workgroup_max_size grid_max_size \
    local_mem_size hive_id gpu_id workgroup_max_dim_x workgroup_max_dim_y workgroup_max_dim_z \
    grid_max_dim_x grid_max_dim_y grid_max_dim_z";

/// Numbers by the driver's names for them.
#[derive(Default)]
pub struct Properties(BTreeMap<String, u64>);

impl Properties {
    /// Zero if it is not known.
    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    fn set<const N: usize>(&mut self, pairs: [(&str, u64); N]) {
        (self.0).extend(pairs.map(|(name, value)| (name.into(), value)));
    }
}

/// A CPU or a GPU.
#[derive(Default)]
pub struct Agent {
    /// The driver's number for it.
    pub node: u32,
    /// Its place among the agents.
    pub index: usize,
    /// Its place among those of its type.
    pub type_index: usize,
    pub is_gpu: bool,
    /// How the process saw it, if it did.
    pub device: Option<Device>,
    pub name: String,
    pub vendor: String,
    pub product: String,
    pub model: String,
    pub properties: Properties,
    /// What CSV files call it.
    pub label: String,
}

impl Agent {
    pub fn kind(&self) -> &'static str {
        if self.is_gpu { "GPU" } else { "CPU" }
    }

    fn describe_as(&mut self, device: &Device) {
        self.is_gpu = true;
        self.name = device.architecture.to_string();
        self.vendor = device.vendor.to_string();
        self.product = device.name.to_string();
        self.device = Some(device.clone());
        self.properties.set([
            ("cu_count", device.compute_units.into()),
            ("wave_front_size", device.wave_size.into()),
            ("max_waves_per_cu", device.waves_per_unit.into()),
            ("max_engine_clk_fcompute", device.clock_mhz.into()),
        ]);
    }
}

/// The agents of one process. The first is a CPU.
pub struct Agents(pub Vec<Agent>);

impl Agents {
    pub fn new(process: &TracedProcess, numbering: AgentIndex) -> Self {
        let mut all = vec![Agent {
            vendor: "CPU".into(),
            ..Agent::default()
        }];
        for device in process.devices.values() {
            let mut agent = Agent {
                node: all.len() as u32,
                ..Agent::default()
            };
            agent.describe_as(device);
            all.push(agent);
        }
        let mut counts = [0, 0];
        for (index, agent) in all.iter_mut().enumerate() {
            let count = &mut counts[usize::from(agent.is_gpu)];
            (agent.index, agent.type_index) = (index, *count);
            *count += 1;
            agent.label = match numbering {
                AgentIndex::Absolute => format!("Agent {}", agent.node),
                AgentIndex::Relative => format!("Agent {index}"),
                AgentIndex::TypeRelative => format!("{} {}", agent.kind(), agent.type_index),
            };
        }
        Self(all)
    }

    pub fn host(&self) -> &Agent {
        &self.0[0]
    }

    /// The formats have no way to leave a device unknown, so the first GPU stands in.
    pub fn gpu(&self, id: Option<DeviceId>) -> &Agent {
        let is_it =
            |agent: &&Agent| id.is_some() && agent.device.as_ref().map(|device| device.id) == id;
        let first = || self.0.iter().find(|agent| agent.device.is_some());
        (self.0.iter().find(is_it).or_else(first)).unwrap_or(self.host())
    }
}
