//! The places in which a counter is counted, and the ids that name them.
//!
//! An id has the counter's in its top sixteen bits. Below, each dimension has six bits, and the
//! last has twelve.

use std::collections::HashMap;

use wavescope_counters::{Dimension, Hardware, Metric, Values};
use wavescope_rocm::counters::shape;

use super::catalogue::Counter;
use super::explain;
use crate::abi::*;
use crate::text;

const COUNTER_SHIFT: u32 = 48;
const DIMENSION_BITS: u32 = 6;

/// What tools are told of a counter's places. They may keep the pointers.
pub struct Layout {
    pub dimensions: &'static [CounterRecordDimensionInfo],
    pub dimension_pointers: &'static [*const CounterRecordDimensionInfo],
    pub instance_pointers: &'static [*const CounterRecordDimensionInstanceInfo],
}

// SAFETY: the pointers lead to data that is never changed or freed.
unsafe impl Send for Layout {}
// SAFETY: as above.
unsafe impl Sync for Layout {}

fn shift(dimension: Dimension) -> u32 {
    (dimension as u32 - 1) * DIMENSION_BITS
}

pub fn id(counter: CounterId, values: &Values, index: usize) -> CounterInstanceId {
    let add = |id, (dimension, place): (Dimension, usize)| id | (place as u64) << shift(dimension);
    values
        .position(index)
        .fold(counter.handle << COUNTER_SHIFT, add)
}

pub fn counter_of(id: CounterInstanceId) -> CounterId {
    CounterId {
        handle: id >> COUNTER_SHIFT,
    }
}

pub fn position(id: CounterInstanceId, dimension: CounterDimensionId) -> Result<usize> {
    let found = Dimension::ALL
        .into_iter()
        .find(|&known| known as u64 == dimension);
    let dimension = found.ok_or(Status::ERROR_DIM_NOT_FOUND)?;
    let bits = DIMENSION_BITS
        * if dimension == Dimension::Instance {
            2
        } else {
            1
        };
    Ok((id >> shift(dimension) & ((1 << bits) - 1)) as usize)
}

/// Values of the shape that the metric has on this GPU.
pub fn blank(hardware: &Hardware, metric: &Metric) -> Result<Values> {
    let events = metric.events.iter();
    let shapes = events.map(|event| Ok((event, shape(hardware, event).map_err(explain)?)));
    let shapes: HashMap<_, _> = shapes.collect::<Result<_>>()?;
    let values = metric.evaluate(
        |event| Values::new(shapes[event].clone(), Vec::new()),
        |_| None,
    );
    values.map_err(explain)
}

fn pointers<T>(items: impl Iterator<Item = T>) -> &'static [*const T] {
    let items = &*Vec::from_iter(items).leak();
    Vec::from_iter(items.iter().map(std::ptr::from_ref)).leak()
}

impl Counter {
    pub fn layout(&self) -> Result<&Layout> {
        if let Some(layout) = self.layout.get() {
            return Ok(layout);
        }
        let values = blank(self.hardware, &self.metric)?;
        Ok(self.layout.get_or_init(|| Layout::new(self.id, values)))
    }
}

impl Layout {
    fn new(counter: CounterId, mut values: Values) -> Self {
        // Tools expect every counter to have a dimension.
        if values.shape().is_empty() {
            values = Values::new(vec![(Dimension::Instance, 1)], Vec::new());
        }
        let name = |dimension: Dimension| text::lasting(dimension.name()).as_ptr();
        let dimensions =
            values
                .shape()
                .iter()
                .map(|&(dimension, size)| CounterRecordDimensionInfo {
                    name: name(dimension),
                    instance_size: size,
                    id: dimension as u64,
                });
        let dimensions = &*Vec::from_iter(dimensions).leak();
        let instance =
            |index| {
                let places = pointers(values.position(index).map(|(dimension, index)| {
                    CounterDimensionInfo {
                        size: CounterDimensionInfo::SIZE,
                        dimension_name: name(dimension),
                        index,
                    }
                }));
                CounterRecordDimensionInstanceInfo {
                    size: CounterRecordDimensionInstanceInfo::SIZE,
                    instance_id: id(counter, &values, index),
                    counter_id: counter.handle,
                    dimensions_count: places.len() as u64,
                    dimensions: places.as_ptr().cast_mut(),
                }
            };
        Self {
            dimensions,
            dimension_pointers: Vec::from_iter(dimensions.iter().map(std::ptr::from_ref)).leak(),
            instance_pointers: pointers((0..values.data().len()).map(instance)),
        }
    }
}
