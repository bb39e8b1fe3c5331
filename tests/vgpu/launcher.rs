//! The preloaded library in programs that have nothing to do with ROCm.

use wavescope_testkit::{Run, vgpu};

fn shell(script: &str) -> Run {
    vgpu("sh").args(["-c", script])
}

#[test]
fn a_shell_sees_the_topology_under_both_names() {
    let script = "ls /sys/class/kfd/kfd/topology/nodes
                  grep wavescope_virtual /sys/devices/virtual/kfd/kfd/topology/nodes/2/properties";
    let output = shell(script).vgpu_set("gpus=2").succeed();
    assert_eq!(output.stdout, "0\n1\n2\nwavescope_virtual 1\n");
}

#[test]
fn only_the_configured_devices_exist() {
    let script = "for file in kfd dri/renderD128 dri/renderD129; do
                      test -c /dev/$file && true < /dev/$file && echo $file
                  done; true";
    assert_eq!(shell(script).succeed().stdout, "kfd\ndri/renderD128\n");
}

#[test]
fn a_program_without_gpu_work_gets_no_thread_and_no_message() {
    let output = shell("true < /dev/kfd; ls /proc/$$/task | wc -l; exit 3").exit_with(3);
    assert_eq!((&*output.stdout, &*output.stderr), ("1\n", ""));
}

#[test]
fn a_file_size_limit_is_reported_and_kills_nothing() {
    let output = shell("ulimit -f 1000; true < /dev/kfd || exit 4").exit_with(4);
    output.assert_stderr_has("ulimit -f unlimited");
}
