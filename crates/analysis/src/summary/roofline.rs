//! Where a kernel's counters put it against its GPU's peaks.

use serde::Serialize;
use wavescope_trace::Device;

use super::CounterRow;
use crate::limits;

/// A kernel that reaches this much of a peak is bound by it.
const NEAR_PEAK: f64 = 0.6;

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

/// `time_ns` is the mean length of the launches that were counted.
pub fn roofline(
    rows: &[CounterRow],
    time_ns: Option<f64>,
    gpu: Option<&Device>,
) -> Option<Roofline> {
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
