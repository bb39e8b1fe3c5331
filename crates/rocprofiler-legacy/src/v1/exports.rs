//! The functions behind `librocprofiler64.so.1`. A pointer that C may pass as null arrives as an
//! `Option`.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use wavescope_probe::clock;
use wavescope_rocm::observer;

use super::abi::{
    self, Feature, Group, Handle, HsaCallbacks, Info, PoolEntry, PoolProperties, Properties,
    QueueCallbacks, error,
};
use super::context::{Context, OnDone, Plan};
use super::metrics::Gpu;
use super::pool::Pool;
use super::{EVENTS, queues};
use crate::hooks;
use crate::hsa::{self, Agent};
use crate::tool::{self, Failure, Result, ToolData};

/// The kinds of information.
const METRICS: u32 = 0;
const METRIC_COUNT: u32 = 1;
const TRACES: u32 = 2;
const TRACE_COUNT: u32 = 3;

thread_local! {
    static LAST_ERROR: Cell<&'static CStr> = const { Cell::new(c"") };
}

fn given<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| Failure(abi::INVALID_ARGUMENT, format!("{name} is null")))
}

fn unknown(what: &str, number: u32) -> Failure {
    Failure(
        abi::INVALID_ARGUMENT,
        format!("there is no {what} {number}"),
    )
}

fn in_group(group: Option<&Group>, work: impl FnOnce(&Context, u32) -> Result) -> Result {
    let group = given(group, "the group")?;
    work(&*Context::find(group.context)?, group.index)
}

fn create_queue(create: impl FnOnce(hsa::CreateQueue) -> i32) -> Result {
    match hsa::queue_creator().map_or(abi::NOT_INITIALIZED, create) {
        hsa::SUCCESS => Ok(()),
        status => Err(Failure(
            status,
            format!("hsa_queue_create failed with {status:#x}"),
        )),
    }
}

/// Counting uses a queue of ours, but the tool expects one of its own, and destroys it.
fn give_queue(agent: Agent, properties: &mut Properties) -> Result {
    let (size, out) = (
        properties
            .queue_depth
            .clamp(64, 1 << 16)
            .next_power_of_two(),
        &raw mut properties.queue,
    );
    // SAFETY: there is room for the handle, and no callback is given.
    create_queue(|create| unsafe { create(agent, size, 0, 0, 0, u32::MAX, u32::MAX, out) })
}

/// A timestamp on another clock, and by how much that may be wrong.
fn convert(clock_index: u32, timestamp: u64) -> Result<(u64, u64)> {
    let clocks = [
        libc::CLOCK_REALTIME,
        libc::CLOCK_REALTIME_COARSE,
        libc::CLOCK_MONOTONIC,
        libc::CLOCK_MONOTONIC_COARSE,
        libc::CLOCK_MONOTONIC_RAW,
    ];
    let &other = clocks
        .get(clock_index as usize)
        .ok_or_else(|| unknown("clock", clock_index))?;
    let [mut now, mut step] = [libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    }; 2];
    let before = clock::boottime().0;
    // SAFETY: each writes one `timespec`.
    unsafe {
        libc::clock_gettime(other, &mut now);
        libc::clock_getres(other, &mut step);
    }
    let taken = clock::boottime().0 - before;
    let [now, step] =
        [now, step].map(|time| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64);
    Ok((
        timestamp.wrapping_add(now).wrapping_sub(before + taken / 2),
        taken / 2 + step,
    ))
}

/// Defines exports whose result is a status.
macro_rules! exports {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(export_name = concat!("wavescope_rocprofiler_", stringify!($name)))]
        unsafe extern "C" fn $name($($arg: $type),*) -> i32 {
            tool::answer(&LAST_ERROR, abi::ERROR, || $body)
        }
    )*};
}

