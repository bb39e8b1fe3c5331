//! A file of each version of the format still opens, whole.
//!
//! The `.wscope` files never change. A listing changes only when a record gains a field, which an
//! older file must give as "not recorded".

use std::fmt::Write;
use std::path::Path;

use wavescope_trace::{FORMAT_VERSION, Reader};

#[test]
fn a_file_of_every_version_gives_its_listing() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    for version in 1..=FORMAT_VERSION {
        let file = fixtures.join(format!("format-{version}.wscope"));
        let mut listing = String::new();
        let report = Reader::open(&file)
            .unwrap()
            .for_each(|process, event| writeln!(listing, "{} {event:?}", process.0).unwrap())
            .unwrap();
        assert!(report.complete);
        assert_eq!((report.unknown_records, report.damage), (0, vec![]));
        let expected = std::fs::read_to_string(file.with_extension("txt")).unwrap();
        assert_eq!(listing, expected);
    }
}
