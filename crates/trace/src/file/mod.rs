//! The `.wscope` file: a header, then checksummed frames that each hold tables of records.

mod column;
mod decode;
mod encode;
mod frame;
mod index;
mod lasting;
mod numbers;
mod packed;
mod reader;
mod rows;
pub mod varint;
mod writer;

pub use index::{Block, Wanted};
pub use lasting::Lasting;
pub use packed::{Packed, Visitor};
pub use reader::{Damage, ReadError, ReadReport, Reader, is_trace};
pub use rows::Rows;
pub use writer::{Batch, Frames, OpenKey, Writer};

/// The first bytes of every trace.
pub const MAGIC: [u8; 8] = *b"\x89WSCOPE\n";

/// The version of the format that this crate writes, and the highest that it reads.
pub const FORMAT_VERSION: u32 = 2;

/// The magic, the version, and four reserved bytes.
const FILE_HEADER_BYTES: usize = 16;

/// What the rows of a table are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// Records.
    Whole = 0,
    /// A key, then a record that had begun and not ended when the frame was written.
    Open = 1,
    /// The key of an open record that has since ended, and so is stored whole.
    Closed = 2,
}
