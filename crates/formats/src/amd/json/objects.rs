//! What exists in a process, as the objects of rocprofv3's JSON. The database holds them too.

use serde_json::{Map, Value, json};
use wavescope_trace::{CodeObject, Counter};

use crate::amd::agents::{Agent, PROPERTIES, Properties};
use crate::amd::run::{KernelSymbol, Scope};
use crate::amd::statistics::Line;

const CAPABILITIES: &str = "HotPluggable HSAMMUPresent SharedWithGraphics QueueSizePowerOfTwo \
    QueueSize32bit QueueIdleEvent VALimit WatchPointsSupported WatchPointsTotalBits:4 \
    DoorbellType:2 AQLQueueDoubleMap DebugTrapSupported WaveLaunchTrapOverrideSupported \
    WaveLaunchModeSupported PreciseMemoryOperationsSupported DEPRECATED_SRAM_EDCSupport \
    Mem_EDCSupport RASEventNotify ASICRevision:4 SRAM_EDCSupport SVMAPISupported \
    CoherentHostAccess DebugSupportedFirmware";

/// Splits a number into fields, from its low bits up. Each has one bit unless a colon gives more.
fn bits(mut number: u64, fields: &str) -> Value {
    let fields = fields.split(' ').map(|field| {
        let (name, width) = field.split_once(':').unwrap_or((field, "1"));
        let width: u32 = width.parse().expect("a width is a number");
        let value = number & ((1 << width) - 1);
        number >>= width;
        (name, value)
    });
    fields.collect()
}

/// The properties of these names, then one that has fields.
fn parts(parts: &[Properties], names: &str, [flags, fields]: [&str; 2]) -> Value {
    let describe = |part: &Properties| {
        let mut object: Value = names
            .split(' ')
            .map(|name| (name, part.get(name)))
            .collect();
        object[flags] = bits(part.get(flags), fields);
        object
    };
    parts.iter().map(describe).collect()
}

pub fn handle(handle: impl Into<Value>) -> Value {
    json!({"handle": handle.into()})
}

pub fn agent(agent: &Agent) -> Value {
    let get = |name: &str| agent.properties.get(name);
    let limits = |name: &str| -> Value {
        ["x", "y", "z"]
            .map(|axis| (axis, get(&format!("{name}_{axis}"))))
            .into_iter()
            .collect()
    };
    let is_visible = u8::from(
        !agent.is_gpu
            || agent
                .device
                .as_ref()
                .is_some_and(|device| device.index.is_some()),
    );
    let mut object = json!({
        "size": 304,
        "id": handle(agent.handle()),
        "type": 1 + u8::from(agent.is_gpu),
        "mem_banks_count": agent.memory_banks.len(),
        "caches_count": agent.caches.len(),
        "io_links_count": agent.links.len(),
    });
    for name in PROPERTIES.split(' ').filter(|name| !name.contains("_dim_")) {
        object[name] = get(name).into();
    }
    let cache =
        "processor_id_low size level cache_line_size cache_lines_per_tag association latency";
    let link = "type version_major version_minor node_from node_to weight min_latency max_latency \
        min_bandwidth max_bandwidth recommended_transfer_size";
    let link_flags = "Override NonCoherent NoAtomics32bit NoAtomics64bit NoPeerToPeerDMA";
    let bank = "heap_type width mem_clk_max size_in_bytes";
    let rest = json!({
        "sdma_fw_version": bits(get("sdma_fw_version"), "uCodeSDMA:10 uCodeRes:22"),
        "fw_version": bits(get("fw_version"), "uCode:10 Major:6 Minor:8 Stepping:8"),
        "capability": bits(get("capability"), CAPABILITIES),
        "workgroup_max_dim": limits("workgroup_max_dim"),
        "grid_max_dim": limits("grid_max_dim"),
        "name": agent.name,
        "vendor_name": agent.vendor,
        "product_name": agent.product,
        "model_name": agent.model,
        "node_id": agent.node,
        "logical_node_id": agent.index,
        "logical_node_type_id": agent.type_index,
        "runtime_visibility": {"hsa": is_visible, "hip": is_visible, "rccl": is_visible, "rocdecode": is_visible},
        "uuid": {"value": get("unique_id")},
        "mem_banks": parts(&agent.memory_banks, bank, ["flags", "HotPluggable NonVolatile"]),
        "caches": parts(&agent.caches, cache, ["type", "Data Instruction CPU HSACU"]),
        "io_links": parts(&agent.links, link, ["flags", link_flags]),
        "gpu_index": if agent.is_gpu { agent.type_index as i64 } else { -1 },
    });
    merged(object, rest)
}

fn merged(first: Value, second: Value) -> Value {
    let fields = [first, second].into_iter().flat_map(|object| match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    });
    fields.collect()
}

