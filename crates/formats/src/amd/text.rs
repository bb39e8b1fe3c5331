//! Writing text quickly: numbers, CSV rows and JSON strings.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Seek, Write};

use super::Files;

const BUFFER_BYTES: usize = 1 << 17;

/// Any whole number.
pub trait Integer: TryInto<u64> + Display + Copy {}

impl<T: TryInto<u64> + Display + Copy> Integer for T {}

/// Most of an export is numbers, so they are written eight digits at a time.
#[inline]
fn put_digits(bytes: &mut Vec<u8>, number: u64) {
    const GROUP: u64 = 100_000_000;
    const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
    let (head, digits) = (number / GROUP, eight_digits(number % GROUP));
    let unwanted = match head {
        0 => (digits.trailing_zeros() / 8).min(7),
        _ => {
            put_digits(bytes, head);
            0
        }
    };
    bytes.extend_from_slice(&((digits | ZEROS) >> (8 * unwanted)).to_le_bytes());
    bytes.truncate(bytes.len() - unwanted as usize);
}

/// A digit in each byte, with the first in the lowest. Each step divides all parts at once, by
/// multiplying with a reciprocal that is exact for their range.
#[inline]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((pairs - 10 * tens) << 8)
}

/// A file whose pieces cannot fail: errors come when a row ends.
pub struct Output {
    file: File,
    buffer: Vec<u8>,
}

impl Output {
    pub fn new(file: File) -> Self {
        Self {
            file,
            buffer: Vec::new(),
        }
    }

    #[inline]
    pub fn raw(&mut self, text: &str) -> &mut Self {
        self.buffer.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl Integer) -> &mut Self {
        match number.try_into() {
            Ok(digit @ 0..10) => self.buffer.push(b'0' + digit as u8),
            Ok(number) => put_digits(&mut self.buffer, number),
            Err(_) => drop(self.display(number)),
        }
        self
    }

    /// A JSON string.
    #[inline]
    pub fn quoted(&mut self, text: &str) -> &mut Self {
        quote(&mut self.buffer, text);
        self
    }

    /// A further field of a JSON object.
    #[inline(always)]
    pub fn field(&mut self, key: &str, number: impl Integer) -> &mut Self {
        self.raw(",\"").raw(key).raw("\":").number(number)
    }

    /// Adds all that was written to another.
    pub fn append(&mut self, mut other: Self) -> io::Result<()> {
        self.flush()?;
        other.flush()?;
        other.file.rewind()?;
        io::copy(&mut other.file, &mut self.file).map(drop)
    }

    pub fn display(&mut self, value: impl Display) -> &mut Self {
        // Writing to memory cannot fail.
        let _ = write!(self.buffer, "{value}");
        self
    }

    #[inline]
    pub fn end_row(&mut self) -> io::Result<()> {
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

/// A CSV file. Text is always quoted, and numbers never.
pub struct Table<'a> {
    output: Output,
    files: &'a Files<'a>,
}

impl<'a> Table<'a> {
    /// `columns` are separated by commas.
    pub fn create(files: &'a Files, ending: &str, columns: &str) -> io::Result<Self> {
        let mut table = Self::new(files, files.create(ending)?);
        for column in columns.split(',') {
            table.text(column);
        }
        table.end_row()?;
        Ok(table)
    }

    pub fn new(files: &'a Files, output: Output) -> Self {
        Self { output, files }
    }

    /// Text that is quoted only if it has to be.
    pub fn plain(&mut self, text: &str) -> &mut Self {
        match text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-[]".contains(&byte))
            && !text.starts_with('-')
        {
            true => self.bare(text),
            false => self.text(text),
        }
    }

    #[inline]
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.output.raw("\"");
        if self.files.guards(text) {
            self.output.raw("'");
        }
        match text.as_bytes().contains(&b'"') {
            true => self.output.raw(&text.replace('"', "\"\"")),
            false => self.output.raw(text),
        };
        self.output.raw("\",");
        self
    }

    /// Text of our own, which needs no escaping.
    #[inline]
    pub fn word(&mut self, word: &str) -> &mut Self {
        self.output.raw("\"").raw(word).raw("\",");
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl Integer) -> &mut Self {
        self.output.number(number).raw(",");
        self
    }

    pub fn numbers(&mut self, numbers: impl IntoIterator<Item: Integer>) -> &mut Self {
        for number in numbers {
            self.number(number);
        }
        self
    }

    /// A field that is not quoted.
    pub fn bare(&mut self, value: impl Display) -> &mut Self {
        self.output.display(value).raw(",");
        self
    }

    #[inline]
    pub fn end_row(&mut self) -> io::Result<()> {
        if let Some(comma) = self.output.buffer.last_mut() {
            *comma = b'\n';
        }
        self.output.end_row()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// A number as C's `%.*e` prints it.
pub fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let parts = text.split_once('e');
    match parts.map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

/// Appends a JSON string.
#[inline]
pub fn quote(bytes: &mut Vec<u8>, text: &str) {
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(bytes, text);
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_of_every_length_have_their_digits() {
        let powers = (0..20).map(|exponent| 10_u64.pow(exponent));
        let edges = powers.flat_map(|power| [power - 1, power, u64::MAX / power]);
        for number in edges.chain((0..10_000).map(|half| half * 10_001)) {
            let mut bytes = b"x".to_vec();
            super::put_digits(&mut bytes, number);
            assert_eq!(bytes, format!("x{number}").as_bytes());
        }
    }
}
