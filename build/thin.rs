//! Assembles and links a library whose exports only jump into `libwavescope.so`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

pub struct ThinLibrary {
    pub soname: &'static str,
    /// The version of AMD's interface, which the CMake and pkg-config files state.
    pub version: &'static str,
    /// The directory of its headers, under `include/`.
    pub include_dir: &'static str,
    /// Whether `record` offers it to programs that have no copy of their own.
    pub is_roctx: bool,
    pub exports: &'static [Exports],
    /// Functions that its users may define. A linker exports them from a program only if one of
    /// the program's libraries refers to them.
    pub callbacks: &'static [&'static str],
}

/// Functions that have the same symbol version, or none.
pub struct Exports {
    pub version: Option<&'static str>,
    /// Separated by white space, so that a long list can come from `include_str!`.
    pub names: &'static str,
}

impl ThinLibrary {
    /// The name that `-l` looks for: the soname without its number.
    pub fn link_name(&self) -> &'static str {
        let (name, _number) = self.soname.rsplit_once('.').expect("a numbered soname");
        name
    }

    /// The name that follows `-l`.
    pub fn name(&self) -> &'static str {
        let name = self.link_name();
        &name["lib".len()..name.len() - ".so".len()]
    }
}

pub fn link(library: &ThinLibrary, inject: &Path, out_dir: &Path) -> io::Result<PathBuf> {
    let output = out_dir.join(library.soname);
    let source = output.with_extension("s");
    fs::write(&source, assembly(library))?;

    println!("cargo::rerun-if-env-changed=CC");
    let compiler = env::var("CC").unwrap_or_else(|_| "cc".into());
    let mut words = compiler.split_whitespace();
    let mut cc = Command::new(words.next().unwrap_or("cc"));
    cc.args(words).args(["-shared", "-nostdlib", "-s", "-o"]);
    cc.args([&output, &source]);
    cc.arg("-Wl,--no-as-needed").arg(inject);
    cc.arg(format!("-Wl,-soname,{}", library.soname));
    // The second directory serves the links in `lib/wavescope-roctx`.
    cc.arg("-Wl,--enable-new-dtags,-rpath,$ORIGIN:$ORIGIN/..");
    let versions = version_script(library);
    if !versions.is_empty() {
        let script = output.with_extension("map");
        fs::write(&script, versions)?;
        cc.args(["-Xlinker", "--version-script", "-Xlinker"]);
        cc.arg(script);
    }
    if !cc.status()?.success() {
        return Err(io::Error::other(format!("{cc:?} failed")));
    }
    Ok(output)
}

fn assembly(library: &ThinLibrary) -> String {
    let mut text = String::from(".section .note.GNU-stack,\"\",@progbits\n.text\n");
    let groups = library.exports.iter();
    for name in groups.flat_map(|group| group.names.split_whitespace()) {
        text += &format!(
            ".globl {name}\n.type {name},@function\n.p2align 3\n\
             {name}: jmp *wavescope_{name}@GOTPCREL(%rip)\n.size {name},.-{name}\n"
        );
    }
    for name in library.callbacks {
        text += &format!(".weak {name}\n.section .data.rel.ro\n.quad {name}\n");
    }
    text
}

fn version_script(library: &ThinLibrary) -> String {
    let node = |group: &Exports| {
        let names = Vec::from_iter(group.names.split_whitespace()).join("; ");
        Some(format!("{} {{ global: {names}; }};\n", group.version?))
    };
    library.exports.iter().filter_map(node).collect()
}
