//! The check of a counter whose value follows from each launch's geometry.

use std::collections::HashMap;

use wavescope_trace::Event;

use super::evidence::{Evidence, symbol};
use super::{NO_COUNTERS, counts};
use crate::{Check, Recorded, Vendor, Visit};

/// What the counted run has to read. Every GPU of both vendors has it.
pub const COUNTER: &str = "waves";

/// The check of one GPU in the run that is counted.
pub fn waves(vendor: Vendor, recorded: &Recorded, visit: &Visit) -> Check {
    let evidence = Evidence::gather(vendor, recorded, visit);
    let device = recorded.device(visit.gpu);
    let readings = recorded.activity.iter().filter_map(|event| match event {
        Event::Reading(reading) if reading.device == device.map(|device| device.id) => {
            Some((reading.kernel?, reading.value.get()?))
        }
        _ => None,
    });
    let values: HashMap<_, _> = readings.collect();
    let mut caveats = recorded.caveats.iter();
    if let Some(cause) = caveats.find(|it| it.topic == NO_COUNTERS && values.is_empty()) {
        return Check::skipped(COUNTER, &cause.message);
    }
    if visit.wrong_words > 0 {
        return Check {
            name: COUNTER,
            ..counts::results(&evidence)
        };
    }

    // A Radeon runs waves of either size, as the kernel was compiled.
    let compiled = evidence
        .kernels()
        .find_map(|it| symbol(recorded, it)?.wave_size);
    let wave_size = compiled
        .or(device.map(|it| it.wave_size))
        .unwrap_or_default();
    let right: Vec<_> = evidence
        .launches()
        .map(|(_, grid)| grid.waves(wave_size))
        .collect();
    let what = format!("kernels with {} waves", right.iter().sum::<u32>());
    let right: Vec<_> = right.iter().map(u32::to_string).collect();
    let found = evidence.kernels().map(|kernel| {
        let value = kernel.key.and_then(|key| values.get(&key));
        value.map_or("no value".into(), f64::to_string)
    });
    counts::each(COUNTER, &what, &right, &Vec::from_iter(found))
}
