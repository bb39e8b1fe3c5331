//! A comparison as people read it: the answer, its reasons, and then the rows.

use super::{About, Change, Diff, Kind, Row, Verdict};
use crate::Caveat;
use crate::terminal::{self, Align, counted, duration, escape, grouped, percent, width, wrap};

pub const LABEL_COLUMNS: usize = 36;

/// How many rows the answer gives as reasons.
const MOST_REASONS: usize = 3;

/// A reason accounts for at least this much of the change.
const LEAST_SHARE: f64 = 0.05;

const SECTIONS: [(Verdict, &str); 5] = [
    (Verdict::Slower, "Slower"),
    (Verdict::Faster, "Faster"),
    (Verdict::Appeared, "Appeared"),
    (Verdict::Vanished, "Vanished"),
    (Verdict::Unknown, "No time in one run"),
];

impl Diff {
    /// The report, with at most `top` rows in each list.
    pub fn text(&self, top: usize) -> String {
        let mut lines = vec![self.answer(), self.gpu_line()];
        if self.before.is_virtual || self.after.is_virtual {
            lines.push("A virtual GPU's times say nothing of hardware.".into());
        }
        lines.extend(self.reasons());
        lines.push(String::new());
        lines.extend([("before", &self.before), ("after ", &self.after)].map(about));
        lines.extend(self.tables(top));
        let caveats = self.caveats.iter().map(Caveat::wrapped);
        let gate = self.gate.iter().map(|gate| wrap("", &gate.message));
        let closing: Vec<_> = caveats.chain(gate).collect();
        lines.extend((!closing.is_empty()).then(String::new));
        lines.extend(closing);
        lines.join("\n") + "\n"
    }

    fn answer(&self) -> String {
        let (change, proviso) = match self.wall.has_outliers() {
            true => (self.wall.steady_change, " without outliers"),
            false => (self.wall.change, ""),
        };
        let ratio = 1.0 + change.unwrap_or(0.0);
        let verdict = match self.wall.verdict {
            Verdict::Faster => format!("{:.2}× faster{proviso}", ratio.recip()),
            Verdict::Slower => format!("{ratio:.2}× slower{proviso}"),
            Verdict::WithinNoise => "No clear change".into(),
            _ => "Cannot tell".into(),
        };
        wrap(
            "",
            &format!("{verdict}: wall time {}", movement(&self.wall)),
        )
    }

    fn gpu_line(&self) -> String {
        let judged = match self.gpu_busy.verdict {
            Verdict::Faster => "The GPU worked less",
            Verdict::Slower => "The GPU worked more",
            Verdict::WithinNoise => "The GPU's work shows no clear change",
            _ => "The GPU's work cannot be compared",
        };
        wrap(
            "",
            &format!("{judged}: busy time {}", movement(&self.gpu_busy)),
        )
    }

    /// The largest real changes in the direction of the whole. Ranges only hold the causes.
    fn reasons(&self) -> Vec<String> {
        let is_real = |total: &&Change| matches!(total.verdict, Verdict::Faster | Verdict::Slower);
        let total = [&self.wall, &self.gpu_busy].into_iter().find(is_real);
        let Some(whole) = total.map(Change::judged_ns) else {
            return Vec::new();
        };
        let explains = |row: &&Row| {
            row.time.verdict != Verdict::WithinNoise && row.time.judged_ns() / whole >= LEAST_SHARE
        };
        let mut rows: Vec<_> = self.rows.iter().filter(explains).collect();
        // If the GPU's work accounts for the change, calls that wait for it are effects.
        let is_on_gpu = is_real(&&self.gpu_busy) && self.gpu_busy.judged_ns() / whole > 0.8;
        if is_on_gpu {
            rows.retain(|row| matches!(row.kind, Kind::Kernel | Kind::Copy));
        } else if rows.iter().any(|row| row.kind != Kind::Range) {
            rows.retain(|row| row.kind != Kind::Range);
        }
        let mut lines = Vec::from_iter(self.idleness().filter(|_| !is_on_gpu));
        lines.extend(rows.into_iter().take(MOST_REASONS).map(reason));
        if lines.is_empty() {
            lines.push("no one kernel, copy, call or range accounts for it".into());
        }
        let leads = std::iter::once("Why: ").chain(std::iter::repeat("     "));
        leads
            .zip(lines)
            .map(|(lead, line)| wrap(lead, &line))
            .collect()
    }

    /// The wall time in which a GPU had no work, on average.
    fn idleness(&self) -> Option<String> {
        let idle = |run: &About, wall: Option<u64>, busy: Option<u64>| {
            Some(wall?.saturating_sub(busy?.checked_div(run.working_gpus)?))
        };
        let before = idle(&self.before, self.wall.before_ns, self.gpu_busy.before_ns)?;
        let after = idle(&self.after, self.wall.after_ns, self.gpu_busy.after_ns)?;
        let (was, is) = (duration(before as f64), duration(after as f64));
        let change = after.checked_signed_diff(before)?;
        (change.signum() == self.wall.change_ns?.signum()).then(|| {
            format!(
                "the GPU is idle for {is}, not {was} ({})",
                signed_time(Some(change))
            )
        })
    }

