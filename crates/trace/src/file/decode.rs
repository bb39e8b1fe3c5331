//! Takes a frame's payload apart again. Nothing in it is trusted.

use super::{Form, varint};
use crate::fields::{Source, to_option, unzigzag};
use crate::{Kind, Text, Time};

/// Limits on what a payload may claim, far above what any writer produces. They keep the memory
/// needed for a payload in step with its size.
const MAX_TEXTS: u64 = 1 << 24;
const MAX_TABLES: usize = 4096;
const MAX_COLUMNS: u64 = 1024;

pub struct Payload<'a> {
    pub texts: Vec<Text>,
    pub tables: Vec<Table<'a>>,
}

pub struct Table<'a> {
    /// `None` for a form or kind that this version cannot represent.
    pub shape: Option<(Form, Kind)>,
    pub rows: u64,
    columns: Vec<Column<'a>>,
}

struct Column<'a> {
    bytes: &'a [u8],
    previous: u64,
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
        let columns = (0..count).map(|_| {
            // Every value takes a byte at least, which bounds the number of rows.
            let bytes = varint::take_bytes(bytes).filter(|bytes| bytes.len() as u64 >= rows)?;
            Some(Column { bytes, previous: 0 })
        });
        Some(Self {
            shape: form.zip(kind),
            rows,
            columns: columns.collect::<Option<_>>()?,
        })
    }

    /// The next row. Columns that the caller does not read are those of a later version.
    #[inline]
    pub fn row<'b>(&'b mut self, texts: &'b [Text]) -> Row<'a, 'b> {
        Row {
            columns: self.columns.iter_mut(),
            texts,
        }
    }
}

pub struct Row<'a, 'b> {
    columns: std::slice::IterMut<'b, Column<'a>>,
    texts: &'b [Text],
}

impl Source for Row<'_, '_> {
    #[inline]
    fn number(&mut self) -> u64 {
        self.columns
            .next()
            .and_then(|column| varint::take(&mut column.bytes))
            .unwrap_or(0)
    }

    #[inline]
    fn serial(&mut self) -> u64 {
        let Some(column) = self.columns.next() else {
            return 0;
        };
        let step = unzigzag(varint::take(&mut column.bytes).unwrap_or(0));
        column.previous = column.previous.wrapping_add_signed(step);
        column.previous
    }

    #[inline]
    fn time(&mut self) -> Option<Time> {
        to_option(self.serial()).map(Time)
    }

    #[inline]
    fn end(&mut self, start: Option<Time>) -> Option<Time> {
        let length = unzigzag(to_option(self.number())?);
        Some(Time(
            start.unwrap_or_default().0.wrapping_add_signed(length),
        ))
    }

    #[inline]
    fn text(&mut self) -> Text {
        let number = self.number();
        self.texts.get(number as usize).cloned().unwrap_or_default()
    }
}
