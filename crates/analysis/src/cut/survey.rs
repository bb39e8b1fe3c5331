//! A first look at a run, which needs only its state and its index, and what that says of a cut.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use wavescope_trace::{Block, Device, ProcessKey, Wanted};

use super::sieve::Sieve;
use super::{Cut, exactly, some};
use crate::catalog::anonymous_index;
use crate::terminal::{duration, escape};
use crate::{Catalog, Error, Source, TracedProcess};

/// What stays of one file.
pub struct Plan {
    /// A sieve for each process that stays.
    pub sieves: HashMap<ProcessKey, Sieve>,
    /// The part of the recording that is within the window, on the file's own clock.
    pub bounds: Option<[u64; 2]>,
}

pub struct Survey {
    catalog: Catalog,
    /// For each of the catalog's processes, its key and the offset of its last block.
    places: Vec<(ProcessKey, Option<u64>)>,
    /// The first and last moment of each file, on its own clock.
    spans: Vec<Option<[u64; 2]>>,
}

impl Survey {
    pub fn take(sources: &mut [Box<dyn Source>]) -> Result<Self, Error> {
        let (mut catalog, mut places, mut spans) = (Catalog::default(), Vec::new(), Vec::new());
        for source in sources {
            let mut processes: BTreeMap<_, TracedProcess> = BTreeMap::new();
            let mut last_blocks = BTreeMap::new();
            let mut extent = crate::Extent::default();
            let mut look = |block: &Block| {
                last_blocks.insert(block.process, block.offset);
                (block.first.into_iter().chain(block.last)).for_each(|time| extent.cover(time));
                // Only its records can tell how far such a block reaches.
                match block.first.is_some() && block.last.is_none() {
                    true => Wanted::All,
                    false => Wanted::Nothing,
                }
            };
            source.read_wanted(&mut look, &mut |key, event| {
                processes.entry(key).or_default().note(event);
            })?;
            for &key in last_blocks.keys() {
                processes.entry(key).or_default();
            }
            catalog.begin_file(source.path());
            for (key, process) in processes {
                let times = process.extent.bounds().into_iter().flatten();
                times.for_each(|time| extent.cover(time));
                catalog.add_process(process);
                places.push((key, last_blocks.get(&key).copied()));
            }
            let file = &catalog.files[spans.len()];
            let start = file.run.as_ref().map(|run| run.time);
            let times = start
                .into_iter()
                .chain(file.end.as_ref().map(|end| end.time));
            times.for_each(|time| extent.cover(time));
            spans.push(extent.bounds().map(|bounds| bounds.map(|time| time.0)));
        }
        Ok(Self {
            catalog,
            places,
            spans,
        })
    }

    /// The first and last moment of the run, on the shared clock.
    fn span(&self) -> [i128; 2] {
        let files = self.catalog.files.iter().zip(&self.spans);
        let times = files.flat_map(|(file, span)| {
            let times = span.iter().flatten();
            times.map(|&time| i128::from(time) + i128::from(file.shift_ns))
        });
        [times.clone().min(), times.max()].map(Option::unwrap_or_default)
    }

    pub fn length_ns(&self) -> u64 {
        let [first, last] = self.span();
        on_a_clock(last - first)
    }

    /// A plan for each file, or `None` if nothing of it stays.
    pub fn plans(&self, cut: &Cut) -> Result<Vec<Option<Plan>>, Error> {
        self.check_window(cut)?;
        let [origin, _] = self.span();
        let window_of = |file: usize| {
            let origin = origin - i128::from(self.catalog.files[file].shift_ns);
            let edge = |time: Option<u64>| Some(on_a_clock(origin + i128::from(time?)));
            [
                edge(cut.from_ns).unwrap_or(0),
                edge(cut.to_ns).unwrap_or(u64::MAX),
            ]
        };
        let mut plans: Vec<_> = self.spans.iter().map(|_| None).collect();
        for process in self.chosen(cut)? {
            let window = window_of(process.file);
            let plan = plans[process.file].get_or_insert_with(|| Plan {
                sieves: HashMap::default(),
                bounds: self.spans[process.file]
                    .map(|[first, last]| [first.max(window[0]), last.min(window[1])]),
            });
            let devices = (!cut.devices.is_empty()).then(|| {
                let all = process.devices.values();
                let named = all.filter(|device| cut.devices.iter().any(|name| is(device, name)));
                named.map(|device| device.id).collect()
            });
            let (key, last_block) = self.places[process.number];
            let window = cut.has_window().then_some(window);
            plan.sieves
                .insert(key, Sieve::new(process, window, devices, last_block));
        }
        // A file that tells nothing of itself may be the very one that was asked for. It stays, so
        // that its damage is declared.
        for (plan, file) in plans.iter_mut().zip(&self.catalog.files) {
            if plan.is_none() && file.run.is_none() && file.end.is_none() {
                *plan = Some(Plan {
                    sieves: HashMap::default(),
                    bounds: None,
                });
            }
        }
        Ok(plans)
    }

