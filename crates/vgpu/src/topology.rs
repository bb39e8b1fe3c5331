//! The devices of a configuration, and the sysfs tree in which KFD would describe them.

use std::path::Path;
use std::{fs, io};

use crate::Config;
use crate::counters::BLOCKS;

/// The driver's name for a device in every ioctl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct GpuId(pub u32);

/// One device as the runtime sees it: a whole GPU, or one partition of one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    /// Position among the devices. The KFD node number is one more, since the CPU comes first.
    pub index: u32,
    pub gpu: u32,
    pub partition: u32,
    pub xccs: u32,
    pub units: u32,
    pub memory_bytes: u64,
}

const FIRST_GPU_ID: u32 = 0x5700;
const FIRST_RENDER_MINOR: u32 = 128;
/// The high half of `unique_id` and `hive_id`: "vgpu" in ASCII.
const ID_PREFIX: u64 = 0x7667_7075 << 32;
/// Watch points, 2.0 doorbells, ECC on SRAM and memory. No shared virtual memory.
const CAPABILITY: u64 = 0x2400_a280;

impl Node {
    pub fn all(config: &Config) -> Vec<Self> {
        let spec = config.model.spec();
        let node = |index| Self {
            index,
            gpu: index / config.partitions,
            partition: index % config.partitions,
            xccs: spec.xccs / config.partitions,
            units: config.units.unwrap_or(spec.units) / config.partitions,
            memory_bytes: spec.memory_bytes / u64::from(config.partitions),
        };
        (0..config.gpus * config.partitions).map(node).collect()
    }

    pub fn gpu_id(&self) -> GpuId {
        GpuId(FIRST_GPU_ID + self.index)
    }

    pub fn render_minor(&self) -> u32 {
        FIRST_RENDER_MINOR + self.index
    }

    fn number(&self) -> u64 {
        u64::from(self.index) + 1
    }
}

