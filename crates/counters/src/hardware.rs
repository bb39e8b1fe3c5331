//! What an AMD GPU's entry in the driver's topology says about its counters.

use std::collections::BTreeMap;

use crate::{Accumulation, Catalogue, Error, Event, Metric, fits};

/// The properties that formulas may use.
const CONSTANTS: &str = "array_count caches_count cpu_core_id_base cpu_cores_count \
    cu_per_simd_array device_id domain drm_render_minor gds_size_in_kb gfx_target_version hive_id \
    io_links_count lds_size_in_kb location_id max_engine_clk_ccompute max_engine_clk_fcompute \
    max_slots_scratch_cu max_waves_per_simd mem_banks_count num_cp_queues num_gws num_sdma_engines \
    num_sdma_queues_per_engine num_sdma_xgmi_engines num_xcc simd_arrays_per_engine simd_count \
    simd_id_base simd_per_cu vendor_id wave_front_size XCC_NUM LDS_BANKS";

pub(crate) fn is_constant(name: &str) -> bool {
    CONSTANTS.split(' ').any(|constant| constant == name)
}

/// A `properties` file of the topology: lines of a name and a number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hardware(BTreeMap<String, u64>);

impl Hardware {
    /// Lines of another form are passed over.
    pub fn parse(text: &str) -> Self {
        let entry = |line: &str| {
            let (name, value) = line.split_once(' ')?;
            Some((name.to_string(), value.trim().parse().ok()?))
        };
        Self(text.lines().filter_map(entry).collect())
    }

    /// A property, or zero if the driver does not state it.
    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// All of them, by name.
    pub fn properties(&self) -> impl Iterator<Item = (&String, &u64)> {
        self.0.iter()
    }

    /// The value of a name in a formula.
    pub fn constant(&self, name: &str) -> Option<f64> {
        let value = match name {
            "num_xcc" | "XCC_NUM" => self.get("num_xcc").max(1),
            "LDS_BANKS" => 32,
            _ => *self.0.get(name)?,
        };
        Some(value as f64)
    }

    /// 90010 is gfx90a. Kernels before 5.15 do not state a version, and then it is empty.
    pub fn architecture(&self) -> String {
        let version = self.get("gfx_target_version");
        let (major, minor, stepping) = (version / 10_000, version / 100 % 100, version % 100);
        match version {
            0 => String::new(),
            _ => format!("gfx{major}{minor:x}{stepping:x}"),
        }
    }

    /// Whether it is a virtual GPU.
    pub fn is_virtual(&self) -> bool {
        self.get("wavescope_virtual") != 0
    }

    /// A virtual GPU lists what it models, as `wavescope_event_BLOCK_NUMBER 1`.
    fn counts(&self, event: &Event) -> bool {
        let Event { block, number, .. } = event;
        !self.is_virtual()
            || self.get(&format!("wavescope_event_{block}_{number}")) != 0
                && event.accumulation == Accumulation::None
    }

    /// Compiles a counter, if this GPU can read all that it needs at once.
    pub fn metric(&self, catalogue: &Catalogue, name: &str) -> Result<Metric, Error> {
        let metric = catalogue.compile(name)?;
        if let Some(event) = metric.events.iter().find(|event| !self.counts(event)) {
            return Err(Error::NotModelled {
                event: event.name.clone(),
                name: metric.name,
            });
        }
        fits([&metric])?;
        Ok(metric)
    }
}
