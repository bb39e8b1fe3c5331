//! A summary for a terminal of 100 columns.

use std::collections::BTreeSet;
use std::iter;

use super::{DeviceRow, NodeRow, Statistics, Summary, TransferRow};
use crate::caveats::listed;
use crate::terminal::{
    Align, COLUMNS, clip, counted, duration, escape, grouped, percent, rate, size, table_line,
    width, wrap,
};

/// What is left for a label beside the figures, while counts are below a billion.
pub const LABEL_COLUMNS: usize = 41;

/// How many GPUs and kernels the brief form lists.
const BRIEF_ROWS: usize = 3;

/// Stands for a figure that is not known.
pub(super) const UNKNOWN: &str = "-";

pub(super) type Line = Vec<String>;

impl Summary {
    /// The whole report, with `top` rows in each list, or one more if that is all.
    pub fn text(&self, top: usize) -> String {
        let mut paragraphs = vec![self.heading()];
        if self.has_gpu_work() {
            for table in self.device_tables(top) {
                paragraphs.extend(lay_out(&[table], "  "));
            }
        }
        paragraphs
            .push(lay_out(&[self.process_table(top)], "  ").concat() + &self.straggler_text());
        paragraphs.extend(lay_out(&self.tables(top), "  "));
        let launches = [self.tree_table(top), self.delay_table()];
        for table in launches.into_iter().chain(self.verdict_tables(top)) {
            paragraphs.extend(lay_out(&[table], "  "));
        }
        let caveats = self.caveats.iter().map(|caveat| caveat.wrapped() + "\n");
        paragraphs.push(caveats.collect());
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n")
    }

    /// A few indented lines for the end of a recording. They hold no caveats.
    pub fn brief(&self) -> String {
        let mut text = wrap("  ", &self.contents()) + "\n";
        let mut busy: Vec<_> = self
            .devices
            .iter()
            .filter(|device| device.busy_ns > 0)
            .collect();
        busy.sort_by_key(|device| std::cmp::Reverse(device.busy_ns));
        let count = shown(busy.len(), BRIEF_ROWS);
        for device in &busy[..count] {
            let figures = format!(
                " was busy for {} ({})",
                duration(device.busy_ns as f64),
                known(device.busy_share, percent),
            );
            let name = format!("  GPU {}", self.device_name(device));
            text.extend([&clip(&name, COLUMNS - width(&figures)), &*figures, "\n"]);
        }
        if count < busy.len() {
            let more = grouped((busy.len() - count) as u64);
            text += &format!("  {more} more GPUs were less busy\n");
        }
        let kernels = self
            .kernels
            .iter()
            .map(|row| (row.label.clone(), &row.statistics));
        let mut table = table("Kernel", kernels, BRIEF_ROWS);
        for line in &mut table {
            line.truncate(5);
            line[0].insert_str(0, "  ");
        }
        text + &lay_out(&[table], "").concat()
    }

    fn heading(&self) -> String {
        let commands: BTreeSet<_> = self
            .files
            .iter()
            .filter_map(|file| file.command.as_ref())
            .collect();
        let mut heading = String::new();
        if let Some(first) = self.files.iter().find_map(|file| file.command.as_ref()) {
            let others = match commands.len() as u64 - 1 {
                0 => String::new(),
                others => format!(
                    " (and {})",
                    counted(others, "other command", "other commands")
                ),
            };
            heading = format!("{}{others}\n", clip(&escape(first), COLUMNS - others.len()));
        }
        let hosts: BTreeSet<_> = self
            .files
            .iter()
            .filter_map(|file| file.host.as_ref())
            .collect();
        let mut facts = vec![self.contents()];
        for (count, many) in [
            (self.processes, "processes"),
            (self.files.len(), "files"),
            (hosts.len(), "hosts"),
        ] {
            if count > 1 {
                facts.push(format!("{} {many}", grouped(count as u64)));
            }
        }
        let failures = self
            .files
            .iter()
            .filter_map(|file| match (file.signal, file.status) {
                (Some(signal), _) => Some(format!("ended by signal {signal}")),
                (None, Some(0) | None) => None,
                (None, Some(status)) => Some(format!("exit status {status}")),
            });
        facts.extend(failures.collect::<BTreeSet<_>>());
        heading + &wrap("", &facts.join("; ")) + "\n"
    }

