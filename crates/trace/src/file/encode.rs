//! Turns records into a frame's payload: a list of texts, then a table for each kind of record.
//!
//! A table is stored column by column. Most columns then repeat one number, which is stored once.
//! That leaves the compressor little but the jitter of the times.

use foldhash::HashMap;

use super::decode::READ_COLUMNS;
use super::{Form, numbers, varint};
use crate::fields::{Sink, from_option, zigzag};
use crate::{Kind, Text, Time};

const FORMS: [Form; 3] = [Form::Whole, Form::Open, Form::Closed];
const KINDS: usize = Kind::MAX as usize + 1;

/// The payload of one frame, while it grows.
pub struct Payload {
    /// By form, then kind.
    tables: Vec<Table>,
    texts: Texts,
    /// The earliest and the latest.
    times: [u64; 2],
    rows: usize,
}

/// Numbers wait in their columns until there are this many rows, and are then coded together.
const WAITING_ROWS: usize = 32;

#[derive(Default)]
struct Table {
    rows: u64,
    columns: Vec<Column>,
}

#[derive(Clone, Default)]
struct Column {
    bytes: Vec<u8>,
    previous: u64,
    waiting: [u64; WAITING_ROWS],
}

impl Table {
    /// Its first row finds out how many columns there are.
    #[cold]
    fn make_room(&mut self) {
        self.columns.resize(READ_COLUMNS, Column::default());
    }

    #[cold]
    fn fit(&mut self, columns: usize) {
        self.columns.truncate(columns);
        self.columns.shrink_to_fit();
    }

    #[inline(never)]
    fn code_all_waiting(&mut self) {
        for Column { bytes, waiting, .. } in &mut self.columns {
            numbers::put_many(bytes, waiting);
        }
    }

    fn code_the_rest(&mut self) {
        for Column { bytes, waiting, .. } in &mut self.columns {
            let rest = &waiting[..self.rows as usize % WAITING_ROWS];
            rest.iter().for_each(|&number| varint::put(bytes, number));
        }
    }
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
            texts: Texts::default(),
            times: NO_TIMES,
            rows: 0,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Roughly the size of the payload so far.
    pub fn bytes(&self) -> usize {
        let bytes = self.tables.iter().flat_map(|table| {
            let waiting = table.rows as usize % WAITING_ROWS;
            (table.columns.iter()).map(move |column| column.bytes.len() + waiting)
        });
        self.texts.bytes.len() + bytes.sum::<usize>()
    }

    /// Adds a row. `write` has to give every row of a form and kind the same fields.
    #[inline(always)]
    pub fn add<'t>(&mut self, form: Form, kind: Kind, write: impl FnOnce(&mut Row<'_, 't>)) {
        let table = &mut self.tables[form as usize * KINDS + usize::from(kind)];
        if table.columns.is_empty() {
            table.make_room();
        }
        let mut row = Row {
            columns: &mut table.columns,
            next: 0,
            place: table.rows as usize % WAITING_ROWS,
            texts: &mut self.texts,
            times: self.times,
            lent: &[],
        };
        write(&mut row);
        let (count, place);
        (self.times, count, place) = (row.times, row.next, row.place);
        if count < table.columns.len() {
            table.fit(count);
        }
        table.rows += 1;
        self.rows += 1;
        if place == WAITING_ROWS - 1 {
            table.code_all_waiting();
        }
    }

    /// Moves the payload into `bytes`, and returns its earliest and latest time.
    pub fn drain_into(&mut self, bytes: &mut Vec<u8>) -> [u64; 2] {
        let texts = &mut self.texts;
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
            table.code_the_rest();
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
        std::mem::replace(&mut self.times, NO_TIMES)
    }
}

/// Puts each field of one record in its column.
pub struct Row<'a, 't> {
    columns: &'a mut [Column],
    next: usize,
    /// Among the rows that wait.
    place: usize,
    texts: &'a mut Texts,
    times: [u64; 2],
    /// What stands in for the record's next texts.
    lent: &'t [Text],
}

impl<'t> Row<'_, 't> {
    #[inline(always)]
    pub fn lending(&mut self, texts: &'t [Text]) -> &mut Self {
        self.lent = texts;
        self
    }

    #[inline(always)]
    fn cover(&mut self, time: Option<Time>) {
        if let Some(Time(time)) = time {
            self.times = [self.times[0].min(time), self.times[1].max(time)];
        }
    }
}

impl Sink for Row<'_, '_> {
    #[inline(always)]
    fn number(&mut self, value: u64) {
        self.columns[self.next].waiting[self.place % WAITING_ROWS] = value;
        self.next += 1;
    }

    #[inline(always)]
    fn serial(&mut self, value: u64) {
        let previous = std::mem::replace(&mut self.columns[self.next].previous, value);
        self.number(zigzag(value.wrapping_sub(previous) as i64));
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
        let number = self
            .texts
            .number(self.lent.split_off_first().unwrap_or(text));
        self.number(number);
    }
}
