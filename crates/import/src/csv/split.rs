//! From text to rows of cells.
//!
//! rocprofv3 does not escape quotes within a name, and older tools do not quote commas, so no CSV
//! library reads all of their files. A row that is not valid is split from both ends instead, and
//! the name gets what is left.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::ops::Range;

use memchr::memchr;
use wavescope_analysis::spreadsheet::is_formula;

use crate::fault::{Fault, MOST_RECORD_BYTES, USE_THE_ORIGINAL};

/// The most lines that one quoted name may have.
const MOST_LINES: u64 = 100;

/// What the header says about the rows.
#[derive(Clone, Copy)]
pub struct Shape {
    pub delimiter: u8,
    pub columns: usize,
    /// The column that holds free text.
    pub name: Option<usize>,
}

/// A line, or several if a name has line breaks.
#[derive(Default)]
pub struct Record {
    pub text: Vec<u8>,
    /// Each without its quotes, and whether quotes within it are doubled.
    cells: Vec<(Range<usize>, bool)>,
    /// The number of its last line.
    pub line: u64,
    /// Whether the file ends within it or right after it, with no line break.
    pub is_unended: bool,
    is_open: bool,
}

impl Record {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// A cell without the spaces around it. One that the row lacks is empty.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        let cell = self.cells.get(column);
        cell.map_or(&[], |cell| self.text[cell.0.clone()].trim_ascii())
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// A cell as it was before it was quoted, or guarded against being taken for a formula.
    pub fn name(&self, column: usize) -> Cow<'_, [u8]> {
        let Some((range, is_doubled)) = self.cells.get(column) else {
            return Cow::Borrowed(&[]);
        };
        let name = match self.text[range.clone()].trim_ascii() {
            [b'\'', rest @ ..] if is_formula(&String::from_utf8_lossy(rest)) => rest,
            name => name,
        };
        if !is_doubled {
            return name.into();
        }
        let mut is_second = true;
        let single = name.iter().filter(|&&byte| {
            is_second ^= byte == b'"';
            byte != b'"' || !is_second
        });
        single.copied().collect()
    }

    /// Appends a line. Returns whether there was one.
    pub fn read_line(&mut self, input: &mut impl BufRead) -> Result<bool, Fault> {
        let before = self.text.len();
        self.is_unended = true;
        while self.is_unended {
            let room = (MOST_RECORD_BYTES + 1 - self.text.len()) as u64;
            let mut input = input.take(room);
            let block = input.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', block);
            let length = end.map_or(block.len(), |end| end + 1);
            if length == 0 {
                break;
            }
            self.text.extend_from_slice(&block[..length]);
            input.consume(length);
            self.is_unended = end.is_none();
        }
        self.line += 1;
        if self.text.len() > MOST_RECORD_BYTES {
            let (line, most) = (self.line, MOST_RECORD_BYTES >> 20);
            let cause = format!("line {line} is longer than {most} MiB, which is the limit");
            return Err(Fault::past_limit(cause));
        }
        if self.text.ends_with(b"\r") && input.fill_buf()?.starts_with(b"\n") {
            self.text.push(b'\n');
            input.consume(1);
        }
        Ok(self.text.len() > before)
    }

    /// Reads the next row. Returns whether there was one.
    pub fn read(&mut self, input: &mut impl BufRead, shape: Shape) -> Result<bool, Fault> {
        self.text.clear();
        let first_line = self.line + 1;
        while self.read_line(input)? {
            let is_valid = self.split(shape.delimiter, shape.columns + 1000)
                && self.cells().skip(shape.columns).all(<[u8]>::is_empty);
            let is_open = self.is_open;
            if is_valid || self.split_from_both_ends(shape).is_some() {
                self.is_open = false;
                return Ok(true);
            } else if self.is_unended && is_open {
                break;
            } else if !is_open || self.line - first_line >= MOST_LINES {
                let cause = format!(
                    "line {first_line} does not split into the {} columns of the header: it has \
                     too many cells, or a stray quote",
                    shape.columns
                );
                return Err(Fault::new(cause, USE_THE_ORIGINAL));
            }
        }
        self.cells.clear();
        self.is_unended = true;
        Ok(!self.text.is_empty())
    }

    fn end(&self) -> usize {
        let breaks = self.text.iter().rev();
        self.text.len() - breaks.take_while(|byte| b"\r\n".contains(byte)).count()
    }

    /// Splits by the rules of CSV. Returns whether the row keeps them, and has at most `most` cells.
    pub fn split(&mut self, delimiter: u8, most: usize) -> bool {
        let text = &self.text[..self.end()];
        let spaces = |from: usize| text[from..].iter().take_while(|&&b| b == b' ').count();
        self.cells.clear();
        self.is_open = false;
        let mut start = 0;
        while self.cells.len() < most {
            start += spaces(start);
            let end = if text.get(start) == Some(&b'"') {
                let (mut end, mut is_doubled) = (start + 1, false);
                loop {
                    let Some(length) = memchr(b'"', &text[end..]) else {
                        self.is_open = true;
                        return false;
                    };
                    end += length + 1;
                    if text.get(end) != Some(&b'"') {
                        break;
                    }
                    (end, is_doubled) = (end + 1, true);
                }
                self.cells.push((start + 1..end - 1, is_doubled));
                end + spaces(end)
            } else {
                let length = text[start..].iter().position(|&byte| byte == delimiter);
                let end = length.map_or(text.len(), |length| start + length);
                self.cells.push((start..end, false));
                end
            };
            match text.get(end) {
                None => return true,
                Some(&byte) if byte == delimiter => start = end + 1,
                Some(_) => {
                    self.is_open = true;
                    return false;
                }
            }
        }
        false
    }

    /// Keeps the cells before the name, takes those after it from the end, and leaves it the rest.
    fn split_from_both_ends(&mut self, shape: Shape) -> Option<()> {
        let (name, text) = (shape.name?, &self.text);
        let unquoted = |range: Range<usize>| match text[range.clone()] {
            [b'"', .., b'"'] => Some(range.start + 1..range.end - 1),
            [b'"', ..] | [.., b'"'] => None,
            _ => Some(range),
        };
        let start = match name.checked_sub(1) {
            Some(before) => {
                let end = self.cells.get(before)?.0.end;
                end + memchr(shape.delimiter, &text[end..])? + 1
            }
            None => 0,
        };
        let (mut end, mut after) = (self.end(), Vec::new());
        for _ in name + 1..shape.columns {
            let delimiter = start + memchr::memrchr(shape.delimiter, text.get(start..end)?)?;
            after.push((unquoted(delimiter + 1..end)?, false));
            end = delimiter;
        }
        // Without quotes, only brackets show that a comma belongs to the name.
        let whole = text.get(start..end)?;
        let is_name = whole.starts_with(b"\"") || whole.iter().any(|byte| b"(<".contains(byte));
        let range = unquoted(start..end).filter(|_| is_name)?;
        self.cells.truncate(name);
        self.cells.push((range, false));
        self.cells.extend(after.into_iter().rev());
        Some(())
    }
}
