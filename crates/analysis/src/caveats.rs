//! What is missing from a run or doubtful in it. Every report repeats this.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};
use wavescope_trace::{Ending, Severity};

use crate::terminal::{self, counted};
use crate::{Catalog, Counts, TraceFile, TracedProcess};

/// How many files or processes a message names before it only counts them.
const MOST_NAMED: usize = 3;

/// The topic of the collector's note on what ended a process. It goes into that process's caveat.
const CAUSE_OF_END: &str = "cause-of-end";

/// One thing that the reader of a report should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Caveat {
    /// How much it matters.
    #[serde(serialize_with = "severity_word")]
    pub severity: Severity,
    /// A short, stable word for programs to match on.
    pub topic: String,
    /// What happened, and the remedy if there is one. It may hold any characters.
    pub message: String,
}

fn severity_word<S: Serializer>(severity: &Severity, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(severity.as_str())
}

impl Caveat {
    /// Data is missing or doubtful.
    pub fn warning(topic: &str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            topic: topic.into(),
            message: message.into(),
        }
    }

    /// A limit that leaves counts and times right.
    pub fn note(topic: &str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Note,
            ..Self::warning(topic, message)
        }
    }

    /// As a report's text has it: safe on a terminal, and in lines that fit.
    pub(crate) fn wrapped(&self) -> String {
        let lead = format!("{}: ", self.severity.as_str());
        terminal::wrap(&lead, &terminal::escape(&self.message))
    }
}

/// One line that is safe on a terminal.
impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}",
            self.severity.as_str(),
            terminal::escape(&self.message)
        )
    }
}

/// What a process's notices say of it. Where another tool's trace is silent, the model has zeros.
impl TracedProcess {
    fn declares(&self, topic: &str) -> bool {
        self.notices.iter().any(|notice| notice.topic == topic)
    }

    /// Whether only some stretches of its time were recorded.
    pub(crate) fn was_paused(&self) -> bool {
        self.declares("paused") || self.declares("windows")
    }

    /// Whether activity without times ran at times that are not known, rather than never finished.
    fn has_unknown_times(&self) -> bool {
        self.declares("unknown-times")
    }

    /// The topic and the words for an end that was not orderly.
    fn fate(&self) -> Option<(&'static str, String)> {
        let mut notices = self.notices.iter();
        let cause = notices.rfind(|notice| notice.topic == CAUSE_OF_END);
        let cause = cause.map(|notice| notice.message.to_string());
        let is_signal = (cause.as_ref()).is_some_and(|cause| cause.starts_with("by SIG"));
        // Calls and markers are published at once, so only GPU work is at stake.
        let has_gpu = !self.runtimes.is_empty() || self.counts.work > 0;
        let at_stake = match has_gpu {
            true => "; GPU work of the last moments may be missing, or listed as unfinished",
            false => "",
        };
        let cause = cause.unwrap_or("by a signal, a crash or _exit".into());
        let fate = match self.end.as_ref()?.ending {
            Ending::Abrupt if has_gpu || is_signal => format!("ended abruptly ({cause}){at_stake}"),
            Ending::Exited if is_signal => format!("ended abruptly ({cause}) while exiting"),
            Ending::Exec if has_gpu => format!("called exec{at_stake}"),
            Ending::Running => {
                let fate = "outlived the recording, so later work is missing; make the recorded \
                            command wait for all its processes";
                return Some(("still-running", fate.into()));
            }
            _ => return None,
        };
        Some(("abrupt-end", fate))
    }

    /// Whether the `shared_bytes` of its kernels and symbols are known.
    pub fn knows_shared_bytes(&self) -> bool {
        !self.declares("no-memory-sizes")
    }

    /// Whether their `scratch_bytes` are known.
    pub fn knows_scratch_bytes(&self) -> bool {
        self.knows_shared_bytes() && !self.declares("no-scratch-sizes")
    }
}

impl Catalog {
    /// All that is missing or doubtful, each thing once, warnings first.
    pub fn caveats(&self) -> Vec<Caveat> {
        let recorded = self.notices();
        let mut found = Vec::new();
        found.extend(self.no_gpu_work());
        self.file_caveats(&mut found);
        self.loss_caveats(&mut found);
        self.ending_caveats(&mut found);
        self.activity_caveats(&mut found);
        self.counter_caveats(&mut found);
        self.clock_caveats(&mut found);
        // On these the recorder knows more than can be worked out here.
        let superseded = |caveat: &Caveat| {
            ["no-gpu-work", "virtual-gpu"].contains(&&*caveat.topic)
                && recorded.iter().any(|notice| notice.topic == caveat.topic)
        };
        found.retain(|caveat| !superseded(caveat));
        found.extend(recorded);
        found.sort_by_key(|caveat| caveat.severity);
        found
    }

