//! From the accounts to the advice.

use std::cmp::Reverse;

use wavescope_trace::{Direction, Text};

use super::gaps::{ByCause, Cause};
use super::host::union_ns;
use super::ledger::{Account, Cost, Ledger, NamedSubject, Subject};
use super::moments::RangeName;
use super::rules::Rule;
use super::{Advice, Finding, Idle, Place, ranks};
use crate::names::{self, Name};
use crate::terminal::{clip, counted, duration, escape_bytes};
use crate::{Catalog, Caveat, TraceFile};

/// A fault that costs less than this fraction of the judged time is not worth reading about.
pub const LEAST_SHARE: f64 = 0.02;

const MOST_PLACES: usize = 3;
const NAME_COLUMNS: usize = 40;

pub fn advice(catalog: &Catalog, ledger: &Ledger, range_names: &[Text]) -> Advice {
    let mut idle = ByCause::default();
    ledger.usages.iter().for_each(|usage| idle.add(&usage.idle));
    let active_ns: f64 = (ledger.usages.iter().map(|it| it.active.length() as f64)).sum();
    // Sums over GPUs that work side by side shorten the run only once.
    let elapsed_ns = union_ns(ledger.usages.iter().map(|usage| usage.active));
    let breadth = (active_ns / elapsed_ns.max(1) as f64).max(1.0);
    let unjudged_ns = idle[Cause::StartUp].saturating_add(idle[Cause::Unrecorded]);
    let judged_sum = (active_ns - unjudged_ns as f64).max(0.0);
    let judged_ns = (judged_sum / breadth).round() as u64;

    let mut caveats = catalog.caveats();
    let is_stalled = counts_each_kernel(catalog);
    if is_stalled {
        let message = "counting holds every launch up, so only the kernels themselves are judged; \
                       record without --counters for the rest";
        caveats.push(Caveat::note("counted-run", message));
    }
    let wording = Wording::of(catalog, range_names);
    let finding = |rule: Rule, saving_ns: u64, evidence, places| {
        let saving_ns = saving_ns.min(judged_ns);
        let share = saving_ns as f64 / judged_ns.max(1) as f64;
        (share >= LEAST_SHARE && (rule.is_rough() || !is_stalled)).then(|| Finding {
            rule: rule.text().name,
            title: rule.text().title.into(),
            saving_ns: Some(saving_ns),
            share: Some(share),
            rough: rule.is_rough(),
            evidence,
            places,
            remedy: wording.remedy(rule),
        })
    };
    let booked = ledger.accounts.iter().map(|(&rule, (account, most_ns))| {
        let saving_ns = (account.total.saving_ns as f64 / breadth) as u64;
        let evidence = vec![rule.evidence(&account.total, wording.is_virtual)];
        finding(
            rule,
            saving_ns.max(*most_ns),
            evidence,
            wording.places(account),
        )
    });
    let imbalance =
        ranks::imbalance(catalog, &ledger.usages).map(|(saving, evidence, mut places)| {
            places.truncate(MOST_PLACES);
            finding(Rule::RankImbalance, saving, evidence, places)
        });
    let mut findings: Vec<_> = booked.chain(imbalance).flatten().collect();
    findings.sort_by_key(|finding| Reverse(finding.saving_ns));

    let rows = Cause::JUDGED.map(|(cause, word, label)| Idle {
        cause: word,
        label,
        total_ns: idle[cause],
        share: idle[cause] as f64 / judged_sum,
    });
    let mut rows: Vec<_> = rows.into_iter().filter(|row| row.total_ns > 0).collect();
    rows.sort_by_key(|row| Reverse(row.total_ns));
    let idle_share = rows.iter().fold(0.0, |sum, row| sum + row.share);
    rows.retain(|_| !is_stalled);
    let starts = catalog.files.iter().filter_map(TraceFile::start_ns);
    let starts = starts.chain(catalog.file_spans().into_iter().map(|[start, _]| start));
    Advice {
        judged_ns,
        start_up_ns: (idle[Cause::StartUp] as f64 / breadth).round() as u64,
        idle_share: (judged_ns > 0).then_some(idle_share),
        idle: rows,
        findings,
        origin_ns: starts.min().unwrap_or(0),
        caveats,
    }
}

fn counts_each_kernel(catalog: &Catalog) -> bool {
    let mut plans = catalog.processes.iter().filter_map(|it| it.plan.as_ref());
    plans.any(|plan| !plan.per_kernel.is_empty())
}

