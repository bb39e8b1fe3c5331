//! The files through which CMake and pkg-config find a library. Every path in them is relative
//! to the file itself, so an installation can be moved.

use crate::thin::ThinLibrary;

/// Each file's path under the prefix, and its text.
pub fn files(library: &ThinLibrary) -> [(String, String); 3] {
    let fill = |template: &str| {
        template
            .replace("@NAME@", library.name())
            .replace("@SONAME@", library.soname)
            .replace("@VERSION@", library.version)
            .replace("@INCLUDE_DIR@", library.include_dir)
    };
    [
        (
            "lib/cmake/@NAME@/@NAME@-config.cmake",
            include_str!("templates/config.cmake.in"),
        ),
        (
            "lib/cmake/@NAME@/@NAME@-config-version.cmake",
            include_str!("templates/config-version.cmake.in"),
        ),
        (
            "lib/pkgconfig/@NAME@.pc",
            include_str!("templates/package.pc.in"),
        ),
    ]
    .map(|(path, text)| (fill(path), fill(text)))
}
