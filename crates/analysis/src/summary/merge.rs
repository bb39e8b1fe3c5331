//! From the totals of each process, by its own ids, to rows for the whole run, by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wavescope_trace::{Direction, SymbolId, Text};

use super::busy::{Class, Stretches};
use super::counted::Figures;
use super::durations::{Durations, Statistics};
use super::entries::shared_key;
use super::hot_spots::hot_spots;
use super::launches::{Credit, SORTS};
use super::ranges::Names;
use super::tally::{MOST_ROWS, Operation, Totals, Transfers};
use super::text::LABEL_COLUMNS;
use super::tree::Tree;
use super::{DelayRow, FileRow, KernelRow, NamedRow, NodeRow, Summary, TransferRow, gpus};
use crate::names::{self, Name, UNKNOWN_FUNCTION, UNKNOWN_KERNEL};
use crate::sort::Spool;
use crate::terminal::{command_line, counted, grouped};
use crate::{Catalog, Caveat, Error, TraceFile, TracedProcess};

/// `totals` go with the catalog's processes, and are settled.
pub fn summarise(catalog: &Catalog, totals: &[Totals], spool: &Spool) -> Result<Summary, Error> {
    let mut caveats = catalog.caveats();
    let wall_ns = wall_time(catalog, spool)?;
    let processes: Vec<_> = catalog.processes.iter().zip(totals).collect();
    let gpus = catalog.gpus();
    let devices = gpus::rows(&processes, &gpus, wall_ns, spool, &mut caveats)?;
    let by_process = super::processes::rows(catalog, &processes, &gpus);
    let (ranges, tree) = ranges(totals, wall_ns, &mut caveats);
    let [mut all, mut unknown] = [Credit::default(); 2];
    for Totals { origins, .. } in totals {
        all.add(origins.all);
        unknown.add(origins.unknown);
    }
    let kernels = kernels(&processes);
    let graph_nodes = graph_nodes(&processes, &kernels, &mut caveats);
    let (copies, fills) = transfers(totals)
        .into_iter()
        .partition(|row| row.direction.is_some());
    let kernels_where = |internal| {
        let rows = kernels.iter().filter(|(key, _)| key.internal == internal);
        longest_first(rows.map(|(_, row)| row.clone()), |row| &row.statistics)
    };
    caveats.sort_by_key(|caveat| caveat.severity);
    Ok(Summary {
        files: catalog.files.iter().map(file_row).collect(),
        processes: catalog
            .processes
            .iter()
            .filter_map(TracedProcess::pid)
            .count(),
        wall_ns,
        devices,
        kernels: kernels_where(false),
        internal_kernels: kernels_where(true),
        copies,
        fills,
        graph_nodes,
        calls: calls(&processes),
        range_tree: tree.rows(&ranges, all.gpu_ns),
        ranges: longest_first(ranges.into_iter(), |row| &row.statistics),
        straggler: super::processes::straggler(&by_process),
        by_process,
        launched: all.launched(),
        outside_ranges: tree.outside.launched(),
        unknown_launches: unknown.launched(),
        launch_delays: delays(totals),
        marks: totals.iter().map(|totals| totals.marks).sum(),
        hot_spots: hot_spots(&processes),
        caveats,
    })
}

pub type Processes<'a> = [(&'a TracedProcess, &'a Totals)];

/// Ties keep the order that they came in.
fn longest_first<R>(rows: impl Iterator<Item = R>, statistics: fn(&R) -> &Statistics) -> Vec<R> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(statistics(row).total_ns));
    rows
}

pub fn known(text: &Text) -> Option<String> {
    (!text.is_empty()).then(|| text.to_string())
}

fn file_row(file: &TraceFile) -> FileRow {
    FileRow {
        file: file.path.display().to_string(),
        host: known(&file.host()),
        rank: file.rank(),
        command: file.run.as_ref().map(|run| command_line(&run.command)),
        status: file.end.as_ref().and_then(|end| end.status),
        signal: file.end.as_ref().and_then(|end| end.signal),
        complete: file.report.complete,
    }
}

fn wall_time(catalog: &Catalog, spool: &Spool) -> Result<u64, Error> {
    let mut recording = Stretches::new(spool);
    for [start, end] in catalog.file_spans() {
        recording.add(shared_key(start), end.abs_diff(start), Class::Compute);
    }
    Ok(recording.split()?.unwrap_or_default().busy_ns())
}

