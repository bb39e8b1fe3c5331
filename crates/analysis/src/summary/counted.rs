//! What counters and samples say of each kernel, and the verdict that follows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use wavescope_trace::{
    CounterId, Device, DeviceId, Kernel, Reading, Samples, SiteId, SymbolId, Text,
};

use super::durations::Durations;
use super::tally::Totals;
use crate::limits::{self, Occupancy, Shape};
use crate::names::{Name, UNKNOWN_KERNEL};
use crate::{Caveat, Extent, Gpus, TracedProcess};

/// A kernel that reaches this much of a peak is bound by it.
const NEAR_PEAK: f64 = 0.6;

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
    samples: HashMap<(SiteId, Text), u64>,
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

/// What holds a kernel back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// It is near the memory's peak bandwidth.
    Memory,
    /// It is near the vector units' peak rate.
    Compute,
    /// It is far from both, so it mostly waits.
    Latency,
}

/// Where a kernel stands against its GPU's peaks. Rates are never taken from a virtual GPU's times.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Roofline {
    /// Floating-point operations in a launch.
    pub operations: Option<f64>,
    /// Bytes between the L2 cache and memory in a launch.
    pub bytes: Option<f64>,
    /// Operations for each byte.
    pub intensity: Option<f64>,
    /// The intensity above which arithmetic, and not memory, sets the roof for this mix.
    pub ridge: Option<f64>,
    /// Its arithmetic rate.
    pub operations_per_second: Option<f64>,
    /// That as a fraction of the peak for its mix of precisions.
    pub compute_share: Option<f64>,
    /// Its bandwidth.
    pub bytes_per_second: Option<f64>,
    /// That as a fraction of the peak.
    pub memory_share: Option<f64>,
    /// `None` if the figures do not settle it.
    pub bound: Option<Bound>,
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

fn roofline(rows: &[CounterRow], time_ns: Option<f64>, gpu: Option<&Device>) -> Option<Roofline> {
    let mean = |name: &str| rows.iter().find(|row| row.name == name)?.mean;
    let ratio = |a: Option<f64>, b: Option<f64>| Some(a? / b.filter(|&b| b > 0.0)?);
    let by_precision = ["fp16_ops", "fp32_ops", "fp64_ops"].map(mean);
    let vector: Option<f64> = by_precision.into_iter().sum();
    // Some GPUs have no such counter, and then a kernel that seems to wait may be using those units.
    let has_matrix = rows.iter().any(|row| row.name == "matrix_ops");
    let matrix = if has_matrix {
        mean("matrix_ops")
    } else {
        Some(0.0)
    };
    let operations = vector.zip(matrix).map(|(vector, matrix)| vector + matrix);
    let bytes = (mean("dram_read_bytes").zip(mean("dram_write_bytes"))).map(|(a, b)| a + b);
    operations.or(bytes)?;

    // The matrix units' peak depends on formats that the count does not tell apart.
    let peaks = gpu.and_then(limits::peak_operations);
    let peaks = peaks.filter(|_| operations.is_some() && matrix <= vector);
    let least_seconds = peaks.map(|peaks| {
        let parts = by_precision.into_iter().zip(peaks);
        parts.map(|(count, peak)| count.unwrap_or(0.0) / peak).sum()
    });
    let bandwidth = gpu.map(|gpu| gpu.memory_bytes_per_second as f64);
    let seconds = time_ns.map(|ns| ns / 1e9);
    let seconds = seconds.filter(|_| !gpu.is_some_and(|gpu| gpu.is_virtual));
    let bytes_per_second = ratio(bytes, seconds);
    let compute_share = ratio(least_seconds, seconds);
    let memory_share = ratio(bytes_per_second, bandwidth);
    let bound = match [memory_share, compute_share].map(|share| share.unwrap_or(0.0)) {
        [memory, compute] if memory >= NEAR_PEAK.max(compute) => Some(Bound::Memory),
        [_, compute] if compute >= NEAR_PEAK => Some(Bound::Compute),
        _ => (memory_share.and(compute_share).filter(|_| has_matrix)).map(|_| Bound::Latency),
    };
    Some(Roofline {
        operations,
        bytes,
        intensity: ratio(operations, bytes),
        ridge: ratio(ratio(vector, least_seconds), bandwidth),
        operations_per_second: ratio(operations, seconds),
        compute_share,
        bytes_per_second,
        memory_share,
        bound,
    })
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

/// The samples at one source line, or at one instruction that has none.
#[derive(Clone, Debug, Serialize)]
pub struct HotSpot {
    /// The short name of the kernel or function.
    pub function: String,
    /// The source file.
    pub file: Option<String>,
    /// The line.
    pub line: Option<u32>,
    /// The offset in the function of its most sampled instruction.
    pub offset: u64,
    /// How many waves were found there.
    pub samples: u64,
    /// That as a fraction of all samples.
    pub share: f64,
    /// The commonest thing that they waited for, if the device tells.
    pub stall: Option<String>,
}

/// The most sampled first.
pub fn hot_spots(processes: &[(&TracedProcess, &Totals)]) -> Vec<HotSpot> {
    #[derive(Default)]
    struct Spot<'a> {
        offsets: BTreeMap<u64, u64>,
        stalls: BTreeMap<&'a Text, u64>,
    }
    fn commonest<K>(counts: BTreeMap<K, u64>) -> Option<K> {
        let most = counts.into_iter().min_by_key(|&(_, count)| Reverse(count));
        most.map(|(key, _)| key)
    }
    let nowhere = wavescope_trace::Site::default();
    let mut spots: BTreeMap<_, Spot> = BTreeMap::new();
    let mut all = 0u64;
    for (process, totals) in processes {
        for ((site, stall), &count) in &totals.counted.samples {
            let site = process.sites.get(site).unwrap_or(&nowhere);
            let place = site.line.map(|line| (&site.file, line)).ok_or(site.offset);
            let spot = spots.entry((&site.function, place)).or_default();
            // No sum below can exceed this one.
            let count = count.min(u64::MAX - all);
            all += count;
            *spot.offsets.entry(site.offset).or_default() += count;
            *spot.stalls.entry(stall).or_default() += count;
        }
    }
    let names = Name::of_kernels(spots.keys().map(|&(function, _)| function));
    let rows = spots
        .into_iter()
        .zip(names)
        .map(|(((_, place), spot), name)| {
            let samples = spot.offsets.values().sum();
            let stall = commonest(spot.stalls).filter(|stall| !stall.is_empty());
            HotSpot {
                function: match name.short.is_empty() {
                    true => UNKNOWN_KERNEL.into(),
                    false => name.short,
                },
                file: place.ok().map(|(file, _)| file.to_string()),
                line: place.ok().map(|(_, line)| line),
                offset: commonest(spot.offsets).unwrap_or(0),
                samples,
                share: samples as f64 / all.max(1) as f64,
                stall: stall.map(Text::to_string),
            }
        });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.samples));
    rows
}
