//! Sums of counters and samples, for each kernel and each GPU.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use wavescope_trace::{
    CounterId, Device, DeviceId, Kernel, Reading, Samples, SiteId, SymbolId, Text,
};

use super::durations::Durations;
use super::roofline::{Roofline, roofline};
use super::tally::Totals;
use crate::limits::{self, Occupancy, Shape};
use crate::{Caveat, Extent, Gpus, TracedProcess};

/// The readings of one counter.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    total: f64,
    available: u64,
    unavailable: u64,
}

impl Sum {
    fn merge(&mut self, other: Self) {
        self.total += other.total;
        self.available += other.available;
        self.unavailable += other.unavailable;
    }

    fn row(self, (name, unit): (String, String)) -> CounterRow {
        let total = (self.available > 0).then_some(self.total);
        CounterRow {
            name,
            unit,
            readings: self.available,
            unavailable: self.unavailable,
            total,
            mean: total.map(|total| total / self.available as f64),
        }
    }
}

/// The launches of one kernel in one process.
#[derive(Clone, Copy, Default)]
pub struct Launches {
    pub durations: Durations,
    /// Those that counters were read for.
    counted: Durations,
    /// The length, shape and device of the longest, which stands for all.
    longest: Option<(u64, Shape, Option<DeviceId>)>,
    /// The length from which a launch is longer than that.
    to_beat: u64,
}

impl Launches {
    #[inline(always)]
    pub fn add(&mut self, kernel: &Kernel) {
        if kernel.key.is_some() {
            self.counted.add(kernel.work.span);
        }
        self.durations.add(kernel.work.span);
        self.compare(kernel.work.span.duration().unwrap_or(0), || kernel.clone());
    }

    /// Adds one that finished and was not counted. The rest of the kernel is seldom needed.
    #[inline(always)]
    pub fn add_plain(&mut self, length: u64, kernel: impl FnOnce() -> Kernel) {
        self.durations.add_length(length);
        self.compare(length, kernel);
    }

    #[inline(always)]
    fn compare(&mut self, length: u64, kernel: impl FnOnce() -> Kernel) {
        if length >= self.to_beat {
            std::hint::cold_path();
            let kernel = kernel();
            self.longest = Some((length, (&kernel).into(), kernel.work.device));
            self.to_beat = length.saturating_add(1);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        self.counted.merge(&other.counted);
        if other.to_beat > self.to_beat {
            (self.longest, self.to_beat) = (other.longest, other.to_beat);
        }
    }
}

/// The readings and samples of one process.
#[derive(Default)]
pub struct Counted {
    kernels: HashMap<(Option<SymbolId>, CounterId), Sum>,
    devices: HashMap<(Option<DeviceId>, CounterId), Sum>,
    /// The time that each device's readings cover.
    extents: HashMap<Option<DeviceId>, Extent>,
    pub samples: HashMap<(SiteId, Text), u64>,
}

impl Counted {
    pub fn merge(&mut self, other: Self) {
        for (key, sum) in other.kernels {
            self.kernels.entry(key).or_default().merge(sum);
        }
        for (key, sum) in other.devices {
            self.devices.entry(key).or_default().merge(sum);
        }
        for (device, extent) in other.extents {
            self.extents.entry(device).or_default().merge(extent);
        }
        for (key, more) in other.samples {
            let count = self.samples.entry(key).or_default();
            *count = count.saturating_add(more);
        }
    }

    pub fn add_reading(&mut self, reading: &Reading) {
        let sum = match reading.kernel {
            Some(_) => self
                .kernels
                .entry((reading.symbol, reading.counter))
                .or_default(),
            None => self
                .devices
                .entry((reading.device, reading.counter))
                .or_default(),
        };
        for time in reading.span.start.into_iter().chain(reading.span.end) {
            self.extents.entry(reading.device).or_default().cover(time);
        }
        let value = reading.value.get();
        sum.merge(Sum {
            total: value.unwrap_or(0.0),
            available: value.is_some().into(),
            unavailable: value.is_none().into(),
        });
    }

