//! The self-test of one vendor's GPUs: a run for counts and times, and then one for counters.

use std::path::Path;

use anyhow::Result;
use wavescope_selftest::{Check, Recorded, Section, Vendor, checks};

use super::facts::{self, Facts};
use super::runner::{Mode, Run, Runner};
use crate::error::explain;

const TIMED: &str = "timed run";
const COUNTED: &str = "counted run";

/// A section for the vendor, and one for each GPU on which the work was done.
pub fn test(runner: &Runner, vendor: Vendor, library: &Path, facts: Facts) -> Result<Vec<Section>> {
    let mut whole = Section {
        facts,
        ..Section::new(vendor.name())
    };
    let timed = runner.run(vendor, library, Mode::Timed)?;
    let obstacle = (timed.diary.obstacle.as_deref()).map(|cause| Check::skipped(TIMED, cause));
    whole.checks.extend(obstacle);
    if timed.failure.is_none() && timed.diary.visits.is_empty() && !whole.checks.is_empty() {
        whole
            .facts
            .extend(facts::of_run(&timed.diary, &Recorded::default()));
        return Ok(vec![whole]);
    }
    let recorded = examine(TIMED, &timed, &mut whole);
    whole.facts.extend(facts::of_run(&timed.diary, &recorded));
    let visits = timed.diary.visits.iter();
    let mut gpus = Vec::from_iter(visits.map(|visit| Section {
        checks: checks::timed(vendor, &recorded, visit),
        ..Section::new(title(vendor, &recorded, visit.gpu))
    }));

    if timed.failure.is_some() {
        let text = match runner.run(vendor, library, Mode::Alone)?.failure {
            Some(failure) => format!("the same work fails too, with {failure}"),
            None => "the same work ends well".into(),
        };
        whole.facts.push(("unrecorded", text));
        let unvisited = (gpus.len() as u32..).take_while(|&gpu| recorded.device(gpu).is_some());
        gpus.extend(unvisited.map(|gpu| Section {
            checks: vec![Check::skipped(
                "all",
                "the timed run did not get through its work",
            )],
            ..Section::new(title(vendor, &recorded, gpu))
        }));
    } else {
        let counted = runner.run(vendor, library, Mode::Counted)?;
        count(vendor, &counted, &mut whole, &mut gpus);
    }
    gpus.insert(0, whole);
    Ok(gpus)
}

fn count(vendor: Vendor, run: &Run, whole: &mut Section, gpus: &mut [Section]) {
    // All that is new since the timed run is the counters, so those are what `record` refused.
    let recorded = (!run.is_refused).then(|| examine(COUNTED, run, whole));
    for (index, gpu) in gpus.iter_mut().enumerate() {
        gpu.checks
            .push(match (&recorded, run.diary.visits.get(index)) {
                (Some(recorded), Some(visit)) => checks::waves(vendor, recorded, visit),
                (Some(_), None) => Check::skipped(
                    checks::COUNTER,
                    "the counted run did not get through its work",
                ),
                (None, _) => Check::skipped(checks::COUNTER, &run.last_words),
            });
    }
}

/// Checks that a run ended well and left a whole trace, and gives that.
fn examine(name: &'static str, run: &Run, whole: &mut Section) -> Recorded {
    let failure = run
        .failure
        .iter()
        .flat_map(|failure| [failure.as_str(), &run.last_words]);
    let faults: Vec<_> = failure.filter(|text| !text.is_empty()).collect();
    whole.checks.push(Check::faults(name, "status 0", &faults));
    let recorded = Recorded::read(&run.trace).map_err(|error| explain(&error.into()).0);
    whole.checks.push(match &recorded {
        Ok(recorded) => checks::whole(recorded),
        Err(cause) => Check::faults("losses", "a trace", &[cause]),
    });
    recorded.unwrap_or_default()
}

fn title(vendor: Vendor, recorded: &Recorded, gpu: u32) -> String {
    let described = recorded.device(gpu).map(|device| {
        let sort = if device.is_virtual { "virtual " } else { "" };
        let (name, architecture, units) =
            (&device.name, &device.architecture, device.compute_units);
        format!(": {sort}{name} ({architecture}, {units} units)")
    });
    format!(
        "{} GPU {gpu}{}",
        vendor.name(),
        described.unwrap_or_default()
    )
}
