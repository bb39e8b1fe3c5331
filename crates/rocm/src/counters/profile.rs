//! What to count on one GPU, and what to make of the readings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wavescope_counters::aqlprofile::Builder;
use wavescope_counters::{Catalogue, Dimension, Event, Hardware, Metric, Values, fits};
use wavescope_probe::libraries;

use super::{Error, aqlprofile, builtin};
use crate::hsa;

/// The driver's description of the GPU with this number in its topology.
pub fn hardware(node: u32) -> Hardware {
    let file = format!("/sys/class/kfd/kfd/topology/nodes/{node}/properties");
    Hardware::parse(&std::fs::read_to_string(file).unwrap_or_default())
}

/// The library beside the program's own HSA belongs with it, so that one comes first.
fn builder(hardware: &Hardware) -> Result<Builder, Error> {
    use std::os::unix::ffi::OsStrExt;
    let runtimes = libraries::paths(hsa::LIBRARY);
    let homes = runtimes
        .iter()
        .filter_map(|path| Path::new(std::ffi::OsStr::from_bytes(path.as_bytes())).parent());
    let search_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let system = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64"].map(PathBuf::from);
    let directories = homes.map(PathBuf::from);
    let directories = directories
        .chain(std::env::split_paths(&search_path))
        .chain(system);
    Ok(Builder::choose(hardware, &Vec::from_iter(directories))?)
}

/// The places in which a GPU counts an event.
pub fn shape(hardware: &Hardware, event: &Event) -> Result<Vec<(Dimension, usize)>, Error> {
    match builder(hardware)? {
        Builder::Builtin => builtin::shape(hardware, event),
        Builder::Library(file) => aqlprofile::Gpu::open(&file, hardware)?.shape(event),
    }
}

/// Metrics that one GPU can count at once.
#[derive(Debug)]
pub struct Profile {
    /// The GPU's number in the driver's topology.
    pub node: u32,
    /// In the order of the values.
    pub metrics: Vec<Metric>,
    pub(super) hardware: Hardware,
    pub(super) builder: Builder,
    /// No two are the same event of one block.
    pub(super) events: Vec<Event>,
}

/// What the hardware counted, for each of a profile's events.
#[derive(Clone, Debug)]
pub struct Readings(pub(super) Vec<Values>);

impl Readings {
    /// What was counted after `earlier` was read. A counter that has wrapped is not available.
    pub fn since(&self, earlier: &Self) -> Self {
        let step = |(now, then): (&f64, &f64)| if now >= then { now - then } else { f64::NAN };
        let steps = self.0.iter().zip(&earlier.0).map(|(now, then)| {
            let data = now.data().iter().zip(then.data()).map(step);
            Values::new(now.shape().to_vec(), data.collect())
        });
        Self(steps.collect())
    }
}

fn is_same(a: &Event, b: &Event) -> bool {
    (&a.block, a.number, a.accumulation) == (&b.block, b.number, b.accumulation)
}

impl Profile {
    /// Fails if the metrics do not fit one pass, or nothing can write the commands for them.
    pub fn new(node: u32, metrics: Vec<Metric>) -> Result<Arc<Self>, Error> {
        fits(&metrics)?;
        let hardware = hardware(node);
        // Where there is room, a counter that cannot be zero shows whether the others can be trusted.
        let catalogue = Catalogue::builtin(&hardware.architecture());
        let witnesses = ["SQ_WAVES", "GRBM_COUNT"].map(|name| hardware.metric(&catalogue, name));
        let mut witnesses: Vec<_> = witnesses.into_iter().flatten().collect();
        witnesses.retain(|witness| fits(metrics.iter().chain([witness])).is_ok());
        let mut events: Vec<Event> = Vec::new();
        for event in metrics.iter().chain(&witnesses).flat_map(|m| &m.events) {
            if !events.iter().any(|other| is_same(other, event)) {
                events.push(event.clone());
            }
        }
        Ok(Arc::new(Self {
            node,
            metrics,
            builder: builder(&hardware)?,
            hardware,
            events,
        }))
    }

    /// Each metric's values, from a whole device's readings.
    pub fn evaluate(&self, readings: &Readings) -> Result<Vec<Values>, Error> {
        self.check(readings, |event| event.name == "GRBM_COUNT")?;
        let read = |wanted: &Event| {
            let index = self.events.iter().position(|event| is_same(event, wanted));
            let found = index.and_then(|index| readings.0.get(index));
            found.map_or(Values::scalar(f64::NAN), Values::clone)
        };
        let evaluate = |metric: &Metric| metric.evaluate(read, |name| self.hardware.constant(name));
        Ok(self
            .metrics
            .iter()
            .map(evaluate)
            .collect::<Result<_, _>>()?)
    }

    pub(super) fn evaluate_kernel(&self, readings: &Readings) -> Result<Vec<Values>, Error> {
        self.check(readings, Event::is_never_zero)?;
        self.evaluate(readings)
    }

    fn check(&self, readings: &Readings, is_never_zero: fn(&Event) -> bool) -> Result<(), Error> {
        let mut all = self.events.iter().zip(&readings.0);
        match all.find(|(event, values)| is_never_zero(event) && values.total() == Some(0.0)) {
            None => Ok(()),
            Some((event, _)) => Err(Error::Refused(format!(
                "{} read 0, which it cannot be, so the GPU was not counting. On a Radeon, write \
                 profile_standard to /sys/class/drm/card*/device/power_dpm_force_performance_level; \
                 otherwise stop any other profiler or monitor that uses the counters",
                event.name
            ))),
        }
    }
}
