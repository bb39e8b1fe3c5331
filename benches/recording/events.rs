//! What is added to each marker, call and launch, also while nothing is collected.

use std::cell::Cell;

use crate::costs::{Costs, DEFAULT, Profiler, RECORDED, Topics, Variant, compare};

/// `operation` is the program's arguments. Returns the nanoseconds that it takes when recorded.
fn row(costs: &Costs, title: &str, operation: &[&str], topics: Topics) -> f64 {
    let mut idle = vec![
        ("--start-paused", Profiler::Ours(&["--start-paused"])),
        ("--dormant", Profiler::Ours(&["--dormant"])),
    ];
    // A launch's cost varies widely, with where the virtual GPU's thread runs.
    let (least_hook, rounds) = match operation[0] {
        "launch" | "free-launch" | "graph" => (Some(("forwarding only", Profiler::Forwarder)), 41),
        "hip" => (Some(("declining only", Profiler::Decliner)), 15),
        _ => (None, 15),
    };
    idle.extend(least_hook);
    let bytes = &[Cell::new(0), Cell::new(0)];
    let variant = |(name, profiler): (&str, Profiler)| -> Variant {
        let measure = move || {
            let outcome = costs.run(profiler, topics, operation);
            match profiler {
                RECORDED => bytes[0].set(outcome.bytes()),
                Profiler::Amd => bytes[1].set(outcome.bytes()),
                _ => {}
            }
            outcome.nanoseconds
        };
        (name.into(), Box::new(measure))
    };
    let mut variants = Vec::from_iter(costs.profilers().into_iter().chain(idle).map(variant));
    let floor = || {
        costs
            .run(Profiler::None, topics, &["floor", "2000000"])
            .nanoseconds
    };
    variants.push(("floor".into(), Box::new(floor)));
    let medians = compare(title, "ns", rounds, variants);
    let counts = operation[1..].iter().flat_map(|word| word.parse::<f64>());
    let (count, floor): (f64, _) = (counts.product(), medians[medians.len() - 1]);
    // A preloaded ROCTx library is quicker than a linked one, which is no credit of recording's.
    let paused = medians[costs.profilers().len()];
    let least = match operation[0] {
        "range" => medians[0].min(paused),
        _ => medians[0],
    };
    for (index, (name, _)) in costs.profilers()[1..].iter().enumerate() {
        let added = medians[index + 1] - least;
        println!(
            "  {name}: {added:.1} ns or {:.2} floors are added, and {:.2} bytes written",
            added / floor,
            bytes[index].get() as f64 / count
        );
    }
    medians[1]
}

pub fn markers(costs: &Costs) {
    let cores = std::thread::available_parallelism().unwrap().to_string();
    row(
        costs,
        "A ROCTx push and pop",
        &["range", "3000000"],
        DEFAULT,
    );
    let [one, all] = [("one thread", "1"), ("every core", &cores)].map(|(place, threads)| {
        let title = format!("The same on {place}, in processor time");
        row(costs, &title, &["range", "3000000", threads], DEFAULT)
    });
    println!(
        "  every core: {:+.0}% on one thread",
        (all / one - 1.0) * 100.0
    );
}

pub fn calls(costs: &Costs) {
    let (hip, hsa): (Topics, Topics) = (("hip", &["--hip-trace"]), ("hsa", &["--hsa-trace"]));
    row(costs, "A traced HIP call", &["hip", "3000000"], hip);
    row(costs, "A traced HSA call", &["hsa", "3000000"], hsa);
    row(
        costs,
        "A HIP call that is not traced",
        &["hip", "10000000"],
        DEFAULT,
    );
    row(
        costs,
        "An HSA call that is not traced",
        &["hsa", "10000000"],
        DEFAULT,
    );
}

pub fn launches(costs: &Costs) {
    // `rocprofv3` has no flag for the calls that launch alone.
    let topics: Topics = (DEFAULT.0, &["--kernel-trace", "--hip-runtime-trace"]);
    let title = "A launch to a busy GPU, on the launching thread";
    row(costs, title, &["launch", "20000"], topics);
    let title = "The same while the virtual GPU keeps up, and has to be woken";
    row(costs, title, &["free-launch", "20000"], topics);
    let title = "A kernel of a graph of ten, on the replaying thread";
    row(costs, title, &["graph", "20000"], topics);
}
