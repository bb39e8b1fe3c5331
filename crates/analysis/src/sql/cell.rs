//! The event model's values as SQL values.

use rusqlite::types::ValueRef;
use wavescope_trace::{
    Address, CodeObjectId, CorrelationId, DeviceId, GraphId, KernelKey, QueueId, SiteId, StreamId,
    SymbolId, Text, ThreadId,
};

/// Something that can stand in a table.
pub trait Cell {
    fn value(&self) -> ValueRef<'_>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Cell for $type {
            fn value(&self) -> ValueRef<'_> {
                // SQL has no unsigned numbers, so the upper half of `u64` comes out negative.
                ValueRef::Integer(*self as i64)
            }
        }
    )*};
}

integers!(bool, i32, i64, u32, u64, usize);

macro_rules! ids {
    ($($type:ty),*) => {$(
        impl Cell for $type {
            fn value(&self) -> ValueRef<'_> {
                self.0.value()
            }
        }
    )*};
}

ids!(
    Address,
    CodeObjectId,
    CorrelationId,
    DeviceId,
    GraphId,
    KernelKey,
    SiteId,
    QueueId,
    StreamId,
    SymbolId,
    ThreadId
);

/// Stored byte for byte, so that `hex(name)` shows what is not UTF-8.
impl Cell for Text {
    fn value(&self) -> ValueRef<'_> {
        ValueRef::Text(self.as_bytes())
    }
}

impl Cell for f64 {
    fn value(&self) -> ValueRef<'_> {
        ValueRef::Real(*self)
    }
}

impl Cell for str {
    fn value(&self) -> ValueRef<'_> {
        ValueRef::Text(self.as_bytes())
    }
}

impl Cell for String {
    fn value(&self) -> ValueRef<'_> {
        self.as_str().value()
    }
}

impl<T: Cell + ?Sized> Cell for &T {
    fn value(&self) -> ValueRef<'_> {
        T::value(self)
    }
}

impl<T: Cell> Cell for Option<T> {
    fn value(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Null, T::value)
    }
}
