//! The machine's CPUs and GPUs, as rocprofv3 describes them.

use std::collections::BTreeMap;

use wavescope_analysis::TracedProcess;
use wavescope_trace::{CounterId, Device, DeviceId, Node, Text};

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

    /// A name and a number on each line.
    fn parse(text: &str) -> Self {
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        Self(
            pairs
                .filter_map(|(name, value)| Some((name.into(), value.parse().ok()?)))
                .collect(),
        )
    }

    fn parse_each(text: &Text) -> Vec<Self> {
        text.to_string_lossy()
            .split_terminator("\n\n")
            .map(Self::parse)
            .collect()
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
    pub memory_banks: Vec<Properties>,
    pub caches: Vec<Properties>,
    pub links: Vec<Properties>,
    /// What CSV files call it.
    pub label: String,
}

impl Agent {
    pub fn kind(&self) -> &'static str {
        if self.is_gpu { "GPU" } else { "CPU" }
    }

    /// Its id in JSON, where 0 means none.
    pub fn handle(&self) -> u64 {
        self.index as u64 + 1
    }

    /// Each agent has its own id for a counter.
    pub fn counter_handle(&self, counter: CounterId) -> u64 {
        self.handle() << 32 | u64::from(counter.0)
    }

    /// The number that the program knows it by.
    pub fn device_index(&self) -> u32 {
        let index = self.device.as_ref().and_then(|device| device.index);
        index.unwrap_or(self.type_index as u32)
    }

    fn of_node(node: &Node) -> Self {
        let mut properties = Properties::parse(&node.properties.to_string_lossy());
        let get = |name| properties.get(name);
        let per = |total: u64, each| total.checked_div(each).unwrap_or(0);
        let (is_gpu, version) = (get("simd_count") > 0, get("gfx_target_version"));
        let units = per(get("simd_count"), get("simd_per_cu"));
        let engines = per(get("array_count"), get("simd_arrays_per_engine"));
        let derived = [
            ("num_xcc", get("num_xcc").max(1)),
            (
                "cu_count",
                if is_gpu {
                    units
                } else {
                    get("cpu_cores_count")
                },
            ),
            ("num_shader_banks", engines),
            ("cu_per_engine", per(units, engines)),
            (
                "max_waves_per_cu",
                get("simd_per_cu").saturating_mul(get("max_waves_per_simd")),
            ),
            // The firmware's version is the low ten bits of these.
            ("fw_version", get("fw_version") & 0x3ff),
            ("sdma_fw_version", get("sdma_fw_version") & 0x3ff),
        ];
        properties.set(derived);
        let mut name = node.product.to_string();
        if is_gpu {
            name = format!(
                "gfx{}{}{:x}",
                version / 10_000,
                version / 100 % 100,
                version % 100
            );
            // The HSA runtime has the same limits for every GPU.
            properties.set([
                (
                    "family_id",
                    wavescope_rocm_api::gpu_family(version as u32).into(),
                ),
                ("workgroup_max_size", 1024),
                ("workgroup_max_dim_x", 1024),
                ("workgroup_max_dim_y", 1024),
                ("workgroup_max_dim_z", 1024),
                ("grid_max_size", u32::MAX.into()),
                ("grid_max_dim_x", i32::MAX as u64),
                ("grid_max_dim_y", u16::MAX.into()),
                ("grid_max_dim_z", u16::MAX.into()),
            ]);
        }
        Self {
            node: node.id,
            is_gpu,
            name,
            vendor: if is_gpu { "AMD" } else { "CPU" }.into(),
            product: node.product.to_string(),
            model: node.name.to_string(),
            properties,
            memory_banks: Properties::parse_each(&node.memory_banks),
            caches: Properties::parse_each(&node.caches),
            links: Properties::parse_each(&node.links),
            ..Self::default()
        }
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
    /// What no node describes, such as an NVIDIA GPU, has only the properties of its [`Device`].
    pub fn new(nodes: &[Node], process: &TracedProcess, numbering: AgentIndex) -> Self {
        let mut all: Vec<_> = nodes.iter().map(Agent::of_node).collect();
        if all.first().is_none_or(|first| first.is_gpu) {
            let host = Agent {
                vendor: "CPU".into(),
                ..Agent::default()
            };
            all = vec![host];
        }
        for device in process.devices.values() {
            // The partitions of one GPU may share its address.
            let mut free = all.iter().zip(nodes).map(|(agent, node)| {
                agent.is_gpu && agent.device.is_none() && node.pci_address == device.pci_address
            });
            let place = free.position(|is_it| is_it).unwrap_or_else(|| {
                let node = all.last().map_or(0, |last| last.node.saturating_add(1));
                all.push(Agent {
                    node,
                    ..Agent::default()
                });
                all.len() - 1
            });
            all[place].describe_as(device);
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

    /// The GPUs that the process saw.
    pub fn in_use(&self) -> impl Iterator<Item = &Agent> {
        self.0.iter().filter(|agent| agent.device.is_some())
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
