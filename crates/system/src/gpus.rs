//! How ROCm and its driver name GPUs and their code.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// One entry of a variable such as `ROCR_VISIBLE_DEVICES`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// By its place among those that were visible before.
    Number(usize),
    /// By its unique id.
    Uuid(u64),
}

/// Each entry of such a variable; `None` for one that names no GPU.
pub fn choices(list: &str) -> impl Iterator<Item = Option<Choice>> {
    let words = list.split(',').map(str::trim);
    words.map(|word| match word.strip_prefix("GPU-") {
        Some(id) => u64::from_str_radix(id, 16).ok().map(Choice::Uuid),
        None => word.parse().ok().map(Choice::Number),
    })
}

/// A product's name in libdrm's `amdgpu.ids`. `revision` is as the driver writes it; if it is no
/// number, any revision will do.
pub fn product_name<'a>(list: &'a str, device: u16, revision: &str) -> Option<&'a str> {
    let hex = |text: &str| u16::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok();
    let revision = hex(revision);
    list.lines().find_map(|line| {
        let mut columns = line.splitn(3, ',');
        let (its_device, its_revision) = (hex(columns.next()?)?, hex(columns.next()?));
        let matches = its_device == device && (revision.is_none() || revision == its_revision);
        columns.next().filter(|_| matches).map(str::trim)
    })
}

/// The part of a file that holds a code object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePart {
    /// The file.
    pub path: PathBuf,
    /// Where the part begins.
    pub offset: u64,
    /// `None` if it goes on to the end.
    pub bytes: Option<u64>,
}

impl FilePart {
    /// From a URI such as `file:///a%20b#offset=0x1000&size=512`.
    pub fn of_uri(uri: &[u8]) -> Option<Self> {
        let uri = str::from_utf8(uri).ok()?.strip_prefix("file://")?;
        let (escaped, parameters) = uri.split_once(['#', '?']).unwrap_or((uri, ""));
        let mut parts = escaped.split('%');
        let mut path = parts.next()?.as_bytes().to_vec();
        for part in parts {
            let (digits, rest) = part.split_at_checked(2)?;
            path.push(u8::from_str_radix(digits, 16).ok()?);
            path.extend(rest.bytes());
        }
        let number = |key: &str| {
            let mut pairs = parameters.split('&');
            let text = pairs.find_map(|pair| pair.strip_prefix(key))?;
            match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                None => text.parse().ok(),
            }
        };
        Some(Self {
            path: OsString::from_vec(path).into(),
            offset: number("offset=").unwrap_or(0),
            bytes: number("size="),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_chosen_by_number_or_by_id() {
        let expected = [Some(Choice::Number(2)), None, Some(Choice::Uuid(0xab))];
        assert_eq!(Vec::from_iter(choices("2,-1, GPU-ab")), expected);
    }

    #[test]
    fn a_product_is_found_by_its_revision_if_that_is_known() {
        let list = "# ids\n1.0.0\n740F,\t01,\tFirst\n740F,\t02,\tSecond, with a comma\n";
        let names = ["0x02\n", "", "0x03"].map(|revision| product_name(list, 0x740f, revision));
        assert_eq!(names, [Some("Second, with a comma"), Some("First"), None]);
    }

    #[test]
    fn a_uri_gives_a_file_and_a_part_of_it() {
        let expected = FilePart {
            path: "/a b".into(),
            offset: 4096,
            bytes: Some(512),
        };
        let part = FilePart::of_uri(b"file:///a%20b#offset=0x1000&size=512");
        assert_eq!(part, Some(expected));
        assert_eq!(FilePart::of_uri(b"memory://7#offset=0x10&size=5"), None);
        assert_eq!(FilePart::of_uri("file:///a%1é".as_bytes()), None);
    }
}
