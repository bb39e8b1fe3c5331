//! Which of an AMD GPU's counters can be read in the same run.

use std::collections::{BTreeMap, HashSet};

use crate::{Accumulation, Error, Metric};

/// How many events a block can count at once; `None` if there is no such block.
pub fn slots(block: &str) -> Option<usize> {
    match block {
        "SQ" => Some(8),
        "SPI" => Some(6),
        "TCA" | "TCC" | "TCP" | "GDS" | "GRBMSE" | "SX" | "ATC" | "RPB" | "GL1A" | "GL1C"
        | "GL2A" | "GL2C" => Some(4),
        "CPC" | "CPF" | "GRBM" | "TA" | "TD" | "GCEA" | "GCR" | "GUS" | "SDMA" => Some(2),
        _ => None,
    }
}

/// Checks that one pass can read all of these. The error names the metric that is one too many.
pub fn fits<'a>(metrics: impl IntoIterator<Item = &'a Metric>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    let mut used = BTreeMap::new();
    for metric in metrics {
        for event in metric.events.iter().filter(|event| !event.block.is_empty()) {
            if seen.insert((&event.block, event.number, event.accumulation)) {
                *used.entry(&event.block).or_insert(0) +=
                    1 + usize::from(event.accumulation != Accumulation::None);
            }
        }
        for (&block, &needed) in &used {
            let name = || metric.name.clone();
            let slots = slots(block).ok_or_else(|| Error::Meaning {
                name: name(),
                problem: format!("there is no block {block:?}; correct its definition"),
            })?;
            if needed > slots {
                return Err(Error::TooLarge {
                    name: name(),
                    block: block.clone(),
                    needed,
                    slots,
                });
            }
        }
    }
    Ok(())
}

/// Spreads counters over few passes, and gives the indices of those in each.
///
/// `counters[i][d]` is counter `i` as compiled for device `d`, if that device has it. A counter is
/// never split, so a ratio's parts are always from the same run of a kernel.
pub fn plan(counters: &[Vec<Option<Metric>>]) -> Result<Vec<Vec<usize>>, Error> {
    let devices = counters.iter().map(Vec::len).max().unwrap_or(0);
    let check = |pass: &[usize]| {
        (0..devices).try_for_each(|device| {
            fits(pass.iter().flat_map(|&i| counters[i].get(device)).flatten())
        })
    };
    let size = |index: usize| counters[index].iter().flatten().map(|m| m.events.len());
    let mut order: Vec<_> = (0..counters.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(size(index).max()));

    let mut passes: Vec<Vec<usize>> = Vec::new();
    for index in order {
        check(&[index])?;
        let has_room = |pass: &&mut Vec<usize>| check(&[pass, &[index][..]].concat()).is_ok();
        match passes.iter_mut().find(has_room) {
            Some(pass) => pass.push(index),
            None => passes.push(vec![index]),
        }
    }
    passes.iter_mut().for_each(|pass| pass.sort_unstable());
    passes.sort();
    Ok(passes)
}
