//! The header in front of each frame.

use crate::ProcessKey;

/// The first bytes of a frame, by which a reader finds its way again after damage.
pub const FRAME_MAGIC: [u8; 4] = *b"WSFR";

pub const HEADER_BYTES: usize = 44;

/// The most that a frame may hold, compressed or not. It bounds a reader's memory.
pub const MAX_PAYLOAD_BYTES: usize = 256 << 20;

/// A frame that a reader needs whatever part of the trace it wants.
pub const STATE: u32 = 1;

/// A frame that a reader may skip when it wants other times.
pub const ACTIVITY: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub frame_type: u32,
    pub process: ProcessKey,
    pub stored_bytes: u32,
    pub raw_bytes: u32,
    pub payload_checksum: u32,
    /// The earliest and the latest time in the frame.
    pub times: [u64; 2],
}

impl Header {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.extend(FRAME_MAGIC);
        let words = [
            self.frame_type,
            self.process.0,
            self.stored_bytes,
            self.raw_bytes,
            self.payload_checksum,
        ];
        bytes.extend(words.into_iter().flat_map(u32::to_le_bytes));
        bytes.extend(self.times.into_iter().flat_map(u64::to_le_bytes));
        bytes.extend(crc32fast::hash(&bytes[start..]).to_le_bytes());
    }

    /// `None` unless the magic, the checksum and the sizes are right.
    pub fn read(bytes: &[u8; HEADER_BYTES]) -> Option<Self> {
        let (words, _) = bytes.as_chunks::<4>();
        let word = |index: usize| u32::from_le_bytes(words[index]);
        let long = |index: usize| u64::from(word(index)) | u64::from(word(index + 1)) << 32;
        let intact = words[0] == FRAME_MAGIC
            && word(10) == crc32fast::hash(&bytes[..40])
            && word(3).max(word(4)) as usize <= MAX_PAYLOAD_BYTES;
        intact.then(|| Self {
            frame_type: word(1),
            process: ProcessKey(word(2)),
            stored_bytes: word(3),
            raw_bytes: word(4),
            payload_checksum: word(5),
            times: [long(6), long(8)],
        })
    }
}
