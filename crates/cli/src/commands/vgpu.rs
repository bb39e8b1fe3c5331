//! `wavescope vgpu`

use anyhow::Result;

use crate::launch::{Exit, Launch, ProgramArgs};
use crate::libraries::Libraries;
use crate::virtual_gpu::{self, SettingArgs};

/// Run a program on the virtual AMD GPU, without recording it
///
/// The program's own HIP and HSA libraries run, and its kernels are interpreted. Their times say
/// nothing of real hardware. `wavescope record --virtual-gpu` also records.
#[derive(clap::Args)]
#[command(override_usage = "wavescope vgpu [OPTIONS] -- PROGRAM [ARGS]...")]
pub struct Args {
    /// How many GPUs the program sees
    #[arg(long, value_name = "N", default_value_t = 1)]
    gpus: u32,

    #[command(flatten)]
    settings: SettingArgs,

    #[command(flatten)]
    program: ProgramArgs,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut launch = Launch::new(&args.program)?;
    let machine = args.settings.machine(args.gpus)?;
    virtual_gpu::attach(&mut launch, &machine, &Libraries::locate()?);
    Ok(launch.spawn()?.wait()?)
}
