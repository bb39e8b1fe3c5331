//! Takes a frame's payload apart again. Nothing in it is trusted.

use super::frame::Header;
use super::numbers::Numbers;
use super::{Form, varint};
use crate::fields::{Source, to_option, unzigzag};
use crate::{Kind, Text, Time};

/// Limits on what a payload may claim, far above what any writer produces. They keep the memory
/// needed for a payload in step with its size.
const MAX_TEXTS: u64 = 1 << 24;
const MAX_TABLES: usize = 4096;
const MAX_COLUMNS: u64 = 1024;

/// Columns are decoded this many rows at a time: enough for tight loops, and few enough to stay in
/// the fastest cache.
pub const BLOCK_ROWS: usize = 128;

/// More than any record of this version has. Further columns are those of a later one.
pub const READ_COLUMNS: usize = 32;

pub struct Payload<'a> {
    pub texts: Vec<Text>,
    pub tables: Vec<Table<'a>>,
}

pub struct Table<'a> {
    /// `None` for a form or kind that this version cannot represent.
    pub shape: Option<(Form, Kind)>,
    pub rows: u64,
    pub columns: Vec<Numbers<'a>>,
}

/// Decompresses a frame into `raw`. `None` if it is not what its header says, or no payload.
pub fn decompress<'a>(
    decompressor: &mut zstd::bulk::Decompressor<'_>,
    header: &Header,
    stored: &[u8],
    raw: &'a mut Vec<u8>,
) -> Option<Payload<'a>> {
    raw.clear();
    raw.reserve_exact(header.raw_bytes as usize);
    let bytes = decompressor.decompress_to_buffer(stored, raw).ok()?;
    (bytes == header.raw_bytes as usize).then(|| Payload::parse(raw))?
}

impl<'a> Payload<'a> {
    /// `None` if the payload does not follow the format.
    pub fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let count = varint::take(&mut bytes).filter(|&count| count <= MAX_TEXTS)?;
        let mut texts = vec![Text::default()];
        for _ in 0..count {
            texts.push(varint::take_bytes(&mut bytes)?.into());
        }
        let mut tables = Vec::new();
        while !bytes.is_empty() && tables.len() < MAX_TABLES {
            tables.push(Table::parse(&mut bytes)?);
        }
        bytes.is_empty().then_some(Self { texts, tables })
    }
}

impl<'a> Table<'a> {
    fn parse(bytes: &mut &'a [u8]) -> Option<Self> {
        let form = match varint::take(bytes)? {
            0 => Some(Form::Whole),
            1 => Some(Form::Open),
            2 => Some(Form::Closed),
            _ => None,
        };
        let kind = Kind::try_from(varint::take(bytes)?).ok();
        let rows = varint::take(bytes)?;
        let count = varint::take(bytes).filter(|count| (1..=MAX_COLUMNS).contains(count))?;
        let columns = (0..count).map(|_| varint::take_bytes(bytes));
        let columns: Vec<_> = columns.collect::<Option<_>>()?;
        // This bounds the number of rows.
        columns.iter().find(|bytes| bytes.len() as u64 >= rows)?;
        Some(Self {
            shape: form.zip(kind),
            rows,
            columns: columns.into_iter().map(Numbers::new).collect(),
        })
    }

    /// Visits each row. A column that the table lacks reads as zeros.
    #[inline]
    pub fn for_each_row(mut self, texts: &[Text], mut visit: impl FnMut(&mut Row<'_>)) {
        let mut block = [[0; BLOCK_ROWS]; READ_COLUMNS];
        let mut previous = [0; READ_COLUMNS];
        for first in (0..self.rows).step_by(BLOCK_ROWS) {
            let rows = (self.rows - first).min(BLOCK_ROWS as u64) as usize;
            for (column, values) in self.columns.iter_mut().zip(&mut block) {
                column.take_many(&mut values[..rows]);
            }
            for row in 0..rows {
                visit(&mut Row {
                    block: &block,
                    previous: &mut previous,
                    texts,
                    row,
                    column: 0,
                });
            }
        }
    }
}

/// The end of a span, from the coding of its length.
#[inline(always)]
pub fn end_of(start: Option<Time>, coded: u64) -> Option<Time> {
    let length = unzigzag(to_option(coded)?);
    Some(Time(
        start.unwrap_or_default().0.wrapping_add_signed(length),
    ))
}

pub struct Row<'a> {
    block: &'a [[u64; BLOCK_ROWS]; READ_COLUMNS],
    /// The latest value of each column that holds differences.
    previous: &'a mut [u64; READ_COLUMNS],
    texts: &'a [Text],
    row: usize,
    column: usize,
}

impl Source for Row<'_> {
    #[inline]
    fn number(&mut self) -> u64 {
        self.column += 1;
        self.block[self.column - 1][self.row]
    }

    #[inline]
    fn serial(&mut self) -> u64 {
        let step = unzigzag(self.number());
        let value = &mut self.previous[self.column - 1];
        *value = value.wrapping_add_signed(step);
        *value
    }

    #[inline]
    fn time(&mut self) -> Option<Time> {
        to_option(self.serial()).map(Time)
    }

    #[inline]
    fn end(&mut self, start: Option<Time>) -> Option<Time> {
        end_of(start, self.number())
    }

    #[inline]
    fn text(&mut self) -> Text {
        let number = self.number();
        self.texts.get(number as usize).cloned().unwrap_or_default()
    }
}
