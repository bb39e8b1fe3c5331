//! The first pass: how long the run is, and which rows its timeline gets.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use wavescope_analysis::names::is_communication;
use wavescope_analysis::summary::ProcessRow;
use wavescope_analysis::terminal::{clip, escape, grouped};
use wavescope_analysis::{Catalog, Caveat, Error, Extent, Gpus, Source, TraceFile, TracedProcess};
use wavescope_trace::{Event, Text, Time};

use super::slice::{self, Part, RowKey};

/// Beyond this many, a process's quietest streams and threads share rows.
const MOST_ROWS_EACH: usize = 64;

/// Beyond this many processes, most get only one row for each GPU.
const MOST_FULL_PROCESSES: usize = 16;

pub struct Plan {
    pub catalog: Catalog,
    pub gpus: Gpus,
    /// Where the timeline begins, on the aligned clock.
    origin_ns: i64,
    /// How long after the start of the run that is, if the run was cut.
    pub offset_ns: u64,
    pub length_ns: u64,
    /// How many slices the rows will get.
    pub slices: u64,
    /// From the first GPU work to the last, on the aligned clock.
    pub(super) work_ns: Option<[i64; 2]>,
    /// In the order shown.
    pub(super) rows: Vec<Row>,
    /// By process, the place in `rows` of each key that is shown.
    pub(super) places: Vec<HashMap<RowKey, u32>>,
    pub(super) caveats: Vec<Caveat>,
}

pub(super) struct Row {
    pub process: usize,
    pub key: RowKey,
    /// Whether it holds several streams or threads.
    pub is_shared: bool,
    /// Whether its process shows nothing but its GPUs.
    pub is_brief: bool,
}

/// What one process has.
#[derive(Default)]
struct Survey {
    counts: HashMap<RowKey, u64>,
    work: Extent,
    /// Its GPU time without communication, in which the ranks that are early wait for the others.
    computing_ns: u64,
}

fn communicates(process: &TracedProcess, event: &Event) -> bool {
    let Event::Kernel(kernel) = event else {
        return false;
    };
    let symbol = kernel.symbol.and_then(|id| process.symbols.get(&id));
    symbol.is_some_and(|symbol| is_communication(symbol.name.as_bytes()))
}

