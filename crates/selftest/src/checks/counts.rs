//! The checks that are exact: what there is, how much, and what belongs to what.

use std::collections::BTreeMap;
use std::fmt::Display;

use wavescope_trace::{Event, Space};

use super::evidence::Evidence;
use crate::Check;
use crate::plan::{self, Action, BYTES, Grid, RANGES, STREAMS, WORDS};

/// The items with commas between them.
fn list(items: impl IntoIterator<Item: Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.is_empty() {
        true => "none".into(),
        false => items.join(", "),
    }
}

/// How often each name occurs, as in `2 a, 1 b`.
fn tally<T: Display + Ord>(names: impl IntoIterator<Item = T>) -> String {
    let mut counts = BTreeMap::new();
    for name in names {
        *counts.entry(name).or_insert(0) += 1;
    }
    list(counts.iter().map(|(name, count)| format!("{count} {name}")))
}

/// Compares two long lists, of which it shows the lengths and the first difference.
pub fn each<T: PartialEq + Display>(
    name: &'static str,
    what: &str,
    right: &[T],
    found: &[T],
) -> Check {
    let mut pairs = (1..).zip(right.iter().zip(found));
    let wrong = pairs.find(|(_, (right, found))| right != found);
    let found = match wrong {
        Some((n, (right, wrong))) => {
            format!("number {n} of {} has {wrong}, not {right}", found.len())
        }
        None => format!("{} {what}", found.len()),
    };
    Check::equal(name, format!("{} {what}", right.len()), found)
}

pub fn results(evidence: &Evidence) -> Check {
    let text = |wrong| format!("{} words right", (2 * WORDS).saturating_sub(wrong));
    Check::equal("results", text(0), text(evidence.visit.wrong_words))
}

pub fn device(evidence: &Evidence) -> Check {
    // Some releases of HIP give every partition of a GPU the function 0.
    let slot = |address: &str| format!("at {}", address.split('.').next().unwrap_or_default());
    let device = evidence.recorded.device(evidence.visit.gpu);
    let found = device.map(|device| slot(&device.pci_address.to_string()));
    Check::equal("device", slot(&evidence.visit.pci_address), list(found))
}

pub fn kernels(evidence: &Evidence) -> Check {
    let short = |name: &str| name.trim_start_matches("selftest_").to_owned();
    let right = evidence.launches().map(|(kernel, _)| short(kernel.name()));
    let found = evidence
        .kernels()
        .map(|it| short(&evidence.kernel_name(it)));
    Check::equal("kernels", tally(right), tally(found))
}

pub fn grids(evidence: &Evidence) -> Check {
    let right: Vec<_> = evidence.launches().map(|(_, grid)| grid).collect();
    let found = evidence.kernels().map(|kernel| Grid {
        blocks: kernel.blocks,
        threads: kernel.threads,
        shared_bytes: kernel.shared_bytes,
    });
    each("grids", "as launched", &right, &Vec::from_iter(found))
}

/// Exact, and short where it can be.
fn size(bytes: Option<u64>) -> String {
    match bytes {
        Some(bytes) if bytes % (1 << 20) == 0 => format!("{}M", bytes >> 20),
        Some(bytes) => format!("{bytes} B"),
        None => "of unknown size".into(),
    }
}

pub fn copies(evidence: &Evidence) -> Check {
    let text = |sort: &str, bytes| format!("{sort} {}", size(bytes));
    let right = evidence
        .plan
        .iter()
        .filter_map(|&(_, action)| match action {
            Action::Copy(direction, bytes) => Some(text(direction.as_str(), Some(bytes as u64))),
            Action::Fill(bytes) => Some(text("fill", Some(bytes as u64))),
            Action::Launch(..) => None,
        });
    let found = evidence.operations.iter().filter_map(|it| match it.event {
        Event::Transfer(fill) if fill.is_fill => Some(text("fill", fill.bytes)),
        Event::Transfer(copy) => Some(text(copy.direction.as_str(), copy.bytes)),
        _ => None,
    });
    Check::equal("copies", list(right), list(found))
}

