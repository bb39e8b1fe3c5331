//! Hardware counters and PC sampling. `docs/counters.md` says what they give and what they cost.
//!
//! Collection starts when a context is made, and ends when that is destroyed or we leave CUPTI.
//! In between, a thread of ours reads what has gathered.

mod chip;
pub mod launches;
mod pc_sampling;
mod per_device;
mod per_kernel;
mod plan;
pub mod sites;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, Once};
use std::time::Duration;

use wavescope_counters::Selector;
use wavescope_probe::{Topics, emit, guard, lock, thread, wants};

use crate::call_data::Call;
use crate::cupti::Cupti;
use crate::cupti::abi::domain;
use crate::driver::Driver;
use crate::functions::{Effect, Function};
use crate::session::Session;
use crate::{calls, settings};
pub use chip::{Chip, NativeMetric, Scope};
use pc_sampling::PcSampler;
use per_device::DeviceCounter;
use per_kernel::KernelCounter;

const ROUND: Duration = Duration::from_millis(250);

/// What is collected in one context.
struct Context {
    handle: usize,
    kernels: Option<KernelCounter>,
    samples: Option<PcSampler>,
}

struct State {
    contexts: Vec<Context>,
    devices: Vec<DeviceCounter>,
    selector: Option<Selector>,
}

/// While kernels are counted, a thread holds this for the whole of each launch.
static STATE: Mutex<State> = Mutex::new(State {
    contexts: Vec::new(),
    devices: Vec::new(),
    selector: None,
});

thread_local! {
    /// The launch that this thread is in, by its function.
    static LAUNCH: Cell<Option<(u32, MutexGuard<'static, State>)>> = const { Cell::new(None) };
}

/// Each cause is given once.
fn declare(cause: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let message = format!("some counters or samples are not available: {cause}");
    if lock(&SAID).insert(cause) {
        emit::warning("counters-unavailable", message);
    }
}

/// Starts what is requested.
///
/// # Safety
/// The context lives until [`context_ends`] is called.
pub unsafe fn context_created(cupti: &'static Cupti, handle: usize) {
    let request = &settings::get().request;
    if request.is_empty() || calls::is_untraced() {
        return;
    }
    calls::untraced(|| {
        // SAFETY: the caller vouches for the context, here and below.
        let index = unsafe { cupti.device_of(handle) };
        let gpu = index.zip(Driver::open().ok());
        let Some(gpu) = gpu.map(|(index, driver)| driver.describe(index as i32)) else {
            return declare("CUPTI does not tell a context's GPU; please report it".into());
        };
        let mut state = lock(&STATE);
        if !request.per_device.is_empty() && !state.devices.iter().any(|d| d.device == gpu.id) {
            let counter = DeviceCounter::start(cupti, &gpu, request.interval);
            state.devices.extend(counter.map_err(declare));
        }
        let kernels = (!request.per_kernel.is_empty())
            // SAFETY: as above.
            .then(|| unsafe { KernelCounter::new(cupti, handle, &gpu) });
        let samples = (request.pc_sampling)
            // SAFETY: as above.
            .then(|| unsafe { PcSampler::start(cupti, handle, gpu.id) });
        state.contexts.push(Context {
            handle,
            kernels: kernels.and_then(|counter| counter.map_err(declare).ok()),
            samples: samples.and_then(|sampler| sampler.map_err(declare).ok()),
        });
        if state.selector.is_none() {
            let selector = Selector::new(request).map_err(|cause| declare(cause.to_string()));
            state.selector = selector.ok();
        }
    });
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // Handlers run last first, so this precedes those that CUPTI's helpers have just added.
        // SAFETY: the handler lives as long as the process.
        unsafe { libc::atexit(at_exit) };
        if let Err(cause) = thread::spawn("counters", || calls::untraced(read_rounds)) {
            declare(format!("no thread can be started ({cause})"));
        }
    });
}

fn read_rounds() {
    while Session::active().is_some() {
        std::thread::sleep(ROUND);
        let mut state = lock(&STATE);
        state.devices.iter_mut().for_each(DeviceCounter::read);
        for context in &mut state.contexts {
            context.samples.iter_mut().for_each(PcSampler::read);
            context.kernels.iter_mut().for_each(KernelCounter::pause);
        }
    }
}

/// Reports the last of a context that is about to be destroyed.
pub fn context_ends(handle: usize) {
    if !calls::is_untraced() {
        calls::untraced(|| {
            lock(&STATE)
                .contexts
                .retain(|context| context.handle != handle)
        });
    }
}

/// Reports the last of everything, and gives the GPUs' counters back.
pub fn finish() {
    calls::untraced(|| {
        let mut state = lock(&STATE);
        state.contexts.clear();
        state.devices.clear();
    });
}

extern "C" fn at_exit() {
    if Session::active().is_some() {
        guard(finish);
    }
}

/// Counts the chosen kernels, and no others. Call it only if kernels are counted.
pub fn on_call(session: &Session, function: &Function, call: &Call) {
    if function.domain != domain::DRIVER || function.effect == Effect::None {
        return;
    }
    calls::untraced(|| match LAUNCH.take() {
        Some((callback, mut state)) if callback == function.callback && !call.is_entry => {
            if let Some(counter) = state.counter(call.context) {
                counter.after_launch(call.correlation, call.status == Some(0));
            }
        }
        outer @ Some(_) => LAUNCH.set(outer),
        None if !call.is_entry => {}
        None => {
            let mut state = lock(&STATE);
            let may_count = wants(Topics::KERNEL) && !calls::is_capturing();
            let choice = call.kernel.as_ref().zip(state.selector.as_mut());
            let is_chosen =
                may_count && choice.is_some_and(|(kernel, selector)| selector.admit(kernel.name()));
            let is_launch = matches!(function.effect, Effect::LaunchKernel | Effect::LaunchGraph);
            if is_launch {
                let is_counted = is_chosen && state.counter(call.context).is_some();
                session
                    .switches()
                    .time_kernels_serially(session, is_counted);
            }
            match state.counter(call.context) {
                Some(counter) if is_chosen => counter.before_launch(call.correlation),
                Some(counter) => counter.pause(),
                None => return,
            }
            if is_launch {
                LAUNCH.set(Some((function.callback, state)));
            }
            if function.effect == Effect::LaunchGraph {
                declare("the kernels of CUDA graphs are not counted; turn graphs off".into());
            }
        }
    });
}

impl State {
    fn counter(&mut self, context: usize) -> Option<&mut KernelCounter> {
        let found = self.contexts.iter_mut().find(|c| c.handle == context);
        found?.kernels.as_mut()
    }
}
