//! The service that counts all that some GPUs do, and is read whenever its tool likes.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Release};
use std::sync::{Arc, Mutex};

use wavescope_probe::{guard, lock};
use wavescope_rocm::counters::DeviceCounting;
use wavescope_rocm::observer;

use super::config::Config;
use super::explain;
use crate::abi::*;
use crate::buffer::{Buffer, Entry};
use crate::context::{Context, Contexts};
use crate::foreign;

/// One context's counting, on any number of GPUs.
#[derive(Default)]
pub struct Service {
    gpus: Mutex<Vec<Gpu>>,
    /// Is held while the GPUs are read, so that each sample is whole. No tool's code runs under it.
    state: Mutex<State>,
}

#[derive(Clone, Copy)]
pub struct Gpu {
    pub agent: AgentId,
    pub buffer: Option<&'static Buffer>,
    pub choose: (DeviceCountingServiceCb, ToolData),
}

#[derive(Default)]
enum State {
    #[default]
    Stopped,
    /// The context was started before HSA.
    Waiting,
    /// The tool is being asked for its configs.
    Starting,
    Running(Vec<(Gpu, Arc<Config>, DeviceCounting)>),
}

static IS_ANY_WAITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// While a tool is being asked: about which GPU, and what it has answered.
    static QUESTION: Cell<Option<(ContextId, AgentId, CounterConfigId)>> = const { Cell::new(None) };
}

fn services() -> impl Iterator<Item = (&'static Context, &'static Service)> {
    Contexts::alive().filter_map(|context| Some((context, context.device_counting()?)))
}

/// HSA is starting, perhaps for the second time, and no GPU is counting.
pub fn runtime_starting() {
    for (_, service) in services() {
        let mut state = lock(&service.state);
        if matches!(*state, State::Running(_)) {
            *state = State::Waiting;
            IS_ANY_WAITING.store(true, Release);
        }
    }
}

/// Starts the services that were waiting for HSA. No kernel may have run yet.
pub fn catch_up() {
    if IS_ANY_WAITING.swap(false, AcqRel) {
        for (context, service) in services() {
            if matches!(*lock(&service.state), State::Waiting) {
                // The cause of a failure has been printed, and sampling gives a status.
                _ = service.start(context);
            }
        }
    }
}

impl Service {
    pub fn add(&self, gpu: Gpu) -> Result {
        let mut gpus = lock(&self.gpus);
        if gpus
            .iter()
            .any(|other| other.agent.handle == gpu.agent.handle)
        {
            return Err(Status::ERROR_INVALID_ARGUMENT);
        }
        gpus.push(gpu);
        Ok(())
    }

    /// Before HSA has started, the answer is `HSA_NOT_LOADED` and the start comes about later.
    pub fn start(&self, context: &Context) -> Result {
        {
            let mut state = lock(&self.state);
            if matches!(*state, State::Starting | State::Running(_)) {
                return Ok(());
            }
            if !observer::is_hsa_running() {
                *state = State::Waiting;
                IS_ANY_WAITING.store(true, Release);
                return Err(Status::ERROR_HSA_NOT_LOADED);
            }
            *state = State::Starting;
        }
        let gpus = lock(&self.gpus).clone();
        let chosen = gpus
            .into_iter()
            .filter_map(|gpu| Some((gpu, gpu.ask(context.id)?)));
        let chosen = Vec::from_iter(chosen);

        let mut state = lock(&self.state);
        if matches!(*state, State::Starting) {
            *state = State::Stopped;
            let running = chosen.into_iter().map(|(gpu, config)| {
                let counting = DeviceCounting::start(&config.profile).map_err(explain)?;
                Ok((gpu, config, counting))
            });
            *state = State::Running(running.collect::<Result<_>>()?);
        }
        Ok(())
    }

    pub fn stop(&self) {
        *lock(&self.state) = State::Stopped;
    }

    /// All that has been counted since the start, which also goes to the buffers. If it would be
    /// more than `room` records, nothing is read, and the error comes with their number.
    pub fn sample(&self, user_data: UserData, room: &mut usize) -> Result<Vec<CounterRecord>> {
        catch_up();
        let mut state = lock(&self.state);
        let running = match &mut *state {
            State::Running(running) => running,
            State::Waiting => return Err(Status::ERROR_HSA_NOT_LOADED),
            State::Stopped | State::Starting => return Err(Status::ERROR_CONTEXT_NOT_STARTED),
        };
        let needed = running
            .iter()
            .map(|(_, config, _)| config.record_count)
            .sum();
        if std::mem::replace(room, needed) < needed {
            return Err(Status::ERROR_OUT_OF_RESOURCES);
        }
        let mut samples = Vec::new();
        for (gpu, config, counting) in running {
            let values = counting
                .read()
                .and_then(|readings| config.profile.evaluate(&readings));
            samples.push((
                gpu.buffer,
                config.records(&values.map_err(explain)?, 0, user_data),
            ));
        }
        drop(state);

        // GPUs that share a buffer are one sample there.
        let handle = |buffer: Option<&Buffer>| buffer.map(|buffer| buffer.id.handle);
        samples.sort_by_key(|&(buffer, _)| handle(buffer));
        for group in samples.chunk_by(|a, b| handle(a.0) == handle(b.0)) {
            if let Some(buffer) = group[0].0 {
                let records = group.iter().flat_map(|(_, records)| records);
                buffer.write_together(&Vec::from_iter(records.map(Entry::counter)));
            }
        }
        Ok(samples
            .into_iter()
            .flat_map(|(_, records)| records)
            .collect())
    }
}

impl Gpu {
    /// The config that the tool wants, if any.
    fn ask(&self, context: ContextId) -> Option<Arc<Config>> {
        let outer = QUESTION.replace(Some((context, self.agent, CounterConfigId::ZERO)));
        let (choose, data) = self.choose;
        // SAFETY: the tool asked for this call.
        foreign::call(|| unsafe { choose(context, self.agent, Some(set_config), data.0) });
        let (.., id) = QUESTION.replace(outer)?;
        Config::find(id).ok()
    }
}

extern "C" fn set_config(context: ContextId, id: CounterConfigId) -> Status {
    let answer = || {
        let (asked, agent, _) = QUESTION.get().ok_or(Status::ERROR_CONFIGURATION_LOCKED)?;
        if asked.handle != context.handle {
            return Err(Status::ERROR_CONTEXT_INVALID);
        }
        if Config::find(id)?.agent.handle != agent.handle {
            return Err(Status::ERROR_AGENT_MISMATCH);
        }
        QUESTION.set(Some((asked, agent, id)));
        Ok(())
    };
    guard(answer).map_or(Status::ERROR, |result| {
        result.err().unwrap_or(Status::SUCCESS)
    })
}
