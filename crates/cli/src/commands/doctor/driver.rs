//! Whether the kernel driver is there, and whether this user may use its GPUs.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{env, fs, io};

use super::{Finding, Level};
use crate::error::without_errno;
use crate::kfd::{self, line};

const AMD: &str = "0x1002";
/// The PCI classes of display controllers and of accelerators.
const GPU_CLASSES: [&str; 2] = ["0x03", "0x12"];
const MASKS: [&str; 3] = [
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
];

/// Examines the machine whose root directory is `root`.
pub fn examine(root: &Path) -> Vec<Finding> {
    let topology = root.join(kfd::TOPOLOGY);
    let nodes = kfd::nodes(&topology, root);
    if nodes.is_empty() {
        return vec![no_gpu(root, topology.exists())];
    }
    let kfd_file = root.join("dev/kfd");
    if let Err(cause) = kfd::check_access(&kfd_file) {
        return vec![inaccessible(Level::Problem, &kfd_file, &cause, root)];
    }

    let check = |node: &kfd::Node| kfd::check_access(&node.render_file(root));
    // A container is often given only some of the GPUs.
    let level = match nodes.iter().any(|node| check(node).is_ok()) {
        true => Level::Note,
        false => Level::Problem,
    };
    let describe = |node: &kfd::Node| match check(node) {
        Ok(()) => Level::Ok.finding(format!(
            "{}{} ({}) at {}",
            if node.device.is_virtual {
                "virtual "
            } else {
                ""
            },
            node.device.name.to_string_lossy(),
            node.device.architecture.to_string_lossy(),
            node.device.pci_address.to_string_lossy(),
        )),
        Err(cause) => inaccessible(level, &node.render_file(root), &cause, root),
    };
    let masks = MASKS.iter().filter_map(|name| {
        let value = env::var_os(name)?;
        let fact = format!("{name}={} limits the GPUs that HIP sees", value.display());
        Some(Level::Note.finding(fact))
    });
    nodes.iter().map(describe).chain(masks).collect()
}

/// The PCI address of a GPU of this vendor, whether or not it has a driver.
pub fn find_card(root: &Path, vendor: &str) -> Option<String> {
    let devices = fs::read_dir(root.join("sys/bus/pci/devices"));
    let card = devices.into_iter().flatten().flatten().find(|device| {
        let read = |name| line(&device.path().join(name)).unwrap_or_default();
        read("vendor") == vendor && GPU_CLASSES.iter().any(|c| read("class").starts_with(c))
    });
    Some(card?.file_name().display().to_string())
}

fn no_gpu(root: &Path, has_driver: bool) -> Finding {
    let Some(card) = find_card(root, AMD) else {
        return Level::Note
            .finding("this machine has no AMD GPU")
            .help("`wavescope record --virtual-gpu` runs HIP programs without one");
    };
    let card = format!("there is an AMD GPU at {card}");
    if has_driver {
        Level::Problem
            .finding(format!("{card}, but the driver offers you none"))
            .help(
                "in a batch job, ask for GPUs; otherwise read `sudo dmesg | grep -E 'amdgpu|kfd'`",
            )
    } else {
        Level::Problem
            .finding(format!("{card}, but the amdgpu driver is not loaded"))
            .help("run `sudo modprobe amdgpu`; if that fails, install AMD's firmware or driver")
    }
}

fn inaccessible(level: Level, file: &Path, cause: &io::Error, root: &Path) -> Finding {
    let remedy = match fs::metadata(file) {
        Err(_) => "start a container with --device /dev/kfd --device /dev/dri".into(),
        Ok(file) => match group_name(file.gid(), root) {
            Some(group) if file.gid() == 0 => format!("ask for a udev rule: it belongs to {group}"),
            Some(group) => format!("run `sudo usermod -aG {group} $USER`, and log in again"),
            None => format!("start a container with --group-add {}", file.gid()),
        },
    };
    let fact = format!("cannot open {}: {}", file.display(), without_errno(cause));
    level.finding(fact).help(remedy)
}

fn group_name(gid: u32, root: &Path) -> Option<String> {
    let groups = fs::read_to_string(root.join("etc/group")).ok()?;
    wavescope_system::machine::group_name(&groups, gid).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kfd::tests::root_with;

    #[test]
    fn each_stage_of_a_broken_set_up_has_its_own_remedy() {
        let gpu = |minor| format!("simd_count 4\ndrm_render_minor {minor}\n");
        let files = [
            ("sys/bus/pci/devices/0000:03:00.0/vendor", "0x1002\n"),
            ("sys/bus/pci/devices/0000:03:00.0/class", "0x120000\n"),
            ("TOPOLOGY/nodes/0/properties", "simd_count 0\n"),
            ("TOPOLOGY/nodes/1/properties", &gpu(128)),
            ("dev/kfd", ""),
            ("TOPOLOGY/nodes/2/properties", &gpu(129)),
            ("dev/dri/renderD129", ""),
        ];
        for (count, level, fact, remedy) in [
            (1, Level::Note, "no AMD GPU", "--virtual-gpu"),
            (2, Level::Problem, "0000:03:00.0", "modprobe amdgpu"),
            (3, Level::Problem, "offers you none", "dmesg"),
            (4, Level::Problem, "dev/kfd", "--device /dev/kfd"),
            (5, Level::Problem, "renderD128", "--device /dev/dri"),
            (7, Level::Note, "renderD128", "--device /dev/dri"),
        ] {
            let finding = examine(root_with(&files[..count]).path()).remove(0);
            let help = finding.remedy.as_deref().unwrap_or_default();
            assert!(finding.fact.contains(fact), "{finding:?}");
            assert!(
                finding.level == level && help.contains(remedy),
                "{finding:?}"
            );
        }
    }

    #[test]
    fn a_group_is_found_by_its_number() {
        let root = root_with(&[("etc/group", "video:x:44:a\nrender:x:109:\n")]);
        assert_eq!(group_name(109, root.path()).as_deref(), Some("render"));
        assert_eq!(group_name(4, root.path()), None);
    }
}
