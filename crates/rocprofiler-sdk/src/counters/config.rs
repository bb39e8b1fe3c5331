//! Sets of counters that one GPU can read at once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use wavescope_counters::Values;
use wavescope_probe::lock;
use wavescope_rocm::counters::{Profile, hardware};

use super::catalogue::Counter;
use super::{explain, instances};
use crate::abi::*;
use crate::agents;

const FIRST_HANDLE: u64 = 0x1000_0000;

pub struct Config {
    pub agent: AgentId,
    pub profile: Arc<Profile>,
    /// How many records one reading makes.
    pub record_count: usize,
    counters: Vec<&'static Counter>,
}

/// The configs by handle, and how many there have been.
static CONFIGS: Mutex<(BTreeMap<u64, Arc<Config>>, u64)> = Mutex::new((BTreeMap::new(), 0));

impl Config {
    /// The counters of `base`, if it exists, follow those that are listed.
    pub fn create(
        agent: AgentId,
        ids: &[CounterId],
        base: CounterConfigId,
    ) -> Result<CounterConfigId> {
        let node = agents::find(agent)?.node_id;
        let hardware = hardware(node);
        let inherited = Self::find(base).map_or(Vec::new(), |base| base.counters.clone());
        let mut counters: Vec<&Counter> = Vec::new();
        let listed = ids.iter().map(|&id| Counter::find(id));
        for counter in listed.chain(inherited.into_iter().map(Ok)) {
            let counter = counter?;
            if counter.hardware.architecture() != hardware.architecture() {
                return Err(Status::ERROR_METRIC_NOT_VALID_FOR_AGENT);
            }
            if !counters.iter().any(|other| std::ptr::eq(*other, counter)) {
                counters.push(counter);
            }
        }
        if counters.is_empty() {
            return Err(Status::ERROR_NO_HARDWARE_COUNTERS);
        }
        let metrics = counters.iter().map(|counter| counter.metric.clone());
        let profile = Profile::new(node, metrics.collect()).map_err(explain)?;
        let count = |metric| Ok(instances::blank(&hardware, metric)?.data().len());
        let config = Self {
            agent,
            record_count: profile.metrics.iter().map(count).sum::<Result<_>>()?,
            profile,
            counters,
        };
        let (configs, made) = &mut *lock(&CONFIGS);
        let handle = FIRST_HANDLE + *made;
        *made += 1;
        configs.insert(handle, Arc::new(config));
        Ok(CounterConfigId { handle })
    }

    pub fn find(id: CounterConfigId) -> Result<Arc<Self>> {
        let found = lock(&CONFIGS).0.get(&id.handle).cloned();
        found.ok_or(Status::ERROR_PROFILE_NOT_FOUND)
    }

    /// A service that is using it goes on doing so.
    pub fn destroy(id: CounterConfigId) -> Result {
        let removed = lock(&CONFIGS).0.remove(&id.handle);
        removed.map(drop).ok_or(Status::ERROR_PROFILE_NOT_FOUND)
    }

    /// A record for each place of each counter. `values` are the profile's.
    pub fn records(
        &self,
        values: &[Values],
        dispatch_id: DispatchId,
        user_data: UserData,
    ) -> Vec<CounterRecord> {
        let of_counter = |(counter, values): (&&Counter, &Values)| {
            let record = |(index, &counter_value)| CounterRecord {
                id: instances::id(counter.id, values, index),
                counter_value,
                dispatch_id,
                user_data,
                agent_id: self.agent,
            };
            Vec::from_iter(values.data().iter().enumerate().map(record))
        };
        self.counters
            .iter()
            .zip(values)
            .flat_map(of_counter)
            .collect()
    }
}
