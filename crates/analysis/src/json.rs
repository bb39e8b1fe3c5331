//! JSON that is safe to show on a terminal.

use std::io::{self, Write};

use serde::Serialize;

use crate::terminal;

/// Writes a value on one line.
pub fn write(output: &mut impl Write, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    write_escaped(output, &serde_json::to_string(value)?)
}

/// Writes a value with indentation, and ends the line.
pub fn write_document(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_escaped(output, &serde_json::to_string_pretty(value)?)?;
    writeln!(output)
}

/// JSON lets DEL and the C1 controls stand in a string. They can stand nowhere else, so each one
/// found can be replaced by its escape.
fn write_escaped(output: &mut impl Write, json: &str) -> io::Result<()> {
    let mut written = 0;
    for (position, character) in json.char_indices() {
        if character >= '\x7f' && terminal::is_unsafe(character) {
            write!(
                output,
                "{}\\u{:04x}",
                &json[written..position],
                u32::from(character)
            )?;
            written = position + character.len_utf8();
        }
    }
    output.write_all(&json.as_bytes()[written..])
}
