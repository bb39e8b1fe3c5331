//! A run as a timeline for Perfetto.

mod lanes;
mod order;
mod slices;
mod timeline;
pub(crate) mod wire;

use std::io::{self, Write};

use foldhash::HashSet;
use wavescope_analysis::terminal::{clip, command_line, escape};
use wavescope_analysis::{Catalog, Caveat, Error, Source, TracedProcess};
use wavescope_trace::{Event, Kernel, Subject};

use order::Order;
use slices::{Describer, KernelNames};
use timeline::Timeline;
use wire::{Encoder, Slice};

/// How much of a command names its process.
const COMMAND_COLUMNS: usize = 60;

/// Writes a run in Perfetto's protobuf format. Returns its caveats, which the file holds too.
pub fn write(
    sources: &mut [Box<dyn Source>],
    output: &mut impl Write,
) -> Result<Vec<Caveat>, Error> {
    let mut order = Order::new();
    let mut launched = HashSet::default();
    let catalog = Catalog::read(sources, |process, event| {
        if let Event::Kernel(Kernel {
            symbol: Some(id), ..
        }) = event
        {
            launched.insert((process.number, *id));
        }
        order.add(process, event);
        Ok(())
    })?;
    let (gpus, kernel_names) = (catalog.gpus(), KernelNames::new(&catalog, launched));
    let caveats = catalog.caveats();

    let spans = catalog.file_spans();
    let first = spans.iter().map(|&[start, _]| start).min().unwrap_or(0);
    let last = spans.iter().map(|&[_, end]| end).max().unwrap_or(0);
    // Perfetto drops negative times, which another host's clock can give.
    let lift_ns = first.min(0).unsigned_abs();
    let whole_run = [first, last].map(|time| lift_ns.saturating_add_signed(time));

    let mut encoder = Encoder::new(output).map_err(Error::Output)?;
    write_caveats(&mut encoder, None, &caveats, whole_run).map_err(Error::Output)?;
    let mut ids = Ids::default();
    let pids: Vec<_> = catalog
        .processes
        .iter()
        .map(|process| ids.claim(process.pid().unwrap_or(0)))
        .collect();
    let mut current: Option<Timeline> = None;
    let mut place = |placed: order::Placed| {
        if let Some(done) = current.take_if(|timeline| timeline.process() != placed.process) {
            done.finish(&mut encoder)?;
        }
        let timeline = match &mut current {
            Some(timeline) => timeline,
            None => {
                let (process, pid) = (&catalog.processes[placed.process], pids[placed.process]);
                let track = encoder.process_track(pid, &process_name(&catalog, process, pid))?;
                let describer = Describer {
                    process,
                    gpus: &gpus,
                    kernel_names: &kernel_names,
                };
                current.insert(Timeline::new(describer, pid, track, lift_ns))
            }
        };
        timeline.add(&mut encoder, &mut ids, placed)
    };
    order.for_each(|placed| place(placed).map_err(Error::Output))?;
    if let Some(last) = current {
        last.finish(&mut encoder).map_err(Error::Output)?;
    }
    Ok(caveats)
}

/// Each caveat is a slice as long as the run, so that it shows at any zoom.
pub(crate) fn write_caveats(
    encoder: &mut Encoder<impl Write>,
    parent: Option<wire::Track>,
    caveats: &[Caveat],
    [start, end]: [u64; 2],
) -> io::Result<()> {
    for caveat in caveats {
        let category = caveat.severity.as_str();
        let track =
            encoder.named_track(parent, &format!("Wavescope {category}: {}", caveat.topic))?;
        let slice = Slice {
            category,
            name: caveat.message.as_str().into(),
            ..Slice::default()
        };
        encoder.begin(track, start, &slice)?;
        encoder.end(track, end)?;
    }
    Ok(())
}

fn process_name(catalog: &Catalog, process: &TracedProcess, shown_pid: u32) -> String {
    let file = catalog.file_of(process);
    let mut parts = Vec::new();
    parts.extend(file.rank().map(|rank| format!("rank {rank}")));
    parts.extend(catalog.spans_hosts().then(|| file.host().to_string()));
    parts.push(
        match (process.label(Subject::Process, 0), &process.record) {
            (Some(label), _) => label.to_string(),
            (None, Some(record)) => {
                clip(&escape(&command_line(&record.command)), COMMAND_COLUMNS).into()
            }
            (None, None) => "unknown process".into(),
        },
    );
    // Perfetto puts the id after a process's name.
    let real_pid = process.pid().filter(|&pid| pid != shown_pid);
    parts.extend(real_pid.map(|pid| format!("pid {pid}, shown as")));
    parts.join(", ")
}

/// Process and thread ids. To Perfetto equal ids are one process, but hosts and containers each
/// have their own, and `exec` keeps one.
#[derive(Default)]
struct Ids {
    taken: HashSet<u32>,
    substitutes: u32,
}

impl Ids {
    /// Above any id that Linux gives.
    const FIRST_SUBSTITUTE: u32 = 10_000_000;

    /// The wanted id if it is free, or else a substitute.
    fn claim(&mut self, wanted: u32) -> u32 {
        if (1..Self::FIRST_SUBSTITUTE).contains(&wanted) && self.taken.insert(wanted) {
            return wanted;
        }
        self.substitutes += 1;
        Self::FIRST_SUBSTITUTE + self.substitutes
    }
}