exports! {
    fn error_string(out: Option<&mut *const c_char>) { given(out, "str").map(|out| *out = LAST_ERROR.get().as_ptr()) }

    fn open(agent: Agent, features: *mut Feature, count: u32, out: Option<&mut Handle>, mode: u32, properties: Option<&mut Properties>) {
        let (out, is_standalone) = (given(out, "context")?, mode & abi::STANDALONE != 0);
        // SAFETY: the tool keeps its features until it closes the context.
        let plan = unsafe { Plan::new(agent, features, count, mode) }?;
        let handler = properties.as_ref().and_then(|given| Some((given.handler?, given.argument)));
        let on_done = handler.map(|(handler, argument)| -> OnDone {
            Box::new(move |group| _ = tool::call(|| handler(group, argument)))
        });
        if is_standalone && mode & abi::CREATE_QUEUE != 0 {
            give_queue(agent, given(properties, "properties")?)?;
        }
        *out = Context::open(plan, is_standalone, on_done);
        Ok(())
    }
    fn close(context: Handle) { Context::close(context) }
    fn reset(context: Handle, group: u32) { Context::find(context)?.reset(group) }
    fn get_agent(context: Handle, out: Option<&mut Agent>) {
        *given(out, "agent")? = Context::find(context)?.plan.agent;
        Ok(())
    }
    fn group_count(context: Handle, out: Option<&mut u32>) {
        *given(out, "group_count")? = Context::find(context)?.plan.passes.len() as u32;
        Ok(())
    }
    fn get_group(context: Handle, index: u32, out: Option<&mut Group>) {
        *given(out, "group")? = Context::find(context)?.group(index)?;
        Ok(())
    }

    fn start(context: Handle, group: u32) { Context::find(context)?.start(group) }
    fn stop(context: Handle, group: u32) { Context::find(context)?.read(group, true) }
    fn read(context: Handle, group: u32) { Context::find(context)?.read(group, false) }
    fn get_data(context: Handle, group: u32) { Context::find(context)?.fetch(group) }
    fn group_start(group: Option<&Group>) { in_group(group, Context::start) }
    fn group_stop(group: Option<&Group>) { in_group(group, |context, index| context.read(index, true)) }
    fn group_read(group: Option<&Group>) { in_group(group, |context, index| context.read(index, false)) }
    fn group_get_data(group: Option<&Group>) { in_group(group, Context::fetch) }
    fn get_metrics(context: Handle) {
        let context = Context::find(context)?;
        (0..context.plan.passes.len() as u32).try_for_each(|index| context.write(index).map(drop))
    }
    // No context has a trace, since `open` refuses them.
    fn iterate_trace_data(context: Handle, _callback: usize, _data: ToolData) { Context::find(context).map(drop) }

    fn set_queue_callbacks(callbacks: QueueCallbacks, argument: ToolData) {
        queues::set(Some((callbacks, argument)));
        hooks::catch_up();
        Ok(())
    }
    fn remove_queue_callbacks() {
        queues::set(None);
        Ok(())
    }
    fn start_queue_callbacks() {
        queues::switch(true);
        Ok(())
    }
    fn stop_queue_callbacks() {
        queues::switch(false);
        Ok(())
    }
    fn set_hsa_callbacks(callbacks: HsaCallbacks, argument: ToolData) {
        *EVENTS.lock() = (callbacks.0, argument);
        hooks::catch_up();
        Ok(())
    }
    fn queue_create_profiled(agent: Agent, size: u32, kind: u32, on_error: usize, data: usize, private: u32, group: u32, out: *mut u64) {
        super::SETTINGS.lock().timestamp_on = 1;
        // SAFETY: the arguments are the tool's own.
        create_queue(|create| unsafe { create(agent, size, kind, on_error, data, private, group, out) })
    }

    fn pool_open(agent: Agent, features: *mut Feature, count: u32, out: Option<&mut Handle>, mode: u32, properties: Option<&PoolProperties>) {
        let (out, properties) = (given(out, "pool")?, *given(properties, "properties")?);
        // SAFETY: the tool keeps its features until it closes the pool.
        *out = Pool::open(unsafe { Plan::new(agent, features, count, mode) }?, properties);
        Ok(())
    }
    fn pool_close(pool: Handle) { Pool::close(pool) }
    fn pool_fetch(pool: Handle, out: Option<&mut PoolEntry>) {
        let out = given(out, "entry")?;
        *out = Pool::find(pool)?.fetch();
        Ok(())
    }
    fn pool_flush(pool: Handle) { Pool::find(pool).map(|_| _ = observer::collect()) }

    fn get_info(agent: Option<&Agent>, kind: u32, out: Option<&mut u32>) {
        let gpu = Gpu::of(*given(agent, "agent")?)?;
        *given(out, "data")? = match kind {
            METRIC_COUNT => gpu.list().len() as u32,
            TRACE_COUNT => 0,
            _ => return Err(unknown("count of kind", kind)),
        };
        Ok(())
    }
    fn iterate_info(agent: Option<&Agent>, kind: u32, visit: Option<extern "C" fn(Info, ToolData) -> i32>, argument: ToolData) {
        let visit = given(visit, "the callback")?;
        let gpus = match (kind, agent) {
            (METRICS, Some(&agent)) => vec![Gpu::of(agent)?],
            (METRICS, None) => Gpu::all()?,
            (TRACES, _) => Vec::new(),
            _ => return Err(unknown("list of kind", kind)),
        };
        let mut answers = gpus.iter().flat_map(|gpu| gpu.list()).map(|info| tool::call(|| visit(info, argument)));
        match answers.find(|&status| status != hsa::SUCCESS) {
            None | Some(abi::INFO_BREAK) => Ok(()),
            Some(status) => Err(Failure(status, "the tool's callback failed".into())),
        }
    }
    fn query_info() { Err(error("there is no thread trace, so it has no parameters")) }
    fn get_time(clock_index: u32, timestamp: u64, value: Option<&mut u64>, margin: Option<&mut u64>) {
        (*value.unwrap_or(&mut 0), *margin.unwrap_or(&mut 0)) = convert(clock_index, timestamp)?;
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_rocprofiler_version_major() -> u32 {
    8
}

#[unsafe(no_mangle)]
extern "C" fn wavescope_rocprofiler_version_minor() -> u32 {
    0
}
