//! Reading several files as one run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use wavescope_trace::{
    Block, Device, DeviceId, Event, Node, Packed, ProcessKey, ReadReport, Run, RunEnd, Text, Time,
    Wanted,
};

use crate::{Error, TracedProcess};

/// Two files of one host whose boot times differ by no more than this share a boot, and so a clock.
/// It allows for adjustments of the wall clock, and is shorter than any restart.
const SAME_BOOT_NS: i64 = 2_000_000_000;

/// One file's worth of events, in whatever format.
///
/// Some sources wrap another, to cut it or to show progress. They get the default of any method
/// that they do not pass on.
pub trait Source: Send {
    /// Where it is, for messages.
    fn path(&self) -> &Path;

    /// Visits every event, in the order that [`wavescope_trace::Reader::for_each`] promises.
    /// Each call starts again from the beginning.
    fn read(&mut self, visit: &mut dyn FnMut(ProcessKey, &Event)) -> Result<ReadReport, Error>;

    /// Like [`Source::read`], but may leave out the activity that is not `wanted`. A format that has
    /// no index never asks, and visits everything.
    fn read_wanted(
        &mut self,
        _wanted: &mut dyn FnMut(&Block) -> Wanted,
        visit: &mut dyn FnMut(ProcessKey, &Event),
    ) -> Result<ReadReport, Error> {
        self.read(visit)
    }

    /// Like [`Source::read`], but may give some activity to `take` undecoded, so that several threads
    /// can share the work. Definitions still come before the frames that refer to them.
    fn read_packed(
        &mut self,
        _take: &mut dyn FnMut(Packed),
        visit: &mut dyn FnMut(ProcessKey, &Event),
    ) -> Result<ReadReport, Error> {
        self.read(visit)
    }
}

/// All that a pass over a run found, apart from its activity.
#[derive(Debug, Default)]
pub struct Catalog {
    /// The files, in the order given.
    pub files: Vec<TraceFile>,
    /// The processes of all files, in order of appearance.
    pub processes: Vec<TracedProcess>,
    /// When the first clock that is known read zero.
    first_boot: Option<i64>,
    /// For each host, when each of its clocks read zero, and that clock's shift.
    clocks: HashMap<Text, BTreeMap<i64, i64>>,
}

/// One file of a run.
#[derive(Debug, Default)]
pub struct TraceFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its first record, unless damage took it.
    pub run: Option<Run>,
    /// Its last record, unless it was cut short.
    pub end: Option<RunEnd>,
    /// The machine's CPUs and GPUs, if it has AMD's driver.
    pub nodes: Vec<Node>,
    /// What could not be read.
    pub report: ReadReport,
    /// What to add to its times to put them on the first file's clock.
    pub shift_ns: i64,
}

impl TraceFile {
    /// The machine that it was recorded on; empty if unknown.
    pub fn host(&self) -> Text {
        self.run
            .as_ref()
            .map(|run| run.host.clone())
            .unwrap_or_default()
    }

    /// Its rank within a parallel job.
    pub fn rank(&self) -> Option<u32> {
        self.run.as_ref()?.rank
    }

    /// A time of this file on the clock that all files share.
    pub fn aligned(&self, time: Time) -> i64 {
        time.0.cast_signed().saturating_add(self.shift_ns)
    }

    /// When its recording began, on that clock.
    pub fn start_ns(&self) -> Option<i64> {
        Some(self.aligned(self.run.as_ref()?.time))
    }
}

/// The wall-clock time at which a run's clock read zero.
fn boot_time(run: &Run) -> Option<i64> {
    (run.wall_clock_ns != 0).then(|| run.wall_clock_ns.wrapping_sub(run.time.0).cast_signed())
}

