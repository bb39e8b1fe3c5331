//! The AMD GPUs that the kernel driver describes in sysfs. No ROCm library is needed.

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use wavescope_counters::Hardware;
use wavescope_trace::Device;
use wavescope_vgpu::Machine;

/// The driver's description of the machine, relative to the root directory.
pub const TOPOLOGY: &str = "sys/devices/virtual/kfd/kfd/topology";
/// The `heap_type`s of a GPU's own memory, with and without access from the host.
const VIDEO_MEMORY: [u64; 2] = [1, 2];

/// A GPU, or one partition of one.
pub struct Node {
    /// Its `id` and `index` are left for the caller to fill in.
    pub device: Device,
    /// All that the driver says of it.
    pub properties: Hardware,
    /// The minor number of the file through which a runtime reaches it.
    render_minor: u64,
}

impl Node {
    /// The file through which a runtime reaches it.
    pub fn render_file(&self, root: &Path) -> PathBuf {
        root.join(format!("dev/dri/renderD{}", self.render_minor))
    }
}

/// Whether this user may open a device file as the runtime does.
#[expect(unsafe_code, reason = "rustix would bypass the C library")]
pub fn check_access(file: &Path) -> io::Result<()> {
    let file = CString::new(file.as_os_str().as_encoded_bytes())?;
    // SAFETY: the path is a valid C string. The call goes through the C library, as the runtime's
    // would, so that the virtual GPU sees it.
    match unsafe { libc::access(file.as_ptr(), libc::R_OK | libc::W_OK) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The description of the virtual `machine`, or else of the real one.
pub fn topology(machine: Option<&Machine>) -> PathBuf {
    machine.map_or(Path::new("/").join(TOPOLOGY), |it| it.topology_dir().into())
}

/// The GPUs in `topology`, in the runtime's order. Names are looked up under `root`. A node that
/// cannot be read is left out: that is how the driver hides a GPU from a container or a job.
pub fn nodes(topology: &Path, root: &Path) -> Vec<Node> {
    let dirs = numbered_dirs(&topology.join("nodes"));
    dirs.iter().filter_map(|dir| node(dir, root)).collect()
}

/// Every CPU and GPU of the virtual `machine`, or else of the real one, as a trace keeps them.
pub fn describe(machine: Option<&Machine>) -> impl Iterator<Item = wavescope_trace::Node> {
    let root = Path::new("/");
    let processors = fs::read_to_string(root.join("proc/cpuinfo")).unwrap_or_default();
    let of_processor = |name| wavescope_system::machine::processor_fact(&processors, name);
    let describe = |dir: &PathBuf| {
        let mut properties = line(&dir.join("properties"))?;
        properties.extend(line(&dir.join("gpu_id")).map(|id| format!("\ngpu_id {id}")));
        let device = node(dir, root).map(|node| node.device).unwrap_or_else(|| {
            properties += &format!("\nfamily_id {}", of_processor("cpu family"));
            Device {
                name: of_processor("model name").into(),
                ..Device::default()
            }
        });
        let parts = |sort| {
            let parts = numbered_dirs(&dir.join(sort)).into_iter();
            let parts = parts.filter_map(|part| Some(line(&part.join("properties"))? + "\n\n"));
            parts.collect::<String>().into()
        };
        Some(wavescope_trace::Node {
            id: dir.file_name()?.to_str()?.parse().ok()?,
            name: line(&dir.join("name")).unwrap_or_default().into(),
            product: device.name,
            pci_address: device.pci_address,
            properties: properties.into(),
            memory_banks: parts("mem_banks"),
            caches: parts("caches"),
            links: parts("io_links"),
        })
    };
    let dirs = numbered_dirs(&topology(machine).join("nodes"));
    Vec::from_iter(dirs.iter().filter_map(describe)).into_iter()
}

fn node(dir: &Path, root: &Path) -> Option<Node> {
    let properties = read_properties(dir);
    let get = |name| properties.get(name);
    let get32 = |name| u32::try_from(get(name)).unwrap_or(0);
    if get("simd_count") == 0 {
        return None;
    }
    let is_virtual = properties.is_virtual();
    let render_minor = get("drm_render_minor");
    let card = root.join(format!("sys/class/drm/renderD{render_minor}/device"));
    let product = (!is_virtual).then(|| product_name(&card, get("device_id"), root));
    let name = product.flatten().or_else(|| line(&dir.join("name")));

    let banks = numbered_dirs(&dir.join("mem_banks"));
    let banks = banks.iter().map(|bank| read_properties(bank));
    let own = banks.filter(|bank| VIDEO_MEMORY.contains(&bank.get("heap_type")));
    let uuid = Some(get("unique_id")).filter(|&id| id != 0);
    let uuid = uuid.map(|id| format!("GPU-{id:016x}"));
    let device = Device {
        vendor: "AMD".into(),
        name: name.unwrap_or_default().into(),
        architecture: properties.architecture().into(),
        pci_address: pci_address(get("domain"), get("location_id")).into(),
        uuid: uuid.unwrap_or_default().into(),
        is_virtual,
        compute_units: get32("simd_count") / get32("simd_per_cu").max(1),
        wave_size: get32("wave_front_size"),
        waves_per_unit: get32("max_waves_per_simd").saturating_mul(get32("simd_per_cu")),
        clock_mhz: get32("max_engine_clk_fcompute"),
        memory_bytes: own.map(|bank| bank.get("size_in_bytes")).sum(),
        ..Device::default()
    };
    Some(Node {
        device,
        properties,
        render_minor,
    })
}

fn pci_address(domain: u64, location: u64) -> String {
    let (bus, device, function) = (location >> 8 & 0xff, location >> 3 & 0x1f, location & 7);
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function}")
}

/// The name in libdrm's list, which the runtime reports too, or else the board's own.
fn product_name(card: &Path, device_id: u64, root: &Path) -> Option<String> {
    let listed = || {
        let revision = line(&card.join("revision"))?.to_uppercase();
        let key = format!("{device_id:04X},\t{},\t", revision.strip_prefix("0X")?);
        ["opt/amdgpu", "usr"].iter().find_map(|prefix| {
            let list =
                fs::read_to_string(root.join(prefix).join("share/libdrm/amdgpu.ids")).ok()?;
            (list.lines()).find_map(|entry| Some(entry.strip_prefix(&key)?.to_string()))
        })
    };
    listed().or_else(|| line(&card.join("product_name")))
}

/// The text of a one-line file, unless it is missing or blank.
pub fn line(file: &Path) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    Some(text.trim().to_string()).filter(|text| !text.is_empty())
}

