//! From staged rows to events.

mod caused;
mod definitions;

use std::io;
use std::path::Path;

use foldhash::HashMap;
use wavescope_analysis::Error;
use wavescope_analysis::terminal::counted;
use wavescope_trace::{
    Address, CorrelationId, Event, Mark, Memory, Notice, ProcessKey, Range, ReadReport, Run,
    RunEnd, Severity, Space, Text, ThreadId, Time,
};

use self::definitions::Definitions;
use crate::row::{Field, Kind, Row};
use crate::stage::{Shelf, Stage};

pub fn replay(
    mut stage: Stage,
    path: &Path,
    visit: &mut dyn FnMut(ProcessKey, &Event),
) -> Result<ReadReport, Error> {
    let bounds = stage.seen.extent.bounds();
    visit(ProcessKey::RUN, &run(&stage, bounds).into());
    for notice in std::mem::take(&mut stage.about.notices) {
        visit(ProcessKey::RUN, &notice.into());
    }
    let [first, last] = bounds.unwrap_or_default();
    let gaps = gaps(&stage, path);
    let mut out = Definitions::new(&stage.about, &stage.names, first, gaps, visit);
    caused::replay(
        stage.caused,
        &stage.seen,
        &mut stage.markers,
        &mut out,
        path,
    )?;
    replay_markers(stage.markers, &mut out)?;
    replay_memory(stage.memory, &mut out)?;
    out.process(&Row::new(Kind::Call), true);
    let complete = !stage.about.is_cut_short;
    if complete {
        let end = RunEnd {
            // A run that only lends its counters adds no wall time.
            time: if stage.about.only_counters {
                first
            } else {
                last
            },
            ..RunEnd::default()
        };
        visit(ProcessKey::RUN, &end.into());
    }
    Ok(ReadReport {
        complete,
        ..ReadReport::default()
    })
}

fn run(stage: &Stage, bounds: Option<[Time; 2]>) -> Run {
    let (about, time) = (&stage.about, bounds.unwrap_or_default()[0]);
    let process = about.pid.and_then(|pid| about.processes.get(&pid));
    let epoch = about.epoch_ns.filter(|_| bounds.is_some());
    Run {
        producer: about.producer.into(),
        host: about.host.clone(),
        command: process.map(|process| process.1.clone()).unwrap_or_default(),
        rank: about.rank,
        time,
        wall_clock_ns: epoch.map_or(0, |epoch| epoch.saturating_add(time.0)),
        ..Run::default()
    }
}

/// What the file does not say, where the model has no way to leave it open.
fn gaps(stage: &Stage, path: &Path) -> Vec<Notice> {
    let (seen, path, mut gaps) = (&stage.seen, path.display(), Vec::new());
    let mut add = |severity, topic: &str, message: String| {
        gaps.push(Notice {
            severity,
            topic: topic.into(),
            message: message.into(),
        });
    };
    if seen.untimed > 0 {
        let rows = counted(seen.untimed, "record", "records");
        let cause = match seen.rounded {
            0 => "are missing, or end before they start",
            _ => "were rounded to a form like 8.1097E+14, as spreadsheets do",
        };
        let message = format!(
            "{path}: the times of {rows} {cause}; they are counted, but their durations are \
             unknown and add no time"
        );
        add(Severity::Warning, "unknown-times", message);
    }
    let tool = stage.about.producer;
    let has = |kinds: &[Kind]| kinds.iter().any(|&kind| seen.has(kind));
    let has_kernels = has(&[Kind::Kernel, Kind::HipKernel, Kind::Reading]);
    let has_work = has_kernels || has(&[Kind::Copy, Kind::HsaCopy, Kind::Fill]);
    if has_kernels && !seen.shared_sizes {
        let message = format!("this {tool} trace does not give kernels' shared or scratch memory");
        add(Severity::Note, "no-memory-sizes", message);
    } else if has_kernels && !seen.scratch_sizes {
        let message = format!("this {tool} trace does not give kernels' scratch memory");
        add(Severity::Note, "no-scratch-sizes", message);
    }
    if has_work && seen.uncorrelated_calls {
        let message = format!("this {tool} trace does not say which call launched which GPU work");
        add(Severity::Note, "no-correlation", message);
    }
    if !has_work {
        let message = format!(
            "{path} holds no GPU work; if {tool} wrote more files for this run, give their folder"
        );
        add(Severity::Warning, "no-gpu-work", message);
    }
    gaps
}