    fn notices(&self) -> Vec<Caveat> {
        let mut seen = foldhash::HashSet::default();
        let notices = self.processes.iter().flat_map(|process| &process.notices);
        notices
            .filter(|notice| notice.topic != CAUSE_OF_END)
            .filter(|notice| seen.insert((notice.severity, &notice.topic, &notice.message)))
            .map(|notice| Caveat {
                severity: notice.severity,
                topic: notice.topic.to_string(),
                message: notice.message.to_string(),
            })
            .collect()
    }

    /// What was asked for and never read.
    fn counter_caveats(&self, found: &mut Vec<Caveat>) {
        let mut warn = |topic, message: String| {
            let caveat = Caveat::warning(topic, message);
            found.extend((!found.contains(&caveat)).then_some(caveat));
        };
        for whole in self.processes.iter().filter(|_| self.has_gpu_work()) {
            let Some(plan) = &whole.plan else { continue };
            let processes = || {
                self.processes
                    .iter()
                    .filter(|other| other.file == whole.file)
            };
            // The recorder's own reason is better than a guess.
            let mut notices = processes().flat_map(|process| &process.notices);
            let is_explained =
                notices.any(|notice| notice.topic.as_bytes().ends_with(b"unavailable"));
            let read: Vec<_> = processes()
                .flat_map(|process| process.counters.values())
                .collect();
            let (names, selection) = (plan.per_kernel.to_string(), plan.selection.to_string());
            if read.is_empty() && !names.is_empty() && !is_explained {
                warn(
                    "no-counters",
                    match selection.is_empty() {
                        true => "no kernel was counted, since the program launched none of its own"
                            .into(),
                        false => format!(
                            "no kernel was counted, since no launch matched {selection}; a pattern is \
                         matched against the whole name, as in `wavescope sql -q \
                         'SELECT DISTINCT name FROM kernels'`"
                        ),
                    },
                );
            }
            for (pass, names) in (1..)
                .zip(names.lines())
                .skip(1)
                .filter(|_| !read.is_empty())
            {
                if !read
                    .iter()
                    .any(|counter| names.split(' ').any(|name| counter.name == name))
                {
                    let names = names.replace(' ', ", ");
                    warn(
                        "pass-missing",
                        format!(
                            "pass {pass} has not been run, so the trace lacks {names}; --pass {pass} adds it"
                        ),
                    );
                }
            }
            if plan.pc_sampling
                && !is_explained
                && processes().all(|process| process.sites.is_empty())
            {
                let message =
                    "no wave was sampled, since the kernels were too short; give them more work";
                warn("no-samples", message.into());
            }
        }
    }

    fn no_gpu_work(&self) -> Option<Caveat> {
        if self.has_gpu_work() {
            return None;
        }
        let asked_for_work = |file: &TraceFile| {
            let traced = file.run.as_ref().map(|run| run.traced.to_string());
            let traced = traced.unwrap_or_default();
            traced
                .split(',')
                .any(|kind| ["", "kernel", "copy", "all"].contains(&kind))
        };
        let is_whole = |file: &TraceFile| file.report.complete && file.report.damage.is_empty();
        let cause = if !self.files.iter().all(is_whole) {
            "it may have been in the part that is missing"
        } else if !self.files.iter().any(asked_for_work) {
            "neither kernels nor copies were asked for; add `kernel` or `copy` to --trace"
        } else if self
            .processes
            .iter()
            .all(|process| process.runtimes.is_empty())
        {
            "the program started no GPU runtime that could be traced; run `wavescope doctor` \
             to see what this machine lacks"
        } else if self.processes.iter().any(TracedProcess::was_paused) {
            "none was launched in the part of the run that was recorded; widen that, or check that \
             the program resumes the recording"
        } else {
            "the program started a GPU runtime but launched no kernel or copy; check that it \
             found a GPU (`wavescope devices` lists them) and reached its GPU code"
        };
        Some(Caveat::warning(
            "no-gpu-work",
            format!("the trace holds no GPU work: {cause}"),
        ))
    }

    fn file_caveats(&self, found: &mut Vec<Caveat>) {
        let files = |has: fn(&TraceFile) -> bool| {
            let files = self.files.iter().filter(|file| has(file));
            some_of(files.map(|file| file.path.display().to_string()).collect())
        };
        let reports = || self.files.iter().map(|file| &file.report);
        if let Some(files) = files(|file| !file.report.damage.is_empty()) {
            let damage = || reports().flat_map(|report| &report.damage);
            let bytes = counted(damage().map(|damage| damage.bytes).sum(), "byte", "bytes");
            let offset = damage().next().map_or(0, |damage| damage.offset);
            let message = format!(
                "{files}: skipped {bytes} of damaged or incomplete data, the first at offset \
                 {offset}; the records there are missing"
            );
            found.push(Caveat::warning("damage", message));
        }
        if let Some(files) = files(|file| !file.report.complete) {
            let message = format!(
                "{files}: cut short, or still being written; the end of the run is missing"
            );
            found.push(Caveat::warning("cut-short", message));
        }
        if let Some(files) = files(|file| file.report.unknown_records > 0) {
            let count = reports().map(|report| report.unknown_records).sum();
            let message = format!(
                "{files}: skipped {} of a newer kind; install a newer Wavescope to see all",
                counted(count, "record", "records")
            );
            found.push(Caveat::warning("unknown-records", message));
        }
    }