impl Catalog {
    /// Reads all sources, and shows `visit` each activity record with its process as known so far.
    /// The first error ends the visits.
    pub fn read(
        sources: &mut [Box<dyn Source>],
        mut visit: impl FnMut(&TracedProcess, &Event) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut catalog = Self::default();
        for source in sources {
            catalog.begin_file(source.path());
            let mut numbers = HashMap::default();
            let mut current = None;
            let mut failure = None;
            let report = source.read(&mut |key, event| {
                let number = match current {
                    Some((current_key, number)) if current_key == key => number,
                    _ => {
                        let add = || catalog.add_process(TracedProcess::default());
                        current
                            .insert((key, *numbers.entry(key).or_insert_with(add)))
                            .1
                    }
                };
                let process = &mut catalog.processes[number];
                if !process.note(event) {
                    catalog.take_run_records(number);
                } else if failure.is_none()
                    && let Err(error) = visit(process, event)
                {
                    failure = Some(error);
                }
            })?;
            failure.map_or(Ok(()), Err)?;
            catalog.end_file(report);
        }
        Ok(catalog)
    }

    pub(crate) fn begin_file(&mut self, path: &Path) {
        self.files.push(TraceFile {
            path: path.into(),
            ..TraceFile::default()
        });
    }

    pub(crate) fn end_file(&mut self, report: ReadReport) {
        if let Some(file) = self.files.last_mut() {
            file.report = report;
        }
    }

    /// Adds a process to the latest file, and returns its number.
    pub(crate) fn add_process(&mut self, mut process: TracedProcess) -> usize {
        let number = self.processes.len();
        process.number = number;
        process.file = self.files.len() - 1;
        process.shift_ns = self.files[process.file].shift_ns;
        self.processes.push(process);
        self.take_run_records(number);
        number
    }

    /// Moves the records that describe a file from the process that noted them to that file.
    fn take_run_records(&mut self, number: usize) {
        let process = &mut self.processes[number];
        let file = process.file;
        self.files[file].nodes.append(&mut process.nodes);
        if let Some(end) = process.run_end.take() {
            self.files[file].end = Some(end);
        }
        if let Some(run) = process.run.take() {
            let shift_ns = self.shift_for(&run);
            self.files[file].run = Some(run);
            self.files[file].shift_ns = shift_ns;
            let processes = self.processes.iter_mut().rev();
            for process in processes.take_while(|process| process.file == file) {
                process.shift_ns = shift_ns;
            }
        }
    }

    /// Files of one boot of one host share a clock exactly. Others meet on the wall clock.
    fn shift_for(&mut self, run: &Run) -> i64 {
        let Some(boot) = boot_time(run) else { return 0 };
        let first_boot = *self.first_boot.get_or_insert(boot);
        let clocks = self.clocks.entry(run.host.clone()).or_default();
        let near = boot.saturating_sub(SAME_BOOT_NS)..=boot.saturating_add(SAME_BOOT_NS);
        let same_clock = clocks.range(near).next().map(|(_, &shift_ns)| shift_ns);
        let shift_ns = same_clock.unwrap_or(boot.saturating_sub(first_boot));
        clocks.insert(boot, shift_ns);
        shift_ns
    }

    /// The file that a process is from.
    pub fn file_of(&self, process: &TracedProcess) -> &TraceFile {
        &self.files[process.file]
    }

    /// Whether any kernel, copy or fill was recorded.
    pub fn has_gpu_work(&self) -> bool {
        self.processes.iter().any(|process| process.counts.work > 0)
    }

    /// Whether the files come from more than one machine.
    pub fn spans_hosts(&self) -> bool {
        let mut hosts = self
            .files
            .iter()
            .filter_map(|file| Some(&file.run.as_ref()?.host));
        hosts
            .next()
            .is_some_and(|first| hosts.any(|host| host != first))
    }