/// Visits the rows of a shelf, each with its key and the name that it carries.
#[inline]
fn for_each(shelf: Shelf, mut visit: impl FnMut(&[u64; 5], &mut Row, &[u8])) -> Result<(), Error> {
    let mut row = Row::new(Kind::Call);
    shelf.sorter.finish()?.for_each(|staged| {
        let mut body = &staged.body[..];
        row.take(&mut body)
            .ok_or_else(|| Error::temporary(io::ErrorKind::InvalidData))?;
        visit(&staged.key, &mut row, body);
        Ok(())
    })
}

/// Thread 0 stands for one that is not known.
fn thread(row: &Row) -> ThreadId {
    ThreadId(row.small(Field::Thread).unwrap_or(0))
}

fn replay_markers(shelf: Shelf, out: &mut Definitions) -> Result<(), Error> {
    let python = Text::from("python");
    // The ends of the ranges that are open on the current thread.
    let (mut current, mut open) = (None, Vec::new());
    for_each(shelf, |key, row, name| {
        let (process, thread, span) = (out.process(row, false), thread(row), row.span());
        let name = match row.get(Field::Name) {
            Some(place) => out.names.get(place).clone(),
            None => name.into(),
        };
        if current.replace([key[0], key[1]]) != Some([key[0], key[1]]) {
            open.clear();
        }
        let depth = match (row.kind, span.start, span.end) {
            (Kind::Mark, Some(time), _) => {
                let mark = Mark {
                    thread,
                    name,
                    time,
                    ..Mark::default()
                };
                return out.emit(process, mark);
            }
            (Kind::Range | Kind::Frame, Some(start), Some(end)) => {
                while open.pop_if(|last| *last <= start).is_some() {}
                let nests = open.last().is_none_or(|&outer| end <= outer);
                open.extend(nests.then_some(end));
                nests.then(|| open.len() as u32 - 1)
            }
            _ => None,
        };
        let domain = (row.kind == Kind::Frame).then(|| python.clone());
        let range = Range {
            thread,
            name,
            span,
            depth,
            domain: domain.unwrap_or_default(),
        };
        out.emit(process, range);
    })
}

/// The tools give a free neither a size nor a place, so those come from its allocation.
fn replay_memory(shelf: Shelf, out: &mut Definitions) -> Result<(), Error> {
    let (mut live, mut left_out) = (HashMap::default(), 0);
    for_each(shelf, |_, row, _| {
        let (end, is_free) = (row.span().end, row.kind == Kind::Free);
        left_out += u64::from(!is_free && end.and(row.get(Field::Bytes)).is_none());
        let Some(time) = end else { return };
        let process = out.process(row, false);
        let mut place = out.place(process, row, [Field::Space, Field::Agent, Field::Address]);
        if place.space == Space::Unknown && out.is_cpu(row.get(Field::Agent)) {
            place.space = Space::Pinned;
        }
        let key = (process, place.address.unwrap_or(Address(0)));
        let given = row.get(Field::Bytes).map(|bytes| (place, bytes));
        let found = match is_free {
            true => live.remove(&key).or(given.filter(|given| given.1 > 0)),
            false => given.inspect(|&given| _ = live.insert(key, given)),
        };
        let Some((place, bytes)) = found else { return };
        let memory = Memory {
            thread: thread(row),
            correlation: row.get(Field::Correlation).map(CorrelationId),
            time,
            is_free,
            place,
            bytes,
            internal: false,
        };
        out.emit(process, memory);
    })?;
    if left_out > 0 {
        let count = counted(left_out, "allocation", "allocations");
        let message = format!("the memory in use leaves out {count} whose size or time is unknown");
        let notice = Notice {
            severity: Severity::Warning,
            topic: "unknown-allocations".into(),
            message: message.into(),
        };
        out.emit(ProcessKey::RUN, notice);
    }
    Ok(())
}
