//! Hardware counters: which there are, what is made of them, and which can be read together.
//!
//! A [`Catalogue`] holds one architecture's definitions. It [compiles](Catalogue::compile) a name
//! into a [`Metric`], which lists the hardware [`Event`]s that it needs and evaluates their
//! [`Values`]. [`plan`] spreads metrics over passes. A [`Request`] tells a process what to collect.
//!
//! ```
//! use wavescope_counters::{Catalogue, Dimension, Values};
//!
//! let metric = Catalogue::builtin("gfx90a").compile("VALUInsts")?;
//! let engines = |data: Vec<f64>| Values::new(vec![(Dimension::ShaderEngine, 2)], data);
//! let read = |event: &wavescope_counters::Event| match &*event.name {
//!     "SQ_WAVES" => engines(vec![1.0, 3.0]),
//!     _ => engines(vec![10.0, 30.0]),
//! };
//! assert_eq!(metric.evaluate(read, |_| None)?.total(), Some(10.0));
//! # Ok::<(), wavescope_counters::Error>(())
//! ```

pub mod aqlprofile;
mod builtin;
mod catalogue;
mod error;
pub mod files;
mod formula;
mod hardware;
mod launches;
mod metric;
mod passes;
mod request;
mod selector;
mod values;

pub use catalogue::{Catalogue, Definition, SETS, Source};
pub use error::Error;
pub use hardware::Hardware;
pub use launches::Launches;
pub use metric::{Accumulation, Event, Metric};
pub use passes::{fits, plan, slots};
pub use request::Request;
pub use selector::Selector;
pub use values::{Dimension, Values};
