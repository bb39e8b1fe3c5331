//! What this process tells the one that it replaces itself with: some numbers, and then any text.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub fn encode<const N: usize>(numbers: [u64; N], text: &OsStr) -> OsString {
    let mut all = OsString::from(numbers.map(|number| format!("{number}:")).concat());
    all.push(text);
    all
}

pub fn decode<const N: usize>(all: &OsStr) -> Option<([u64; N], &OsStr)> {
    let mut parts = all.as_bytes().splitn(N + 1, |&byte| byte == b':');
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
    }
    Some((numbers, OsStr::from_bytes(parts.next()?)))
}