impl Plan {
    pub fn read(
        sources: &mut [Box<dyn Source>],
        straggler: Option<&ProcessRow>,
    ) -> Result<Self, Error> {
        let mut surveys: Vec<Survey> = Vec::new();
        let catalog = Catalog::read(sources, |process, event| {
            if let Some((key, span)) = slice::place(process, event)
                && let Some(start) = span.start
            {
                if process.number >= surveys.len() {
                    surveys.resize_with(process.number + 1, Survey::default);
                }
                let survey = &mut surveys[process.number];
                if let RowKey::Stream(..) = key {
                    survey.work.cover(start);
                    survey.work.cover(span.end.unwrap_or(start));
                    let length = span.duration().filter(|_| !communicates(process, event));
                    survey.computing_ns = survey.computing_ns.saturating_add(length.unwrap_or(0));
                }
                *survey.counts.entry(key).or_default() += 1;
            }
            Ok(())
        })?;
        let work = catalog.processes.iter().zip(&surveys);
        let work = work.filter_map(|(process, survey)| {
            Some(survey.work.bounds()?.map(|time| process.aligned(time)))
        });
        let hull = |a: [i64; 2], b: [i64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
        // Work that a chosen range launched may run after that range.
        let activity = catalog
            .processes
            .iter()
            .filter_map(|process| Some(process.extent.bounds()?.map(|time| process.aligned(time))));
        let spans = catalog.file_spans().into_iter().chain(activity);
        let [first, last] = spans.reduce(hull).unwrap_or_default();
        let starts = catalog.files.iter().filter_map(TraceFile::start_ns);
        let start = starts.fold(first, i64::min);
        let mut plan = Self {
            gpus: catalog.gpus(),
            origin_ns: first,
            offset_ns: first.abs_diff(start),
            length_ns: last.abs_diff(first).max(1),
            slices: 0,
            work_ns: work.reduce(hull),
            rows: Vec::new(),
            places: vec![HashMap::default(); catalog.processes.len()],
            caveats: Vec::new(),
            catalog,
        };
        plan.lay_out(surveys, straggler);
        Ok(plan)
    }

    fn lay_out(&mut self, surveys: Vec<Survey>, straggler: Option<&ProcessRow>) {
        let mut surveys: Vec<_> = surveys.into_iter().enumerate().collect();
        surveys.retain(|(_, survey)| !survey.counts.is_empty());
        let rank = |number: usize| self.catalog.file_of(&self.catalog.processes[number]).rank();
        surveys.sort_by_key(|&(number, _)| rank(number));

        let mut full: BTreeSet<_> = surveys.iter().map(|&(number, _)| number).collect();
        if surveys.len() > MOST_FULL_PROCESSES {
            let working = surveys.iter().filter(|(_, survey)| survey.computing_ns > 0);
            let is_straggler = |(number, _): &&(usize, Survey)| {
                let process = &self.catalog.processes[*number];
                straggler.is_some_and(|row| (row.file, row.pid) == (process.file, process.pid()))
            };
            let chosen = [
                surveys.iter().find(is_straggler),
                working.clone().next().or(surveys.first()),
                working
                    .clone()
                    .max_by_key(|(_, survey)| survey.computing_ns),
                working.min_by_key(|(_, survey)| survey.computing_ns),
            ];
            full = chosen.iter().flatten().map(|entry| entry.0).collect();
            let message = format!(
                "of {} processes, the timeline has streams and threads only for the first, any \
                 straggler, and those that compute most and least; choose others with --rank or --pid",
                grouped(surveys.len() as u64)
            );
            self.caveats.push(Caveat::note("report-processes", message));
        }
        surveys.sort_by_key(|(number, _)| !full.contains(number));
        for (number, survey) in surveys {
            self.add_rows(number, survey, !full.contains(&number));
        }
    }

    fn add_rows(&mut self, process: usize, survey: Survey, is_brief: bool) {
        let mut counts: Vec<_> = survey.counts.into_iter().collect();
        counts.sort_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
        let own_rows = if is_brief { 0 } else { MOST_ROWS_EACH };
        let mut members: BTreeMap<(RowKey, bool), Vec<RowKey>> = BTreeMap::new();
        for (index, (key, count)) in counts.into_iter().enumerate() {
            let row = match key {
                _ if index < own_rows => key.clone(),
                RowKey::Stream(_, _, true) | RowKey::Thread(..) if is_brief => continue,
                RowKey::Stream(device, _, internal) => RowKey::Stream(device, None, internal),
                RowKey::Thread(_, ref part) => RowKey::Thread(
                    None,
                    match part {
                        Part::Ranges(..) => Part::Ranges(Text::default(), None),
                        Part::Marks => Part::Marks,
                        Part::Calls(_) => Part::Calls(Text::default()),
                    },
                ),
            };
            self.slices += count;
            let is_shared = index >= own_rows;
            members.entry((row, is_shared)).or_default().push(key);
        }
        for ((key, is_shared), members) in members {
            let place = self.rows.len() as u32;
            self.places[process].extend(members.into_iter().map(|member| (member, place)));
            self.rows.push(Row {
                process,
                key,
                is_shared,
                is_brief,
            });
        }
    }

    /// A time on the aligned clock, from where the timeline begins.
    #[inline]
    pub fn since_start(&self, aligned_ns: i64) -> u64 {
        let time = aligned_ns.saturating_sub(self.origin_ns).max(0);
        time.cast_unsigned().min(self.length_ns)
    }

    /// A process's time, from where the timeline begins.
    #[inline]
    pub fn time(&self, process: &TracedProcess, time: Time) -> u64 {
        self.since_start(process.aligned(time))
    }

    /// What to call the GPU at a place in [`Gpus::all`].
    pub fn gpu_name(&self, place: usize) -> String {
        let gpu = &self.gpus.all[place];
        let is_namesake = |other: &&wavescope_analysis::Gpu| {
            other.host == gpu.host && other.indices == gpu.indices
        };
        let name = match (
            &gpu.indices[..],
            self.gpus.all.iter().filter(is_namesake).count(),
        ) {
            ([index], 1) if self.catalog.spans_hosts() => format!("{} GPU {index}", gpu.host),
            ([index], 1) => format!("GPU {index}"),
            _ => format!("GPU {}", gpu.identity),
        };
        clip(&escape(&name), 80).into()
    }
}
