//! A long table of one kind of record, a block at a time.
//!
//! Reading a field is one load, which the compiler drops if the field is not used.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::column::{Column, PLAIN_TIME};
use super::decode::{BLOCK_ROWS, READ_COLUMNS, Table};
use crate::fields::{Source, to_option};
use crate::{Record, Text, Time};

type Block = [[u64; BLOCK_ROWS]; READ_COLUMNS];

/// Visits all records. A column that the table lacks reads as zeros, and so does one that is set
/// in `unused`.
#[inline(always)]
pub fn for_each<R: Record>(
    mut table: Table<'_>,
    texts: &[Text],
    unused: &R,
    mut visit: impl FnMut(Rows<R>),
) {
    let mut columns = Column::all_of(unused);
    let mut block: Block = [[0; BLOCK_ROWS]; READ_COLUMNS];
    for first in (0..table.rows).step_by(BLOCK_ROWS) {
        let count = (table.rows - first).min(BLOCK_ROWS as u64) as usize;
        let stored = columns.iter_mut().zip(&mut table.columns);
        for ((column, numbers), values) in stored.zip(&mut block) {
            column.decode(numbers, &mut values[..count]);
        }
        visit(Rows {
            block: &block,
            columns: &columns,
            texts,
            count,
            kind: PhantomData,
        });
    }
}

/// One to [`Rows::MOST`] records of one kind. If they are [`PLAIN`](Rows::plain), the compiler knows
/// that each has all its times, and drops the code for those that do not.
pub struct Rows<'a, R, const PLAIN: bool = false> {
    block: &'a Block,
    columns: &'a [Column],
    texts: &'a [Text],
    count: usize,
    kind: PhantomData<R>,
}

impl<R, const PLAIN: bool> Clone for Rows<'_, R, PLAIN> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, const PLAIN: bool> Copy for Rows<'_, R, PLAIN> {}

/// What a row has for a text that its frame lacks.
static NO_TEXT: Text = Text::EMPTY;

impl<'a, R: Record, const PLAIN: bool> Rows<'a, R, PLAIN> {
    /// No more than this many come at once.
    pub const MOST: usize = BLOCK_ROWS;

    /// The places of its records.
    #[inline(always)]
    pub fn places(&self) -> std::ops::Range<usize> {
        0..self.count.min(BLOCK_ROWS)
    }

    /// The record at a place.
    #[inline(always)]
    pub fn get(&self, place: usize) -> R {
        R::read(&mut self.row::<true>(place))
    }

    /// The record with its texts empty, and its first two texts beside it. That spares counting
    /// references to them, and leaves nothing to drop.
    #[inline(always)]
    pub fn lend(&self, place: usize) -> (ManuallyDrop<R>, [&'a Text; 2]) {
        let mut row = self.row::<false>(place);
        (ManuallyDrop::new(R::read(&mut row)), row.lent)
    }

    /// Visits each record.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(R)) {
        for place in self.places() {
            visit(self.get(place));
        }
    }

    /// The same rows, if all their times are known, and no span is negative or over four seconds.
    #[inline]
    pub fn plain(&self) -> Option<Rows<'a, R, true>> {
        let mut columns = self.columns.iter().zip(self.block);
        let is_plain = columns.all(|(column, values)| column.is_plain(&values[self.places()]));
        is_plain.then_some(Rows {
            block: self.block,
            columns: self.columns,
            texts: self.texts,
            count: self.count,
            kind: PhantomData,
        })
    }

    /// A record that tells which fields may vary. A number, id or choice that has its default
    /// value here is the same in all rows.
    #[inline(always)]
    pub fn variation(&self) -> R {
        R::read(&mut Variation(self.columns, 0))
    }

    #[inline(always)]
    fn row<const OWNS: bool>(&self, row: usize) -> Row<'a, PLAIN, OWNS> {
        Row {
            block: self.block,
            texts: self.texts,
            row,
            column: 0,
            lent: [&NO_TEXT; 2],
            texts_read: 0,
        }
    }
}

/// The columns, and how many have been read.
struct Variation<'a>(&'a [Column], usize);

impl Source for Variation<'_> {
    #[inline(always)]
    fn number(&mut self) -> u64 {
        self.1 += 1;
        (!self.0.get(self.1 - 1).is_some_and(Column::is_standing)).into()
    }

    #[inline(always)]
    fn time(&mut self) -> Option<Time> {
        to_option(self.number()).map(Time)
    }

    #[inline(always)]
    fn text(&mut self) -> Text {
        self.number();
        Text::EMPTY
    }
}

struct Row<'a, const PLAIN: bool, const OWNS: bool> {
    block: &'a Block,
    texts: &'a [Text],
    row: usize,
    column: usize,
    lent: [&'a Text; 2],
    texts_read: usize,
}

impl<const PLAIN: bool, const OWNS: bool> Source for Row<'_, PLAIN, OWNS> {
    #[inline(always)]
    fn number(&mut self) -> u64 {
        self.column += 1;
        self.block[self.column - 1][self.row % BLOCK_ROWS]
    }

    #[inline(always)]
    fn time(&mut self) -> Option<Time> {
        let coded = self.number();
        match PLAIN {
            true => Some(Time(coded.wrapping_sub(1) & PLAIN_TIME)),
            false => to_option(coded).map(Time),
        }
    }

    #[inline(always)]
    fn end(&mut self, start: Option<Time>) -> Option<Time> {
        let coded = self.number();
        match PLAIN {
            true => start.map(|start| Time(start.0 + u64::from((coded >> 1) as u32))),
            false => super::decode::end_of(start, coded),
        }
    }

    #[inline(always)]
    fn text(&mut self) -> Text {
        let text = self.texts.get(self.number() as usize).unwrap_or(&NO_TEXT);
        if let Some(lent) = self.lent.get_mut(self.texts_read) {
            *lent = text;
        }
        self.texts_read += 1;
        if OWNS { text.clone() } else { Text::EMPTY }
    }
}