fn delays(totals: &[Totals]) -> Vec<DelayRow> {
    let rows = SORTS.into_iter().enumerate().map(|(sort, operation)| {
        let mut delays = Durations::default();
        for totals in totals {
            delays.merge(&totals.origins.delays[sort]);
        }
        DelayRow {
            operation,
            statistics: delays.statistics(0),
        }
    });
    rows.filter(|row| row.statistics.count > 0).collect()
}

/// What makes kernels of different processes and code objects one row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct KernelKey<'a> {
    internal: bool,
    mangled: Option<&'a Text>,
}

impl<'a> KernelKey<'a> {
    fn new(process: &'a TracedProcess, symbol: Option<SymbolId>) -> Self {
        let symbol = symbol.and_then(|id| process.symbols.get(&id));
        Self {
            internal: symbol.is_some_and(|symbol| symbol.internal),
            mangled: symbol.map(|symbol| &symbol.name),
        }
    }
}

fn kernels<'a>(processes: &Processes<'a>) -> BTreeMap<KernelKey<'a>, KernelRow> {
    let mut merged: BTreeMap<_, (Durations, Figures)> = BTreeMap::new();
    let mut wholes = [Durations::default(); 2];
    for &(process, totals) in processes {
        for &(symbol, (ref launches, _)) in &totals.kernels.rows {
            let key = KernelKey::new(process, symbol);
            let (durations, figures) = merged.entry(key).or_default();
            durations.merge(&launches.durations);
            figures.add((process, totals), symbol, launches);
            wholes[usize::from(key.internal)].merge(&launches.durations);
        }
    }
    let unknown = Text::from(UNKNOWN_KERNEL);
    let names = Name::of_kernels(merged.keys().map(|key| key.mangled.unwrap_or(&unknown)));
    let labels = names::labels(&names, LABEL_COLUMNS);
    let rows = merged.into_iter().zip(names).zip(labels);
    rows.map(|(((key, (durations, figures)), name), label)| {
        let (occupancy, counters, roofline) = figures.finish();
        let whole_ns = Durations::total_of([&wholes[usize::from(key.internal)]]);
        let row = KernelRow {
            name: name.full,
            short_name: name.short,
            mangled: key.mangled.map(Text::to_string),
            label,
            statistics: durations.statistics(whole_ns),
            occupancy,
            counters,
            roofline,
        };
        (key, row)
    })
    .collect()
}

fn transfers(totals: &[Totals]) -> Vec<TransferRow> {
    let mut merged: BTreeMap<_, Transfers> = BTreeMap::new();
    for (&operation, transfers) in totals.iter().flat_map(|totals| &totals.transfers) {
        merged.entry(operation).or_default().merge(transfers);
    }
    let whole_ns = Durations::total_of(merged.values().map(|transfers| &transfers.durations));
    let rows = merged.into_iter().map(|(operation, transfers)| {
        let direction = match operation {
            Operation::Copy(direction) => Some(direction),
            _ => None,
        };
        let [bytes, nanoseconds] = transfers.measured.map(|sum| sum as f64);
        let has_sizes = transfers.unknown_sizes < transfers.durations.count();
        TransferRow {
            direction: direction.map(Direction::as_str),
            bytes: has_sizes.then_some(transfers.bytes),
            unknown_sizes: transfers.unknown_sizes,
            bytes_per_second: (nanoseconds > 0.0).then(|| bytes * 1e9 / nanoseconds),
            label: direction.map_or(names::FILL, names::of_copy),
            statistics: transfers.durations.statistics(whole_ns),
        }
    });
    longest_first(rows, |row| &row.statistics)
}

