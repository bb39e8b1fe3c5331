//! The requested counters on one GPU: which of NVIDIA's metrics they need, and their values.

use wavescope_counters::{Catalogue, Metric, Values};
use wavescope_probe::{Audience, emit};
use wavescope_trace::{Counter, CounterId, Device, Reading, Value};

use super::chip::{Chip, Schedule, Scope};
use super::declare;
use crate::cupti::Cupti;
use crate::settings;

/// Read with the others where replay takes a kernel's own times away.
const KERNEL_TIME: &str = "gpu__time_duration.sum";

pub struct Plan {
    /// For each requested counter; `None` if this GPU lacks it.
    metrics: Vec<Option<Metric>>,
    /// NVIDIA's metrics, in the schedule's order.
    events: Vec<String>,
    pub schedule: Schedule,
}

/// What was read for one kernel or one interval.
#[derive(Default)]
pub struct Counts {
    /// For each requested counter. Those past the end are not available.
    values: Vec<Value>,
    pub kernel_ns: Option<u64>,
}

fn requested(scope: Scope) -> &'static [String] {
    let request = &settings::get().request;
    match scope {
        Scope::Kernel => &request.per_kernel,
        Scope::Device => &request.per_device,
    }
}

impl Plan {
    /// Also announces the counters.
    pub fn new(cupti: &'static Cupti, device: &Device, scope: Scope) -> Result<Self, String> {
        cupti.start_profiler()?;
        let chip_name = cupti.chip_name(device.id.0 as usize)?;
        let chip = Chip::new(cupti, chip_name, scope)?;
        let files = &settings::get().request.files;
        let catalogue = Catalogue::with_files(&device.architecture.to_string_lossy(), files);
        let catalogue = catalogue.map_err(|cause| cause.to_string())?;
        let compile = |name: &str| {
            let mut metric = catalogue.compile(name).map_err(|cause| cause.to_string())?;
            for event in &metric.events {
                let unit = chip.unit(&event.name)?;
                if event.name == metric.name {
                    metric.unit = unit;
                }
            }
            Ok::<_, String>(metric)
        };

        let (mut metrics, mut events) = (Vec::new(), Vec::new());
        for (id, name) in (0..).zip(requested(scope)) {
            let metric = compile(name).map_err(declare).ok();
            emit::definition(Counter {
                id: CounterId(id),
                name: name.as_str().into(),
                unit: metric.as_ref().map_or("", |metric| &metric.unit).into(),
            });
            metrics.push(metric);
        }
        events.extend(
            metrics
                .iter()
                .flatten()
                .flat_map(|m| &m.events)
                .map(|e| &*e.name),
        );
        if events.is_empty() {
            return Err("this GPU has none of them".into());
        }
        if scope == Scope::Kernel && chip.passes(&events)? > 1 {
            events.push(KERNEL_TIME);
        }
        events.sort_unstable();
        events.dedup();
        Ok(Self {
            schedule: chip.schedule(&events)?,
            events: events.into_iter().map(String::from).collect(),
            metrics,
        })
    }

    /// The counters of one range or sample of an image that CUPTI has filled.
    pub fn read(&self, image: &[u8], index: usize) -> Result<Counts, String> {
        let numbers = self.schedule.evaluate(image, index)?;
        let number = |name: &str| Some(numbers[self.events.iter().position(|e| e == name)?]);
        let value = |metric: &Metric| {
            let read = |event: &wavescope_counters::Event| {
                Values::scalar(number(&event.name).unwrap_or(f64::NAN))
            };
            metric.evaluate(read, |_| None).ok()?.total()
        };
        let values = self.metrics.iter().map(|m| m.as_ref().and_then(value));
        Ok(Counts {
            values: values.map(Value::new).collect(),
            kernel_ns: number(KERNEL_TIME)
                .filter(|&ns| ns > 0.0)
                .map(|ns| ns as u64),
        })
    }
}

impl Counts {
    /// Reports a reading of every counter, each like `reading`.
    pub fn report(&self, scope: Scope, audience: Audience, reading: &Reading) {
        for index in 0..requested(scope).len() {
            audience.activity(Reading {
                counter: CounterId(index as u32),
                value: self.values.get(index).copied().unwrap_or_default(),
                ..reading.clone()
            });
        }
    }
}
