//! Where the fields of CUPTI's records lie.
//!
//! From 12.0 to 13.5 records have only grown at their ends, so one table of offsets serves all,
//! and sizes are asked of the library. From 13.3 a tool may choose its fields, and CUPTI then
//! sends the layout along with each buffer.

use wavescope_probe::Topics;

/// Set in the kind of a record whose work has not been seen to finish.
const INCOMPLETE: u32 = 1 << 31;

/// What a field means, whatever the kind of record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Start,
    End,
    Correlation,
    Device,
    Stream,
    Graph,
    Node,
    Name,
    BlocksX,
    BlocksY,
    BlocksZ,
    ThreadsX,
    ThreadsY,
    ThreadsZ,
    StaticShared,
    DynamicShared,
    Local,
    Registers,
    LaunchType,
    Bytes,
    CopyKind,
    SourceSpace,
    SourceDevice,
    DestinationDevice,
    Operation,
    Address,
    /// Of the memory that is written or allocated. Keep it last.
    Space,
}

const FIELDS: usize = Field::Space as usize + 1;

/// What a record tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Kernel,
    Copy,
    Fill,
    Memory,
    WholeGraph,
}

/// A field's meaning; its offset and size in the full record; its id and size when it is chosen.
struct Row(Field, usize, usize, i32, usize);

/// A kind of record that we ask for.
pub struct Kind {
    pub number: u32,
    pub subject: Subject,
    pub topic: Topics,
    pub noun: &'static str,
    /// In the order of choosing, which leaves the least padding.
    rows: &'static [Row],
}

/// The same records as those of kernels, which run one at a time and with no code added for timing.
pub const SERIAL_KERNELS: u32 = 3;

pub static KINDS: [Kind; 6] = {
    use Field::*;
    [
        Kind {
            number: 10,
            subject: Subject::Kernel,
            topic: Topics::KERNEL,
            noun: "kernels",
            rows: &[
                Row(Registers, 6, 2, 4, 2),
                Row(LaunchType, 136, 1, 27, 1),
                Row(Start, 16, 8, 7, 8),
                Row(End, 24, 8, 8, 8),
                Row(Correlation, 92, 4, 22, 8),
                Row(Name, 104, 8, 24, 8),
                Row(Node, 144, 8, 31, 8),
                Row(Graph, 156, 4, 33, 4),
                Row(Device, 40, 4, 10, 4),
                Row(Stream, 48, 4, 12, 4),
                Row(BlocksX, 52, 4, 13, 4),
                Row(BlocksY, 56, 4, 14, 4),
                Row(BlocksZ, 60, 4, 15, 4),
                Row(ThreadsX, 64, 4, 16, 4),
                Row(ThreadsY, 68, 4, 17, 4),
                Row(ThreadsZ, 72, 4, 18, 4),
                Row(StaticShared, 76, 4, 19, 4),
                Row(DynamicShared, 80, 4, 20, 4),
                Row(Local, 84, 4, 21, 4),
            ],
        },
        Kind {
            number: 1,
            subject: Subject::Copy,
            topic: Topics::COPY,
            noun: "copies",
            rows: &[
                Row(CopyKind, 4, 1, 1, 1),
                Row(SourceSpace, 5, 1, 2, 1),
                Row(Space, 6, 1, 3, 1),
                Row(Bytes, 8, 8, 5, 8),
                Row(Start, 16, 8, 6, 8),
                Row(End, 24, 8, 7, 8),
                Row(Correlation, 44, 4, 11, 8),
                Row(Node, 64, 8, 12, 8),
                Row(Graph, 72, 4, 13, 4),
                Row(Device, 32, 4, 8, 4),
                Row(Stream, 40, 4, 10, 4),
            ],
        },
        Kind {
            number: 22,
            subject: Subject::Copy,
            topic: Topics::COPY,
            noun: "copies between GPUs",
            rows: &[
                Row(CopyKind, 4, 1, 1, 1),
                Row(SourceSpace, 5, 1, 2, 1),
                Row(Space, 6, 1, 3, 1),
                Row(Bytes, 8, 8, 5, 8),
                Row(Start, 16, 8, 6, 8),
                Row(End, 24, 8, 7, 8),
                Row(Correlation, 60, 4, 15, 8),
                Row(Node, 72, 8, 16, 8),
                Row(Graph, 80, 4, 17, 4),
                Row(Device, 32, 4, 8, 4),
                Row(Stream, 40, 4, 10, 4),
                Row(SourceDevice, 44, 4, 11, 4),
                Row(DestinationDevice, 52, 4, 13, 4),
            ],
        },
        Kind {
            number: 2,
            subject: Subject::Fill,
            topic: Topics::COPY,
            noun: "fills",
            rows: &[
                Row(Space, 50, 2, 10, 2),
                Row(Bytes, 8, 8, 2, 8),
                Row(Start, 16, 8, 3, 8),
                Row(End, 24, 8, 4, 8),
                Row(Correlation, 44, 4, 8, 8),
                Row(Node, 64, 8, 11, 8),
                Row(Graph, 72, 4, 12, 4),
                Row(Device, 32, 4, 5, 4),
                Row(Stream, 40, 4, 7, 4),
            ],
        },
        Kind {
            number: 49,
            subject: Subject::Memory,
            topic: Topics::MEMORY,
            noun: "allocations",
            rows: &[
                Row(Operation, 4, 4, 1, 4),
                Row(Space, 8, 4, 2, 4),
                Row(Device, 52, 4, 8, 4),
                Row(Correlation, 12, 4, 3, 8),
                Row(Address, 16, 8, 4, 8),
                Row(Bytes, 24, 8, 5, 8),
                Row(Start, 32, 8, 6, 8),
            ],
        },
        Kind {
            number: 51,
            subject: Subject::WholeGraph,
            topic: Topics::KERNEL,
            noun: "graph replays",
            rows: &[
                Row(Device, 24, 4, 4, 4),
                Row(Correlation, 4, 4, 1, 8),
                Row(Start, 8, 8, 2, 8),
                Row(End, 16, 8, 3, 8),
                Row(Graph, 28, 4, 5, 4),
                Row(Stream, 36, 4, 7, 4),
            ],
        },
    ]
};

