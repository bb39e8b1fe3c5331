//! Large programs of other people's, which `cargo xtask test --opt-in` installs.

use wavescope_testkit::record;

/// Blender opens the machine's HIP with `dlopen`, whichever stack was chosen.
#[test]
#[ignore = "needs Blender: run `cargo xtask test --opt-in`"]
fn blender_lists_the_virtual_gpu_while_it_is_recorded() {
    let script = "import _cycles; print(_cycles.available_devices('HIP'))";
    let blender = record("blender").args(["-b", "--python-expr", script]);
    let recording = blender.option("--trace=hip").trace();
    recording.output.assert_stdout_has("'HIP'");
    let calls = recording.texts("SELECT DISTINCT name FROM calls");
    for call in ["hipInit", "hipDeviceGetName"] {
        assert!(calls.iter().any(|name| name == call), "{calls:?}");
    }
}