type Properties = Vec<(&'static str, u64)>;

/// Writes the tree that KFD keeps under `/sys/devices/virtual/kfd/kfd/topology`.
pub(crate) fn write(dir: &Path, config: &Config) -> io::Result<()> {
    let nodes = Node::all(config);
    let platform = [("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)];
    write_properties(dir, "system_properties", &platform)?;
    fs::write(dir.join("generation_id"), "1\n")?;
    cpu(&nodes).write(&dir.join("nodes/0"))?;
    for node in &nodes {
        gpu(config, node, &nodes).write(&dir.join(format!("nodes/{}", node.number())))?;
    }
    Ok(())
}

fn lines(properties: &[(&str, u64)]) -> String {
    let line = |(name, value): &(_, _)| format!("{name} {value}\n");
    properties.iter().map(line).collect()
}

fn write_properties(dir: &Path, file: &str, properties: &[(&str, u64)]) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    fs::write(dir.join(file), lines(properties))
}

struct Description {
    gpu_id: u32,
    name: &'static str,
    properties: Properties,
    /// The counter events that are modelled, as lines for the `properties` file.
    events: String,
    bank: Properties,
    caches: Vec<Properties>,
    links: Vec<Properties>,
}

/// What the driver lists for every node, bank, cache and link, as zero if it does not apply.
/// AMD's profiling library complains of any that is missing.
const ALWAYS_LISTED: [&str; 4] = [
    "array_count cpu_core_id_base cu_per_simd_array device_id domain drm_render_minor \
     gds_size_in_kb hive_id lds_size_in_kb location_id max_engine_clk_ccompute \
     max_slots_scratch_cu max_waves_per_simd num_cp_queues num_gws num_sdma_engines \
     num_sdma_queues_per_engine num_sdma_xgmi_engines simd_arrays_per_engine simd_id_base \
     simd_per_cu vendor_id wave_front_size",
    "flags mem_clk_max",
    "association cache_lines_per_tag latency",
    "version_major version_minor min_latency max_latency min_bandwidth recommended_transfer_size",
];

fn complete(properties: &mut Properties, names: &'static str) {
    for name in names.split(' ') {
        if properties.iter().all(|&(listed, _)| listed != name) {
            properties.push((name, 0));
        }
    }
}

impl Description {
    fn write(mut self, dir: &Path) -> io::Result<()> {
        let [node, bank, cache, link] = ALWAYS_LISTED;
        complete(&mut self.properties, node);
        complete(&mut self.bank, bank);
        self.caches.iter_mut().for_each(|one| complete(one, cache));
        self.links.iter_mut().for_each(|one| complete(one, link));
        for (folder, count, items) in [
            ("mem_banks", "mem_banks_count", &[self.bank][..]),
            ("caches", "caches_count", &self.caches),
            ("io_links", "io_links_count", &self.links),
        ] {
            self.properties.push((count, items.len() as u64));
            fs::create_dir_all(dir.join(folder))?;
            for (index, item) in items.iter().enumerate() {
                write_properties(&dir.join(format!("{folder}/{index}")), "properties", item)?;
            }
        }
        // The runtime reads no more than 4096 bytes of this.
        fs::write(
            dir.join("properties"),
            lines(&self.properties) + &self.events,
        )?;
        fs::write(dir.join("name"), format!("{}\n", self.name))?;
        fs::write(dir.join("gpu_id"), format!("{}\n", self.gpu_id))
    }
}

fn cpu(gpus: &[Node]) -> Description {
    // SAFETY: `sysconf` has no preconditions.
    let system = |name| unsafe { libc::sysconf(name) }.max(1) as u64;
    let memory = system(libc::_SC_PHYS_PAGES) * system(libc::_SC_PAGESIZE);
    Description {
        gpu_id: 0,
        name: "",
        properties: vec![
            ("cpu_cores_count", system(libc::_SC_NPROCESSORS_ONLN)),
            ("simd_count", 0),
            ("cpu_core_id_base", 0),
            ("gfx_target_version", 0),
        ],
        events: String::new(),
        bank: vec![("heap_type", 0), ("size_in_bytes", memory), ("width", 64)],
        caches: Vec::new(),
        links: gpus.iter().map(|gpu| link(0, gpu.number())).collect(),
    }
}

fn gpu(config: &Config, node: &Node, all: &[Node]) -> Description {
    let spec = config.model.spec();
    let first_unit = 0x8000_1000 + u64::from(node.index) * 0x1000;
    // A PCI bus for each GPU, and a function for each of its partitions.
    let location = u64::from((0x10 * (node.gpu + 1)) << 8 | node.partition);
    let cache = |level, kib: u32| {
        vec![
            ("processor_id_low", first_unit),
            ("level", level),
            ("size", kib.into()),
            ("cache_line_size", 128),
            ("type", 9), // data, on a compute unit
        ]
    };
    let events = BLOCKS.iter().flat_map(|block| {
        let line = |(number, _)| format!("wavescope_event_{}_{number} 1\n", block.name);
        block.events(spec.arch).map(line)
    });
    let peers = all.iter().map(Node::number).filter(|&n| n != node.number());
    let xgmi_engines = (spec.xgmi_copy_engines + 2) / config.partitions - 2;
    Description {
        gpu_id: node.gpu_id().0,
        name: spec.name,
        properties: vec![
            ("wavescope_virtual", 1),
            ("cpu_cores_count", 0),
            ("simd_count", u64::from(node.units) * 4),
            ("simd_id_base", first_unit),
            ("simd_per_cu", 4),
            ("max_waves_per_simd", 8),
            ("wave_front_size", 64),
            ("lds_size_in_kb", 64),
            ("gds_size_in_kb", 0),
            ("num_gws", 64),
            ("num_xcc", node.xccs.into()),
            ("array_count", (node.xccs * spec.engines_per_xcc).into()),
            ("simd_arrays_per_engine", 1),
            ("cu_per_simd_array", spec.units_per_engine.into()),
            ("max_slots_scratch_cu", 32),
            ("gfx_target_version", spec.gfx_target_version.into()),
            ("vendor_id", 0x1002),
            ("device_id", spec.pci_device.into()),
            ("domain", 0),
            ("location_id", location),
            ("unique_id", ID_PREFIX | location),
            ("hive_id", if all.len() > 1 { ID_PREFIX } else { 0 }),
            ("drm_render_minor", node.render_minor().into()),
            ("num_sdma_engines", 2),
            ("num_sdma_xgmi_engines", xgmi_engines.into()),
            ("num_sdma_queues_per_engine", 8),
            ("num_cp_queues", 24),
            ("max_engine_clk_fcompute", spec.clock_mhz.into()),
            ("local_mem_size", 0),
            ("fw_version", 78),
            ("sdma_fw_version", 8),
            ("capability", CAPABILITY),
        ],
        events: events.collect(),
        bank: vec![
            ("heap_type", 1), // visible to the host
            ("size_in_bytes", node.memory_bytes),
            ("width", spec.memory_bits.into()),
            ("mem_clk_max", spec.memory_mhz.into()),
        ],
        caches: vec![cache(1, spec.l1_kib), cache(2, spec.l2_kib)],
        links: (std::iter::once(0).chain(peers))
            .map(|to| link(node.number(), to))
            .collect(),
    }
}

/// PCIe to and from the CPU, xGMI between GPUs.
fn link(from: u64, to: u64) -> Properties {
    let pcie = from == 0 || to == 0;
    vec![
        ("type", if pcie { 2 } else { 11 }),
        ("node_from", from),
        ("node_to", to),
        ("weight", if pcie { 20 } else { 15 }),
        ("max_bandwidth", if pcie { 32_000 } else { 50_000 }),
        ("flags", 1),
    ]
}
