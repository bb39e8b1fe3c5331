//! What the dynamic linker would read from an ELF file.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Sym};
use object::{Endianness, ReadCache};

/// An x86-64 program or shared library.
#[derive(Debug, Default)]
pub struct Binary {
    pub path: PathBuf,
    /// Whether the dynamic linker loads it, and so can load ours beside it.
    pub is_dynamic: bool,
    pub needed: Vec<String>,
    pub rpath: Vec<PathBuf>,
    pub runpath: Vec<PathBuf>,
    /// Its exports whose names start with `hipRegister`.
    pub hip_callbacks: Vec<String>,
}

impl Binary {
    /// Reads only the parts that are needed, since GPU libraries run to gigabytes.
    pub fn read(path: &Path) -> Result<Self> {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let data = &ReadCache::new(File::open(path)?);
        let header = FileHeader64::<Endianness>::parse(data).ok();
        let header = header.context("it is not a 64-bit ELF file")?;
        let endian = header.endian()?;
        ensure!(
            header.e_machine(endian) == elf::EM_X86_64,
            "it is not built for x86-64"
        );
        let mut binary = Self {
            path: path.into(),
            ..Self::default()
        };
        let sections = header.sections(endian, data)?;
        if let Some((entries, link)) = sections.dynamic(endian, data)? {
            let strings = sections.strings(endian, data, link)?;
            for entry in entries {
                let text = || entry.string(endian, strings).map(String::from_utf8_lossy);
                match entry.d_tag(endian) {
                    elf::DT_NEEDED => binary.needed.push(text()?.into()),
                    elf::DT_RPATH => binary.rpath = binary.directories(&text()?),
                    elf::DT_RUNPATH => binary.runpath = binary.directories(&text()?),
                    _ => {}
                }
            }
        }
        let mut segments = header.program_headers(endian, data)?.iter();
        let has_interpreter = segments.any(|segment| segment.p_type(endian) == elf::PT_INTERP);
        binary.is_dynamic = has_interpreter || !binary.needed.is_empty() || binary.is(".so");

        if binary.is("libamdhip64") {
            let symbols = sections.symbols(endian, data, elf::SHT_DYNSYM)?;
            for symbol in symbols.iter().filter(|symbol| !symbol.is_undefined(endian)) {
                let name = String::from_utf8_lossy(symbols.symbol_name(endian, symbol)?);
                if name.starts_with("hipRegister") {
                    binary.hip_callbacks.push(name.into());
                }
            }
        }
        Ok(binary)
    }

    /// Whether the file's name contains `text`.
    pub fn is(&self, text: &str) -> bool {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().contains(text)
    }

    fn directories(&self, list: &str) -> Vec<PathBuf> {
        let origin = self.path.parent().unwrap_or(Path::new("."));
        let origin = origin.to_string_lossy();
        let expand = |dir: &str| {
            dir.replace("${ORIGIN}", &origin)
                .replace("$ORIGIN", &origin)
        };
        list.split(':').map(|dir| expand(dir).into()).collect()
    }
}
