//! NVIDIA's driver, its GPUs, and CUPTI, through which they are traced.

use std::env;
use std::path::Path;

use wavescope_cuda::driver::Driver;
use wavescope_cuda::settings::INJECTION_VARIABLE;

use super::driver::find_card;
use super::{Finding, Level};

const NVIDIA: &str = "0x10de";
const MASK: &str = "CUDA_VISIBLE_DEVICES";

/// `root` is where to look for a card if there is no driver to ask.
pub fn examine(root: &Path) -> Vec<Finding> {
    let card = find_card(root, NVIDIA);
    let driver = match Driver::open() {
        Ok(driver) => driver,
        Err(cause) => return vec![no_driver(card, &cause)],
    };
    // The driver's library is often installed where there is no GPU to use it.
    let failure = if card.is_some() {
        Level::Problem
    } else {
        Level::Note
    };
    if let Err(cause) = driver.start() {
        let finding = failure.finding(format!("CUDA does not start: {cause}"));
        return vec![finding.help("run `nvidia-smi`; after a driver's upgrade, reboot")];
    }

    let (major, minor) = driver.cuda_version();
    let path = driver.path().to_string_lossy();
    let mut findings = vec![Level::Ok.finding(format!("driver for CUDA {major}.{minor}: {path}"))];
    let devices = driver.devices();
    findings.extend(devices.iter().map(|device| {
        let (name, architecture) = (&device.name, &device.architecture);
        Level::Ok.finding(format!("{name} ({architecture}) at {}", device.pci_address))
    }));
    if let Some(mask) = env::var_os(MASK) {
        let fact = format!("{MASK}={} limits the GPUs that CUDA sees", mask.display());
        findings.push(Level::Note.finding(fact));
    }
    if devices.is_empty() {
        let finding = failure.finding("the driver offers you no GPU");
        findings
            .push(finding.help("in a batch job, ask for GPUs; start a container with --gpus all"));
        return findings;
    }
    findings.push(cupti());
    if let Some(tool) = env::var_os(INJECTION_VARIABLE).filter(|tool| !tool.is_empty()) {
        let fact = format!(
            "{INJECTION_VARIABLE} names {}; if that uses CUPTI, it gets the data",
            tool.display()
        );
        findings.push(
            Level::Note
                .finding(fact)
                .help("unset it to record with Wavescope"),
        );
    }
    findings
}

fn no_driver(card: Option<String>, cause: &str) -> Finding {
    let Some(card) = card else {
        return Level::Note.finding("this machine has no NVIDIA GPU");
    };
    let fact = format!("there is an NVIDIA GPU at {card}, but no CUDA driver ({cause})");
    let remedy = "to use it, install NVIDIA's driver; start a container with --gpus all";
    // It may be there only for the display.
    Level::Note.finding(fact).help(remedy)
}

fn cupti() -> Finding {
    match wavescope_cuda::find_cupti() {
        Ok(found) => {
            Level::Ok.finding(format!("CUPTI {}: {}", found.version, found.path.display()))
        }
        Err(faults) => {
            let fact = format!(
                "{}; only programs that bring their own, as PyTorch and JAX do, can be traced",
                faults.cause()
            );
            Level::Problem
                .finding(fact)
                .help(wavescope_cuda::CUPTI_REMEDY)
        }
    }
}
