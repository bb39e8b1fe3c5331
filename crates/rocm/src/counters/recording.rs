//! Counts what `wavescope record` asks for, and reports the values as events.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Once, OnceLock};
use std::time::{Duration, Instant};

use wavescope_counters::{Catalogue, Request, Selector, Values};
use wavescope_probe::{Topics, clock, emit, lock, thread};
use wavescope_trace::{Counter, CounterId, DeviceId, KernelKey, Reading, Span, Time, Value};

use super::{Count, DeviceCounting, DispatchClient, Error, Profile, Readings, hardware};
use crate::devices;
use crate::hsa::{code, runtime};
use crate::observer::Dispatch;

static REQUEST: OnceLock<Request> = OnceLock::new();

/// Collects the counters that the environment asks for. Call it once, before HSA starts.
pub fn record() {
    let request = REQUEST.get_or_init(Request::from_environment);
    if !request.per_kernel.is_empty() {
        super::add_client(Box::leak(Box::new(PerKernel {
            names: &request.per_kernel,
            selector: Selector::new(request).map(Mutex::new).map_err(Error::from),
            plans: Mutex::default(),
        })));
    }
}

/// Each cause is given once.
fn declare(cause: &Error) {
    static SAID: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    let message = format!("some counters are not available: {cause}");
    if lock(&SAID).insert(message.clone()) {
        emit::warning("counters-unavailable", message);
    }
}

/// The requested counters on one GPU.
struct Plan {
    device: Option<DeviceId>,
    profile: Result<Arc<Profile>, Error>,
    /// For each counter, its place among the profile's metrics, if this GPU has it.
    places: Vec<Option<usize>>,
}

impl Plan {
    fn new(node: u32, names: &[String]) -> Self {
        let hardware = hardware(node);
        let files = REQUEST.get().map_or(&[][..], |request| &request.files);
        let catalogue = Catalogue::with_files(&hardware.architecture(), files);
        let (mut metrics, mut places) = (Vec::new(), Vec::new());
        for (id, name) in (0..).zip(names) {
            let catalogue = catalogue.as_ref().map_err(Clone::clone);
            let metric = catalogue.and_then(|catalogue| hardware.metric(catalogue, name));
            let metric = metric.map_err(|cause| declare(&cause.into())).ok();
            emit::definition(Counter {
                id: CounterId(id),
                name: name.as_str().into(),
                unit: metric.as_ref().map_or("", |metric| &metric.unit).into(),
            });
            places.push(metric.as_ref().map(|_| metrics.len()));
            metrics.extend(metric);
        }
        let mut agents = runtime::agents().into_iter();
        let agent = agents.find(|agent| agent.is_gpu() && agent.node() == Some(node));
        Self {
            device: agent.and_then(devices::of_agent),
            profile: Profile::new(node, metrics).inspect_err(declare),
            places,
        }
    }

    /// Reports a reading of every counter. What could not be read is not available.
    fn report(&self, values: Result<Vec<Values>, Error>, reading: &Reading) {
        let values = values.inspect_err(declare).unwrap_or_default();
        for (id, place) in (0..).zip(&self.places) {
            let total = place.and_then(|place| values.get(place)?.total());
            let reading = Reading {
                counter: CounterId(id),
                device: self.device,
                value: Value::new(total),
                ..reading.clone()
            };
            emit::activity(Topics::KERNEL, reading);
        }
    }
}

struct PerKernel {
    names: &'static [String],
    selector: Result<Mutex<Selector>, Error>,
    /// By node.
    plans: Mutex<BTreeMap<u32, Arc<Plan>>>,
}

impl DispatchClient for PerKernel {
    fn is_active(&self) -> bool {
        true
    }

