//! The machine's processors, read from the driver's topology so that no runtime need have started.

use std::ffi::c_char;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use wavescope_counters::Hardware;
use wavescope_system::gpus::{self, Choice};
use wavescope_system::machine;

use crate::abi::*;
use crate::text;

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";
const FIRST_HANDLE: u64 = 0x2000;

struct Agents(Vec<Agent>);

// SAFETY: an agent's pointers lead to data that is never changed or freed.
unsafe impl Send for Agents {}
// SAFETY: as above.
unsafe impl Sync for Agents {}

pub fn all() -> &'static [Agent] {
    static AGENTS: LazyLock<Agents> = LazyLock::new(|| Agents(read_all(Path::new(NODES))));
    &AGENTS.0
}

/// The agent that is this node of the topology, or else the handle 0.
pub fn of_node(node: Option<u32>) -> AgentId {
    all()
        .iter()
        .find(|agent| Some(agent.node_id) == node)
        .map_or(AgentId::ZERO, |agent| agent.id)
}

pub fn find(id: AgentId) -> Result<&'static Agent> {
    let found = all().iter().find(|agent| agent.id.handle == id.handle);
    found.ok_or(Status::ERROR_AGENT_NOT_FOUND)
}

pub fn is_gpu(id: AgentId) -> bool {
    find(id).is_ok_and(|agent| agent.r#type == AgentType::GPU)
}

fn properties_of(folder: &Path) -> Hardware {
    Hardware::parse(&read(folder.join("properties")))
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().into()
}

/// A struct whose listed fields come from the properties of the same names.
macro_rules! from_properties {
    ($ty:ident, $properties:expr, $($field:ident)*) => {{
        let mut value = $ty::ZERO;
        $(value.$field = $properties.get(stringify!($field)) as _;)*
        value
    }};
}

fn read_all(nodes: &Path) -> Vec<Agent> {
    let mut agents: Vec<Agent> = Vec::new();
    for (node, folder) in (0..)
        .map(|node: u32| (node, nodes.join(node.to_string())))
        .take_while(|(_, folder)| folder.exists())
    {
        let properties = properties_of(&folder);
        // A device that this container or job may not use has no readable properties.
        if properties == Hardware::default() {
            continue;
        }
        let mut agent = describe(&folder, &properties);
        agent.id.handle = FIRST_HANDLE + agents.len() as u64;
        agent.node_id = node;
        agent.logical_node_id = agents.len() as i32;
        agent.logical_node_type_id = agents
            .iter()
            .filter(|other| other.r#type == agent.r#type)
            .count() as i32;
        agent.runtime_visibility = visibility(&agent, |name| env::var(name).ok());
        agents.push(agent);
    }
    agents
}

fn describe(folder: &Path, properties: &Hardware) -> Agent {
    let mut agent = from_properties!(Agent, properties,
        cpu_cores_count simd_count mem_banks_count caches_count io_links_count cpu_core_id_base
        simd_id_base max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws wave_front_size num_xcc
        array_count simd_arrays_per_engine cu_per_simd_array simd_per_cu max_slots_scratch_cu
        gfx_target_version vendor_id device_id location_id domain drm_render_minor num_sdma_engines
        num_sdma_xgmi_engines num_sdma_queues_per_engine num_cp_queues max_engine_clk_ccompute
        max_engine_clk_fcompute sdma_fw_version fw_version capability local_mem_size hive_id);
    agent.size = Agent::SIZE;
    agent.num_xcc = agent.num_xcc.max(1);
    agent.gpu_id = read(folder.join("gpu_id")).parse().unwrap_or(0);
    agent.model_name = keep(&read(folder.join("name")));
    agent.mem_banks = parts(
        folder,
        "mem_banks",
        agent.mem_banks_count,
        |bank| from_properties!(AgentMemBank, bank, heap_type flags width mem_clk_max size_in_bytes),
    );
    agent.caches = parts(folder, "caches", agent.caches_count, |cache| AgentCache {
        r#type: cache.get("type") as u32,
        ..from_properties!(AgentCache, cache,
            processor_id_low size level cache_line_size cache_lines_per_tag association latency)
    });
    agent.io_links = parts(folder, "io_links", agent.io_links_count, |link| {
        AgentIoLink {
            r#type: link.get("type") as u32,
            ..from_properties!(AgentIoLink, link,
            version_major version_minor node_from node_to weight min_latency max_latency
            min_bandwidth max_bandwidth recommended_transfer_size flags)
        }
    });
    if agent.cpu_cores_count == 0 && agent.simd_count > 0 {
        describe_gpu(&mut agent, properties.get("unique_id"));
    } else {
        describe_cpu(&mut agent);
    }
    agent
}

fn parts<T>(node: &Path, sort: &str, count: u32, describe: impl Fn(Hardware) -> T) -> *const T {
    let parts =
        (0..count).map(|index| describe(properties_of(&node.join(format!("{sort}/{index}")))));
    if count == 0 {
        std::ptr::null()
    } else {
        parts.collect::<Vec<_>>().leak().as_ptr()
    }
}

fn keep(text: &str) -> *const c_char {
    text::lasting(text).as_ptr()
}

fn describe_cpu(agent: &mut Agent) {
    let info = read("/proc/cpuinfo");
    let field = |name| machine::processor_fact(&info, name);
    if agent.cpu_cores_count > 0 {
        agent.r#type = AgentType::CPU;
    }
    agent.cu_count = agent.cpu_cores_count;
    agent.family_id = field("cpu family").parse().unwrap_or(0);
    agent.vendor_name = keep("CPU");
    agent.name = keep(field("model name"));
    agent.product_name = agent.name;
}

fn describe_gpu(agent: &mut Agent, unique_id: u64) {
    let version = agent.gfx_target_version;
    let name = format!(
        "gfx{}{}{:x}",
        version / 10_000,
        version / 100 % 100,
        version % 100
    );
    agent.r#type = AgentType::GPU;
    agent.vendor_name = keep("AMD");
    agent.product_name = keep(&product_name(agent).unwrap_or_else(|| name.clone()));
    agent.name = keep(&name);
    agent.family_id = wavescope_rocm_api::gpu_family(version);
    agent.uuid.bytes[..8].copy_from_slice(&unique_id.to_le_bytes());
    // The firmware's version is the low ten bits of these.
    agent.fw_version &= 0x3ff;
    agent.sdma_fw_version &= 0x3ff;

    let per = |total: u32, each: u32| total.checked_div(each).unwrap_or(0);
    agent.cu_count = per(agent.simd_count, agent.simd_per_cu);
    agent.max_waves_per_cu = agent.simd_per_cu.saturating_mul(agent.max_waves_per_simd);
    agent.num_shader_banks = per(agent.array_count, agent.simd_arrays_per_engine);
    agent.cu_per_engine = per(agent.cu_count, agent.num_shader_banks);

    // The HSA runtime has the same limits for every GPU.
    agent.workgroup_max_size = 1024;
    agent.workgroup_max_dim = Dim3 {
        x: 1024,
        y: 1024,
        z: 1024,
    };
    agent.grid_max_size = u32::MAX;
    agent.grid_max_dim = Dim3 {
        x: i32::MAX as u32,
        y: u16::MAX.into(),
        z: u16::MAX.into(),
    };
}

/// Reads libdrm's list of products. Loading libdrm itself could displace the runtime's own copy.
fn product_name(agent: &Agent) -> Option<String> {
    let minor = agent.drm_render_minor;
    let revision = read(format!("/sys/class/drm/renderD{minor}/device/revision"));
    ["/opt/amdgpu", "/usr"].into_iter().find_map(|prefix| {
        let list = read(format!("{prefix}/share/libdrm/amdgpu.ids"));
        gpus::product_name(&list, agent.device_id, &revision).map(Into::into)
    })
}

/// HSA picks from all GPUs, and HIP from those that HSA picked. The libraries above HIP follow it.
fn visibility(agent: &Agent, variable: impl Fn(&str) -> Option<String>) -> AgentRuntimeVisiblity {
    let uuid = u64::from_le_bytes(std::array::from_fn(|index| agent.uuid.bytes[index]));
    // The number that the agent has after `list` has been applied to the number that it had.
    let renumber = |list: Option<String>, number: usize| match list {
        None => Some(number),
        Some(list) => {
            let names = [Choice::Uuid(uuid), Choice::Number(number)].map(Some);
            gpus::choices(&list).position(|choice| names.contains(&choice))
        }
    };
    let hip_list = [
        "HIP_VISIBLE_DEVICES",
        "CUDA_VISIBLE_DEVICES",
        "GPU_DEVICE_ORDINAL",
    ]
    .into_iter()
    .find_map(|name| variable(name).filter(|list| !list.is_empty()));
    let in_hsa = renumber(
        variable("ROCR_VISIBLE_DEVICES"),
        agent.logical_node_type_id as usize,
    );
    let bits = match in_hsa.map(|number| renumber(hip_list, number)) {
        _ if agent.r#type == AgentType::CPU => 0b1111,
        Some(Some(_)) => 0b1111,
        Some(None) => 0b0001,
        None => 0,
    };
    AgentRuntimeVisiblity { bits }
}