pub fn allocations(evidence: &Evidence) -> Check {
    let device = evidence.recorded.device(evidence.visit.gpu).map(|it| it.id);
    let is_ours = |id| {
        evidence
            .calls
            .iter()
            .any(|call| Some(call.correlation) == id)
    };
    let memory = evidence
        .recorded
        .activity
        .iter()
        .filter_map(|event| match event {
            Event::Memory(memory) if !memory.internal && !memory.is_free => Some(memory),
            _ => None,
        });
    let here = memory.filter(|it| (it.place.space, it.place.device) == (Space::Device, device));
    let mut found: Vec<_> = here.filter(|it| is_ours(it.correlation)).collect();
    found.sort_by_key(|memory| memory.time);
    let right = [BYTES, 2 * BYTES].map(|bytes| size(Some(bytes as u64)));
    let found = found.iter().map(|memory| size(Some(memory.bytes)));
    Check::equal("memory", list(right), list(found))
}

/// Each range has a `>` for each one that encloses it.
pub fn ranges(evidence: &Evidence) -> Check {
    let inner = RANGES.map(|name| format!(">{name}"));
    let right = [plan::outer_range(evidence.visit.gpu)]
        .into_iter()
        .chain(inner);
    let found = evidence.ranges.iter().map(|range| {
        let depth = range
            .depth
            .map_or("?".into(), |n| ">".repeat(n.min(9) as usize));
        let state = if range.span.end.is_some() {
            ""
        } else {
            " (open)"
        };
        format!("{depth}{}{state}", range.name)
    });
    Check::equal("ranges", list(right), list(found))
}

pub fn calls(evidence: &Evidence) -> Check {
    let vendor = evidence.vendor;
    let mut right = vec![vendor.choose("hipMalloc", "cuMemAlloc"); 2];
    right.extend(evidence.plan.iter().map(|(_, action)| action.call(vendor)));
    right.extend([vendor.choose("hipStreamSynchronize", "cuStreamSynchronize"); STREAMS]);
    let mut calls = evidence.calls.clone();
    calls.sort_by_key(|call| call.span.start);
    let found = calls
        .iter()
        .map(|call| match (evidence.function(call).0, call.status) {
            (name, _) if call.span.end.is_none() => format!("{name} with no end"),
            (name, Some(status)) if status != 0 => format!("{name} with status {status}"),
            (name, _) => name,
        });
    let right: Vec<_> = right.into_iter().map(String::from).collect();
    each("calls", "in the order made", &right, &Vec::from_iter(found))
}

pub fn links(evidence: &Evidence) -> Check {
    let right = evidence
        .plan
        .iter()
        .map(|(_, action)| action.call(evidence.vendor).into());
    let mut last = None;
    let found = evidence.operations.iter().map(|it| match it.call {
        None => "no call".into(),
        Some(call) if last.replace(call.correlation) == last => "the call of another".into(),
        Some(call) if it.work.thread != Some(call.thread) => "another thread than its call".into(),
        Some(call) => evidence.function(call).0,
    });
    let (right, found): (Vec<String>, Vec<String>) = (right.collect(), found.collect());
    each("links", "with their own calls", &right, &found)
}

/// The trace's streams are numbered as the plan's are: by their first use.
pub fn streams(evidence: &Evidence) -> Check {
    let text = |stream| format!("stream {stream}");
    let right: Vec<_> = evidence
        .plan
        .iter()
        .map(|&(stream, _)| text(stream))
        .collect();
    let mut seen = BTreeMap::new();
    let found = evidence.operations.iter().map(|it| {
        let next = seen.len();
        (it.work.stream).map_or("no stream".into(), |id| {
            text(*seen.entry(id).or_insert(next))
        })
    });
    each(
        "streams",
        "on their streams",
        &right,
        &Vec::from_iter(found),
    )
}