    fn choose(&self, dispatch: &Dispatch) -> Option<Count> {
        static NEXT_KEY: AtomicU64 = AtomicU64::new(1);
        let (node, symbol) = (dispatch.node?, dispatch.symbol);
        let name = symbol.and_then(code::name).unwrap_or_default();
        let selector = self.selector.as_ref().map_err(declare).ok()?;
        if dispatch.is_internal || !lock(selector).admit(name.as_bytes()) {
            return None;
        }
        let known = lock(&self.plans).get(&node).cloned();
        let plan = known.unwrap_or_else(|| {
            let plan = Arc::new(Plan::new(node, self.names));
            Arc::clone(lock(&self.plans).entry(node).or_insert(plan))
        });
        let gpus = &REQUEST.get()?.gpus;
        if !gpus.is_empty() && !gpus.contains(&plan.device?.0) {
            return None;
        }
        let key = Some(KernelKey(NEXT_KEY.fetch_add(1, Relaxed)));
        let reading = Reading {
            kernel: key,
            symbol,
            ..Reading::default()
        };
        Some(Count {
            profile: plan.profile.clone().ok()?,
            key,
            report: Box::new(move |_, values| plan.report(values, &reading)),
        })
    }
}

/// One GPU that is being sampled.
struct Sampled {
    plan: Arc<Plan>,
    counting: DeviceCounting,
    since: Time,
    earlier: Option<Readings>,
}

/// `None` while no sampling is under way. It is held while the GPUs are read.
static SAMPLED: Mutex<Option<Vec<Sampled>>> = Mutex::new(None);

/// The program has a queue, so HSA has started, and no kernel has run yet.
pub fn queue_created() {
    static STARTED: Once = Once::new();
    let Some(request) = REQUEST
        .get()
        .filter(|request| !request.per_device.is_empty())
    else {
        return;
    };
    if lock(&SAMPLED).is_some() {
        return;
    }
    let gpus = runtime::agents().into_iter().filter(|agent| agent.is_gpu());
    let plan = |node| Arc::new(Plan::new(node, &request.per_device));
    let plans: Vec<_> = gpus.filter_map(runtime::Agent::node).map(plan).collect();
    let mut failures = Vec::new();
    let mut start = |plan: Arc<Plan>| {
        let since = clock::boottime();
        let counting = DeviceCounting::start(plan.profile.as_ref().ok()?);
        Some(Sampled {
            counting: counting.map_err(|cause| failures.push(cause)).ok()?,
            plan,
            since,
            earlier: None,
        })
    };
    lock(&SAMPLED).get_or_insert_with(|| plans.into_iter().filter_map(&mut start).collect());
    STARTED.call_once(|| {
        if let Err(cause) = thread::spawn("counters", || sample_every(request.interval)) {
            failures.push(Error::Refused(format!(
                "no thread could be started: {cause}"
            )));
        }
    });
    failures.iter().for_each(declare);
}

fn sample_every(interval: Duration) {
    let mut due = Instant::now();
    loop {
        // A reading that is late is not made up for.
        due = (due + interval).max(Instant::now());
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        sample(false);
    }
}

/// Reads what has been counted since the time before.
fn sample(is_last: bool) -> bool {
    let mut all = lock(&SAMPLED);
    let mut results = Vec::new();
    for gpu in all.iter_mut().flatten() {
        let step = gpu.counting.read().map(|now| {
            let earlier = gpu.earlier.replace(now.clone());
            earlier.map_or(now.clone(), |earlier| now.since(&earlier))
        });
        let now = clock::boottime();
        let span = Span::new(std::mem::replace(&mut gpu.since, now), now);
        results.push((Arc::clone(&gpu.plan), span, step));
    }
    let stopped = all.take_if(|_| is_last);
    drop(all);
    for (plan, span, step) in results {
        let values = step.and_then(|step| plan.profile.clone()?.evaluate(&step));
        let reading = Reading {
            span,
            ..Reading::default()
        };
        plan.report(values, &reading);
    }
    stopped.is_some()
}

/// Takes a last reading, since HSA or the process is about to end. False if none was being taken.
pub fn stop_sampling() -> bool {
    sample(true)
}