fn graph_nodes(
    processes: &Processes<'_>,
    kernels: &BTreeMap<KernelKey<'_>, KernelRow>,
    caveats: &mut Vec<Caveat>,
) -> Vec<NodeRow> {
    let mut nodes = Vec::new();
    for &(process, totals) in processes {
        let sorted: BTreeMap<_, _> = totals.nodes.iter().collect();
        for (&(graph, node, operation), durations) in sorted {
            let (operation, label) = match operation {
                Operation::Copy(direction) => ("copy", names::of_copy(direction)),
                Operation::Fill => ("fill", names::FILL),
                Operation::Kernel(symbol) => match KernelKey::new(process, symbol) {
                    // The node's copy or fill stands for it.
                    KernelKey { internal: true, .. } => continue,
                    key => ("kernel", kernels[&key].label.as_str()),
                },
            };
            nodes.push((process.pid(), graph, node, operation, label, durations));
        }
    }
    let unlisted = processes
        .iter()
        .map(|(_, totals)| totals.unlisted_node_runs)
        .sum();
    if unlisted > 0 {
        let message = format!(
            "only a process's first {} graph nodes are listed, which leaves out {}; \
             `wavescope sql` has them all",
            grouped(MOST_ROWS as u64),
            counted(unlisted, "operation", "operations"),
        );
        caveats.push(Caveat::warning("many-nodes", message));
    }
    let whole_ns = Durations::total_of(nodes.iter().map(|&(.., durations)| durations));
    let rows = nodes
        .into_iter()
        .map(|(pid, graph, node, operation, label, durations)| NodeRow {
            pid,
            graph: graph.0,
            node,
            operation,
            label: label.into(),
            statistics: durations.statistics(whole_ns),
        });
    longest_first(rows, |row| &row.statistics)
}

fn calls(processes: &Processes<'_>) -> Vec<NamedRow> {
    let mut merged: BTreeMap<_, Durations> = BTreeMap::new();
    let mut domains: BTreeMap<_, Durations> = BTreeMap::new();
    for (process, totals) in processes {
        for (id, durations) in &totals.calls.rows {
            let [name, domain] = match process.functions.get(id) {
                Some(function) => [function.name.clone(), function.domain.clone()],
                None => [UNKNOWN_FUNCTION.into(), Text::default()],
            };
            domains.entry(domain.clone()).or_default().merge(durations);
            merged.entry([name, domain]).or_default().merge(durations);
        }
    }
    let whole_ns = |domain: &Text| Durations::total_of([&domains[domain]]);
    let title = |[name, _]: &[Text; 2]| name.to_string();
    let rows = named_rows(merged.into_iter().collect(), title, whole_ns);
    longest_first(rows.into_iter(), |row| &row.statistics)
}

/// The rows are in the order by which the tree refers to them.
fn ranges(totals: &[Totals], wall_ns: u64, caveats: &mut Vec<Caveat>) -> (Vec<NamedRow>, Tree) {
    let (mut merged, mut tree) = (Names::default(), Tree::default());
    for totals in totals {
        tree.merge(&totals.tree, &merged.merge(&totals.ranges.names));
    }
    if merged.has_others() {
        let message = format!(
            "ranges have more than {} names, and the later ones are summed as (other ranges); \
             `wavescope sql` has them all",
            grouped(MOST_ROWS as u64)
        );
        caveats.push(Caveat::warning("many-ranges", message));
    } else if tree.is_cut {
        let message = format!(
            "ranges nest in more than {} ways, and the tree lacks the later ones; their work is \
             credited to the ranges around them",
            grouped(MOST_ROWS as u64)
        );
        caveats.push(Caveat::warning("many-ranges", message));
    }
    let title = |[name, domain]: &[Text; 2]| match domain.is_empty() {
        true => name.to_string(),
        false => format!("{domain}: {name}"),
    };
    let mut rows = named_rows(merged.rows, title, |_| wall_ns);
    for (index, row) in rows.iter_mut().enumerate() {
        let credit = tree.by_name.get(index).copied().unwrap_or_default();
        row.launched = Some(credit.launched());
    }
    (rows, tree)
}

/// `rows` have a name and a domain. Labels are made from each one's `title`.
fn named_rows(
    rows: Vec<([Text; 2], Durations)>,
    title: impl Fn(&[Text; 2]) -> String,
    whole_ns: impl Fn(&Text) -> u64,
) -> Vec<NamedRow> {
    let titles: Vec<_> = rows
        .iter()
        .map(|(key, _)| Name::plain(title(key)))
        .collect();
    let labelled = rows.into_iter().zip(names::labels(&titles, LABEL_COLUMNS));
    let rows = labelled.map(|(([name, domain], durations), label)| NamedRow {
        name: name.to_string(),
        domain: domain.to_string(),
        label,
        statistics: durations.statistics(whole_ns(&domain)),
        launched: None,
    });
    rows.collect()
}
