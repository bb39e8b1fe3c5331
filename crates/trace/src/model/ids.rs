//! A type for each kind of id, and for time.

use crate::fields::{Fields, Sink, Source, from_option, to_option};

macro_rules! ids {
    ($($(#[$meta:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub $inner);

        impl Fields for $name {
            #[inline]
            fn write(&self, sink: &mut impl Sink) {
                sink.serial(self.0.into());
            }

            #[inline]
            fn read(source: &mut impl Source) -> Self {
                Self(source.serial() as $inner)
            }
        }

        impl Fields for Option<$name> {
            #[inline]
            fn write(&self, sink: &mut impl Sink) {
                sink.serial(from_option(self.map(|id| id.0.into())));
            }

            #[inline]
            fn read(source: &mut impl Source) -> Self {
                to_option(source.serial()).map(|id| $name(id as $inner))
            }
        }
    )*};
}

ids! {
    /// A process within one file. A pid will not do: `exec` keeps it, and the system reuses it.
    /// All the ids below but [`ThreadId`] have meaning only within one process.
    ProcessKey(u32);
    /// The operating system's thread id.
    ThreadId(u32);
    /// Joins a call to the GPU work that it caused, of which there may be much. Unique in a pid.
    CorrelationId(u64);
    /// A [`Function`](crate::Function).
    FunctionId(u16);
    /// A [`Device`](crate::Device). Not the number that the program knows it by.
    DeviceId(u32);
    /// A [`Stream`](crate::Stream). Never reused, even when the runtime reuses the handle.
    StreamId(u32);
    /// A hardware queue. Several streams may share one.
    QueueId(u32);
    /// An executable graph. Never reused.
    GraphId(u32);
    /// A [`CodeObject`](crate::CodeObject). Never reused.
    CodeObjectId(u32);
    /// A [`Symbol`](crate::Symbol). Never reused, even when the runtime reuses the address.
    SymbolId(u32);
    /// A [`Counter`](crate::Counter).
    CounterId(u32);
    /// Joins a [`Kernel`](crate::Kernel) to its [`Reading`](crate::Reading)s.
    KernelKey(u64);
    /// A [`Site`](crate::Site).
    SiteId(u32);
    /// An address in the traced process or on its GPU.
    Address(u64);
}

impl ProcessKey {
    /// The owner of events that concern the whole run.
    pub const RUN: Self = Self(0);
}

/// Nanoseconds on `CLOCK_BOOTTIME`.
///
/// Inside a traced process a `Time` may still be a raw counter reading; the probe's clock tells
/// the two apart and converts. A trace holds nanoseconds only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time(pub u64);

/// A stretch of time. What is not known is `None`, never a guess.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// `None` for GPU work that was never seen to run.
    pub start: Option<Time>,
    /// `None` for anything that was never seen to finish.
    pub end: Option<Time>,
}

impl Span {
    /// A span of which both ends are known.
    #[inline]
    pub const fn new(start: Time, end: Time) -> Self {
        Self {
            start: Some(start),
            end: Some(end),
        }
    }

    /// A span that has begun and not ended.
    #[inline]
    pub const fn open(start: Time) -> Self {
        Self {
            start: Some(start),
            end: None,
        }
    }

    /// The length in nanoseconds, if both ends are known.
    #[inline]
    pub fn duration(self) -> Option<u64> {
        Some(self.end?.0.saturating_sub(self.start?.0))
    }
}
