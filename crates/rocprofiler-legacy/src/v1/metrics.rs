//! Which metrics a GPU has: the built-in ones, and those of the file that `ROCP_METRICS` names.

use std::collections::HashMap;
use std::ptr::null;
use std::sync::{Arc, Mutex};

use wavescope_counters::{Catalogue, Definition, Dimension, Hardware, Metric, Source, slots};
use wavescope_probe::lock;
use wavescope_rocm::counters;

use super::abi::{self, Info, error};
use crate::hsa::{self, Agent};
use crate::tool::{Failure, Result, lasting};

pub struct Gpu {
    pub node: u32,
    hardware: Hardware,
    catalogue: Catalogue,
}

impl Gpu {
    pub fn of(agent: Agent) -> Result<Arc<Self>> {
        let agents = hsa::agents()
            .ok_or_else(|| Failure(abi::NOT_INITIALIZED, "call hsa_init first".into()))?;
        let is_gpu = agents.contains(&agent) && agent.kind() == Some(hsa::GPU);
        let node = is_gpu.then(|| agent.node()).flatten();
        Self::at(node.ok_or_else(|| Failure(abi::INVALID_AGENT, "that agent is not a GPU".into()))?)
    }

    /// HSA's GPUs or, before it has started, the driver's.
    pub fn all() -> Result<Vec<Arc<Self>>> {
        let Some(agents) = hsa::agents() else {
            let nodes = (0..).map(|node| (node, counters::hardware(node)));
            let nodes = nodes.take_while(|(_, hardware)| *hardware != Hardware::default());
            let gpus = nodes.filter(|(_, hardware)| hardware.get("simd_count") != 0);
            return gpus.map(|(node, _)| Self::at(node)).collect();
        };
        agents
            .into_iter()
            .filter(|agent| agent.kind() == Some(hsa::GPU))
            .map(Self::of)
            .collect()
    }

    fn at(node: u32) -> Result<Arc<Self>> {
        static KNOWN: Mutex<Vec<Arc<Gpu>>> = Mutex::new(Vec::new());
        if let Some(gpu) = lock(&KNOWN).iter().find(|gpu| gpu.node == node) {
            return Ok(Arc::clone(gpu));
        }
        let hardware = counters::hardware(node);
        let catalogue = catalogue(&hardware.architecture())?;
        let gpu = Arc::new(Self {
            node,
            hardware,
            catalogue,
        });
        lock(&KNOWN).push(Arc::clone(&gpu));
        Ok(gpu)
    }

    /// Also whether the hardware counts it, so that its value is a whole number.
    pub fn metric(&self, name: &str) -> Result<(Metric, bool)> {
        let metric = self.hardware.metric(&self.catalogue, name).map_err(error)?;
        let definition = self.catalogue.get(name.split('[').next().unwrap_or(name));
        Ok((
            metric,
            definition.is_some_and(|found| matches!(found.source, Source::Event { .. })),
        ))
    }

    /// Those that can be counted here.
    pub fn list(&self) -> Vec<Info> {
        let mut instances = HashMap::new();
        let describe = |definition: &Definition| {
            let (metric, _) = self.metric(&definition.name).ok()?;
            let mut info = Info {
                agent_index: self.node,
                kind: abi::METRIC,
                name: lasting(&definition.name).as_ptr(),
                instances: 1,
                formula: null(),
                description: lasting(&definition.description).as_ptr(),
                block: null(),
                block_counters: 0,
            };
            match &definition.source {
                Source::Formula(text) | Source::LegacyFormula(text) => {
                    info.formula = lasting(text).as_ptr()
                }
                Source::Event { block, .. } => {
                    info.block = lasting(block).as_ptr();
                    info.block_counters = slots(block).unwrap_or(0) as u32;
                    info.instances = *instances
                        .entry(block.clone())
                        .or_insert_with(|| self.instances(&metric));
                }
            }
            Some(info)
        };
        self.catalogue
            .definitions()
            .iter()
            .filter_map(describe)
            .collect()
    }

    /// A missing aqlprofile library is no error until something is counted.
    fn instances(&self, metric: &Metric) -> u32 {
        let shape = metric
            .events
            .first()
            .and_then(|event| counters::shape(&self.hardware, event).ok());
        let found = shape
            .into_iter()
            .flatten()
            .find(|&(dimension, _)| dimension == Dimension::Instance);
        found.map_or(1, |(_, count)| count as u32)
    }
}

fn catalogue(architecture: &str) -> Result<Catalogue> {
    let path = std::env::var_os("ROCP_METRICS").filter(|path| !path.is_empty());
    Catalogue::with_files(architecture, path.as_slice())
        .map_err(|cause| error(format_args!("ROCP_METRICS: {cause}")))
}
