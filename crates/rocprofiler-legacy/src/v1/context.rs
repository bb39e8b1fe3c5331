//! Contexts: a tool's features, in groups that can each be counted at once, and their results.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wavescope_counters::{Values, fits, plan};
use wavescope_probe::fork::ForkMutex;
use wavescope_probe::lock;
use wavescope_rocm::counters::{DeviceCounting, Profile};
use wavescope_rocm::observer;

use super::abi::{self, Feature, Group, Handle, error};
use super::metrics::Gpu;
use crate::hsa::Agent;
use crate::tool::{Failure, Result, ToolData};

/// One group's features.
pub struct Pass {
    /// `None` if there are no features.
    pub profile: Option<Arc<Profile>>,
    /// Each points at a [`Feature`] of the tool's.
    features: Vec<ToolData>,
    are_whole: Vec<bool>,
}

/// What a context counts. A pool's contexts share one.
pub struct Plan {
    pub agent: Agent,
    pub passes: Vec<Pass>,
}

impl Plan {
    /// # Safety
    /// There are `count` features, which outlive the result.
    pub unsafe fn new(
        agent: Agent,
        features: *mut Feature,
        count: u32,
        mode: u32,
    ) -> Result<Arc<Self>> {
        let gpu = Gpu::of(agent)?;
        let mut found = Vec::new();
        for index in 0..count as usize {
            let place = features.wrapping_add(index);
            // SAFETY: as the caller promises.
            let name = match (!features.is_null()).then(|| unsafe { &*place }) {
                Some(feature) if feature.kind != abi::METRIC => {
                    return Err(error(
                        "only metrics can be collected, not traces or samples",
                    ));
                }
                // SAFETY: a metric's name ends in NUL.
                Some(feature) if !feature.name.is_null() => unsafe { CStr::from_ptr(feature.name) },
                _ => {
                    return Err(Failure(
                        abi::INVALID_ARGUMENT,
                        format!("feature {index} has no name"),
                    ));
                }
            };
            found.push((ToolData(place.cast()), gpu.metric(&name.to_string_lossy())?));
        }
        let metrics = || found.iter().map(|(_, (metric, _))| metric);
        let groups = match fits(metrics()) {
            Ok(()) => vec![Vec::from_iter(0..found.len())],
            Err(cause) if mode & abi::SINGLE_GROUP != 0 => return Err(error(cause)),
            Err(_) => plan(&Vec::from_iter(
                metrics().map(|metric| vec![Some(metric.clone())]),
            ))
            .map_err(error)?,
        };
        let pass = |group: Vec<usize>| {
            let members = group.into_iter().map(|index| found[index].clone());
            let (features, (metrics, are_whole)): (Vec<_>, (Vec<_>, Vec<_>)) = members.unzip();
            let profile = (!metrics.is_empty()).then(|| Profile::new(gpu.node, metrics));
            Ok(Pass {
                profile: profile.transpose().map_err(error)?,
                features,
                are_whole,
            })
        };
        Ok(Arc::new(Self {
            agent,
            passes: groups.into_iter().map(pass).collect::<Result<_>>()?,
        }))
    }

    fn counts(&self) -> bool {
        self.passes.iter().any(|pass| pass.profile.is_some())
    }
}

#[derive(Default)]
struct State {
    /// Kernels that are being counted for it.
    pending: u32,
    /// In standalone mode, from a start to a stop.
    counting: Option<DeviceCounting>,
    latest: Option<Result<Vec<Values>>>,
}

/// Is told when a group's results have come.
pub type OnDone = Box<dyn Fn(Group) + Send + Sync>;

pub struct Context {
    pub plan: Arc<Plan>,
    pub is_standalone: bool,
    /// By group.
    states: Vec<Mutex<State>>,
    on_done: Option<OnDone>,
}

static OPEN: ForkMutex<BTreeMap<Handle, Arc<Context>>> =
    ForkMutex::new(BTreeMap::new(), |_| BTreeMap::new());

/// How many contexts may count a kernel.
static COUNTING: AtomicUsize = AtomicUsize::new(0);

pub fn may_count_kernels() -> bool {
    COUNTING.load(Relaxed) != 0
}

impl Drop for Context {
    fn drop(&mut self) {
        COUNTING.fetch_sub(
            usize::from(self.plan.counts() && !self.is_standalone),
            Relaxed,
        );
    }
}