fn numbered_dirs(parent: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut numbers: Vec<u32> = numbers.collect();
    numbers.sort_unstable();
    (numbers.iter().map(|number| parent.join(number.to_string()))).collect()
}

fn read_properties(dir: &Path) -> Hardware {
    Hardware::parse(&fs::read_to_string(dir.join("properties")).unwrap_or_default())
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A root directory with these files in it.
    pub fn root_with(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path.replace("TOPOLOGY", TOPOLOGY));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    #[test]
    fn hardware_is_listed_in_node_order_and_named_as_the_runtime_names_it() {
        let radeon = "simd_count 192\nsimd_per_cu 2\ngfx_target_version 110000\ndevice_id 29772\n\
                      drm_render_minor 129\ndomain 1\nlocation_id 49419\n";
        let root = root_with(&[
            ("TOPOLOGY/nodes/0/properties", "simd_count 0\n"),
            ("TOPOLOGY/nodes/10/properties", radeon),
            ("TOPOLOGY/nodes/2/properties", "simd_count 4\n"),
            ("TOPOLOGY/nodes/2/name", "raven\n"),
            ("TOPOLOGY/nodes/3/gpu_id", "hidden from this job"),
            ("sys/class/drm/renderD129/device/revision", "0xcc\n"),
            (
                "usr/share/libdrm/amdgpu.ids",
                "744C,\tC8,\tAnother\n744C,\tCC,\tThis one\n",
            ),
        ]);
        let found = nodes(&root.path().join(TOPOLOGY), root.path());
        let [first, second] = [0, 1].map(|index| &found[index].device);
        assert_eq!(found.len(), 2);
        assert_eq!(first.name, "raven");
        assert_eq!(second.name, "This one");
        assert_eq!(second.architecture, "gfx1100");
        assert_eq!(second.pci_address, "0001:c1:01.3");
        assert_eq!((second.compute_units, second.uuid.is_empty()), (96, true));
    }
}
