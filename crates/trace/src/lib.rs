//! The vendor-neutral event model, and the `.wscope` file that stores it.
//!
//! `docs/format.md` specifies the file. This crate knows nothing else of Wavescope.
//!
//! ```
//! use wavescope_trace::{Batch, Event, Mark, ProcessKey, Reader, Time, Writer};
//!
//! let mark = Event::Mark(Mark { name: "step".into(), time: Time(5), ..Mark::default() });
//! let mut batch = Batch::new(ProcessKey(1));
//! batch.push(&mark);
//! let mut writer = Writer::new(Vec::new())?;
//! writer.append(&batch.seal()?)?;
//!
//! let mut events = Vec::new();
//! Reader::new(&writer.into_inner()[..])?.for_each(|_, event| events.push(event))?;
//! assert_eq!(events, [mark]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

pub mod fields;
mod file;
mod model;
mod text;

pub use file::{
    Batch, Block, Damage, FORMAT_VERSION, Frames, Lasting, MAGIC, OpenKey, Packed, ReadError,
    ReadReport, Reader, Rows, Visitor, Wanted, Writer, is_trace, varint,
};
pub use model::*;
pub use text::Text;