impl Context {
    pub fn open(plan: Arc<Plan>, is_standalone: bool, on_done: Option<OnDone>) -> Handle {
        COUNTING.fetch_add(usize::from(plan.counts() && !is_standalone), Relaxed);
        let states = plan.passes.iter().map(|_| Mutex::default()).collect();
        let context = Arc::new(Self {
            plan,
            is_standalone,
            states,
            on_done,
        });
        let handle = Arc::as_ptr(&context) as Handle;
        OPEN.lock().insert(handle, context);
        handle
    }

    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        let found = OPEN.lock().get(&handle).cloned();
        found.ok_or_else(|| Failure(abi::INVALID_ARGUMENT, "that context is not open".into()))
    }

    pub fn close(handle: Handle) -> Result {
        let _kept_past_the_lock = Self::find(handle)?;
        OPEN.lock().remove(&handle);
        Ok(())
    }

    pub fn pass(&self, index: u32) -> Result<&Pass> {
        let missing = || {
            Failure(
                abi::INVALID_ARGUMENT,
                format!("the context has no group {index}"),
            )
        };
        self.plan.passes.get(index as usize).ok_or_else(missing)
    }

    fn state(&self, index: u32) -> Result<&Mutex<State>> {
        self.pass(index).map(|_| &self.states[index as usize])
    }

    pub fn group(&self, index: u32) -> Result<Group> {
        let features = &self.pass(index)?.features;
        let context = std::ptr::from_ref(self) as Handle;
        Ok(Group {
            index,
            features: features.as_ptr(),
            feature_count: features.len() as u32,
            context,
        })
    }

    /// A kernel has been queued for the group.
    pub fn expect(&self, index: u32) {
        let mut state = lock(&self.states[index as usize]);
        state.pending += 1;
        state.latest = None;
    }

    /// That kernel has run.
    pub fn complete(&self, index: u32, values: Result<Vec<Values>>) {
        self.settle(index, values);
        self.notify(index);
    }

    /// The same, without calling the tool.
    pub fn settle(&self, index: u32, values: Result<Vec<Values>>) {
        let mut state = lock(&self.states[index as usize]);
        state.pending -= 1;
        state.latest = Some(values);
    }

    fn notify(&self, index: u32) {
        if let Some((on_done, group)) = self.on_done.as_ref().zip(self.group(index).ok())
            && !super::IS_TOOL_GONE.load(Relaxed)
        {
            on_done(group);
        }
    }

    fn standalone_profile(&self, index: u32) -> Result<&Arc<Profile>> {
        if !self.is_standalone {
            return Err(error(
                "this context counts kernels; open one with ROCPROFILER_MODE_STANDALONE",
            ));
        }
        self.pass(index)?
            .profile
            .as_ref()
            .ok_or_else(|| error("the context has no features"))
    }

    /// A group that is running starts again from zero.
    pub fn start(&self, index: u32) -> Result {
        let profile = self.standalone_profile(index)?;
        drop(std::mem::take(&mut *lock(self.state(index)?)));
        let counting = DeviceCounting::start(profile).map_err(error)?;
        lock(self.state(index)?).counting = Some(counting);
        Ok(())
    }

    /// Takes all that has been counted since the start. After a stop, that stays as it was.
    pub fn read(&self, index: u32, stops: bool) -> Result {
        let profile = self.standalone_profile(index)?;
        let mut state = lock(self.state(index)?);
        let Some(counting) = &mut state.counting else {
            let early = || error("the group has not been started; call rocprofiler_start first");
            return state.latest.as_ref().map(drop).ok_or_else(early);
        };
        let values = counting
            .read()
            .and_then(|readings| profile.evaluate(&readings))
            .map_err(error);
        state.latest = Some(values.clone());
        let stopped = state.counting.take_if(|_| stops);
        drop(state);
        if stopped.map(drop).is_some() {
            self.notify(index);
        }
        values.map(drop)
    }

    /// Waits for the group's results, and writes them into its features.
    pub fn fetch(&self, index: u32) -> Result {
        let (state, began) = (self.state(index)?, Instant::now());
        let is_awaited = |state: &State| state.pending > 0 && state.latest.is_none();
        while is_awaited(&lock(state)) {
            if began.elapsed() > Duration::from_nanos(super::settings().timeout) {
                return Err(error(
                    "the kernel has not finished within the tool's timeout",
                ));
            }
            observer::collect();
            std::thread::sleep(Duration::from_micros(50));
        }
        match self.write(index)? {
            true => Ok(()),
            false => Err(error(
                "the group has no results; count a kernel, or start and read it, first",
            )),
        }
    }

    /// Drops the results of a group that counts kernels, so that [`Context::fetch`] waits for the next.
    pub fn reset(&self, index: u32) -> Result {
        lock(self.state(index)?)
            .latest
            .take_if(|_| !self.is_standalone);
        Ok(())
    }

    /// False if the group has no results.
    pub fn write(&self, index: u32) -> Result<bool> {
        let (pass, state) = (self.pass(index)?, lock(self.state(index)?));
        let Some(values) = &state.latest else {
            return Ok(false);
        };
        let values = values.as_ref().map_err(Failure::clone)?;
        for ((feature, &is_whole), values) in pass.features.iter().zip(&pass.are_whole).zip(values)
        {
            // SAFETY: the tool's features outlive its context.
            let data = unsafe { &mut (*feature.0.cast::<Feature>()).data };
            (data.kind, data.bits) = match values.total() {
                Some(total) if is_whole => (abi::INT64, total as u64),
                total => (abi::DOUBLE, total.unwrap_or(f64::NAN).to_bits()),
            };
        }
        Ok(true)
    }
}
