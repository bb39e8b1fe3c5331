//! Choosing the virtual GPU on the command line, and putting a program on it.

use std::fmt::Write;

use anyhow::Result;
use wavescope_vgpu::{Config, Machine, SETTINGS};

use crate::launch::Launch;
use crate::libraries::Libraries;

/// `--virtual-gpu[=N]` and `--vgpu-set`, for commands that use the real GPUs unless told otherwise.
#[derive(clap::Args, Debug)]
#[command(mut_arg("vgpu_set", |arg| arg.requires("virtual_gpu")))]
pub struct VirtualGpuArgs {
    /// Use N virtual AMD GPUs (1 if N is left out) in place of the machine's own
    #[arg(
        long,
        value_name = "N",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "1"
    )]
    virtual_gpu: Option<u32>,

    #[command(flatten)]
    settings: SettingArgs,
}

impl VirtualGpuArgs {
    /// The virtual machine, if one was asked for. Keep it until the program has ended.
    pub fn machine(&self) -> Result<Option<Machine>> {
        let machine = self.virtual_gpu.map(|gpus| self.settings.machine(gpus));
        machine.transpose()
    }
}

/// `--vgpu-set`.
#[derive(clap::Args, Debug)]
pub struct SettingArgs {
    /// Change a setting of the virtual GPU; may be repeated. --help lists the settings
    #[arg(long, value_name = "KEY=VALUE", long_help = settings_help())]
    vgpu_set: Vec<String>,
}

impl SettingArgs {
    /// A virtual machine with these settings. Keep it until the program has ended.
    pub fn machine(&self, gpus: u32) -> Result<Machine> {
        let mut config = Config::default();
        config.set(&format!("gpus={gpus}"))?;
        for setting in &self.vgpu_set {
            config.set(setting)?;
        }
        Ok(Machine::create(&config)?)
    }
}

fn settings_help() -> String {
    let mut help = String::from("Change a setting of the virtual GPU; may be repeated\n");
    for setting in SETTINGS {
        let spelling = format!("{}={}", setting.key, setting.value);
        write!(help, "\n{spelling:<19} {}", setting.help).expect("a string takes any text");
    }
    help
}

/// Makes the program see `machine`'s GPUs in place of the real ones.
pub fn attach(launch: &mut Launch, machine: &Machine, libraries: &Libraries) {
    launch.preload(&libraries.vgpu());
    for (name, value) in machine.environment() {
        launch.env(name, value);
    }
}