/// What fits the words to the program.
struct Wording<'a> {
    catalog: &'a Catalog,
    range_names: &'a [Text],
    is_nvidia: bool,
    is_virtual: bool,
    uses_pytorch: bool,
    has_many_processes: bool,
}

impl<'a> Wording<'a> {
    fn of(catalog: &'a Catalog, range_names: &'a [Text]) -> Self {
        let processes = || catalog.processes.iter();
        let devices = || processes().flat_map(|process| process.devices.values());
        let mut symbols = processes().flat_map(|process| process.symbols.values());
        Self {
            catalog,
            range_names,
            is_nvidia: devices().any(|device| device.vendor == "NVIDIA"),
            is_virtual: devices().any(|device| device.is_virtual),
            uses_pytorch: symbols.any(|symbol| {
                let name = symbol.name.to_string_lossy();
                name.contains("2at6native") || name.contains("at::native::")
            }),
            has_many_processes: processes().filter(|it| it.counts.work > 0).count() > 1,
        }
    }

    fn remedy(&self, rule: Rule) -> String {
        let text = rule.text();
        let remedy = text.with_pytorch.filter(|_| self.uses_pytorch);
        let (gpu, pin) = match self.is_nvidia {
            true => ("cuda", "cudaMallocHost"),
            false => ("hip", "hipHostMalloc"),
        };
        (remedy.unwrap_or(text.remedy).replace("{gpu}", gpu)).replace("{pin}", pin)
    }

    fn places(&self, account: &Account<NamedSubject>) -> Vec<Place> {
        let mut places: Vec<_> = account.places.iter().collect();
        places.sort_by_key(|&(key, cost)| (Reverse(cost.saving_ns), key));
        let least_ns = (account.total.saving_ns as f64 * LEAST_SHARE) as u64;
        let kept = places.iter().enumerate();
        let kept = kept.take_while(|(index, (_, cost))| *index == 0 || cost.saving_ns > least_ns);
        places.truncate(kept.count().min(MOST_PLACES));

        // Labelled together, so that two kernels never read alike.
        let mut kernels: Vec<_> = places
            .iter()
            .filter_map(|((_, it), _)| kernel(it))
            .collect();
        kernels.sort();
        kernels.dedup();
        let labels = names::labels(&Name::of_kernels(kernels.iter().copied()), NAME_COLUMNS);
        let place = |&((range, subject), cost): &(&(_, NamedSubject), &Cost)| {
            let index = kernel(subject).and_then(|name| kernels.binary_search(&name).ok());
            let label = index.map_or(names::UNKNOWN_KERNEL, |index| &labels[index]);
            self.place(*range, subject, label, cost)
        };
        places.iter().map(place).collect()
    }

    fn place(
        &self,
        range: Option<RangeName>,
        subject: &NamedSubject,
        kernel: &str,
        cost: &Cost,
    ) -> Place {
        let shown = |name: &Text| clip(&escape_bytes(name.as_bytes()), NAME_COLUMNS).into_owned();
        let range =
            range.map(|name| format!("range \"{}\"", shown(&self.range_names[name.0 as usize])));
        let subject = match subject {
            Subject::Nothing => None,
            Subject::Kernel(_) => Some(kernel.into()),
            Subject::BeforeKernel(_) => Some(format!("before {kernel}")),
            Subject::Call(function) => Some(shown(function)),
            Subject::Copy { to_host } => Some(format!(
                "copies from {}",
                names::of_copy(match to_host {
                    true => Direction::DeviceToHost,
                    false => Direction::HostToDevice,
                })
            )),
        };
        let mut what = match (subject, range) {
            (Some(subject), Some(range)) => format!("{subject} in {range}"),
            (subject, range) => (subject.or(range)).unwrap_or("before fills and copies".into()),
        };
        let worst = cost.worst.as_ref();
        if let Some(detail) = worst.and_then(|worst| worst.detail.as_ref()) {
            what += &format!(", {detail}");
        }
        what += &format!(": {}", duration(cost.saving_ns as f64));
        if cost.count > 0 {
            what += &format!(", {}", counted(cost.count, "time", "times"));
        }
        if let Some(worst) = worst.filter(|_| self.has_many_processes) {
            let process = &self.catalog.processes[worst.process];
            what += &format!(", worst in {}", ranks::name(self.catalog, process));
        }
        Place {
            what,
            start_ns: worst.map(|worst| worst.time.start),
            end_ns: worst.map(|worst| worst.time.end),
        }
    }
}

fn kernel(subject: &NamedSubject) -> Option<&Text> {
    match subject {
        Subject::Kernel(name) | Subject::BeforeKernel(name) => name.as_ref(),
        _ => None,
    }
}
