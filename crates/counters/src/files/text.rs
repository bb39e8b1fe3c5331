//! Text files, however they were saved.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::wrong;
use crate::Error;

/// The largest file that is read. AMD's own is under 1 MiB.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file that a person wrote, in UTF-8, UTF-16 or Latin-1, with its line ends made `\n`.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| wrong(path, None, format!("{error}; check the file's name")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let problem = "it is larger than 16 MiB; check that it is the right file";
        return Err(wrong(path, None, problem));
    }
    let wide = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8(bytes)
            .unwrap_or_else(|error| error.as_bytes().iter().map(|&b| char::from(b)).collect()),
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Ok(text.replace('\r', "\n").replace('\u{a0}', " "))
}