    /// "3 kernels, 2 copies and 9 calls in 1.20 s of wall time".
    fn contents(&self) -> String {
        fn total<R>(rows: &[R], statistics: fn(&R) -> &Statistics) -> u64 {
            rows.iter().map(|row| statistics(row).count).sum()
        }
        let counts = [
            (
                total(&self.kernels, |row| &row.statistics),
                "kernel",
                "kernels",
            ),
            (total(&self.copies, |row| &row.statistics), "copy", "copies"),
            (total(&self.fills, |row| &row.statistics), "fill", "fills"),
            (total(&self.calls, |row| &row.statistics), "call", "calls"),
            (
                total(&self.ranges, |row| &row.statistics),
                "range",
                "ranges",
            ),
            (self.marks, "mark", "marks"),
        ];
        let counts = counts
            .into_iter()
            .filter(|&(count, one, _)| count > 0 || one == "kernel");
        let counts: Vec<_> = counts
            .map(|(count, one, many)| counted(count, one, many))
            .collect();
        match self.wall_ns {
            0 => format!("{}, with no times", listed(&counts)),
            wall_ns => format!("{} in {} of wall time", listed(&counts), time(wall_ns)),
        }
    }

    /// "0 at 0000:c1:00.0, Instinct MI210", with the host in front if there are several.
    pub(super) fn device_name(&self, device: &DeviceRow) -> String {
        let several_hosts = self.devices.iter().any(|other| other.host != device.host);
        let host = device.host.as_ref().filter(|_| several_hosts);
        let host = host.map_or(String::new(), |host| format!("{host} "));
        let indices: Vec<_> = device.indices.iter().map(u32::to_string).collect();
        let indices = if indices.is_empty() {
            "hidden".into()
        } else {
            indices.join("/")
        };
        // Other tools' traces may give nothing but a number.
        let is_anonymous = device.gpu.ends_with(&format!("device {indices}"));
        let place = device.pci_address.as_ref().unwrap_or(&device.gpu);
        let mut name = format!("{host}{indices}");
        name.extend((!is_anonymous).then(|| format!(" at {place}")));
        name.extend((!device.name.is_empty()).then(|| format!(", {}", device.name)));
        escape(&name).into()
    }

    fn tables(&self, top: usize) -> Vec<Vec<Line>> {
        let kernels = |title, rows: &[super::KernelRow]| {
            table(
                title,
                rows.iter().map(|row| (row.label.clone(), &row.statistics)),
                top,
            )
        };
        let transfers = self.copies.iter().chain(&self.fills);
        let nodes = self
            .graph_nodes
            .iter()
            .map(|row| (self.node_name(row), &row.statistics));
        let mut tables = vec![
            kernels("Kernels", &self.kernels),
            table(
                "Copies and fills",
                transfers.map(|row| (transfer_name(row), &row.statistics)),
                usize::MAX,
            ),
            kernels(
                "Runtime's own kernels (not to be added)",
                &self.internal_kernels,
            ),
            table("Graph nodes", nodes, top),
        ];
        let domains: BTreeSet<_> = self.calls.iter().map(|row| &row.domain).collect();
        for domain in domains {
            let title = match domain.is_empty() {
                true => "Calls".into(),
                false => format!("{} calls", escape(&domain.to_uppercase())),
            };
            let rows = self.calls.iter().filter(|row| row.domain == *domain);
            tables.push(table(
                &title,
                rows.map(|row| (row.label.clone(), &row.statistics)),
                top,
            ));
        }
        let ranges = self
            .ranges
            .iter()
            .map(|row| (row.label.clone(), &row.statistics));
        tables.push(table("Ranges (share of wall time)", ranges, top));
        tables
    }

    fn node_name(&self, row: &NodeRow) -> String {
        let pid = row.pid.filter(|_| self.processes > 1);
        let pid = pid.map_or(String::new(), |pid| format!("pid {pid} "));
        format!("{pid}graph {} node {}: {}", row.graph, row.node, row.label)
    }
}

