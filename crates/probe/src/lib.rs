//! What hooks and tools share inside a traced process. It knows no vendor.
//!
//! A tool implements [`Subscriber`] and calls [`subscribe`]. Hooks ask [`wants`], and report
//! through [`calls`], [`markers`] and [`emit`]. The recorder is a subscriber like any other.
//!
//! ```
//! use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
//! use wavescope_probe::{Marker, Subscriber, Topics, markers, subscribe};
//!
//! struct Counter(AtomicU32);
//!
//! impl Subscriber for Counter {
//!     fn marker(&self, _: &Marker<'_>) {
//!         self.0.fetch_add(1, Relaxed);
//!     }
//! }
//!
//! static COUNTER: Counter = Counter(AtomicU32::new(0));
//! subscribe(&COUNTER, Topics::MARKER)?;
//! markers::push(b"step");
//! markers::pop();
//! assert_eq!(COUNTER.0.load(Relaxed), 2);
//! # Ok::<(), wavescope_probe::TooManySubscribers>(())
//! ```

pub mod calls;
pub mod clock;
pub mod emit;
pub mod fork;
mod guard;
pub mod image;
pub mod libraries;
mod local;
pub mod markers;
mod registry;
mod subscriber;
pub mod thread;
mod topics;
pub mod windows;

pub use calls::{ApiFunction, OpenCall};
pub use guard::{begin_exit, guard, lock};
pub use local::{Local, Variable};
pub use markers::{Marker, MarkerDomain};
pub use registry::{
    Audience, Subscription, TooManySubscribers, may_want, on_topics_changed, subscribe, wants,
};
pub use subscriber::Subscriber;
pub use topics::{Topics, UnknownTopic};
pub use wavescope_channel::message::{MarkerAction, WorkId};
pub use wavescope_channel::prepare_to_write;
pub use wavescope_trace as trace;
