//! What the virtual GPU costs apart from its interpreter: an empty launch, and standing idle.

use wavescope_testkit::{Build, vgpu};

fn main() {
    let program = Build::hip("tests/vgpu/programs/latency.hip").program();
    for gpus in ["gpus=1", "gpus=8"] {
        print!("{gpus}\n{}", vgpu(&program).vgpu_set(gpus).succeed().stdout);
    }
}