fn transfer_name(row: &TransferRow) -> String {
    let Some(bytes) = row.bytes else {
        return format!("{}, size unknown", row.label);
    };
    let more = if row.unknown_sizes > 0 { "+" } else { "" };
    let speed = row
        .bytes_per_second
        .map_or(String::new(), |speed| format!(" at {}", rate(speed)));
    format!("{}, {}{more}{speed}", row.label, size(bytes))
}

/// Shortens a cell, and keeps its end, which is where labels differ.
fn clip_inside(cell: &str, columns: usize) -> String {
    const KEPT_CHARACTERS: usize = 12;
    let kept_from = cell.char_indices().nth_back(KEPT_CHARACTERS - 1);
    let (start, end) = cell.split_at(kept_from.map_or(0, |(offset, _)| offset));
    format!("{}{end}", clip(start, columns.saturating_sub(width(end))))
}

pub(super) fn known<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or(UNKNOWN.into(), show)
}

pub(super) fn time(nanoseconds: u64) -> String {
    duration(nanoseconds as f64)
}

/// A table that has no rows yet.
pub(super) fn header<const N: usize>(titles: [&str; N]) -> Vec<Line> {
    vec![titles.map(String::from).to_vec()]
}

/// How many of a list's rows to show. A line that stood for one row might as well be that row.
pub(super) fn shown(rows: usize, top: usize) -> usize {
    if rows <= top.saturating_add(1) {
        rows
    } else {
        top
    }
}

/// A header, the first `top` rows, and a line that sums the rest. Empty if there are no rows.
fn table<'a>(
    title: &str,
    rows: impl Iterator<Item = (String, &'a Statistics)>,
    top: usize,
) -> Vec<Line> {
    let mut lines = header([title, "count", "total", "share", "mean", "stddev", "max"]);
    let mut rows = rows.collect::<Vec<_>>().into_iter();
    let count = shown(rows.len(), top);
    lines.extend(rows.by_ref().take(count).map(|(label, statistics)| {
        vec![
            label,
            grouped(statistics.count),
            known(statistics.total_ns, time),
            known(statistics.share, percent),
            known(statistics.mean_ns, duration),
            known(statistics.stddev_ns, duration),
            known(statistics.max_ns, time),
        ]
    }));
    let rest: Vec<_> = rows.map(|(_, statistics)| statistics).collect();
    if !rest.is_empty() {
        lines.push(vec![
            format!("({} more)", grouped(rest.len() as u64)),
            grouped(rest.iter().map(|row| row.count).sum()),
            known(
                rest.iter()
                    .filter_map(|row| row.total_ns)
                    .reduce(u64::saturating_add),
                time,
            ),
            known(
                rest.iter().filter_map(|row| row.share).reduce(|a, b| a + b),
                percent,
            ),
        ]);
    }
    lines
}

/// A paragraph for each table that has rows, all with the same columns. The first column is text,
/// which gives way if the line is too long, and rows have `indent` before it.
fn lay_out(tables: &[Vec<Line>], indent: &str) -> Vec<String> {
    let mut tables: Vec<_> = tables
        .iter()
        .filter(|table| table.len() > 1)
        .cloned()
        .collect();
    let mut widths = Vec::new();
    for (row, line) in tables
        .iter_mut()
        .flat_map(|table| table.iter_mut().enumerate())
    {
        line[0].insert_str(0, if row > 0 { indent } else { "" });
        widths.resize(widths.len().max(line.len()), 0);
        for (widest, cell) in widths.iter_mut().zip(&*line) {
            *widest = width(cell).max(*widest);
        }
    }
    let figures: usize = widths.iter().skip(1).map(|width| width + 2).sum();
    let Some(first) = widths.first_mut() else {
        return Vec::new();
    };
    *first = COLUMNS.saturating_sub(figures).min(*first);
    let alignments = iter::once(Align::Left).chain(iter::repeat(Align::Right));
    let columns: Vec<_> = widths.into_iter().zip(alignments).collect();
    let print = |mut line: Line| {
        line[0] = clip_inside(&line[0], columns[0].0);
        table_line(&line, &columns) + "\n"
    };
    tables
        .into_iter()
        .map(|table| table.into_iter().map(print).collect())
        .collect()
}