    fn check_window(&self, cut: &Cut) -> Result<(), Error> {
        let (from, length) = (cut.from_ns.unwrap_or(0), self.length_ns());
        let cause = match cut.to_ns {
            Some(to) if to <= from => {
                format!(
                    "the window from {} to {} is empty",
                    exactly(from),
                    exactly(to)
                )
            }
            _ if from > 0 && from >= length => {
                format!("the run has ended by {}", exactly(from))
            }
            _ => return Ok(()),
        };
        let remedy = format!(
            "give --from and a later --to as times since the start of the run, which lasts {}",
            duration(length as f64)
        );
        Err(Error::query(cause, remedy))
    }

    /// The processes that suit the ranks, the pids and the devices.
    fn chosen(&self, cut: &Cut) -> Result<Vec<&TracedProcess>, Error> {
        let mut chosen: Vec<_> = self.catalog.processes.iter().collect();
        let rank = |process: &TracedProcess| self.catalog.file_of(process).rank();
        narrow(&mut chosen, ["rank", "ranks", "--rank"], &cut.ranks, rank)?;
        narrow(
            &mut chosen,
            ["process", "processes", "--pid"],
            &cut.pids,
            TracedProcess::pid,
        )?;

        let devices = || chosen.iter().flat_map(|process| process.devices.values());
        let is_missing = |name: &&String| !devices().any(|device| is(device, name));
        if let Some(name) = cut.devices.iter().find(is_missing) {
            let known: BTreeSet<_> = devices().map(|gpu| (gpu.index, &gpu.pci_address)).collect();
            let known = known.into_iter().map(|(index, address)| {
                let address = escape(&address.to_string()).into_owned();
                match index {
                    Some(index) if address.is_empty() => index.to_string(),
                    Some(index) => format!("{index} at {address}"),
                    None => address,
                }
            });
            return Err(missing(
                ["GPU", "GPUs", "--device"],
                &escape(name),
                known.collect(),
            ));
        }
        if !cut.devices.is_empty() {
            let is_named = |device| cut.devices.iter().any(|name| is(device, name));
            chosen.retain(|process| process.devices.values().any(is_named));
        }
        Ok(chosen)
    }
}

fn on_a_clock(time: i128) -> u64 {
    time.clamp(0, u64::MAX.into()) as u64
}

/// Whether `name` is the device's number, its PCI address with or without the domain, or its UUID.
fn is(device: &Device, name: &str) -> bool {
    let name = name.trim();
    if let Ok(index) = name.parse() {
        return device.index.or(anonymous_index(device)) == Some(index);
    }
    let address = device.pci_address.as_bytes();
    let short = address.strip_prefix(b"0000:").unwrap_or(address);
    let forms = [address, short, device.uuid.as_bytes()];
    !name.is_empty()
        && forms
            .iter()
            .any(|form| form.eq_ignore_ascii_case(name.as_bytes()))
}

/// Keeps the processes whose number is wanted, if any is. Each wanted number must exist.
fn narrow(
    processes: &mut Vec<&TracedProcess>,
    words: [&str; 3],
    wanted: &[u32],
    number: impl Fn(&TracedProcess) -> Option<u32>,
) -> Result<(), Error> {
    let known: BTreeSet<_> = processes
        .iter()
        .filter_map(|process| number(process))
        .collect();
    if let Some(absent) = wanted.iter().find(|number| !known.contains(number)) {
        let known = known.iter().map(u32::to_string).collect();
        return Err(missing(words, &absent.to_string(), known));
    }
    if !wanted.is_empty() {
        processes.retain(|process| number(process).is_some_and(|it| wanted.contains(&it)));
    }
    Ok(())
}

fn missing([one, many, flag]: [&str; 3], name: &str, known: Vec<String>) -> Error {
    let remedy = match known.len() {
        0 => format!("the trace names no {many}, so leave {flag} out"),
        1 => format!("there is only {one} {}", known[0]),
        _ => format!("choose among {many} {}", some(known)),
    };
    Error::query(format!("there is no {one} {name}"), remedy)
}
