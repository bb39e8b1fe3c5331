//! Turns records into a frame's payload: a list of texts, then a table for each kind of record.
//!
//! A table is stored column by column. Most columns then repeat one number, which is stored once.
//! That leaves the compressor little but the jitter of the times.

use foldhash::HashMap;

use super::{Form, numbers, varint};
use crate::fields::{Sink, from_option, zigzag};
use crate::{Kind, Text, Time};

const FORMS: [Form; 3] = [Form::Whole, Form::Open, Form::Closed];
const KINDS: usize = Kind::MAX as usize + 1;

/// The payload of one frame, while it grows.
pub struct Payload {
    /// By form, then kind.
    tables: Vec<Table>,
    shared: Shared,
    rows: usize,
}

/// What the tables of a frame have in common.
struct Shared {
    texts: Texts,
    times: [u64; 2],
}

#[derive(Default)]
struct Table {
    rows: u64,
    columns: Vec<Column>,
}

#[derive(Default)]
struct Column {
    bytes: Vec<u8>,
    previous: u64,
}

/// The texts of a frame, numbered from 1. Zero is the empty text.
#[derive(Default)]
struct Texts {
    numbers: HashMap<Text, u64>,
    bytes: Vec<u8>,
    /// The texts numbered last, found by address. Holding them keeps the addresses from being reused.
    recent: [(Text, u64); 32],
}

impl Texts {
    #[inline(always)]
    fn number(&mut self, text: &Text) -> u64 {
        if text.is_empty() {
            return 0;
        }
        let address = text.as_bytes().as_ptr();
        let slot = (address.addr() >> 4 ^ address.addr() >> 9) % self.recent.len();
        match &self.recent[slot] {
            (other, number) if other.as_bytes().as_ptr() == address => *number,
            _ => self.look_up(text, slot),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, text: &Text, slot: usize) -> u64 {
        let known = self.numbers.get(text).copied();
        let number = known.unwrap_or_else(|| self.add(text));
        self.recent[slot] = (text.clone(), number);
        number
    }

    #[cold]
    fn add(&mut self, text: &Text) -> u64 {
        let number = self.numbers.len() as u64 + 1;
        self.numbers.insert(text.clone(), number);
        varint::put_bytes(&mut self.bytes, text.as_bytes());
        number
    }
}

const NO_TIMES: [u64; 2] = [u64::MAX, 0];

impl Payload {
    pub fn new() -> Self {
        Self {
            tables: (0..FORMS.len() * KINDS).map(|_| Table::default()).collect(),
            shared: Shared {
                texts: Texts::default(),
                times: NO_TIMES,
            },
            rows: 0,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Roughly the size of the payload so far.
    pub fn bytes(&self) -> usize {
        let columns = self.tables.iter().flat_map(|table| &table.columns);
        self.shared.texts.bytes.len() + columns.map(|column| column.bytes.len()).sum::<usize>()
    }

    /// Starts a row, whose fields the caller then writes.
    #[inline]
    pub fn row(&mut self, form: Form, kind: Kind) -> Row<'_> {
        let table = &mut self.tables[form as usize * KINDS + usize::from(kind)];
        table.rows += 1;
        self.rows += 1;
        Row {
            columns: &mut table.columns,
            next: 0,
            shared: &mut self.shared,
        }
    }

    /// Moves the payload into `bytes`, and returns its earliest and latest time.
    pub fn drain_into(&mut self, bytes: &mut Vec<u8>) -> [u64; 2] {
        let texts = &mut self.shared.texts;
        varint::put(bytes, texts.numbers.len() as u64);
        bytes.append(&mut texts.bytes);
        texts.numbers.clear();
        texts.recent = Default::default();
        for (index, table) in self
            .tables
            .iter_mut()
            .enumerate()
            .filter(|(_, t)| t.rows > 0)
        {
            let form = FORMS[index / KINDS] as u64;
            for number in [
                form,
                (index % KINDS) as u64,
                table.rows,
                table.columns.len() as u64,
            ] {
                varint::put(bytes, number);
            }
            let essential = |column: &Column| numbers::essential_bytes(&column.bytes);
            let mut lengths = Vec::from_iter(table.columns.iter().map(essential));
            if lengths.iter().all(|&length| (length as u64) < table.rows) {
                // Readers take one column's length as a bound on the rows.
                lengths[0] = table.columns[0].bytes.len();
            }
            for (column, length) in table.columns.iter_mut().zip(lengths) {
                varint::put_bytes(bytes, &column.bytes[..length]);
                column.bytes.clear();
                column.previous = 0;
            }
            table.rows = 0;
        }
        self.rows = 0;
        std::mem::replace(&mut self.shared.times, NO_TIMES)
    }
}

/// Puts each field of one record in its column.
pub struct Row<'a> {
    columns: &'a mut Vec<Column>,
    next: usize,
    shared: &'a mut Shared,
}

impl Row<'_> {
    #[inline(always)]
    fn column(&mut self) -> &mut Column {
        if self.next == self.columns.len() {
            self.add_column();
        }
        self.next += 1;
        &mut self.columns[self.next - 1]
    }

    #[cold]
    fn add_column(&mut self) {
        self.columns.push(Column::default());
    }

    #[inline(always)]
    fn cover(&mut self, time: Option<Time>) {
        if let Some(Time(time)) = time {
            let [first, last] = self.shared.times;
            self.shared.times = [first.min(time), last.max(time)];
        }
    }
}

impl Sink for Row<'_> {
    #[inline(always)]
    fn number(&mut self, value: u64) {
        varint::put(&mut self.column().bytes, value);
    }

    #[inline(always)]
    fn serial(&mut self, value: u64) {
        let column = self.column();
        let step = value.wrapping_sub(std::mem::replace(&mut column.previous, value));
        varint::put(&mut column.bytes, zigzag(step as i64));
    }

    #[inline(always)]
    fn time(&mut self, time: Option<Time>) {
        self.cover(time);
        self.serial(from_option(time.map(|time| time.0)));
    }

    #[inline(always)]
    fn end(&mut self, start: Option<Time>, end: Option<Time>) {
        // What never ended reaches into every later window.
        self.cover(end.or(Some(Time(u64::MAX))));
        let length = end.map(|end| end.0.wrapping_sub(start.unwrap_or_default().0));
        self.number(from_option(length.map(|length| zigzag(length as i64))));
    }

    #[inline(always)]
    fn text(&mut self, text: &Text) {
        let number = self.shared.texts.number(text);
        self.number(number);
    }
}
