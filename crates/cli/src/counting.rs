//! The counters that this machine's GPUs offer.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use wavescope_counters::{Catalogue, Error, Hardware, Metric};
use wavescope_cuda::{Chip, Scope};
use wavescope_vgpu::Machine;

use crate::error::Remedy;
use crate::gpus;

/// `--counter-file`.
#[derive(clap::Args)]
pub struct CounterFileArgs {
    /// Add the counters defined in this file, in AMD's YAML or metrics.xml; may be repeated
    #[arg(long = "counter-file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

/// A GPU, which may stand for all of its architecture.
pub struct Model {
    /// Their counters.
    pub catalogue: Catalogue,
    /// The first one's properties; none for NVIDIA's.
    pub hardware: Hardware,
    /// For NVIDIA's, their own metrics, or why those are not known.
    pub chip: Option<Result<Chip, String>>,
}

impl Model {
    /// `device` is the vendor's number for one of them, if any is at hand.
    pub fn new(
        catalogue: Catalogue,
        hardware: Hardware,
        device: Option<u32>,
        scope: Scope,
    ) -> Self {
        let architecture = catalogue.architecture();
        let is_nvidia = catalogue.is_nvidia();
        Self {
            chip: is_nvidia.then(|| Chip::find(architecture, device, scope)),
            catalogue,
            hardware,
        }
    }

    /// Checks that an NVIDIA GPU can read these counters at once. Others are left to `plan`.
    pub fn fit_one_pass(&self, names: &[String]) -> Result<bool> {
        let Some(Ok(chip)) = &self.chip else {
            return Ok(true);
        };
        let metrics: Vec<_> = names.iter().flat_map(|name| self.metric(name)).collect();
        let events = metrics.iter().flat_map(|metric| &metric.events);
        let events: Vec<_> = events.map(|event| &*event.name).collect();
        Ok(events.is_empty() || chip.passes(&events).map_err(Error::Native)? == 1)
    }

    /// A counter, if these GPUs can read it.
    pub fn metric(&self, name: &str) -> Result<Metric, Error> {
        let metric = self.hardware.metric(&self.catalogue, name)?;
        if let Some(Ok(chip)) = &self.chip {
            for event in &metric.events {
                chip.unit(&event.name).map_err(Error::Native)?;
            }
            let events: Vec<_> = metric.events.iter().map(|event| &*event.name).collect();
            if chip.scope == Scope::Device && chip.passes(&events).is_ok_and(|passes| passes > 1) {
                return Err(Error::Native(format!(
                    "{name} takes several passes, so it can be read only with --counters"
                )));
            }
        }
        Ok(metric)
    }
}

/// One of [`gpus`] for each architecture.
pub fn models(machine: Option<&Machine>, files: &[PathBuf], scope: Scope) -> Result<Vec<Model>> {
    let mut gpus = gpus(machine, files, scope)?;
    gpus.sort_by(|a, b| a.catalogue.architecture().cmp(b.catalogue.architecture()));
    gpus.dedup_by(|a, b| a.catalogue.architecture() == b.catalogue.architecture());
    Ok(gpus)
}

/// The GPUs of the virtual `machine`, or else of the real one. It is an error if there is none.
pub fn gpus(machine: Option<&Machine>, files: &[PathBuf], scope: Scope) -> Result<Vec<Model>> {
    let amd = gpus::amd(machine).into_iter();
    let mut gpus: Vec<_> = amd.map(|node| (node.device, node.properties)).collect();
    let nvidia = gpus::nvidia(machine).into_iter();
    gpus.extend(nvidia.map(|device| (device, Hardware::default())));
    if gpus.is_empty() {
        return Err(anyhow!("no GPU was found"))
            .context("there are no counters")
            .remedy("`wavescope doctor` says why; --virtual-gpu needs none");
    }
    let model = |(device, hardware): (wavescope_trace::Device, _)| {
        let catalogue = Catalogue::with_files(&device.architecture.to_string_lossy(), files)?;
        Ok(Model::new(catalogue, hardware, device.index, scope))
    };
    gpus.into_iter().map(model).collect()
}