pub fn code_object(id: usize, object: &CodeObject, scope: &Scope) -> Value {
    json!({
        "size": 88,
        "code_object_id": id,
        "agent_id": handle(scope.agents.gpu(object.device).handle()),
        "uri": object.uri.to_string_lossy(),
        "load_base": object.address.0,
        "load_size": object.bytes,
        "load_delta": object.address.0,
        "storage_type": 0,
        "memory_base": 0,
        "memory_size": 0,
    })
}

pub fn kernel_symbol(kernel: &KernelSymbol, scope: &Scope) -> Value {
    let (symbol, name) = (&kernel.symbol, kernel.descriptor_name());
    let (demangled, truncated) = match kernel.code_object {
        _ if symbol.name == kernel.forms.full.as_str() => (name.clone(), &name),
        0 => (kernel.forms.full.clone(), &kernel.forms.short),
        _ => (
            format!("{} [clone .kd]", kernel.forms.full),
            &kernel.forms.short,
        ),
    };
    json!({
        "size": 88,
        "kernel_id": kernel.id,
        "code_object_id": kernel.code_object,
        "kernel_name": name,
        "kernel_object": symbol.address.0,
        "kernarg_segment_size": symbol.argument_bytes.unwrap_or(0),
        // The HSA runtime aligns arguments to at least this.
        "kernarg_segment_alignment": 16,
        "group_segment_size": symbol.shared_bytes,
        "private_segment_size": symbol.scratch_bytes,
        "sgpr_count": symbol.scalar_registers.unwrap_or(0),
        "arch_vgpr_count": symbol.vector_registers.unwrap_or(0),
        "accum_vgpr_count": symbol.accumulation_registers.unwrap_or(0),
        "kernel_code_entry_byte_offset": 0,
        "kernel_address": handle(0),
        "formatted_kernel_name": scope.names.get(kernel.name),
        "demangled_kernel_name": demangled,
        "truncated_kernel_name": truncated,
    })
}

/// Readers find an object by its id, so the first place of a list holds an empty one.
pub fn blank(object: Value) -> Value {
    match object {
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key, blank(value)))
            .collect(),
        Value::String(_) => "".into(),
        _ => 0.into(),
    }
}

pub fn blank_host_function() -> Value {
    let none = json!({"x": 0, "y": 0, "z": 0});
    json!({
        "size": 0, "host_function_id": 0, "kernel_id": 0, "code_object_id": 0,
        "host_function": handle(0), "modules": handle(0), "device_function": "", "thread_limit": 0,
        "thread_ids": none, "block_ids": none, "block_dims": none, "grid_dims": none,
        "workgroup_size": 0, "formatted_host_function_name": "", "demangled_host_function_name": "",
        "truncated_host_function_name": "",
    })
}

/// A trace holds the sum of a counter's instances, so it has one.
pub fn dimension() -> Value {
    json!({"id": 7, "instance_size": 1, "name": "DIMENSION_INSTANCE"})
}

pub fn counter(counter: &Counter, agent: &Agent) -> Value {
    let id = agent.counter_handle(counter.id);
    json!({
        "agent_id": handle(agent.handle()),
        "id": handle(id),
        "is_constant": 0,
        "is_derived": 0,
        "name": counter.name.to_string_lossy(),
        "description": "",
        "block": "",
        "expression": "",
        "dims": [dimension()],
        "instances": [id],
    })
}

pub fn statistics(line: &Line) -> Value {
    json!({
        "cereal_class_version": 0,
        "count": line.calls,
        "sum": line.total,
        "sqr": line.squares,
        "min": line.least,
        "max": line.most,
        "mean": line.mean,
        "stddev": line.deviation,
        "variance": line.deviation.powi(2),
    })
}

/// What is missing from the trace or doubtful in it, and the choices that shaped the file.
pub fn config(scope: &Scope) -> Value {
    let mut config = json!({
        "perfetto_shmem_size_hint": 64, "perfetto_buffer_size": 1 << 20,
        "perfetto_buffer_fill_policy": "discard", "perfetto_backend": "inprocess",
        "summary_groups": [], "summary_unit": "nsec", "summary_file": "stderr",
        "kernel_rename": scope.options.kernel_rename, "group_by_queue": scope.options.group_by_queue,
        "caveats": *scope.caveats,
    });
    for path in ["output_path", "output_file", "tmp_directory"] {
        config[path] = "".into();
        config[format!("raw_{path}")] = "".into();
    }
    let switches = "summary summary_per_domain summary_output csv_output json_output pftrace_output \
        otf2_output rocpd_output";
    (switches.split(' ')).for_each(|switch| config[switch] = false.into());
    merged(config, scope.options.config.clone().into())
}

pub fn metadata(scope: &Scope) -> Value {
    let [start, end] = scope.span();
    json!({
        "node": {
            "id": scope.node_id(), "hash": scope.node_id(), "machine_id": "", "system_name": "Linux",
            "hostname": scope.file().host().to_string_lossy(), "release": "", "version": "",
            "hardware_name": "", "domain_name": "",
        },
        "pid": scope.pid,
        "init_time": start,
        "fini_time": end,
        "command": scope.command(),
        "config": config(scope),
    })
}