    fn loss_caveats(&self, found: &mut Vec<Caveat>) {
        let mut losses = BTreeMap::new();
        for (cause, &count) in self.processes.iter().flat_map(|process| &process.losses) {
            let total: &mut u64 = losses.entry(cause).or_default();
            *total = total.saturating_add(count);
        }
        for (cause, count) in losses.into_iter().filter(|&(_, count)| count > 0) {
            let lost = counted(count, "record was", "records were");
            let mut message = format!("{lost} lost ({cause}), so counts and totals are too low");
            if *cause == "pool full" {
                message += "; give `record` a larger --buffer, a faster disk, or less to --trace";
            }
            found.push(Caveat::warning("loss", message));
        }
    }

    fn ending_caveats(&self, found: &mut Vec<Caveat>) {
        let mut fates: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for process in &self.processes {
            if let Some(fate) = process.fate() {
                let pid = process.pid().map_or("?".into(), |pid| pid.to_string());
                fates.entry(fate).or_default().push(pid);
            }
        }
        for ((topic, fate), pids) in fates {
            let plural = if pids.len() == 1 { "" } else { "es" };
            let pids = some_of(pids).unwrap_or_default();
            let message = format!("process{plural} {pids} {fate}");
            found.push(Caveat::warning(topic, message));
        }
    }

    fn activity_caveats(&self, found: &mut Vec<Caveat>) {
        let timed = || (self.processes.iter()).filter(|process| !process.has_unknown_times());
        let total = |count: fn(&Counts) -> u64, one, many| {
            let total = timed().map(|process| count(&process.counts)).sum();
            (total > 0).then(|| counted(total, one, many))
        };
        let unfinished = [
            total(|counts| counts.unfinished_kernels, "kernel", "kernels"),
            total(
                |counts| counts.unfinished_transfers,
                "copy or fill",
                "copies or fills",
            ),
            total(|counts| counts.unfinished_calls, "call", "calls"),
            total(|counts| counts.unfinished_ranges, "range", "ranges"),
        ];
        let unfinished: Vec<_> = unfinished.into_iter().flatten().collect();
        if !unfinished.is_empty() {
            let names = match crate::unfinished::names(timed()) {
                names if names.is_empty() => names,
                names => format!(" ({names})"),
            };
            let message = format!(
                "{} never finished{names}; what is unfinished is counted, but has no end and adds no time",
                listed(&unfinished)
            );
            found.push(Caveat::warning("unfinished", message));
        }
        let (one, many) = ("GPU operation", "GPU operations");
        if let Some(work) = total(|counts| counts.doubtful, one, many) {
            let message = format!(
                "the times of {work} are doubtful: a completion signal was shared, so they may \
                 be those of other work"
            );
            found.push(Caveat::warning("doubtful-times", message));
        }
        if let Some(work) = total(|counts| counts.shifted, one, many) {
            let message = format!(
                "the times of {work} were shifted later, because the device's clock put the \
                 start before the launch"
            );
            found.push(Caveat::note("shifted-times", message));
        }
    }

    fn clock_caveats(&self, found: &mut Vec<Caveat>) {
        let mut devices = self
            .processes
            .iter()
            .flat_map(|process| process.devices.values());
        if devices.any(|device| device.is_virtual) {
            let message =
                "recorded on a virtual GPU: counts are exact, but times say nothing of hardware";
            found.push(Caveat::warning("virtual-gpu", message));
        }
        if self.spans_hosts() {
            let message = "times from different hosts are aligned by their wall clocks, and \
                           agree only as well as those do";
            found.push(Caveat::note("aligned-hosts", message));
        }
    }
}

/// "a, b and c".
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// "a, b, c and 5 more", in at most `most` parts.
pub(crate) fn abridged(mut items: Vec<String>, most: usize) -> String {
    if items.len() > most {
        let more = items.drain(most - 1..).count();
        items.push(format!("{more} more"));
    }
    listed(&items)
}

/// The first few; `None` for no items.
fn some_of(items: Vec<String>) -> Option<String> {
    (!items.is_empty()).then(|| abridged(items, MOST_NAMED + 1))
}