    fn tables(&self, top: usize) -> Vec<String> {
        let having = |verdict| {
            self.rows
                .iter()
                .filter(move |row| row.time.verdict == verdict)
        };
        let sections = SECTIONS.map(|(verdict, title)| {
            let heading = [title, "before", "after", "change", "", "count"].map(String::from);
            let rows = having(verdict).take(top).map(cells);
            (
                Vec::from_iter([heading].into_iter().chain(rows)),
                having(verdict).count(),
            )
        });
        let sections: Vec<_> = sections.into_iter().filter(|&(_, rows)| rows > 0).collect();
        let columns: [_; 6] = std::array::from_fn(|column| {
            let all = sections.iter().flat_map(|(table, _)| table);
            let align = if column == 0 {
                Align::Left
            } else {
                Align::Right
            };
            (
                all.map(|cells| width(&cells[column])).max().unwrap_or(0),
                align,
            )
        });
        let mut lines = Vec::new();
        for (table, rows) in sections {
            lines.push(String::new());
            lines.extend(
                table
                    .iter()
                    .map(|cells| terminal::table_line(cells, &columns)),
            );
            lines.extend(
                (rows > top).then(|| format!("  and {} more", grouped((rows - top) as u64))),
            );
        }
        let mut shown = SECTIONS
            .iter()
            .flat_map(|&(verdict, _)| having(verdict).take(top));
        if shown.any(|row| row.time.has_outliers()) {
            lines.push("  * without outliers".into());
        }
        let quiet = having(Verdict::WithinNoise);
        let recounted = quiet
            .clone()
            .filter(|row| row.before_count != row.after_count)
            .count();
        let recounted = match recounted {
            0 => String::new(),
            rows => format!(", {} with another count", grouped(rows as u64)),
        };
        if let rows @ 1.. = quiet.count() as u64 {
            let rows = counted(rows, "row is", "rows are");
            lines.push(format!(
                "\n{rows} within noise{recounted}; --json lists all."
            ));
        }
        lines
    }
}

fn about((name, run): (&str, &About)) -> String {
    let mut line = format!("{name}  {}", run.files.first().map_or("", String::as_str));
    if run.files.len() > 1 {
        line += &format!(" and {} more", grouped(run.files.len() as u64 - 1));
    }
    for gpu in run.gpus.iter().filter(|gpu| !gpu.is_empty()) {
        line += &format!(", {gpu}");
    }
    escape(&line).into()
}

/// Such as `1.20 s → 498 ms (-58.5%, noise ±3.2%)`.
fn movement(total: &Change) -> String {
    let [before, after] = [total.before_ns, total.after_ns].map(time);
    let (Some(noise), Some(base @ 1..)) = (total.noise_ns, total.before_ns) else {
        return format!("{before} → {after}");
    };
    let steady = match total.has_outliers() {
        true => format!(", {} without outliers", signed_percent(total.steady_change)),
        false => String::new(),
    };
    let (change, noise) = (
        signed_percent(total.change),
        percent(noise as f64 / base as f64),
    );
    format!("{before} → {after} ({change}{steady}, noise ±{noise})")
}

fn reason(row: &Row) -> String {
    let [before, after] = [row.before_count, row.after_count];
    let each = |total: Option<u64>, count| duration(total.unwrap_or(0) as f64 / count as f64);
    let times = |count| counted(count, "time", "times");
    let how = match row.time.verdict {
        Verdict::Appeared => format!("is new, and runs {}", times(after)),
        Verdict::Vanished => format!("is gone, and ran {}", times(before)),
        _ if before == after && row.time.has_outliers() => {
            let change = signed_percent(row.time.steady_change);
            return format!(
                "{} {} takes {change} without outliers",
                word(row.kind),
                row.label
            );
        }
        _ => {
            let (was, is) = (
                each(row.time.before_ns, before),
                each(row.time.after_ns, after),
            );
            match before == after {
                true => format!("takes {is} each, not {was}"),
                false => {
                    format!(
                        "runs {} at {is}, not {} at {was}",
                        times(after),
                        grouped(before)
                    )
                }
            }
        }
    };
    format!(
        "{} {} {how} ({})",
        word(row.kind),
        row.label,
        signed_time(row.time.change_ns)
    )
}

fn cells(row: &Row) -> [String; 6] {
    let [before, after] = [row.before_count, row.after_count].map(grouped);
    let shown = |total, count| if count == 0 { "-".into() } else { time(total) };
    let is_matched = row.matched_by.is_some();
    [
        format!("  {:6} {}", word(row.kind), row.label),
        shown(row.time.before_ns, row.before_count),
        shown(row.time.after_ns, row.after_count),
        signed_time(row.time.change_ns),
        match row.time.has_outliers() {
            true => signed_percent(row.time.steady_change) + "*",
            false => signed_percent(row.time.change.filter(|_| is_matched)),
        },
        if before == after {
            after
        } else {
            format!("{before} → {after}")
        },
    ]
}

fn word(kind: Kind) -> &'static str {
    match kind {
        Kind::Kernel => "kernel",
        Kind::Copy => "copy",
        Kind::Call => "call",
        Kind::Range => "range",
    }
}

fn time(nanoseconds: Option<u64>) -> String {
    nanoseconds.map_or("unknown".into(), |time| duration(time as f64))
}

fn signed_time(nanoseconds: Option<i64>) -> String {
    nanoseconds.map_or(String::new(), |change| {
        format!(
            "{}{}",
            if change < 0 { '-' } else { '+' },
            duration(change.unsigned_abs() as f64)
        )
    })
}

pub fn signed_percent(fraction: Option<f64>) -> String {
    fraction.map_or(String::new(), |fraction| {
        format!("{:+.1}%", fraction * 100.0)
    })
}
