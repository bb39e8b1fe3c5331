//! Text and numbers as people read them on a terminal.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};
use wavescope_trace::Text;

/// The columns that reports keep within.
pub const COLUMNS: usize = 100;

/// Whether a terminal would act on the character, or let it rearrange its neighbours.
pub fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the characters that are [unsafe](is_unsafe), as in `\n` and `\x1b`.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            _ if !is_unsafe(character) => escaped.push(character),
            '\0'..='\x7f' => escaped.extend((character as u8).escape_ascii().map(char::from)),
            _ => escaped.extend(character.escape_unicode()),
        }
    }
    escaped.into()
}

/// Like [`escape`], and spells out bytes that are not UTF-8 too.
pub fn escape_bytes(bytes: &[u8]) -> String {
    let mut escaped = String::new();
    for chunk in bytes.utf8_chunks() {
        let _ = write!(
            escaped,
            "{}{}",
            escape(chunk.valid()),
            chunk.invalid().escape_ascii()
        );
    }
    escaped
}

/// Like [`escape`], for a path.
pub fn escape_path(path: &Path) -> String {
    escape_bytes(path.as_os_str().as_encoded_bytes())
}

/// The columns that the text takes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// The text, or as much of its start as fits in `columns` with an ellipsis.
pub fn clip(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return text.into();
    }
    let mut used = 1;
    let fitting = text.chars().take_while(|character| {
        used += character.width().unwrap_or(0);
        used <= columns
    });
    fitting.chain(['…']).collect()
}

/// Fills lines of [`COLUMNS`] with words. The first starts with `lead`, and the rest hang below it.
pub fn wrap(lead: &str, text: &str) -> String {
    let indent = width(lead);
    let mut lines = String::from(lead);
    let mut used = indent;
    for word in text.split(' ') {
        if used > indent && used + 1 + width(word) > COLUMNS {
            lines.extend(["\n", &" ".repeat(indent)]);
            used = indent;
        } else if used > indent {
            lines.push(' ');
            used += 1;
        }
        lines.push_str(word);
        used += width(word);
    }
    lines
}

/// The side of its column that a cell keeps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    /// For text.
    Left,
    /// For numbers.
    Right,
}

/// One line of a table whose columns have the given widths, two spaces apart.
pub fn table_line(cells: &[impl AsRef<str>], columns: &[(usize, Align)]) -> String {
    let mut line = String::new();
    for (cell, &(columns, align)) in cells.iter().zip(columns) {
        let cell = cell.as_ref();
        let padding = " ".repeat(columns.saturating_sub(width(cell)));
        line.extend(match align {
            Align::Left => [cell, &padding, "  "],
            Align::Right => [&padding, cell, "  "],
        });
    }
    line.truncate(line.trim_end_matches(' ').len());
    line
}

/// A number with its thousands marked: `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A number and the noun that suits it.
pub fn counted(number: u64, one: &str, many: &str) -> String {
    format!(
        "{} {}",
        grouped(number),
        if number == 1 { one } else { many }
    )
}

/// A length of time, to three digits.
pub fn duration(nanoseconds: f64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "µs", "ms", "s"])
}

/// An amount of memory, to three digits.
pub fn size(bytes: u64) -> String {
    scaled(
        bytes as f64,
        1024.0,
        &["B", "KiB", "MiB", "GiB", "TiB", "PiB"],
    )
}

/// A speed of copying, to three digits.
pub fn rate(bytes_per_second: f64) -> String {
    scaled(
        bytes_per_second,
        1000.0,
        &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"],
    )
}

/// A speed of arithmetic, to three digits.
pub fn operation_rate(operations_per_second: f64) -> String {
    let units = ["op/s", "kop/s", "Mop/s", "Gop/s", "Top/s", "Pop/s"];
    scaled(operations_per_second, 1000.0, &units)
}

/// A whole number exactly, and any other to three digits or more.
pub fn number(value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match value.abs() {
        size if size >= 1e18 => format!("{value:.2e}"),
        size if size >= 99.95 || size.fract() == 0.0 => {
            format!("{sign}{}", grouped(size.round() as u64))
        }
        9.995.. => format!("{value:.1}"),
        0.9995.. => format!("{value:.2}"),
        0.001.. => format!("{value:.3}"),
        _ => format!("{value:.2e}"),
    }
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step - 0.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

/// A fraction as a percentage. Something is never shown as nothing.
pub fn percent(fraction: f64) -> String {
    match fraction * 100.0 {
        percent if percent > 0.0 && percent < 0.05 => "<0.1%".into(),
        percent => format!("{percent:.1}%"),
    }
}

/// A recorded command, whose words are separated by NUL bytes, as it would be typed to a shell.
pub fn command_line(command: &Text) -> String {
    let command = command.to_string_lossy();
    let is_plain =
        |character: char| character.is_alphanumeric() || "_-+=/.,:@%".contains(character);
    let words = command.split_terminator('\0').map(|word| {
        if !word.is_empty() && word.chars().all(is_plain) {
            word.into()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    });
    words.collect::<Vec<String>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_digits_and_never_round_up_to_four() {
        let times = [0.0, 999.0, 1000.0, 9999.0, 99_960.0, 999_600.0, 7.2e12].map(duration);
        assert_eq!(
            times,
            [
                "0 ns", "999 ns", "1.00 µs", "10.0 µs", "100 µs", "1.00 ms", "7200 s"
            ]
        );
        assert_eq!(
            [4, 4096, 64 << 20].map(size),
            ["4 B", "4.00 KiB", "64.0 MiB"]
        );
        assert_eq!([0.0, 1e-5, 1.0].map(percent), ["0.0%", "<0.1%", "100.0%"]);
        assert_eq!(grouped(20_000_001), "20,000,001");
    }

    #[test]
    fn nothing_that_steers_a_terminal_is_left() {
        let escaped = escape_bytes(b"a\n\x1b[2J\xff\xc2\x9b\xe2\x80\xae\"\xc3\xa9");
        assert_eq!(escaped, r#"a\n\x1b[2J\xff\u{9b}\u{202e}"é"#);
    }

    #[test]
    fn wide_characters_take_two_columns() {
        assert_eq!(clip("計算計算", 6), "計算…");
        assert_eq!(
            table_line(&["計", "1"], &[(3, Align::Left), (2, Align::Right)]),
            "計    1"
        );
    }

    #[test]
    fn commands_are_quoted_for_a_shell() {
        let command = command_line(&"sh\0-c\0echo 'a'\0\0x".into());
        assert_eq!(command, r"sh -c 'echo '\''a'\''' '' x");
    }
}