impl Kind {
    fn find(number: u32) -> Option<&'static Self> {
        let is_serial = |kind: &Kind| (kind.subject, number) == (Subject::Kernel, SERIAL_KERNELS);
        (KINDS.iter()).find(|kind| kind.number == number || is_serial(kind))
    }

    pub fn is_whole_graph(&self) -> bool {
        self.subject == Subject::WholeGraph
    }

    /// The fields to choose. The first must be the kind itself.
    pub fn field_ids(&self) -> Vec<i32> {
        let ids = self.rows.iter().map(|&Row(.., id, _)| id);
        [0].into_iter().chain(ids).collect()
    }
}

/// Where one field lies. Its size is zero if the record lacks it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot {
    pub offset: usize,
    pub bytes: usize,
}

/// One kind of record, in one release and mode of CUPTI.
#[derive(Clone)]
pub struct Layout {
    /// `None` for a kind that another tool has turned on.
    pub kind: Option<&'static Kind>,
    pub bytes: usize,
    slots: [Slot; FIELDS],
}

impl Layout {
    fn new(number: u32, bytes: usize, mut place: impl FnMut(&Row) -> Option<Slot>) -> Self {
        let kind = Kind::find(number);
        let mut slots = [Slot::default(); FIELDS];
        for row in kind.map_or(&[][..], |kind| kind.rows) {
            slots[row.0 as usize] = place(row).unwrap_or_default();
        }
        Self { kind, bytes, slots }
    }

    /// A record with all its fields, of the size that the library gave.
    pub fn full(number: u32, bytes: usize) -> Self {
        Self::new(number, bytes, |&Row(_, offset, bytes, ..)| {
            Some(Slot { offset, bytes })
        })
    }

    /// A record with chosen fields, as CUPTI describes it by their ids.
    pub fn described(number: u32, bytes: usize, fields: &[(i32, Slot)]) -> Self {
        Self::new(number, bytes, |&Row(.., wanted, _)| {
            Some(fields.iter().find(|(id, _)| *id == wanted)?.1)
        })
    }

    /// A record with chosen fields, laid out as a C struct would be. It serves until CUPTI has
    /// returned a buffer, which in a program that hangs early may be never.
    pub fn expected(number: u32) -> Option<Self> {
        let mut end = size_of::<u32>();
        let mut layout = Self::new(number, 0, |&Row(.., bytes)| {
            let offset = end.next_multiple_of(bytes);
            end = offset + bytes;
            Some(Slot { offset, bytes })
        });
        layout.bytes = end.next_multiple_of(8);
        layout.kind.is_some().then_some(layout)
    }
}

/// The kind of the record that `bytes` begin with; `None` where the records end.
pub fn kind_at(bytes: &[u8]) -> Option<u32> {
    let kind = u32::from_le_bytes(*bytes.first_chunk()?) & !INCOMPLETE;
    (kind != 0).then_some(kind)
}

/// One record.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub layout: &'a Layout,
    pub bytes: &'a [u8],
}

impl Record<'_> {
    /// Whether CUPTI has yet to fill in its times.
    pub fn is_incomplete(self) -> bool {
        let kind = self.bytes.first_chunk().copied().map(u32::from_le_bytes);
        kind.is_some_and(|kind| kind & INCOMPLETE != 0)
    }

    /// A field, if records of this kind have it.
    #[inline]
    pub fn find(self, field: Field) -> Option<u64> {
        let Slot { offset, bytes } = self.layout.slots[field as usize];
        match *self.bytes.get(offset..)?.get(..bytes)? {
            [a] => Some(a.into()),
            [a, b] => Some(u16::from_le_bytes([a, b]).into()),
            [a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d]).into()),
            ref bytes => bytes.try_into().ok().map(u64::from_le_bytes),
        }
    }

    /// A field, or zero.
    #[inline]
    pub fn long(self, field: Field) -> u64 {
        self.find(field).unwrap_or(0)
    }

    /// The lower half of a field, or zero.
    #[inline]
    pub fn int(self, field: Field) -> u32 {
        self.long(field) as u32
    }
}
