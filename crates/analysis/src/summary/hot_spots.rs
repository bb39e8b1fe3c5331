//! The source lines at which waves were found most often.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use wavescope_trace::Text;

use super::tally::Totals;
use crate::TracedProcess;
use crate::names::{Name, UNKNOWN_KERNEL};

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