    pub fn add_samples(&mut self, samples: &Samples) {
        let count = self
            .samples
            .entry((samples.site, samples.stall.clone()))
            .or_default();
        *count = count.saturating_add(samples.count);
    }
}

/// All readings of one counter, for one kernel or one GPU.
#[derive(Clone, Debug, Serialize)]
pub struct CounterRow {
    /// The counter's name.
    pub name: String,
    /// Its unit; may be empty.
    pub unit: String,
    /// How many have a value.
    pub readings: u64,
    /// How many have none.
    pub unavailable: u64,
    /// The sum of the values.
    pub total: Option<f64>,
    /// Their mean.
    pub mean: Option<f64>,
}

/// Gathers one kernel's figures from all processes.
#[derive(Default)]
pub struct Figures<'a> {
    counted: Durations,
    longest: Option<(u64, Option<Occupancy>, Option<&'a Device>)>,
    sums: BTreeMap<(String, String), Sum>,
}

fn title(process: &TracedProcess, counter: CounterId) -> (String, String) {
    match process.counters.get(&counter) {
        Some(counter) => (counter.name.to_string(), counter.unit.to_string()),
        None => ("(unknown counter)".into(), String::new()),
    }
}

impl<'a> Figures<'a> {
    pub fn add(
        &mut self,
        (process, totals): (&'a TracedProcess, &Totals),
        symbol: Option<SymbolId>,
        launches: &Launches,
    ) {
        self.counted.merge(&launches.counted);
        for &counter in process.counters.keys() {
            if let Some(&sum) = totals.counted.kernels.get(&(symbol, counter)) {
                self.sums
                    .entry(title(process, counter))
                    .or_default()
                    .merge(sum);
            }
        }
        if let Some((length, shape, device)) = launches.longest
            && self.longest.is_none_or(|(longest, ..)| length > longest)
        {
            let device = device.and_then(|id| process.devices.get(&id));
            let known = device.zip(symbol.and_then(|id| process.symbols.get(&id)));
            let occupancy = known.and_then(|(gpu, symbol)| limits::occupancy(gpu, symbol, shape));
            self.longest = Some((length, occupancy, device));
        }
    }

    pub fn finish(self) -> (Option<Occupancy>, Vec<CounterRow>, Option<Roofline>) {
        let (_, occupancy, device) = self.longest.unwrap_or_default();
        let rows: Vec<_> = (self.sums.into_iter().map(|(title, sum)| sum.row(title))).collect();
        let roofline = roofline(&rows, self.counted.statistics(0).mean_ns, device);
        (occupancy, rows, roofline)
    }
}

/// The device-wide counters of each of `gpus`.
pub fn device_rows(
    processes: &[(&TracedProcess, &Totals)],
    gpus: &Gpus,
    caveats: &mut Vec<Caveat>,
) -> Vec<Vec<CounterRow>> {
    let mut readers = Vec::new();
    for &(process, totals) in processes {
        for (&device, extent) in &totals.counted.extents {
            let place = device.and_then(|device| gpus.place(process, device));
            let times = extent
                .bounds()
                .map(|times| times.map(|time| process.aligned(time)));
            readers.extend(place.zip(times).map(|key| (key, device, process, totals)));
        }
    }
    readers.sort_by_key(|&(key, ..)| key);
    // Each process reads all that its GPU does, so those that read at the same time are not added.
    let count = readers.len();
    readers
        .dedup_by(|((gpu, [start, _]), ..), ((other, [_, end]), ..)| gpu == other && start < end);
    if readers.len() < count {
        let message = "several processes read one GPU's counters at the same time, which can disturb \
                       them; the summary has only the first one's readings. Give each a GPU of its own";
        caveats.push(Caveat::warning("shared-counters", message));
    }
    let mut sums = vec![BTreeMap::<_, Sum>::new(); gpus.all.len()];
    for ((place, _), device, process, totals) in readers {
        let own = totals
            .counted
            .devices
            .iter()
            .filter(|((other, _), _)| *other == device);
        for (&(_, counter), &sum) in own {
            sums[place]
                .entry(title(process, counter))
                .or_default()
                .merge(sum);
        }
    }
    let rows = |sums: BTreeMap<_, Sum>| sums.into_iter().map(|(t, sum)| sum.row(t)).collect();
    sums.into_iter().map(rows).collect()
}
