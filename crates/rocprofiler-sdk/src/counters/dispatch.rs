//! The service that counts each kernel by itself.

use std::cell::Cell;
use std::sync::Once;

use wavescope_rocm::counters::{self, Count, DispatchClient};
use wavescope_rocm::observer::Dispatch;

use super::config::Config;
use super::explain;
use crate::abi::*;
use crate::buffer::{Buffer, Entry};
use crate::context::{Context, Contexts};
use crate::domains::work;
use crate::kinds::DISPATCH;
use crate::operation::Operation;
use crate::{foreign, warn};

type Data = DispatchCountingServiceData;

pub struct Service {
    pub choose: (DispatchCountingServiceCb, ToolData),
    pub destination: Destination,
}

pub enum Destination {
    Buffer(&'static Buffer),
    Callback(DispatchCountingRecordCb, ToolData),
}

thread_local! {
    /// The launch that this thread has just reported, and is about to be asked about.
    static LAUNCH: Cell<Option<(&'static Context, Data)>> = const { Cell::new(None) };
}

struct Client;

/// Has the hooks ask about launches from now on.
pub fn enlist() {
    static ENLISTED: Once = Once::new();
    ENLISTED.call_once(|| counters::add_client(&Client));
}

/// The context that is counting kernels. There is one at most.
pub fn active() -> Option<&'static Context> {
    Contexts::listening(&DISPATCH).find(|context| context.dispatch_counting().is_some())
}

/// Notes a launch, with the ids that its other reports have.
pub fn launching(operation: &Operation, dispatch_info: KernelDispatchInfo) {
    let mut listeners = operation.listeners();
    let counting = listeners.find(|(context, _)| context.dispatch_counting().is_some());
    LAUNCH.set(counting.map(|(context, ids)| {
        let data = Data {
            size: Data::SIZE,
            correlation_id: ids.into(),
            dispatch_info,
            ..Data::ZERO
        };
        (context, data)
    }));
}

impl DispatchClient for Client {
    fn is_active(&self) -> bool {
        let is_active = active().is_some();
        if !is_active {
            LAUNCH.set(None);
        }
        is_active
    }

    fn choose(&self, _: &Dispatch) -> Option<Count> {
        let (context, data) = LAUNCH.take()?;
        let service = context.dispatch_counting()?;
        let (mut id, mut user_data) = (CounterConfigId::ZERO, UserData::ZERO);
        let (choose, tool_data) = service.choose;
        // SAFETY: the tool asked for this call.
        foreign::call(|| unsafe { choose(data, &mut id, &mut user_data, tool_data.0) });
        let config = config_for(id, data.dispatch_info.agent_id)?;
        let times = work::Times::from_now();
        Some(Count {
            profile: config.profile.clone(),
            key: None,
            report: Box::new(move |span, values| {
                let [start_timestamp, end_timestamp] = times.of(span);
                let data = Data {
                    start_timestamp,
                    end_timestamp,
                    ..data
                };
                // The tool is told even of a failure, with no records, since it may be waiting.
                let values = values.map_err(explain).unwrap_or_default();
                let records = config.records(&values, data.dispatch_info.dispatch_id, user_data);
                if context.is_alive() {
                    service.destination.deliver(data, records, user_data);
                }
            }),
        })
    }
}

/// The handle 0 asks for no counting.
fn config_for(id: CounterConfigId, agent: AgentId) -> Option<std::sync::Arc<Config>> {
    static SAID: Once = Once::new();
    let config = Config::find(id)
        .ok()
        .filter(|config| config.agent.handle == agent.handle);
    if config.is_none() && id.handle != 0 {
        SAID.call_once(|| {
            warn("a tool chose a counter config that was destroyed or is another GPU's, so some kernels are not counted; create one for each agent");
        });
    }
    config
}

impl Destination {
    fn deliver(&self, data: Data, mut records: Vec<CounterRecord>, user_data: UserData) {
        match *self {
            Self::Callback(callback, tool_data) => {
                let (first, count) = (records.as_mut_ptr(), records.len());
                // SAFETY: the tool asked for this call, and the records outlive it.
                foreign::call(|| unsafe { callback(data, first, count, user_data, tool_data.0) });
            }
            Self::Buffer(buffer) => {
                let header = DispatchCountingServiceRecord {
                    size: DispatchCountingServiceRecord::SIZE,
                    num_records: records.len() as u64,
                    correlation_id: data.correlation_id,
                    start_timestamp: data.start_timestamp,
                    end_timestamp: data.end_timestamp,
                    dispatch_info: data.dispatch_info,
                };
                let kind = CounterRecordKind::PROFILE_COUNTING_DISPATCH_HEADER;
                let header = Entry::new(BufferCategory::COUNTERS, kind.0, &header);
                let values = records.iter().map(Entry::counter);
                buffer.write_together(&Vec::from_iter([header].into_iter().chain(values)));
            }
        }
    }
}
