//! `wavescope devices`

use serde_json::json;
use wavescope_testkit::{stack, vgpu, wavescope, wavescope_path};

#[test]
fn virtual_gpus_are_listed_with_their_identity() {
    let command = wavescope().args(["devices", "--virtual-gpu=2"]);
    let devices = command.clone().arg("--json").succeed().json();
    assert_eq!(devices.as_array().unwrap().len(), 2);
    let second = json!({
        "index": 1, "vendor": "AMD", "name": "mi210", "architecture": "gfx90a",
        "pci_address": "0000:20:00.0", "uuid": "GPU-7667707500002000", "virtual": true,
        "compute_units": 104, "wave_size": 64, "clock_mhz": 1700, "memory_bytes": 64u64 << 30,
    });
    assert_eq!(devices[1], second);
    assert_eq!(
        command.succeed().stdout,
        "GPU  name             arch    units    memory  PCI address   UUID\n  \
           0  mi210 (virtual)  gfx90a    104  64.0 GiB  0000:10:00.0  GPU-7667707500001000\n  \
           1  mi210 (virtual)  gfx90a    104  64.0 GiB  0000:20:00.0  GPU-7667707500002000\n"
    );
}

#[test]
fn the_drivers_own_files_give_the_same_list() {
    let direct = wavescope().args(["devices", "--virtual-gpu=3"]).succeed();
    let inside = vgpu(wavescope_path()).arg("devices").vgpu_set("gpus=3");
    assert_eq!(inside.succeed().stdout, direct.stdout);
}

#[test]
fn a_virtual_setting_without_the_virtual_gpu_is_refused() {
    let output = wavescope().arg("devices").vgpu_set("gpus=2").exit_with(2);
    output.assert_stderr_has("--virtual-gpu");
}

#[test]
#[ignore = "needs ROCm: run `cargo xtask test`"]
fn the_runtime_agrees_on_names_and_identities() {
    let command = wavescope().args(["devices", "--virtual-gpu=2", "--json"]);
    let rocminfo = vgpu(&stack().rocminfo).vgpu_set("gpus=2").succeed();
    for device in command.succeed().json().as_array().unwrap() {
        for key in ["uuid", "architecture"] {
            rocminfo.assert_stdout_has(device[key].as_str().unwrap());
        }
    }
}
