//! `cargo xtask demo`: builds the example, records it and prints the summary.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use wavescope_testkit::{Stack, repository};

use crate::setup::{conda, stacks};
use crate::shell::{Shell, cargo, say, which};

const EXAMPLE: &str = "examples/heat.hip";
/// Where everything that the demo makes goes, relative to the repository.
const DIR: &str = "target/demo";

#[derive(clap::Args)]
pub struct Args {
    /// Use this ROCm stack, even if the machine has its own ROCm
    #[arg(long, value_name = "NAME")]
    rocm: Option<String>,

    /// Use the virtual GPU, even if the machine has an AMD GPU
    #[arg(long)]
    virtual_gpu: bool,
}

pub fn run(args: &Args) -> Result<()> {
    // Paths stay relative, so that the commands that are shown can be typed again.
    env::set_current_dir(repository())?;
    let hipcc = hipcc(args.rocm.as_deref())?;

    say(format!("Building Wavescope and installing it into {DIR}"));
    let mut install = cargo("run");
    install.args(["--release", "--package=wavescope", "--"]);
    install.args(["install", "--prefix", DIR]).run()?;
    let wavescope = format!("{DIR}/bin/wavescope");

    let mut gpu_option = args.virtual_gpu.then_some("--virtual-gpu");
    let mut archs = architectures(&wavescope, gpu_option)?;
    if archs.is_empty() {
        say("This machine has no AMD GPU, so the example will run on the virtual one");
        gpu_option = Some("--virtual-gpu");
        archs = architectures(&wavescope, gpu_option)?;
    }

    let (program, trace) = (format!("{DIR}/heat"), format!("{DIR}/heat.wscope"));
    let mut compile = Command::new(hipcc);
    compile.args(archs.iter().map(|arch| format!("--offload-arch={arch}")));
    compile.args(["-O2", "-std=c++17", EXAMPLE, "-o", &program]);
    compile.args([format!("-I{DIR}/include"), format!("-L{DIR}/lib")]);
    show(compile.arg("-lroctx64"))?;

    let mut record = Command::new(&wavescope);
    record.arg("record").args(gpu_option);
    show(record.args(["--quiet", "--force", "-o", &trace, "--", &program]))?;
    show(Command::new(&wavescope).args(["summary", &trace]))?;

    println!(
        "\nNext, look at the timeline or ask a question:\n  \
         {wavescope} export {trace} --format perfetto -o heat.pftrace\n  \
         {wavescope} sql {trace} -q 'SELECT name, count(*) FROM kernels GROUP BY name'"
    );
    Ok(())
}

/// The machine's own HIP compiler, or else that of a stack that is set up for the purpose.
fn hipcc(stack: Option<&str>) -> Result<PathBuf> {
    let prefix = env::var_os("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into());
    let installed = Some(Path::new(&prefix).join("bin/hipcc")).filter(|path| path.is_file());
    let name = match (stack, which("hipcc").or(installed)) {
        (Some(name), _) => name,
        (None, Some(hipcc)) => {
            say(format!("Using this machine's ROCm: {}", hipcc.display()));
            return Ok(hipcc);
        }
        (None, None) if conda::client().is_some() => "6.3",
        (None, None) => "5.7",
    };
    stacks::ensure(name)?;
    Ok(Stack::dir(name).join("hipcc"))
}

/// The architectures of the AMD GPUs that `wavescope devices` lists.
fn architectures(wavescope: &str, option: Option<&str>) -> Result<BTreeSet<String>> {
    let mut command = Command::new(wavescope);
    let listing = command.args(["devices", "--json"]).args(option).read()?;
    let devices: Vec<Value> = serde_json::from_str(&listing).context("wavescope devices")?;
    let amd = devices.iter().filter(|device| device["vendor"] == "AMD");
    let names = amd.filter_map(|device| device["architecture"].as_str());
    Ok(names.map(Into::into).collect())
}

/// Prints a command as it would be typed, and runs it.
fn show(command: &mut Command) -> Result<()> {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    println!("\n$ {}", words.join(" "));
    command.run()
}