    /// The first and last moment of each file, on the shared clock. A file that was cut gives those
    /// of each period that the cut covers.
    pub fn file_spans(&self) -> Vec<[i64; 2]> {
        let mut extents = vec![crate::Extent::default(); self.files.len()];
        for process in &self.processes {
            let times = process.extent.bounds().into_iter().flatten();
            times.for_each(|time| extents[process.file].cover(time));
        }
        let mut spans = Vec::new();
        for (file, mut extent) in self.files.iter().zip(extents) {
            let start = file.run.as_ref().map(|run| run.time);
            let end = file.end.as_ref().map(|end| end.time);
            start
                .into_iter()
                .chain(end)
                .for_each(|time| extent.cover(time));
            let whole = extent.bounds();
            let periods = file.report.periods.as_deref().unwrap_or(whole.as_slice());
            spans.extend(
                periods
                    .iter()
                    .map(|bounds| bounds.map(|time| file.aligned(time))),
            );
        }
        spans
    }

    /// Finds which devices of which processes are the same piece of hardware.
    pub fn gpus(&self) -> Gpus {
        let mut views: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for process in &self.processes {
            let host = self.file_of(process).host();
            for device in process.devices.values() {
                let index = anonymous_index(device);
                let key = (host.clone(), &device.pci_address, &device.uuid, index);
                views.entry(key).or_default().push((process.number, device));
            }
        }
        let mut gpus = Gpus::default();
        for ((host, pci_address, uuid, index), views) in views {
            let mut indices: Vec<_> = views.iter().filter_map(|(_, view)| view.index).collect();
            indices.sort_unstable();
            indices.dedup();
            let places = views
                .iter()
                .map(|&(process, view)| ((process, view.id), gpus.all.len()));
            gpus.places.extend(places);
            gpus.all.push(Gpu {
                identity: match index {
                    Some(index) => format!("device {index}"),
                    None if uuid.is_empty() => pci_address.to_string(),
                    None => uuid.to_string(),
                },
                host,
                device: views[0].1.clone(),
                indices,
            });
        }
        gpus.qualify_shared_identities();
        gpus
    }
}

/// Without an identity, the best guess is that equal indices mean one GPU.
pub(crate) fn anonymous_index(device: &Device) -> Option<u32> {
    let anonymous = device.pci_address.is_empty() && device.uuid.is_empty();
    anonymous.then(|| device.index.unwrap_or(device.id.0))
}

/// One physical GPU.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// Its UUID, else its PCI address. If another GPU of the run has the same, then all that is
    /// known of host, PCI address and UUID, joined by `/`.
    pub identity: String,
    /// The machine that holds it.
    pub host: Text,
    /// How the first process to see it described it.
    pub device: Device,
    /// The numbers that programs know it by.
    pub indices: Vec<u32>,
}

/// The physical GPUs of a run.
#[derive(Debug, Default)]
pub struct Gpus {
    /// By host, then PCI address.
    pub all: Vec<Gpu>,
    places: HashMap<(usize, DeviceId), usize>,
}

impl Gpus {
    /// The place in [`Gpus::all`] of a process's device.
    pub fn place(&self, process: &TracedProcess, device: DeviceId) -> Option<usize> {
        self.places.get(&(process.number, device)).copied()
    }

    /// The GPU behind a process's device.
    pub fn get(&self, process: &TracedProcess, device: DeviceId) -> Option<&Gpu> {
        self.place(process, device).map(|place| &self.all[place])
    }

    fn qualify_shared_identities(&mut self) {
        let mut uses: HashMap<String, u32> = HashMap::default();
        for gpu in &self.all {
            *uses.entry(gpu.identity.clone()).or_default() += 1;
        }
        for gpu in self.all.iter_mut().filter(|gpu| uses[&gpu.identity] > 1) {
            let mut parts = vec![gpu.host.to_string()];
            if !gpu.device.uuid.is_empty() {
                parts.push(gpu.device.pci_address.to_string());
            }
            parts.push(gpu.identity.clone());
            parts.retain(|part| !part.is_empty());
            gpu.identity = parts.join("/");
        }
    }
}
